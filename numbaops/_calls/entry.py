"""The one path from a public function to its kernel.

A call is described by a *key*: its op, the layouts of its arrays, and its other arguments. The
first call with a key checks the arguments and makes a plan. Later ones only run that plan.
The modules for foreign input and for the compiler are imported only by the calls that need them.
"""

import copy
import inspect
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy import ndarray

from numbaops._calls import call_plans
from numbaops._calls.call_plans import Run, is_identical
from numbaops._calls.common.arguments import NO_VALUE, only_output
from numbaops._calls.common.backends import cuda
from numbaops._calls.common.fallback import fall_back
from numbaops._calls.common.functions import Function, Request
from numbaops._calls.devices import gpu_types
from numbaops._calls.foreign import roles
from numbaops._calls.intake import ids, is_foreign
from numbaops._calls.routes import rules
from numbaops._core import plans
from numbaops._core.dispatch import NoKernel, apply, handler_of, host_array
from numbaops._core.types import Argument, BackendArray, Params

_Options = tuple[Argument, ...]
_Arrays = tuple[ndarray, ...]

_LITERALS = frozenset([list, tuple, int, float, *(np.dtype(x).type for x in "?bhilBHILefd")])
_COMMON_OPTIONS = frozenset([ndarray, type(None), type(NO_VALUE), bool, int])
_plans = plans.table

# By the type of an argument that stands for a NumPy array, what makes the whole call in our place.
# It takes that argument, the op, the first argument and the others.
interceptors: dict[type, Run] = {}


def call(op: Function, a: Argument, *options: Argument) -> Any:
    """The body of every public function, which passes its arguments in the order it takes them.

    A tiny call spends most of its time here, so the way to a plan calls no other function.
    """
    if type(a) is not ndarray and type(a := _converted(op, a, options)) is not ndarray:
        return _call_on_other(op, a, options)

    arrays: _Arrays = (a,)
    described = options
    for place in op.array_places:
        if type(x := options[place]) is ndarray:
            # Reading `flags.writeable` would warn for a result of `np.broadcast_arrays`.
            layout = ndarray, x.dtype, x.shape, x.strides, x.flags.num
            arrays += (x,)
            described = described[:place] + (layout,) + described[place + 1 :]  # noqa: RUF005
    dtype = a.dtype
    key: Any = op, type(dtype), dtype, a.shape, a.strides, described
    try:
        plan = _plans.get(key)
    except TypeError:
        return _call_with_unhashable(op, a, options, key, arrays)
    if plan:
        run, ambiguous = plan
        for place, planned in ambiguous:
            if options[place] is not planned and not is_identical(options[place], planned):
                break
        else:
            return run(*arrays)
    elif (plan := _plans.get(_any_length(op, arrays, options))) and call_plans.fits(plan, options):
        plans.keep(key, plan)
        return plan[0](*arrays)
    can_be_kept = all(type(x) is ndarray or call_plans.is_plain(x) for x in options)
    return _call_in_full(op, a, options, can_be_kept and key, arrays)


def _any_length(op: Function, arrays: _Arrays, options: _Options) -> Hashable:
    """The key under which a route to NumPy serves vectors of similar lengths, or else None.

    Without it, a loop over vectors of many lengths would spend its time checking arguments.
    """
    if len(arrays) > 1:
        if len(arrays) > 2 or op.name not in roles.COMPARED or arrays[1] is not options[0]:
            return None
        options = options[1:]
    key: tuple[Hashable, ...] = op, options
    for x in arrays:
        if x.ndim != 1 or (size := x.size) < 2:
            return None
        key += type(x.dtype), x.dtype, x.strides, (size - 1).bit_length()
    return key


def _converted(op: Function, a: Argument, options: _Options) -> Argument:
    """A list or a number as an array, if that means the same to `op`. Anything else as it is."""
    if type(a) in (list, tuple) and op.name in roles.EXACT and not op.takes_columns:
        return ids(a)
    if op.converts_literals and type(a) in _LITERALS and not is_foreign(a):
        # An argument that takes the call over from NumPy must see the others as they were given.
        kinds = set(map(type, options)) - _COMMON_OPTIONS
        if not any(hasattr(kind, "__array_function__") for kind in kinds):
            return host_array(a)
    return a


