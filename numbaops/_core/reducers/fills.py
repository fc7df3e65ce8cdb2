"""The scans that fill gaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State, select
from numbaops._core.formulas import cast, paired
from numbaops._core.quantiles import Method
from numbaops._core.reducers.base import Reducer, missing


@dataclass(frozen=True)
class Latest(Reducer):
    """The last value that is no gap."""

    def start(self) -> State:
        return (missing(dtypes.FLOAT32 if dtypes.is_half(self.source) else self.source),)

    @property
    def block_steps(self) -> int:
        return 1

    def step(self, block: State, value: Any, *more: Any) -> State:
        """The state of this value alone: a block has one step, so it was empty."""
        return (value.astype(block[0].dtype),)

    def merge(self, earlier: State, later: State) -> State:
        return select(np.isnan(later[0]), earlier, later)

    def finish(self, state: State, *settings: Any) -> Any:
        return state[0]

    def warning_flags(self, state: State, *settings: Any) -> tuple[Any, Any]:
        return False, False


@dataclass(frozen=True)
class Recent(Latest):
    """The same, unless it lies more places back than the setting."""

    def start(self) -> State:
        return *super().start(), np.float64(0)

    def step(self, block: State, value: Any, *more: Any) -> State:
        return *super().step(block, value), np.where(np.isnan(value), 1.0, np.float64(0))

    def merge(self, earlier: State, later: State) -> State:
        return select(np.isnan(later[0]), (earlier[0], earlier[1] + later[1]), later)

    def finish(self, state: State, *settings: Any) -> Any:
        return np.where(state[1] > settings[0], missing(state[0].dtype), state[0])


@dataclass(frozen=True)
class Neighbour(Latest):
    """The last value that is no gap, and how far back it lies.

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

    def step(self, block: State, value: Any, *more: Any) -> State:
        *others, at = more
        at = at.astype(self._ticks)
        held = [x.astype(field.dtype) for x, field in zip(others, block[4:], strict=True)]
        return *super().step(block, value), at, np.True_, at, *held

    def merge(self, earlier: State, later: State) -> State:
        found = select(np.isnan(later[0]), earlier[:2], later[:2])
        return *found, *select(later[2], later[2:], earlier[2:])

    def results(self, state: State, *settings: Any) -> State:
        value, then, _, now = state[:4]
        distance = np.where(now > then, now - then, then - now)
        # Signed integers can be further apart than they can count.
        distance = distance.view(np.uint64) if distance.dtype.kind == "i" else distance
        return value, distance.astype(np.float64)


@dataclass(frozen=True)
class Between(Neighbour):
    """Linear interpolation, given what `Neighbour` found from the other end. It precedes `x`.

    The setting is the widest gap to fill. With `shares`, for gradients, the result is the share of
    the next value.
    """

    shares: bool = False

    def start(self) -> State:
        own = super().start()
        return *own, own[0], np.float64(0)

    def results(self, state: State, *settings: Any) -> State:
        (left, behind), (right, ahead) = super().results(state), state[4:]
        width = behind + ahead
        fills = ~(np.isnan(left) | np.isnan(right)) & (width <= settings[0])
        if self.shares:
            return (np.where(fills, np.where(width > 0, behind / width, 0.0), np.nan),)
        between = np.where(width > 0, _between(left, right, behind, ahead), left)
        return (cast(np.where(fills, between, missing(left.dtype)), self.result),)


def _between(left: Any, right: Any, behind: Any, ahead: Any) -> Any:
    if left.dtype.kind == "c":
        parts = (left.real, right.real), (left.imag, right.imag)
        return paired(*[_between(*part, behind, ahead) for part in parts])
    width = behind + ahead
    if left.dtype.kind in "mM":
        low, high, share = select(left > right, (right, left, ahead), (left, right, behind))
        return Method("linear").between(low, high, share / width, left.dtype)
    near, far, share = select(behind > ahead, (right, left, ahead), (left, right, behind))
    near, far, share = near.astype(np.float64), far.astype(np.float64), share / width
    # The second way neither overflows, nor takes an infinity from itself.
    plain, mixed = near + (far - near) * share, near * (1 - share) + far * share
    return np.where(abs(far - near) < np.inf, plain, mixed)


@dataclass(frozen=True)
class Gathered(Reducer):
    """For gradients: at each value, the sum of a second input since the value before.

    A state is the sum since the last value, that up to it, and how many values there were.
    """

    def start(self) -> State:
        return (np.float64(0),) * 3

    @property
    def block_steps(self) -> int:
        return 1

    def step(self, block: State, value: Any, *more: Any) -> State:
        """The state of this value alone: a block has one step, so it was empty."""
        zero, share = np.float64(0), more[0].astype(np.float64)
        return select(np.isnan(value), (share, zero, zero), (zero, share, np.float64(1)))

    def merge(self, earlier: State, later: State) -> State:
        closed = later[0], later[1] + np.where(later[2] == 1, earlier[0], 0.0)
        sums = select(later[2] > 0, closed, (earlier[0] + later[0], earlier[1]))
        return *sums, earlier[2] + later[2]

    def finish(self, state: State, *settings: Any) -> Any:
        return state[1]

    def warning_flags(self, state: State, *settings: Any) -> tuple[Any, Any]:
        return False, False
