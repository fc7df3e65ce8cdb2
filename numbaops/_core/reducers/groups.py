"""Reducers of a group's members: their number, the first, the last, and how many differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.fold import State, select
from numbaops._core.reducers.base import Reducer, missing
from numbaops._core.reducers.gradients import ReductionGradient, ValidCount


def _blank(source: np.dtype) -> Any:
    """What a state holds before it has seen a value."""
    dtype = dtypes.FLOAT32 if dtypes.is_half(source) else source
    return missing(dtype) if keys.has_nan(dtype) else dtype.type(0)


@dataclass(frozen=True)
class Size(ValidCount):
    """How many members there are, whatever their values."""

    def warning_flags(self, state: State, *settings: Any) -> tuple[Any, Any]:
        return False, False


@dataclass(frozen=True)
class FirstOrLast(Reducer):
    """The first value or the `last`. Without one it is NaN, if the type has that."""

    last: bool = False

    def start(self) -> State:
        return np.False_, _blank(self.source)

    def step(self, block: State, value: Any, *more: Any) -> State:
        return self.merge(block, (np.True_, value.astype(block[1].dtype)))

    def merge(self, earlier: State, later: State) -> State:
        return select(later[0], later, earlier) if self.last else select(earlier[0], earlier, later)

    def finish(self, state: State, *settings: Any) -> Any:
        return state[1]

    def warning_flags(self, state: State, *settings: Any) -> tuple[Any, Any]:
        return ~state[0], False


@dataclass(frozen=True)
class FirstOrLastIndex(FirstOrLast):
    """The second operand, which is an int64 position, at that value."""

    def start(self) -> State:
        return np.False_, np.int64(0)

    def step(self, block: State, value: Any, *more: Any) -> State:
        return super().step(block, more[0])


@dataclass(frozen=True)
class FirstOrLastGradient(ReductionGradient):
    """Of an `FirstOrLastIndex`: the element there gets the whole gradient."""

    def gradients(self, upstream: Any, value: Any, *more: Any) -> State:
        position, chosen = more
        return (np.where(position == chosen, upstream.astype(np.float64), 0.0),)


@dataclass(frozen=True)
class RunCount(Reducer):
    """How many runs of equal values there are. Of sorted values, that is how many differ."""

    def start(self) -> State:
        return np.int64(0), _blank(self.source), _blank(self.source)

    def step(self, block: State, value: Any, *more: Any) -> State:
        value = value.astype(block[1].dtype)
        return self.merge(block, (np.int64(1), value, value))

    def merge(self, earlier: State, later: State) -> State:
        joined = (earlier[2] == later[1]).astype(np.int64)
        both = earlier[0] + later[0] - joined, earlier[1], later[2]
        return select(earlier[0] == 0, later, select(later[0] == 0, earlier, both))

    def finish(self, state: State, *settings: Any) -> Any:
        return state[0]
