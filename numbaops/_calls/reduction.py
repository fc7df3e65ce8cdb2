"""What every reduction does around its reducer: arguments, inference, kernels and warnings.

A reduction's arrays are `(a, where, second)`; the last is `weights` or `mean`. Its parameters are
`axis` (a sorted tuple), `keepdims`, `dtype` (the result's), and those options that were given.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls import alerts, arguments
from numbaops._calls.arguments import NO_VALUE
from numbaops._calls.backends import cuda
from numbaops._core import dtypes, layout
from numbaops._core.dispatch import NoKernel, apply, fallback, handler_of, operand, spec_of
from numbaops._core.fold import EMPTY, SUSPECT
from numbaops._core.layout import Axes
from numbaops._core.op import Op, Spec
from numbaops._core.plans import planner
from numbaops._core.reducers.base import Reducer
from numbaops._core.reducers.extremes import Peak
from numbaops._cpu.folds import reduce as cpu

_SECOND_OPERANDS = ("weights", "mean")
# Our own options, with the values at which they do nothing.
_EXTRAS = {"min_count": 0, "weights": None, "default": None}
_IDLE = {**_EXTRAS, "out": None, "dtype": None}


class Types(NamedTuple):
    """What decides a reducer's code."""

    source: np.dtype
    result: np.dtype
    skip_nan: bool
    masked: bool
    second: np.dtype | None

    def make(self, kind: Callable[..., Reducer], **fields: Any) -> Reducer:
        """The reducer of class `kind` for these types, with `fields` added or replaced."""
        common = {name: getattr(self, name) for name in ("source", "result", "skip_nan", "masked")}
        return kind(**common | fields)


class Task(NamedTuple):
    """A reduction, ready for any back end."""

    reducer: Reducer
    settings: tuple[np.ndarray, ...] = ()
    # The warning to issue, or the error to raise, if some slice has too few values.
    if_empty: Exception | None = None

    def peak(self) -> Peak:
        """The reducer that explains a suspect result. It takes the array and the mask."""
        return Peak(self.reducer.source, dtypes.FLOAT64, self.reducer.skip_nan, self.reducer.masked)

    def report_empty(self, flags: int) -> None:
        """Warn or raise if a kernel's `flags` tell of a slice with too few values."""
        if flags & EMPTY and self.if_empty:
            if not isinstance(self.if_empty, Warning):
                raise type(self.if_empty)(*self.if_empty.args)
            alerts.warn(str(self.if_empty), type(self.if_empty))

    def report(
        self, flags: int, result: np.ndarray, peak: Callable[[], np.ndarray], method: str = "reduce"
    ) -> None:
        """Warn or raise for a kernel's `flags`. `peak` is called only if they call for it."""
        self.report_empty(flags)
        if flags & SUSPECT and all(map(np.isfinite, self.settings)) and alerts.wants_float_errors():
            alerts.report_float_errors(result, peak(), "divide" if flags & EMPTY else method)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reduction(Op):
    """An op that a reducer defines. `reduction` makes one."""

    # NumPy's twin: the source of result types and errors, and the fallback.
    reference: Callable[..., Any]
    # `(Types, **options) -> Task`
    bind: Callable[..., Task]
    # The kinds of dtype in which it skips NaN or NaT.
    skips: str = ""
    # Whether a slice without values is an error, unless `initial` or `default` stands in.
    needs_values: bool = False
    # Whether NumPy is left to compute it in a `dtype` that loses fractions or imaginary parts.
    floats_only: bool = False
    _quick: dict[Any, Any] = field(default_factory=dict)

    def task(
        self,
        a: Any,
        where: Any,
        second: Any,
        *,
        axis: Axes,
        keepdims: bool,
        dtype: np.dtype,
        **options: Any,
    ) -> Task:
        """Check a call on arrays or specs, and choose its reducer."""
        for name, array in (("where", where), ("weights or mean", second)):
            if array is not None:
                arguments.check_broadcast(name, array.shape, a.shape)
        if self.lacks_stand_in(options):
            self._check_values(a.shape, axis, where is not None, options)
        skip_nan = dtypes.kind(a.dtype) in self.skips
        kinds = Types(
            dtypes.native(a.dtype),
            dtype,
            skip_nan,
            where is not None,
            None if second is None else second.dtype,
        )
        return _bind(self, kinds, **{name: x for name, x in options.items() if x is not None})

    def lacks_stand_in(self, options: Mapping[str, Any]) -> bool:
        """Whether a slice of length zero has no result, under these options."""
        identity = None if self.needs_values else 0
        return options.get("initial", options.get("default", identity)) is None

    def default_task(self, source: np.dtype) -> Task:
        """The task of a call with nothing but an array of `source`."""
        dtype = arguments.result_dtype(self.reference, source, None, None)
        return self.task(Spec((), source), None, None, axis=(), keepdims=False, dtype=dtype)

    def _check_values(
        self, shape: Any, axes: Axes, masked: bool, options: Mapping[str, Any]
    ) -> None:
        """Have NumPy raise its error if a slice is, or with a mask may be, without values."""
        if masked:
            self.reference(np.ones(1), where=np.ones(1, bool), initial=None)
        if any(shape[axis] == 0 for axis in axes):
            self.reference(np.ones(0), **({"initial": None} if "initial" in options else {}))


