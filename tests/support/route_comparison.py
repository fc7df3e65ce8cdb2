"""Running one call by its route to NumPy and by its kernel, to compare the two."""

import copy
import warnings
from unittest import mock

import numpy as np

import numbaops as nbo
from numbaops._calls.common import functions
from numbaops._calls.routes import rules

# `conftest` imports this module before it closes the routes.
ROUTES = dict(rules.active)


def always(*arrays, **params):
    """A rule under which a NumPy version takes all that it can, as it does in a first run."""
    return True


def bits(value):
    """All that can be seen of an array or a scalar, or of each in a sequence."""
    if isinstance(value, tuple | list):
        return [*map(bits, value)]
    if not isinstance(value, np.ndarray | np.generic):
        return value
    strides = [step for step, n in zip(value.strides, value.shape, strict=True) if n > 1]
    return type(value), value.dtype, value.shape, strides if value.size else [], value.tobytes()


def sort_parts(result, a, kth, axis, are_positions):
    """Remove what a partition leaves open. Positions become the ranks of their values."""
    if are_positions:
        ranks = np.unique(a, return_inverse=True)[1].reshape(np.shape(a))
        assert (np.diff(np.sort(result, axis), axis=axis or 0) == 1).all()
        result[...] = np.take_along_axis(ranks, result, axis)
    lines = np.moveaxis(result, axis or 0, 0)
    places = np.unique(np.asarray(kth) % len(lines))
    for part in np.split(lines, np.sort(np.r_[places, places + 1])):
        part.sort(0)
    if result.dtype.kind == "f":
        result[result == 0], result[result != result] = 0, np.nan


def outcome(name, arguments, options):
    """The result's bits or the error's type, the warnings, and what is left in `out`."""
    inputs = [*arguments, *(x for key, x in options.items() if key != "out")]
    before, options = bits(inputs), dict(options)
    if "out" in options:
        options["out"] = copy.copy(options["out"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = getattr(nbo, name)(*arguments, **options)
        except (ValueError, TypeError, OverflowError, nbo.FallbackError) as error:
            result = type(error)
    is_unchanged = bits(inputs) == before
    assert is_unchanged, f"{name} modified its input"
    if name == "empty_like" and isinstance(result, np.ndarray):
        result[...] = 0
    if name.endswith("partition") and isinstance(result, np.ndarray):
        sort_parts(result, *arguments, options.get("axis", -1), name != "partition")
    return bits(result), [str(x.message) for x in caught], bits(options.get("out"))


class Declined(BaseException):
    """Ends a call that its route has declined, before any kernel is compiled for it."""


def by_route(name, arguments, options, rule=None):
    """The `outcome` that the route gives, or None if it leaves the call to the kernel."""
    route, reached = ROUTES[name], []

    def decline(*arrays, **params):
        raise Declined

    def version(*arrays, **params):
        run = route.version(*arrays, **params)
        return run and (lambda *given, **out: reached.append(name) or run(*given, **out))

    spied = route._replace(version=version, rule=rule or route.rule)
    op = functions._registry[getattr(nbo, name).__name__].op
    with rules.only({name: spied}), mock.patch.multiple(op, plan=decline, cpu=decline):
        try:
            found = outcome(name, arguments, options)
        except Declined:
            return None
    return found if reached else None


def check_route(name, arguments, options, rule=None):
    """Whether the route answers the call. If it does, the kernel's outcome must be the same."""
    assert not rules.active
    if (routed := by_route(name, arguments, options, rule)) is None:
        return False
    direct = outcome(name, arguments, options)
    assert routed == direct, (
        f"{name}, {options}: {routed!s:.300} by route, {direct!s:.300} by kernel"
    )
    return True
