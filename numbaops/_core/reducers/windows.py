"""The reducers of moving windows. The first field of a state counts the values.

The settings are `min_count` and one more number, whose meaning depends on the reducer.

A window merges and finishes once per element, where a reduction does so once per block. So these
use their blocks as states, and divide at most once.
"""

from dataclasses import dataclass, replace

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State, select
from numbaops._core.formulas import cast
from numbaops._core.reducers.base import (
    Reducer,
    is_double,
    missing,
    scaled,
)
from numbaops._core.reducers.bounds import Bounds
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import Value


@dataclass(frozen=True)
class WindowReducer(Reducer):
    """Values are read as `source`. Some reducers count in it, so it must hold a window's size."""

    skip_nan: bool = True

    commutes = True

    def pads(self) -> State:
        """For each input, a value that leaves a state unchanged, to stand beyond a slice's ends."""
        return (missing(self.source) if self.skip_nan else self.source.type(0),)

    def results(self, state: State, *settings: Value) -> State:
        min_count, *own = settings
        found = cast(self.finish(state, *own), self.result)
        too_few = state[0] < min_count.astype(state[0].dtype)
        return (np.where(too_few, missing(self.result), found),)


@dataclass(frozen=True)
class WindowState(WindowReducer):
    """For gradients: a reducer whose results are the fields of its state."""

    def finish(self, state: State, *settings: Value) -> Value:
        return state[0]

    def results(self, state: State, *settings: Value) -> State:
        return state


def _one_if(condition: Value, dtype: np.dtype) -> Value:
    return np.where(condition, dtype.type(1), dtype.type(0))


@dataclass(frozen=True)
class MovingCount(WindowReducer):
    """How many values there are."""

    def start(self) -> State:
        return (np.float64(0),)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return (block[0] + 1,)

    def merge(self, earlier: State, later: State) -> State:
        return tuple(x + y for x, y in zip(earlier, later, strict=True))

    def finish(self, state: State, *settings: Value) -> Value:
        return state[0]


@dataclass(frozen=True)
class MovingSum(MovingCount):
    """The sum, or the `mean`."""

    mean: bool = False
    # Values are multiplied by this power of two, and the result is divided by it.
    scale: float = 1

    def start(self) -> State:
        return dtypes.real(self.source).type(0), dtypes.widest(self.source).type(0)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return self.step_where(np.True_, block, value)

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        value = scaled(np.where(valid, value, 0).astype(block[1].dtype), self.scale)
        return block[0] + _one_if(valid, block[0].dtype), block[1] + value

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return is_double(self.source) and ~np.isfinite(state[1])

    def scaled_variants(self) -> tuple["MovingSum", ...]:
        variants = Sum(self.source, dtypes.widest(self.source)).scaled_variants()
        return tuple(replace(self, scale=variant.scale) for variant in variants)

    def finish(self, state: State, *settings: Value) -> Value:
        count, total, *_ = state
        return scaled(total / count if self.mean else total, 1 / self.scale)


@dataclass(frozen=True)
class MovingMean(MovingSum):
    """The mean of doubles, clamped to their range. Their `Bounds` are the state's last fields."""

    mean: bool = True

    unscaled_fields = 2

    @property
    def _bounds(self) -> Bounds:
        return Bounds(self.source, self.source)

    def start(self) -> State:
        return *super().start(), *self._bounds.start()

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        bounds = self._bounds.step(block[2:], self._bounds.entry(valid, value))
        return *super().step_where(valid, block, value), *bounds

    def merge(self, earlier: State, later: State) -> State:
        return *super().merge(earlier[:2], later[:2]), *self._bounds.merge(earlier[2:], later[2:])

    def finish(self, state: State, *settings: Value) -> Value:
        return self._bounds.finish(state[2:], super().finish(state))


@dataclass(frozen=True)
class MovingExtreme(WindowReducer, Extreme):
    """The minimum or the maximum."""

    def start(self) -> State:
        return self.source.type(0), self.worst()

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        return self.merge(block, (_one_if(valid, self.source), value))

    def merge(self, earlier: State, later: State) -> State:
        best = np.where(self.beats(later[1], earlier[1]), later[1], earlier[1])
        return earlier[0] + later[0], best

    def finish(self, state: State, *settings: Value) -> Value:
        return state[1]


@dataclass(frozen=True)
class MovingArgExtreme(WindowReducer, Extreme):
    """How far the last extreme lies before the window's end.

    Its settings are the distance from the result to that end, and the result's place.
    """

    indexed = True

    def pads(self) -> State:
        return self.source.type(0), np.float64(np.nan)

    def start(self) -> State:
        return np.float64(0), self.worst(), np.float64(-1)

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        (place,) = more
        after = self.merge(block, (np.float64(1), value, place))
        return select(valid & ~np.isnan(place), after, block)

    def merge(self, earlier: State, later: State) -> State:
        wins = self.beats(later[1], earlier[1]) | (later[1] == earlier[1]) & (later[2] > earlier[2])
        return earlier[0] + later[0], *select(wins, later[1:], earlier[1:])

    def finish(self, state: State, *settings: Value) -> Value:
        after, place = settings
        return (place - state[2]) + after


@dataclass(frozen=True)
class TiedExtreme(WindowState, Extreme):
    """For gradients: the extreme, and the number or the weight of the values that equal it."""

    weighted: bool = False

    def pads(self) -> State:
        return *super().pads(), *[np.float64(0)] * self.weighted

    def start(self) -> State:
        return self.worst(), np.float64(0)

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        return self.merge(block, (value, more[0] if self.weighted else np.float64(1)))

    def merge(self, earlier: State, later: State) -> State:
        held = earlier[0], earlier[1] + np.where(later[0] == earlier[0], later[1], 0.0)
        return select(self.beats(later[0], earlier[0]), later, held)
