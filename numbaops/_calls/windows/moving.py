"""The ops of moving windows.

Their arrays are the values, and then the coordinate `x` if there is one. Their parameters are
`window`, `min_count` (None if it wasn't given), an `axis` that isn't negative, `center`, `mode`,
and any of their own. Over several axes, `window`, `axis` and `mode` are tuples, in the axes'
ascending order. With `x`, `window` is an `Interval`.
"""

import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from numbaops._calls.common import exact_casts
from numbaops._calls.common.backends import cpu, cuda
from numbaops._calls.common.functions import Function, Request
from numbaops._calls.windows import arguments, replay, timeline
from numbaops._calls.windows.grid import Grid, grid_of, per_axis
from numbaops._calls.windows.reducers import Bind
from numbaops._calls.windows.tiling import Job
from numbaops._calls.windows.timeline import Timeline
from numbaops._core import dtypes, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import spec_of
from numbaops._core.fold import OUT_OF_RANGE, Fold, State
from numbaops._core.formulas import Formula
from numbaops._core.op import Rule, Spec
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.plans import planner
from numbaops._core.quantiles import DISCRETE, MEDIAN, METHODS, Method
from numbaops._core.reducers.windows import WindowReducer
from numbaops._core.types import AnyArray, Argument, BackendArray, Params, Value
from numbaops._core.window_bounds import Interval
from numbaops._core.windows import OrderStatistic

REAL = "biuf"


class Along(Function):
    """An op that gives a result per element, along an axis. NumPy has no twin of it."""

    def __init__(self, name: str, gradients: tuple[Rule | None, ...] = ()) -> None:
        self.name, self.gradients, self.defaults = name, gradients, {}

    @abstractmethod
    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        """The result on either back end."""

    def plan(self, *arrays: AnyArray, **params: Argument) -> Callable[..., AnyArray]:
        self.infer(*arrays, **params)
        return functools.partial(self.run, cpu, **params)

    def cuda(self, *arrays: AnyArray, **params: Argument) -> AnyArray:
        self.infer(*arrays, **params)
        return self.run(cuda, *arrays, **params)


def values_among(arrays: Sequence[AnyArray], params: Params) -> Sequence[AnyArray]:
    """An op's arrays without `x`."""
    return arrays[:-1] if type(params["window"]) is Interval else arrays


def windows_of(backend: Backend, arrays: Sequence[BackendArray], params: Params) -> Grid | Timeline:
    """Where the windows of an op with these arrays lie. This checks the values of any `x`."""
    window, axis = params["window"], params["axis"]
    if type(window) is Interval:
        timeline.check_coordinate(backend, arrays[-1], axis)
        return Timeline(arrays[-1], axis, window)
    shape = layout.broadcast_shapes(*[array.shape for array in arrays])
    return grid_of(shape, window, axis, params["center"], params["mode"])


def default_min_count(window: Interval | int | tuple[int, ...]) -> int:
    """A window of places must be full, and one by time must have a value."""
    return 1 if type(window) is Interval else math.prod(per_axis(window))


def reduce_windows(
    backend: Backend,
    fold: WindowReducer,
    inputs: Sequence[BackendArray],
    settings: tuple[float, ...],
    windows: Grid | Timeline,
) -> list[BackendArray]:
    """A new array for each result of `fold` over the windows of the broadcast inputs."""
    shape = layout.broadcast_shapes(*[array.shape for array in inputs])
    like = next((array for array in inputs if array.shape == shape), inputs[0])
    pads, kinds, attempts = _facts(fold, len(settings) + fold.indexed)
    outputs = [backend.empty_like(like, dtype=x, order="K", shape=shape) for x in kinds]
    if 0 in shape:
        return outputs
    # A GPU can't report an overflow without a wait, so it always takes the safe variant.
    for folds in attempts[not backend.is_synchronous() :]:
        if not windows.reduce(Job(backend, *folds, inputs, pads, settings, outputs)) & OUT_OF_RANGE:
            break
    return outputs


@planner
def _facts(
    fold: WindowReducer, settings: int
) -> tuple[State, Sequence[np.dtype], list[tuple[Fold, Fold]]]:
    """The pads, the results' dtypes, and the folds to try: plain, and then overflow-safe."""
    plain = fold, fold.most_accurate()
    safe = overflow_safe(plain[0]), overflow_safe(plain[1])
    return fold.pads(), fold.result_dtypes(*[dtypes.FLOAT64] * settings), [plain, safe]


