"""The plans of whole public calls, and telling whether a call is the one that was planned."""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from numbaops._calls.common.arguments import NO_VALUE
from numbaops._calls.common.functions import Function, Request
from numbaops._core.types import Argument

Run = Callable[..., Any]
# The whole call as a function of its arrays, and the place and value of each ambiguous option.
CallPlan = tuple[Run, list[tuple[int, Argument]]]

# An option of these types equals only itself. Others are ambiguous in a key: 1 equals 1.0 and
# True, which NumPy refuses as axes, and 0.0 equals -0.0.
_UNAMBIGUOUS = (type(None), type(NO_VALUE), str, type)
# An option of these types can't change, and holds no array that a key would keep alive.
_PLAIN = (*_UNAMBIGUOUS, int, float, np.dtype, np.integer, np.floating, np.bool)
# The most numbers of a list or an array that is known by its values.
_MAX_BY_VALUE = 128


def is_plain(option: Argument) -> bool:
    """Whether `option` can be part of a key as it is."""
    return all(map(is_plain, option)) if type(option) is tuple else isinstance(option, _PLAIN)


def by_value(name: str, option: Argument) -> Hashable:
    """An option as a part of a key. Raises `TypeError` unless it is plain or holds few numbers."""
    if (kind := type(option)) is ndarray:
        if option.size <= _MAX_BY_VALUE and option.dtype.kind in "iuf" and name != "out":
            return ndarray, option.dtype, option.shape, option.tobytes()
    elif kind is list and len(option) <= _MAX_BY_VALUE and {*map(type, option)} <= {int, float}:
        return list, repr(option)
    elif option is None or is_plain(option):
        return option
    elif kind in (list, tuple) and len(option) <= _MAX_BY_VALUE:
        return kind, *[(by_value(name, x), is_plain(x) and repr(x)) for x in option]
    raise TypeError


def is_identical(option: Argument, equal: Argument) -> bool:
    """Whether two equal options also have the same types, and the same signs of their zeros."""
    if type(option) is not type(equal):
        return False
    if type(option) is tuple:
        return all(map(operator.is_, option, equal)) or all(map(is_identical, option, equal))
    return bool(option) or repr(option) == repr(equal)


def fits(plan: CallPlan, options: Sequence[Argument]) -> bool:
    """Whether `options`, which have the key of `plan`, are identical to its own."""
    for place, planned in plan[1]:
        if options[place] is not planned and not is_identical(options[place], planned):
            return False
    return True


def make(
    op: Function,
    request: Request,
    options: Sequence[Argument],
    passed: Sequence[ndarray],
    route: Run | None,
) -> CallPlan | None:
    """The plan that takes the `passed` arrays, or None unless the op takes each of them as it is.

    It runs the op's kernels, or else a `route`, which takes only the arrays that aren't None.
    """
    arrays, params, out, _ = request
    places = {id(array): k for k, array in enumerate(passed)}
    if len(places) < len(passed) or not places.keys() <= {*map(id, arrays), id(out)}:
        return None
    if route:
        run, arrays = route, tuple([x for x in arrays if x is not None])
    elif out is None or type(op).cpu is Function.cpu:
        run = op.plan(*arrays, **params)
    else:
        run = functools.partial(op.cpu, **params)
    constants = tuple([x for x in arrays if id(x) not in places])
    places |= {id(x): k for k, x in enumerate(constants, len(passed))}
    sources, target = [places[id(x)] for x in arrays], None if out is None else places[id(out)]
    if sources[0] == 0 and all(x is None for x in arrays[1:]):
        sources, constants = [0], ()
    ambiguous = [
        (k, x) for k, x in enumerate(options) if not isinstance(x, _UNAMBIGUOUS) and is_plain(x)
    ]
    return _bound(op, run, sources, target, constants), ambiguous


def _bound(
    op: Function, run: Run, sources: list[int], target: int | None, constants: tuple[Any, ...]
) -> Run:
    """The public result of `run`, whose arrays and `out` are at these places of a call's arrays.

    The constants follow those. A tiny call is mostly Python, so the usual cases take shorter ways.
    """
    deliver = op.deliver
    if target is None and sources == [*range(len(sources))]:
        if type(op).deliver is not Function.deliver:
            return lambda *given: deliver(run(*given + constants))
        return (lambda *given: run(*given + constants)) if constants else run
    if sources == [0] and target == 1:
        return lambda a, out: run(a, out=out)

    def in_general(*given: ndarray) -> Any:
        arrays = map((given + constants).__getitem__, sources)
        return deliver(run(*arrays)) if target is None else run(*arrays, out=given[target])

    return in_general
