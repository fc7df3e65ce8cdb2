"""The one path from a public function to its kernel."""

import functools
import inspect
import operator
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy import ndarray

from numbaops._calls import foreign
from numbaops._calls.common.arguments import NO_VALUE, only_output
from numbaops._calls.common.backends import cuda
from numbaops._calls.common.fallback import fall_back
from numbaops._calls.common.functions import Function, Request
from numbaops._calls.devices import gpu_types
from numbaops._calls.foreign import roles
from numbaops._calls.intake import ids, is_foreign
from numbaops._calls.routes import rules
from numbaops._core import plans
from numbaops._core.dispatch import NoKernel, apply, host_array

_Run = Callable[..., Any]

# Arguments of these types can't change, and hold no array. Each of the first equals only itself,
# but 1 equals 1.0 and True, which NumPy refuses as axes, and 0.0 equals -0.0.
_UNMISTAKABLE = (type(None), type(NO_VALUE), str, type)
_PLAIN = (*_UNMISTAKABLE, int, float, np.dtype, np.integer, np.floating, np.bool)
_LITERALS = frozenset([list, tuple, int, float, *(np.dtype(x).type for x in "?bhilBHILefd")])
# Lists and arrays of up to so many numbers can be known by their values.
_SHORT = 128

_routes, _plans = rules.active, plans.of_calls


def call(op: Function, a: Any, *options: Any) -> Any:
    """The body of every public function, which passes its arguments in the order it takes them.

    A call like an earlier one, on NumPy arrays of the same layouts, goes straight to its plan.
    A tiny call is mostly this function, so up to there it calls as little as it can.
    """
    array = a
    if type(a) is not ndarray:
        if type(a) in (list, tuple) and op.name in roles.EXACT and not op.takes_columns:
            array = a = ids(a)
            if type(a) is not ndarray:
                return _in_full(op, a, a, options)
        elif op.converts_literals and type(a) in _LITERALS and not is_foreign(a):
            array = host_array(a)
        elif op.plans_on_gpu and type(a) in gpu_types and (surveyed := cuda.survey(a)):
            return _on_gpu(op, a, options, *surveyed)
        elif not op.takes_columns:
            return _in_full(op, a, a, options)

    if (route := _routes.get(op.name)) and (result := route(array, *options)) is not None:
        return result
    if type(array) is not ndarray:
        return _in_full(op, a, a, options)

    dtype, known = array.dtype, options
    passed: tuple[np.ndarray, ...] = (array,)
    for place in op.array_places:
        if type(x := options[place]) is ndarray:
            held = ndarray, x.dtype, x.shape, x.strides, x.flags.writeable
            passed, known = passed + (x,), known[:place] + (held,) + known[place + 1 :]  # noqa: RUF005
    key: Any = op, type(dtype), dtype, array.shape, array.strides, known
    try:
        plan = _plans.get(key)
    except TypeError:
        places = {k for k, x in enumerate(options) if type(x) is ndarray}
        if op.accepts_by_layout and not places.issubset(op.array_places):
            op.array_places = tuple(sorted(places.union(op.array_places)))
            return call(op, a, *options)
        try:
            plan = _plans.get(key := (*key[:-1], tuple(map(_by_value, op.names, known))))
        except TypeError:
            return _in_full(op, a, array, options)
        # The plan may go on using them, after the caller has changed them.
        options = tuple(
            x.copy() if type(own) in (list, ndarray) else x
            for x, own in zip(options, known, strict=True)
        )
    if plan:
        run, mistakable = plan
        for place, planned in mistakable:
            if options[place] is not planned and not _is_spelt_as(options[place], planned):
                break
        else:
            return run(*passed)
    return _in_full(op, a, array, options, key, passed)


def _on_gpu(op: Function, a: Any, options: tuple[Any, ...], layout: Hashable, export: Any) -> Any:
    """A call on a GPU array. One like an earlier one, with no other array, goes to its plan."""
    try:
        run, planned = _plans.get(key := (op, layout, options), (None, None))
    except TypeError:
        return _in_full(op, a, a, options)
    if run and _is_spelt_as(options, planned):
        return cuda.replay(run, export)
    result = _in_full(op, a, a, options)
    if planned is None and _is_plain(options):
        required, given = _named(op, a, options)
        (first, *others), params, _, repeatable = op.accept(*required, **given)
        is_lone = repeatable and first is a and all(x is None for x in others)
        plans.keep(key, (is_lone and op.plan_on_gpu(export.view, *others, **params), options))
    return result