def _is_rounded(value: Value) -> Value:
    """Whether float64 would round a 64-bit integer. Its upper and lower bits convert exactly."""
    low = value & value.dtype.type(2**11 - 1)
    upper, lower = (value - low).astype(np.float64), low.astype(np.float64)
    return (upper + lower) - upper != lower


class Windowed(Along):
    """A moving window. `arrays` names its arrays, and `kinds` lists the dtypes that they can have.

    If it `counts`, its result is float64, and by default even an empty window has one. If it
    `locates`, its result is a distance along the axis, so it takes only one axis.
    """

    array_names = ("b", "x")

    def __init__(
        self,
        name: str,
        gradients: tuple[Rule | None, ...] = (),
        *,
        kinds: str = REAL,
        arrays: str = "a",
        counts: bool = False,
        locates: bool = False,
    ) -> None:
        super().__init__(name, gradients)
        self._kinds, self._arrays, self._counts, self._locates = kinds, arrays, counts, locates

    def accept(self, *required: Argument, **own: Argument) -> Request:
        given = zip(self._arrays, required, strict=False)
        arrays = tuple(arguments.operand_of(self.name, *pair, self._kinds) for pair in given)
        window, *rest = required[len(arrays) :]
        x, axis, mode = own.pop("x", None), own.pop("axis", -1), own.pop("mode", None)
        center, ndim = bool(own.pop("center", False)), max(len(spec_of(x).shape) for x in arrays)
        if x is None:
            window, axis, mode = arguments.grid(self.name, window, axis, mode, ndim)
            if self._locates and type(axis) is tuple:
                raise ValueError(
                    f"{self.name} counts places along one axis, and can't take several"
                )
        elif mode is not None or isinstance(axis, tuple | list):
            raise ValueError("a window by x moves along one axis, and has no mode")
        else:
            axis = arguments.axis_of(self.name, axis, ndim)
        if len(arrays) == 2:
            arrays = arguments.paired(self._arrays, *arrays, axis)
        if x is not None:
            arrays += (x := arguments.coordinate(self.name, x, axis, ndim),)
            window = timeline.interval_of(window, spec_of(x).dtype, center)
        most = None if x is not None else default_min_count(window)
        min_count = arguments.min_count_of(own.pop("min_count", None), most)
        params = {"window": window, "min_count": min_count, "axis": axis, "center": center}
        params |= {"mode": mode} | self.own_params(*rest, **own)
        self.infer(*map(spec_of, arrays), **params)
        return Request(arrays, params)

    def own_params(self, **own: Argument) -> dict[str, Argument]:
        """The other arguments, checked."""
        if "ddof" not in self.defaults:
            return {}
        return {"ddof": arguments.integer("ddof", own.get("ddof", self.defaults["ddof"]))}

    def infer(self, *arrays: AnyArray, **params: Argument) -> Spec:
        values = values_among(arrays, params)
        shape = layout.broadcast_shapes(*[array.shape for array in values])
        if values is not arrays:
            arguments.check_coordinate_shape(arrays[-1].shape, shape, params["axis"])
        elif params["min_count"] is None and not self._counts:
            extents = [per_axis(params[name]) for name in ("window", "axis", "mode")]
            for window, axis, mode in zip(*extents, strict=True):
                if not mode and shape[axis] is not None and window > shape[axis]:
                    raise ValueError(
                        f"window ({window}) is longer than the axis ({shape[axis]}): give "
                        "min_count to allow that"
                    )
        return Spec(shape, self.dtype(*values))

    def dtype(self, *values: AnyArray) -> np.dtype:
        """The result's dtype."""
        return dtypes.FLOAT64 if self._counts else arguments.floating(*[x.dtype for x in values])

    def require_exact(self, backend: Backend, a: BackendArray, cause: str = "") -> None:
        """Raise if a conversion to float64 would turn some integer of `a` into another one."""
        if not (a.size and dtypes.may_round(a.dtype, dtypes.FLOAT64)):
            return
        least, most = backend.extremes(a)
        if max(-int(least), int(most)) <= dtypes.EXACT_BELOW:
            return
        if backend.extremes(backend.evaluate(Formula(_is_rounded, dtypes.BOOL), a)).any():
            advice = "subtract an offset first, or find the values' places with move_argmax"
            cause = cause or f"the NaN in the result of {self.name}"
            raise exact_casts.rounding_error(cause, advice)

    def min_count_for(self, params: Params) -> int:
        """How many values a window needs for a result."""
        return params["min_count"] or (0 if self._counts else default_min_count(params["window"]))


