"""The one path from a public function to its kernel."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls import masked
from numbaops._calls.arguments import NO_VALUE, only_output
from numbaops._calls.fallback import fall_back
from numbaops._calls.functions import Function, Request
from numbaops._core.dispatch import NoKernel, apply
from numbaops._core.plans import planner

_Run = Callable[..., Any]


class _Held(NamedTuple):
    """An array among the options, as a part of a key."""

    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    writeable: bool


# Arguments of these types can't change, and hold no array.
_PLAIN = (
    _Held,
    type(None),
    type(NO_VALUE),
    int,
    float,
    str,
    type,
    np.dtype,
    np.integer,
    np.floating,
    np.bool,
)


def call(op: Function, a: Any, *options: Any) -> Any:
    """The body of every public function, which passes its arguments in the order it takes them.

    A call like an earlier one, on NumPy arrays of the same layouts, goes straight to its plan.
    """
    shelf, others = None, ()
    if type(a) is np.ndarray:
        try:
            tuples, shelf = _shelf(op, a.dtype, a.shape, a.strides, *options)
        except TypeError:
            tuples, shelf, others = _shelf_with_arrays(op, a, options)
        if shelf is not None:
            spelling = tuples and repr([options[k] for k in tuples])
            if run := shelf.get(spelling):
                return run(a, *others) if others else run(a)

    required, given = [], {}
    for (name, default), value in zip(op.defaults.items(), (a, *options), strict=False):
        if default is inspect.Parameter.empty:
            required.append(value)
        elif value is not default:
            given[name] = value
    try:
        request = op.accept(*required, **given)
    except NoKernel as cause:
        return _without_kernel(cause, op, required, given)
    arrays, params, out, repeatable = request
    if shelf is not None and repeatable and (run := _ready(op, request, (a, *others))):
        shelf[spelling] = run
        return run(a, *others)
    result = apply(op, arrays, params, out)
    return op.deliver(result) if out is None else only_output(given["out"])


def _without_kernel(cause: NoKernel, op: Function, required: list[Any], given: Any) -> Any:
    """The result of a call that the op doesn't take as it stands."""
    try:
        if (result := masked.result(op, required, given)) is not None:
            return result
    except NoKernel as other:
        cause = other
    return fall_back(cause, op, required, given)


@planner
def _shelf(
    op: Function, dtype: np.dtype, shape: Any, strides: Any, *options: Any
) -> tuple[tuple[int, ...], dict[Any, _Run]]:
    """The places of the tuples among `options`, and room for a plan per way of spelling those.

    The cache tells 1 from 1.0 and True, which NumPy refuses as axes, but not within a tuple.
    """
    for option in options:
        for item in option if type(option) is tuple else (option,):
            if not isinstance(item, _PLAIN):
                raise TypeError("no plan is kept for such an argument")
    return tuple(k for k, option in enumerate(options) if type(option) is tuple), {}


def _shelf_with_arrays(
    op: Function, a: np.ndarray, options: tuple[Any, ...]
) -> tuple[tuple[int, ...], dict[Any, _Run] | None, Any]:
    """`_shelf`, if there is one with each array known by its layout; and those arrays."""
    others = [x for x in options if type(x) is np.ndarray]
    if others and op.accepts_by_layout:
        key = [
            _Held(x.dtype, x.shape, x.strides, x.flags.writeable) if type(x) is np.ndarray else x
            for x in options
        ]
        with contextlib.suppress(TypeError):
            return *_shelf(op, a.dtype, a.shape, a.strides, *key), others
    return (), None, ()


def _ready(op: Function, request: Request, passed: tuple[np.ndarray, ...]) -> _Run | None:
    """The whole call as a function of the `passed` arrays, if the op takes each as it is."""
    (first, *rest), params, out, _ = request
    places = {id(array): k for k, array in enumerate(passed)}
    if len(places) < len(passed) or not places.keys() <= set(map(id, (first, *rest, out))):
        return None
    run = op.plan(first, *rest, **params) if out is None else functools.partial(op.cpu, **params)
    # A tiny call is mostly Python, so the usual one gets no further frame.
    is_usual = first is passed[0] and len(passed) == 1 and all(x is None for x in rest)
    if is_usual and type(op).deliver is Function.deliver:
        return run
    sources = [(places.get(id(x)), None if id(x) in places else x) for x in (first, *rest)]
    target = places.get(id(out))

    def replay(*arrays: np.ndarray) -> Any:
        operands = [constant if k is None else arrays[k] for k, constant in sources]
        return op.deliver(run(*operands)) if target is None else run(*operands, out=arrays[target])

    return replay
