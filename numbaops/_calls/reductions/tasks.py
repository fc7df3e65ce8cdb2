"""A reducer as one call uses it: with its settings, and the warnings for its flags."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls.common import exact_casts, warning
from numbaops._calls.common.arguments import scalar
from numbaops._calls.common.backends import cuda, filled
from numbaops._core import dtypes, layout
from numbaops._core.fold import EMPTY, FLOAT_ERROR
from numbaops._core.op import Spec
from numbaops._core.reducers.base import Reducer
from numbaops._core.reducers.extremes import MaxMagnitude
from numbaops._core.reducers.sums import MinCount
from numbaops._core.types import AnyArray


class Types(NamedTuple):
    """The dtypes and flags that decide a reducer's code. `second` and `third` are operands."""

    source: np.dtype
    result: np.dtype
    skip_nan: bool
    masked: bool
    second: np.dtype | None
    third: np.dtype | None = None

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

    @property
    def may_raise(self) -> bool:
        """Whether a slice with too few values is an error."""
        return not isinstance(self.if_empty, Warning | None)

    def peak(self) -> MaxMagnitude:
        """The reducer that tells whether an inf or NaN was in the data. It takes any mask too."""
        own = self.reducer
        return MaxMagnitude(own.source, dtypes.FLOAT64, own.skip_nan, own.masked)

    def report_empty(self, flags: int) -> None:
        """Warn or raise if a kernel's `flags` tell of a slice with too few values."""
        if flags & EMPTY and self.if_empty:
            if not isinstance(self.if_empty, Warning):
                raise type(self.if_empty)(*self.if_empty.args)
            warning.warn(str(self.if_empty), type(self.if_empty))

    def report(
        self, flags: int, result: np.ndarray, peak: Callable[[], np.ndarray], method: str = "reduce"
    ) -> None:
        """Warn or raise for a kernel's `flags`. `peak` is called only if they call for it."""
        self.report_empty(flags)
        is_error = flags & FLOAT_ERROR and all(map(np.isfinite, self.settings))
        if is_error and warning.wants_float_errors():
            warning.report_float_errors(result, peak(), "divide" if flags & EMPTY else method)


def with_room_for_nan(dtype: np.dtype) -> np.dtype:
    """The type of a result that `min_count` may leave undefined."""
    return dtypes.FLOAT64 if dtype.kind in "biu" else dtype


def with_min_count(
    types: Types, inner: Reducer, settings: tuple[np.ndarray, ...], count: int
) -> Task:
    """The task of `inner`, with NaN for a slice that has fewer values than `count`."""
    result, settings = with_room_for_nan(types.result), (*settings, scalar(count, dtypes.INT64))
    may_round = dtypes.may_round(types.result, result)
    error = exact_casts.rounding_error(*exact_casts.BY_MIN_COUNT) if may_round else None
    return Task(types.make(MinCount, result=result, inner=inner), settings, error)


def packed(results: Sequence[AnyArray]) -> AnyArray:
    """The only result, or a tuple of several."""
    return results[0] if len(results) == 1 else tuple(results)


def broadcast_with(a: AnyArray, *others: AnyArray) -> AnyArray:
    """A view of an array or a spec, in the shape to which it broadcasts with the `others`."""
    present = [x for x in others if x is not None]
    if (shape := layout.broadcast_shapes(a.shape, *[x.shape for x in present])) == a.shape:
        return a
    if isinstance(a, Spec):
        return Spec(shape, a.dtype)
    if isinstance(a, np.ndarray):
        views = [x for x in present if not isinstance(x, np.ndarray)]
        if not views:
            return np.broadcast_to(a, shape)
        # A GPU takes a number from the host by value, and so without a shape.
        a = filled(cuda, views[0], (), dtypes.native(a.dtype), a)
    return a.part(shape, layout.broadcast_strides(layout.of(a), len(shape)))


def inputs(a: AnyArray, where: AnyArray, *others: AnyArray) -> list[AnyArray]:
    """A reduction's arrays in the order in which its reducer takes them."""
    return [array for array in (a, *others, where) if array is not None]