def _named(op: Function, a: Any, options: tuple[Any, ...]) -> tuple[list[Any], dict[str, Any]]:
    """The required arguments, and those others that aren't at their defaults."""
    required, given = [a], {}
    for name, value in zip(op.names, options, strict=False):
        if (default := op.defaults[name]) is inspect.Parameter.empty:
            required.append(value)
        elif value is not default:
            given[name] = value
    return required, given


def _in_full(
    op: Function,
    a: Any,
    array: Any,
    options: tuple[Any, ...],
    key: Hashable = None,
    passed: Any = (),
) -> Any:
    """Check the arguments and run the op. If it can be, a plan is kept under `key`."""
    required, given = _named(op, array, options)
    if foreign.is_among(required, given):
        return foreign.call(op, required, given)
    try:
        request = op.accept(*required, **given)
    except NoKernel as cause:
        return fall_back(cause, op, [a, *required[1:]], given)
    arrays, params, out, repeatable = request
    if key and repeatable:
        values = [(k, x) for k, x in enumerate(options) if type(x) not in (ndarray, list)]
        if all(_is_plain(x) for _, x in values) and (run := _ready(op, request, passed)):
            plans.keep(key, (run, [x for x in values if not isinstance(x[1], _UNMISTAKABLE)]))
            return run(*passed)
    result = apply(op, arrays, params, out)
    return op.deliver(result) if out is None else only_output(given["out"])


def _by_value(name: str, option: Any) -> Any:
    """A short list or array of numbers, such as `q`, as a part of a key."""
    if type(option) is list and len(option) <= _SHORT and {*map(type, option)} <= {int, float}:
        return list, repr(option)
    is_short = type(option) is ndarray and option.size <= _SHORT
    if is_short and option.dtype.kind in "iuf" and name != "out":
        return ndarray, option.dtype, option.shape, option.tobytes()
    return option


def _is_plain(option: Any) -> bool:
    return all(map(_is_plain, option)) if type(option) is tuple else isinstance(option, _PLAIN)


def _is_spelt_as(option: Any, equal: Any) -> bool:
    """Whether two equal options also have the same types, and the same signs of their zeros."""
    if type(option) is not type(equal):
        return False
    if type(option) is tuple:
        return all(map(operator.is_, option, equal)) or all(map(_is_spelt_as, option, equal))
    return bool(option) or repr(option) == repr(equal)


def _ready(op: Function, request: Request, passed: tuple[np.ndarray, ...]) -> _Run | None:
    """The whole call as a function of the `passed` arrays, if the op takes each as it is."""
    arrays, params, out, _ = request
    places = {id(array): k for k, array in enumerate(passed)}
    if len(places) < len(passed) or not places.keys() <= set(map(id, (*arrays, out))):
        return None
    has_plan = out is None or type(op).cpu is Function.cpu
    run = op.plan(*arrays, **params) if has_plan else functools.partial(op.cpu, **params)
    constants, deliver = [x for x in arrays if id(x) not in places], op.deliver
    places |= {id(x): len(passed) + k for k, x in enumerate(constants)}
    sources = [places[id(x)] for x in arrays]
    target, rest = None if out is None else places[id(out)], tuple(constants)
    # A tiny call is mostly Python, so the usual ones get no more frames and lists than they need.
    is_lone = sources[0] == 0 and all(x is None for x in arrays[1:])
    if out is None and type(op).deliver is Function.deliver:
        if is_lone:
            return run
        if sources == [*range(len(sources))]:
            return lambda *given: run(*given + rest)
    elif is_lone and target == 1:
        return lambda a, out: run(a, out=out)

    def replay(*given: np.ndarray) -> Any:
        operands = map((given + rest).__getitem__, sources)
        return deliver(run(*operands)) if target is None else run(*operands, out=given[target])

    return replay
