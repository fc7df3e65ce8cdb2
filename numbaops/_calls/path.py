"""The one path from a public function to its kernel."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._calls.arguments import NO_VALUE, only_output
from numbaops._calls.fallback import fall_back
from numbaops._calls.functions import Function, Request
from numbaops._core.dispatch import NoKernel, apply
from numbaops._core.plans import planner

_Run = Callable[[np.ndarray], Any]

# Arguments of these types can't change, and hold no array.
_PLAIN = (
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

    A call like an earlier one, on a NumPy array of the same layout, goes straight to its plan.
    """
    shelf = None
    if type(a) is np.ndarray:
        try:
            tuples, shelf = _shelf(op, a.dtype, a.shape, a.strides, *options)
        except TypeError:
            pass
        else:
            spelling = tuples and repr([options[k] for k in tuples])
            if run := shelf.get(spelling):
                return run(a)

    required, given = [], {}
    for (name, default), value in zip(op.defaults.items(), (a, *options), strict=False):
        if default is inspect.Parameter.empty:
            required.append(value)
        elif value is not default:
            given[name] = value
    try:
        request = op.accept(*required, **given)
    except NoKernel as cause:
        return fall_back(cause, op, required, given)
    arrays, params, out, repeatable = request
    if shelf is not None and repeatable and arrays[0] is a:
        run = shelf[spelling] = _ready(op, request)
        return run(a)
    result = apply(op, arrays, params, out)
    return op.deliver(result) if out is None else only_output(given["out"])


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


def _ready(op: Function, request: Request) -> _Run:
    """The whole call, as a function of its first array."""
    run, others = op.plan(*request.arrays, **request.params), request.arrays[1:]
    # A tiny call is mostly Python, so the usual one gets no further frame.
    if type(op).deliver is Function.deliver and all(other is None for other in others):
        return run
    return lambda a: op.deliver(run(a, *others))