def _call_on_other(op: Function, a: Argument, options: _Options) -> Any:
    """A call whose first argument isn't a NumPy array. A GPU array and columns have plans too."""
    if op.plans_on_gpu and type(a) in gpu_types and (exported := cuda.key_and_export(a)):
        return _call_on_gpu(op, a, options, *exported)
    has_columns = op.takes_columns and type(a) in (tuple, list) and {*map(type, a)} == {ndarray}
    if not (has_columns and {*map(type, options)} == {int}):
        return _call_in_full(op, a, options)
    key = op, options, *[(x.dtype, x.shape, x.strides) for x in a]
    plan = _plans.get(key)
    return plan[0](*a) if plan else _call_in_full(op, a, options, key, tuple(a))


def _call_with_unhashable(
    op: Function, a: ndarray, options: _Options, key: tuple[Any, ...], arrays: _Arrays
) -> Any:
    """A call with lists or further arrays. If they are short, their values join the key."""
    *layout, described = key
    try:
        plan = _plans.get(key := (*layout, tuple(map(call_plans.by_value, op.names, described))))
    except TypeError:
        return _call_in_full(op, a, options)
    if plan and call_plans.fits(plan, options):
        return plan[0](*arrays)
    # The plan may go on using them after the caller has changed them.
    options = tuple(
        x if new is old else copy.deepcopy(x)
        for x, old, new in zip(options, described, key[-1], strict=True)
    )
    return _call_in_full(op, a, options, key, arrays)


def _call_on_gpu(
    op: Function, a: Argument, options: _Options, layout: Hashable, export: Argument
) -> Any:
    """A call on a GPU array. It gets a plan if it has no other array."""
    try:
        run, planned = _plans.get(key := (op, layout, options), (None, None))
    except TypeError:
        return _call_in_full(op, a, options)
    if run and is_identical(options, planned):
        return cuda.replay(run, export)
    result = _call_in_full(op, a, options)
    if planned is None and call_plans.is_plain(options):
        required, given = _by_name(op, a, options)
        (first, *others), params, _, repeatable = op.accept(*required, **given)
        is_alone = repeatable and first is a and all(x is None for x in others)
        plans.keep(key, (is_alone and op.plan_on_gpu(export.view, *others, **params), options))
    return result


def _call_in_full(
    op: Function, a: Argument, options: _Options, key: Hashable = None, arrays: _Arrays = ()
) -> Any:
    """Check the arguments and run the op. If it can, keep a plan for `arrays` under `key`."""
    for value in (a, *options) if interceptors else ():
        if intercept := interceptors.get(type(value)):
            return intercept(value, op, a, options)
    required, given = _by_name(op, a, options)
    # The op itself reads `out`.
    if any(map(is_foreign, [*required, *[x for name, x in given.items() if name != "out"]])):
        from numbaops._calls.foreign import calling

        return calling.call(op, required, given)
    try:
        request = op.accept(*required, **given)
    except NoKernel as cause:
        return fall_back(cause, op, required, given)
    is_on_host = not handler_of(*request.arrays, request.out)
    route, stand_in = rules.choose(op, request) if is_on_host else (None, None)

    def run() -> BackendArray:
        can_plan = key and is_on_host and request.repeatable
        if not (plan := can_plan and call_plans.make(op, request, options, arrays, route)):
            return _run_once(op, request, route, given)
        result = plan[0](*arrays)
        # Only now has it found its kernels.
        plans.keep(key, plan)
        similar = route and arrays[0] is a and _any_length(op, arrays, options)
        if similar and all(map(call_plans.is_plain, options[len(arrays) - 1 :])):
            plans.keep(similar, plan)
        return result

    if stand_in is None:
        return run()
    from numbaops._calls import rehearsal

    with rehearsal.without_waiting(op.function, required, given):
        return run()
    return _run_once(op, request, stand_in, given)


def _run_once(op: Function, request: Request, route: Run | None, given: Params) -> Any:
    arrays, params, out, _ = request
    if route is None:
        result = apply(op, arrays, params, out)
    else:
        result = route(*[x for x in arrays if x is not None], **{} if out is None else {"out": out})
    return op.deliver(result) if out is None else only_output(given["out"])


def _by_name(op: Function, a: Argument, options: _Options) -> tuple[list[Any], dict[str, Any]]:
    """The required arguments, and by name those others that aren't at their defaults."""
    required, given = [a], {}
    for name, value in zip(op.names, options, strict=False):
        if (default := op.defaults[name]) is inspect.Parameter.empty:
            required.append(value)
        elif value is not default:
            given[name] = value
    return required, given