@planner
def _bind(op: Reduction, kinds: Types, **options: Any) -> Task:
    return op.bind(kinds, **options)


def reduction(reference: Callable[..., Any], bind: Callable[..., Task], **traits: Any) -> Reduction:
    """The op that computes NumPy's `reference` with the task that `bind` gives."""

    def infer(a: Spec, *others: Spec | None, **params: Any) -> Spec:
        result = op.task(a, *others, **params).reducer.result
        return Spec(layout.reduced_shape(a.shape, params["axis"], params["keepdims"]), result)

    def on_cpu(a: np.ndarray, where: Any, second: Any, *, out: Any = None, **params: Any) -> Any:
        task, axes, keepdims = (
            op.task(a, where, second, **params),
            params["axis"],
            params["keepdims"],
        )
        flags, result = cpu.reduce(
            task.reducer, inputs(a, where, second), task.settings, axes, keepdims
        )
        if flags:
            task.report(
                flags,
                result,
                lambda: cpu.reduce(task.peak(), inputs(a, where), (), axes, keepdims)[1],
            )
        if out is None:
            return result if result.ndim else result[()]
        np.copyto(out, result, casting="unsafe")
        return out

    def on_gpu(a: Any, where: Any, second: Any, *, out: Any = None, **params: Any) -> Any:
        task = op.task(a, where, second, **params)
        # Flags cost a synchronisation, which only an error is worth.
        checked = not isinstance(task.if_empty, Warning | None)
        flags, result = cuda.reduce(
            task.reducer,
            inputs(a, where, second),
            task.settings,
            params["axis"],
            params["keepdims"],
            out=out,
            checked=checked,
        )
        task.report_empty(flags)
        return result

    op = Reduction(
        reference.__name__.lstrip("_"),
        infer,
        on_cpu,
        on_gpu,
        reference=reference,
        bind=bind,
        **traits,
    )
    return op


def inputs(a: Any, where: Any, second: Any = None) -> list[Any]:
    """A reduction's arrays in the order in which its reducer takes them."""
    return [array for array in (a, second, where) if array is not None]


def call(
    op: Reduction, a: Any, axis: Any, out: Any, keepdims: Any, where: Any, **options: Any
) -> Any:
    """The body of every public reduction. `options` are the rest of its arguments."""
    key = None
    if type(a) is np.ndarray and out is None and where is NO_VALUE:
        # Equal axes can differ to NumPy, which refuses 1.0 and True.
        exact_axis = axis if axis is None or type(axis) is int else repr(axis)
        key = (a.dtype, a.shape, a.strides, exact_axis, keepdims, *options.values())
        try:
            quick = op._quick.get(key)
        except TypeError:
            key = quick = None
        if quick:
            flags, result = quick[0](a, *quick[1])
            if flags & (EMPTY | SUSPECT):
                quick[2](flags, result, a)
            return result if result.ndim else result[()]

    try:
        arrays, params, target = _normalise(op, a, axis, out, keepdims, where, options)
    except NoKernel as cause:
        return _fall_back(
            cause, op, a, axis=axis, out=out, keepdims=keepdims, where=where, **options
        )
    result = apply(op, arrays, params, target)
    # A complex array's `dtype` may have to warn each time; an `initial` may differ yet be equal.
    casts_complex = key and a.dtype.kind == "c" and options.get("dtype") is not None
    if key and arrays[2] is None and "initial" not in params and not casts_complex:
        _remember(op, key, a, params)
    return result if target is None else arguments.only_output(out)


