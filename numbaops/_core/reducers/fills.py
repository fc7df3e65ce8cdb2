"""The scans that fill gaps."""

from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State, select
from numbaops._core.formulas import cast, paired
from numbaops._core.quantiles import Method
from numbaops._core.reducers.base import Reducer, missing
from numbaops._core.types import Value


@dataclass(frozen=True)
class ElementScan(Reducer):
    """A scan that never warns, and whose `step` gives the state of its one value alone."""

    block_steps = 1
    does_arithmetic = False


@dataclass(frozen=True)
class LastValue(ElementScan):
    """The last value that isn't a gap."""

    def start(self) -> State:
        return (missing(dtypes.FLOAT32 if dtypes.is_half(self.source) else self.source),)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return (value.astype(block[0].dtype),)

    def merge(self, earlier: State, later: State) -> State:
        return select(np.isnan(later[0]), earlier, later)

    def finish(self, state: State, *settings: Value) -> Value:
        return state[0]


@dataclass(frozen=True)
class RecentValue(LastValue):
    """The last value, unless it lies more places back than the setting allows."""

    def start(self) -> State:
        return *super().start(), np.float64(0)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return *super().step(block, value), np.where(np.isnan(value), 1.0, np.float64(0))

    def merge(self, earlier: State, later: State) -> State:
        return select(np.isnan(later[0]), (earlier[0], earlier[1] + later[1]), later)

    def finish(self, state: State, *settings: Value) -> Value:
        return np.where(state[1] > settings[0], missing(state[0].dtype), state[0])


@dataclass(frozen=True)
class LastValueDistance(LastValue):
    """The last value that isn't a gap, and how far back it lies.

    The second input is a `coordinate`, or else the index. A state is that value, its coordinate,
    whether there was any element, and the last one's coordinate and further inputs.
    """

    coordinate: np.dtype | None = None

    @property
    def indexed(self) -> bool:
        return self.coordinate is None

    @property
    def _ticks(self) -> np.dtype:
        kind = dtypes.kind(dtypes.INT64 if self.coordinate is None else self.coordinate)
        return np.dtype(f"{kind if kind in 'fu' else 'i'}8")

    def start(self) -> State:
        zero = self._ticks.type(0)
        return *super().start(), zero, np.False_, zero

    def step(self, block: State, value: Value, *more: Value) -> State:
        *others, at = more
        at = at.astype(self._ticks)
        held = [x.astype(field.dtype) for x, field in zip(others, block[4:], strict=True)]
        return *super().step(block, value), at, np.True_, at, *held

    def merge(self, earlier: State, later: State) -> State:
        found = select(np.isnan(later[0]), earlier[:2], later[:2])
        return *found, *select(later[2], later[2:], earlier[2:])

    def results(self, state: State, *settings: Value) -> State:
        value, then, _, now = state[:4]
        distance = np.where(now > then, now - then, then - now)
        # The distance between signed integers can overflow their type.
        distance = distance.view(np.uint64) if distance.dtype.kind == "i" else distance
        return value, distance.astype(np.float64)


@dataclass(frozen=True)
class LinearFill(LastValueDistance):
    """Linear interpolation, whose further inputs are a backward `LastValueDistance` scan, and `x`.

    The setting is the widest gap to fill. With `shares`, for gradients, the result is the share of
    the next value.
    """

    shares: bool = False

    def start(self) -> State:
        own = super().start()
        return *own, own[0], np.float64(0)

    def results(self, state: State, *settings: Value) -> State:
        (left, behind), (right, ahead) = super().results(state), state[4:]
        width = behind + ahead
        fills = ~(np.isnan(left) | np.isnan(right)) & (width <= settings[0])
        if self.shares:
            return (np.where(fills, np.where(width > 0, behind / width, 0.0), np.nan),)
        between = np.where(width > 0, _between(left, right, behind, ahead), left)
        return (cast(np.where(fills, between, missing(left.dtype)), self.result),)


def _between(left: Value, right: Value, behind: Value, ahead: Value) -> Value:
    if left.dtype.kind == "c":
        parts = (left.real, right.real), (left.imag, right.imag)
        return paired(*[_between(*part, behind, ahead) for part in parts])
    width = behind + ahead
    if left.dtype.kind in "mM":
        low, high, share = select(left > right, (right, left, ahead), (left, right, behind))
        return Method("linear").between(low, high, share / width, left.dtype)
    near, far, share = select(behind > ahead, (right, left, ahead), (left, right, behind))
    near, far, share = near.astype(np.float64), far.astype(np.float64), share / width
    # The second form doesn't overflow, and doesn't subtract an infinity from itself.
    plain, mixed = near + (far - near) * share, near * (1 - share) + far * share
    return np.where(abs(far - near) < np.inf, plain, mixed)


@dataclass(frozen=True)
class FillGradient(ElementScan):
    """For gradients: at each value, the sum of a second input since the value before.

    A state is the sum since the last value, that up to it, and how many values there were.
    """

    def start(self) -> State:
        return (np.float64(0),) * 3

    def step(self, block: State, value: Value, *more: Value) -> State:
        zero, share = np.float64(0), more[0].astype(np.float64)
        return select(np.isnan(value), (share, zero, zero), (zero, share, np.float64(1)))

    def merge(self, earlier: State, later: State) -> State:
        closed = later[0], later[1] + np.where(later[2] == 1, earlier[0], 0.0)
        sums = select(later[2] > 0, closed, (earlier[0] + later[0], earlier[1]))
        return *sums, earlier[2] + later[2]

    def finish(self, state: State, *settings: Value) -> Value:
        return state[1]


@dataclass(frozen=True)
class Spacing(FillGradient):
    """For gradients: that sum, but infinity at the first value, which has none before it."""

    def finish(self, state: State, *settings: Value) -> Value:
        return np.where(state[2] > 1, state[1], np.inf)