class WindowFold(Windowed):
    """Reduces windows with the reducer from `bind`. If it `picks`, results are input values."""

    def __init__(
        self, name: str, bind: Bind, *gradients: Rule, picks: bool = False, **options: Argument
    ) -> None:
        super().__init__(name, gradients, **options)
        self._bind, self._picks = functools.lru_cache(bind), picks

    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        values, windows = values_among(arrays, params), windows_of(backend, arrays, params)
        if self._picks:
            self.require_exact(backend, values[0])
        fold, settings = self._reducer(values, windows, params)
        return reduce_windows(backend, fold, values, settings, windows)[0]

    def plan(self, *arrays: AnyArray, **params: Argument) -> Callable[..., AnyArray]:
        general, like = super().plan(*arrays, **params), arrays[0]
        needs_check = self._picks and dtypes.may_round(like.dtype, dtypes.FLOAT64)
        is_plain = type(params["window"]) is int and all(x.shape == like.shape for x in arrays)
        if needs_check or not (is_plain and like.size):
            return general
        grid = cast(Grid, windows_of(cpu, arrays, params))
        fold, settings = self._reducer(arrays, grid, params)
        pads, kinds, (plain, safe) = _facts(fold, len(settings) + fold.indexed)
        examples = [cpu.empty_like(like, dtype=x, order="K", shape=like.shape) for x in kinds]
        first_try = replay.plan(Job(cpu, *plain, arrays, pads, settings, examples), *grid.extents)

        def run(*inputs: np.ndarray) -> np.ndarray:
            flags, outputs = first_try(*inputs)
            if flags & OUT_OF_RANGE:
                grid.reduce(Job(cpu, *safe, inputs, pads, settings, outputs))
            return outputs[0]

        return run

    def _reducer(
        self, values: Sequence[AnyArray], windows: Grid | Timeline, params: Params
    ) -> tuple[WindowReducer, tuple[float, ...]]:
        """The fold and its settings."""
        sources = tuple([dtypes.native(x.dtype) for x in values])
        fold = self._bind(sources, self.dtype(*values), windows.size)
        # A reducer needs either `ddof`, or the distance from a result to its window's end.
        own = params.get("ddof", 0)
        if self._locates and params["center"] and isinstance(windows, Grid):
            own = (params["window"] - 1) // 2
        return fold, (self.min_count_for(params), own)


class WindowOrder(Windowed):
    """The median, a quantile if it takes `q`, or with `ranks` the last value's rank."""

    def __init__(self, name: str, *gradients: Rule, ranks: bool = False) -> None:
        super().__init__(name, gradients)
        self._method = None if ranks else MEDIAN

    def own_params(self, q: Argument = None, method: Argument = "linear") -> dict[str, Argument]:  # type: ignore[override]
        if "q" not in self.defaults:
            return {}
        if not 0 <= (q := arguments.number("q", q)) <= 1:
            raise ValueError(f"q must be in the range [0, 1], and is {q}")
        if method not in METHODS:
            raise ValueError(f"{method!r} is not a valid method. Use one of: {METHODS}")
        return {"q": q, "method": method}

    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        a, windows = arrays[0], windows_of(backend, arrays, params)
        method = Method(params["method"]) if "method" in params else self._method
        order = OrderStatistic(method, self.dtype(a))
        if not a.size:
            return backend.empty_like(a, dtype=order.result, order="K", shape=None)
        if params.get("method") in DISCRETE:
            self.require_exact(backend, a)
        elif not method and type(params["axis"]) is tuple:
            self.require_exact(backend, a, f"{self.name} over several axes")
        return windows.order(backend, a, order, params.get("q", 0.5), self.min_count_for(params))
