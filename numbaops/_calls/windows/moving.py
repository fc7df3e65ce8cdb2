"""The ops of moving windows.

Their parameters are `window`, `min_count` (None if it wasn't given), an `axis` that isn't negative,
`center`, and any of their own.
"""

import functools
from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from numbaops._calls.common import exact_casts
from numbaops._calls.common.backends import cpu, cuda
from numbaops._calls.common.functions import Function, Request
from numbaops._calls.reductions import weights
from numbaops._calls.windows import arguments, tiling
from numbaops._calls.windows.reducers import Bind
from numbaops._core import dtypes, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import spec_of
from numbaops._core.formulas import Formula
from numbaops._core.op import Rule, Spec
from numbaops._core.quantiles import DISCRETE, MEDIAN, METHODS, Method
from numbaops._core.types import AnyArray, Argument, Value
from numbaops._core.windows import OrderStatistic, Span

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


def span_of(window: int, center: bool, length: int) -> Span:
    """Where a window lies, cut to what can matter in a slice of this `length`."""
    after = (window - 1) // 2 if center else 0
    return Span(min(window - 1 - after, length), min(after, length))


def _is_rounded(value: Value) -> Value:
    """Whether float64 would round a 64-bit integer. Its upper and lower bits convert exactly."""
    low = value & value.dtype.type(2**11 - 1)
    upper, lower = (value - low).astype(np.float64), low.astype(np.float64)
    return (upper + lower) - upper != lower


class Windowed(Along):
    """A moving window. `arrays` names its arrays, and `kinds` lists the dtypes that they can have.

    If it `counts`, its result is float64, and by default even an empty window has one.
    """

    array_names = ("b",)

    def __init__(
        self,
        name: str,
        gradients: tuple[Rule | None, ...] = (),
        *,
        kinds: str = REAL,
        arrays: str = "a",
        counts: bool = False,
    ) -> None:
        super().__init__(name, gradients)
        self._kinds, self._arrays, self._counts = kinds, arrays, counts

    def accept(self, *required: Argument, **own: Argument) -> Request:
        min_count, center = own.pop("min_count", None), own.pop("center", False)
        given = zip(self._arrays, required, strict=False)
        arrays = tuple(arguments.operand_of(self.name, *pair, self._kinds) for pair in given)
        window, *rest = required[len(arrays) :]
        if (window := arguments.integer("window", window)) < 1:
            raise ValueError(f"window must be at least 1, and is {window}")
        if min_count is not None:
            min_count = arguments.integer("min_count", min_count)
            if not 1 <= min_count <= window:
                raise ValueError(f"min_count must be from 1 to window ({window}), not {min_count}")
        ndim = max(len(spec_of(x).shape) for x in arrays)
        axis = arguments.axis_of(self.name, own.pop("axis", -1), ndim)
        if len(arrays) == 2:
            arrays = weights.paired(self._arrays, *arrays, axis)
        params = {"window": window, "min_count": min_count, "axis": axis, "center": bool(center)}
        params |= self.own_params(*rest, **own)
        self.infer(*map(spec_of, arrays), **params)
        return Request(arrays, params)

    def own_params(self, **own: Argument) -> dict[str, Argument]:
        """The other arguments, checked."""
        if "ddof" not in self.defaults:
            return {}
        return {"ddof": arguments.integer("ddof", own.get("ddof", self.defaults["ddof"]))}

    def infer(
        self, *arrays: AnyArray, window: int, min_count: Argument, axis: int, **others: Argument
    ) -> Spec:
        shape = layout.broadcast_shapes(*[array.shape for array in arrays])
        least = self.min_count_for(window, None)
        if min_count is None and shape[axis] is not None and least > shape[axis]:
            raise ValueError(
                f"window ({window}) is longer than the axis ({shape[axis]}): give min_count to "
                "allow that"
            )
        return Spec(shape, self.dtype(*arrays))

    def dtype(self, *arrays: AnyArray) -> np.dtype:
        """The result's dtype."""
        return dtypes.FLOAT64 if self._counts else arguments.floating(*[x.dtype for x in arrays])

    def require_exact(self, backend: Backend, a: AnyArray) -> None:
        """Raise if a float result would turn some integer of `a` into another one."""
        if not (a.size and dtypes.may_round(a.dtype, dtypes.FLOAT64)):
            return
        least, most = backend.extremes(a)
        if max(-int(least), int(most)) <= dtypes.EXACT_BELOW:
            return
        if backend.extremes(backend.evaluate(Formula(_is_rounded, dtypes.BOOL), a)).any():
            advice = "subtract an offset first, or find the values' places with move_argmax"
            raise exact_casts.rounding_error(f"the NaN in the result of {self.name}", advice)

    def min_count_for(self, window: int, min_count: int | None) -> int:
        """How many values a window needs for a result."""
        return min_count or (0 if self._counts else window)


class WindowFold(Windowed):
    """Reduces windows with the reducer from `bind`. If it `picks`, results are input values."""

    def __init__(
        self, name: str, bind: Bind, *gradients: Rule, picks: bool = False, **options: Argument
    ) -> None:
        super().__init__(name, gradients, **options)
        self._bind, self._picks = functools.lru_cache(bind), picks

    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        window, axis, center = params["window"], params["axis"], params["center"]
        if self._picks:
            self.require_exact(backend, arrays[0])
        length = layout.broadcast_shapes(*[array.shape for array in arrays])[axis]
        span, sources = span_of(window, center, length), [dtypes.native(x.dtype) for x in arrays]
        fold = self._bind(tuple(sources), self.dtype(*arrays), span.size)
        # A reducer needs either `ddof`, or the distance from a result to its window's end.
        own = params.get("ddof", (window - 1) // 2 * center)
        settings = self.min_count_for(window, params["min_count"]), own
        return tiling.reduce_windows(backend, fold, arrays, settings, axis, span)[0]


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
        (a,), window, axis = arrays, params["window"], params["axis"]
        method = Method(params["method"]) if "method" in params else self._method
        order = OrderStatistic(method, self.dtype(a))
        if not a.size:
            return backend.empty_like(a, dtype=order.result, order="K", shape=None)
        if params.get("method") in DISCRETE:
            self.require_exact(backend, a)
        span = span_of(window, params["center"], a.shape[axis])
        q, least = params.get("q", 0.5), self.min_count_for(window, params["min_count"])
        return backend.moving_order(a, order, axis=axis, span=span, q=q, min_count=least)