def _remember(op: Reduction, key: Any, a: np.ndarray, params: dict[str, Any]) -> None:
    """Keep the plan of a plain call on a NumPy array, so that its like costs a microsecond."""
    task, axes, keepdims = op.task(a, None, None, **params), params["axis"], params["keepdims"]
    kinds = tuple(setting.dtype for setting in task.settings)

    def report(flags: int, result: np.ndarray, array: np.ndarray) -> None:
        task.report(flags, result, lambda: cpu.reduce(task.peak(), [array], (), axes, keepdims)[1])

    if len(op._quick) >= 2048:
        op._quick.clear()
    op._quick[key] = (
        cpu.plan(task.reducer, (layout.of(a),), kinds, axes, keepdims),
        task.settings,
        report,
    )


def _normalise(
    op: Reduction,
    a: Any,
    axis: Any,
    out: Any,
    keepdims: Any,
    where: Any,
    options: Mapping[str, Any],
) -> tuple[tuple[Any, ...], dict[str, Any], Any]:
    given = _given(options)
    a, mask, out = (
        operand(a),
        arguments.mask_of(where),
        arguments.output_of(arguments.only_output(out)),
    )
    second = next((operand(given.pop(name)) for name in _SECOND_OPERANDS if name in given), None)
    shape, source = spec_of(a)
    dtype = given.pop("dtype", None)
    if (
        op.floats_only
        and dtype is not None
        and dtypes.kind(np.dtype(dtype)) not in ("c" if source.kind == "c" else "fc")
    ):
        raise NoKernel(f"{source} values in dtype {np.dtype(dtype)}")
    if "weights" in options and second is not None and dtype is None:
        source = _weighted(source, spec_of(second).dtype)
    params: dict[str, Any] = {
        "axis": arguments.axes_of(op.reference, axis, len(shape)),
        "keepdims": keepdims is not NO_VALUE and bool(keepdims),
        "dtype": arguments.result_dtype(op.reference, source, dtype, out),
    }
    if given.get("initial") is not None:
        given["initial"] = arguments.scalar(given["initial"], params["dtype"])[()]
    if out is not None:
        wanted = layout.reduced_shape(shape, params["axis"], params["keepdims"])
        if (ndim := len(spec_of(out).shape)) != len(wanted):
            # NumPy's own error names the ufunc, and callers match on that.
            wrong = np.empty((1,) * ndim, op.default_task(dtypes.FLOAT64).reducer.result)
            op.reference(
                np.ones((1,) * len(shape)), axis=axis, out=wrong, keepdims=params["keepdims"]
            )
        arguments.check_output_shape(out, wanted)
    return (a, mask, second), params | given, out


def _weighted(source: np.dtype, weights: np.dtype) -> np.dtype:
    """As in `np.average`, weights can widen the result. Senseless ones are refused later."""
    numbers = dtypes.kind(source) in "biufc" and dtypes.kind(weights) in "biuf"
    return dtypes.promote(source, weights) if numbers and dtypes.is_inexact(source) else source


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those options that are not at a default which does nothing."""
    return {
        name: x
        for name, x in options.items()
        if x is not NO_VALUE and x is not _IDLE.get(name, NO_VALUE)
    }


def _fall_back(cause: NoKernel, op: Reduction, a: Any, **options: Any) -> Any:
    given = _given(options)
    for name in _EXTRAS.keys() & given.keys():
        dtype = spec_of(a if handler_of(a) else np.asarray(a)).dtype
        raise TypeError(f"{op.name} can't honour {name}= on {dtype}: no kernel takes {cause}")
    return fallback(cause, op.reference, a, **given)
