"""Minima and maxima, and where they are."""

from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State, select
from numbaops._core.reducers.base import Reducer, magnitude, missing
from numbaops._core.types import Value

NO_INDEX = np.iinfo(np.int64).max


@dataclass(frozen=True)
class _Comparing(Reducer):
    largest: bool = True

    commutes = True
    does_arithmetic = False

    def worst(self) -> Value:
        """The value that every other beats or equals."""
        dtype: np.dtype = dtypes.FLOAT32 if dtypes.is_half(self.source) else self.source
        if dtype.kind in "fc":
            bound = -np.inf if self.largest else np.inf
            return dtype.type(complex(bound, bound) if dtype.kind == "c" else bound)
        if dtype.kind in "mM":
            return np.array(-NO_INDEX if self.largest else NO_INDEX).view(dtype)[()]
        if dtype.kind == "b":
            return np.bool(not self.largest)
        return dtype.type(np.iinfo(dtype).min if self.largest else np.iinfo(dtype).max)

    def beats(self, value: Value, best: Value) -> Value:
        """Whether `value` is strictly better. With a NaN on either side it is not."""
        return value > best if self.largest else value < best


@dataclass(frozen=True)
class Extreme(_Comparing):
    """The minimum, or the maximum if `largest`. Any setting is `initial`."""

    def start(self) -> State:
        return (missing(self.worst().dtype) if self.skip_nan else self.worst(),)

    def step(self, block: State, value: Value, *more: Value) -> State:
        (best,), value = block, value.astype(block[0].dtype)
        if self.skip_nan and value.dtype.kind == "f":
            # No NaN gets here, so one comparison also replaces a best that is still NaN.
            return (np.where(value <= best if self.largest else value >= best, best, value),)
        return self.merge(block, (value,))

    def merge(self, earlier: State, later: State) -> State:
        (best,), (value,) = earlier, later
        by_nan = np.isnan(best if self.skip_nan else value)
        return select(self.beats(value, best) | by_nan, later, earlier)

    def finish(self, state: State, *settings: Value) -> Value:
        for initial in settings:
            state = self.merge(state, (initial.astype(state[0].dtype),))
        return state[0]

    def is_empty(self, state: State, *settings: Value) -> Value:
        return self.skip_nan and np.isnan(self.finish(state, *settings))

    def decided(self, state: State) -> Value:
        return state[0] != self.worst() if self.source.kind == "b" else None


@dataclass(frozen=True)
class ArgExtreme(_Comparing):
    """The index of the first extreme, or of a NaN that isn't skipped. Any setting is `default`."""

    indexed = True

    def start(self) -> State:
        return self.worst(), np.int64(NO_INDEX)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return self.merge(block, (value.astype(block[0].dtype), more[0]))

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        if not self.inverts_mask:
            return super().step_where(valid, block, value, *more)
        # As in `np.ma`, a masked value counts as the worst one, and so can win a tie.
        return self.step(block, np.where(valid, value.astype(block[0].dtype), self.worst()), *more)

    def merge(self, earlier: State, later: State) -> State:
        # Indices are compared because memory order, in which values arrive, needn't be C order.
        (best, best_index), (value, index) = earlier, later
        better, tied = self.beats(value, best), value == best
        if not self.skip_nan:
            better = better | (np.isnan(value) & ~np.isnan(best))
            tied = tied | (np.isnan(value) & np.isnan(best))
        return select(better | (tied & (index < best_index)), later, earlier)

    def finish(self, state: State, *settings: Value) -> Value:
        return np.where(state[1] == NO_INDEX, settings[0], state[1]) if settings else state[1]

    def is_empty(self, state: State, *settings: Value) -> Value:
        return not settings and state[1] == NO_INDEX

    def for_increasing_index(self, greatest: int) -> "ArgExtreme":
        if self.source.kind not in "iuf" and not dtypes.is_half(self.source):
            return self
        is_narrow = self.source.itemsize <= 4 and greatest < np.iinfo(np.int32).max
        return OrderedArgExtreme(**vars(self), index_dtype=np.dtype("i4" if is_narrow else "i8"))


@dataclass(frozen=True)
class OrderedArgExtreme(ArgExtreme):
    """For blocks whose indices increase, so that the first of equal values has the least."""

    index_dtype: np.dtype = dtypes.INT64

    def start(self) -> State:
        return self.worst(), self.index_dtype.type(-1)

    def step(self, block: State, value: Value, *more: Value) -> State:
        (best, index), value = block, value.astype(block[0].dtype)
        if self.skip_nan or value.dtype.kind != "f":
            better = self.beats(value, best)
        else:
            better = ~(value <= best if self.largest else value >= best) & ~np.isnan(best)
        return select(better | (index < 0), (value, more[0].astype(self.index_dtype)), block)

    def widen(self, block: State) -> State:
        return block[0], np.where(block[1] < 0, NO_INDEX, block[1].astype(np.int64))


@dataclass(frozen=True)
class MaxMagnitude(Reducer):
    """The largest magnitude, which tells whether an inf or NaN in a result came from the data."""

    commutes = True

    def start(self) -> State:
        return (np.float64(0),)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return self.merge(block, (magnitude(value),))

    def merge(self, earlier: State, later: State) -> State:
        return (np.maximum(earlier[0], later[0]),)

    def finish(self, state: State, *settings: Value) -> Value:
        return state[0]

    def decided(self, state: State) -> Value:
        return np.isnan(state[0])
