"""Reducers that exist for groups: the size, the first or last value, and distinct values."""

from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.fold import State, select
from numbaops._core.reducers.base import Joint, Reducer, missing
from numbaops._core.reducers.sums import COUNT
from numbaops._core.types import Value


def _placeholder(source: np.dtype) -> Value:
    """What a state holds before it has seen a value."""
    dtype = dtypes.FLOAT32 if dtypes.is_half(source) else source
    return missing(dtype) if keys.has_nan(dtype) else dtype.type(0)


@dataclass(frozen=True)
class Size(Joint):
    """How many values a slice has. Any second operand is a weight, whose NaN skips its value."""

    does_arithmetic = False

    def parts(self) -> tuple[Reducer, ...]:
        return (COUNT,)

    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        return (~np.isnan(more[0]) if more else np.True_,)

    def finish(self, state: State, *settings: Value) -> Value:
        return state[0]


@dataclass(frozen=True)
class FirstOrLast(Reducer):
    """The first value or the `last`. Without one it is NaN, if the type has that."""

    last: bool = False

    def start(self) -> State:
        return np.False_, _placeholder(self.source)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return self.merge(block, (np.True_, value.astype(block[1].dtype)))

    def merge(self, earlier: State, later: State) -> State:
        return select(later[0], later, earlier) if self.last else select(earlier[0], earlier, later)

    def finish(self, state: State, *settings: Value) -> Value:
        return state[1]

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        return ~state[0], False


@dataclass(frozen=True)
class FirstOrLastIndex(FirstOrLast):
    """The second operand, an int64 index, at the first or last value."""

    def start(self) -> State:
        return np.False_, np.int64(0)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return super().step(block, more[0])


@dataclass(frozen=True)
class RunCount(Reducer):
    """The number of runs of equal values. For sorted values, that is how many are distinct."""

    def start(self) -> State:
        return np.int64(0), _placeholder(self.source), _placeholder(self.source)

    def step(self, block: State, value: Value, *more: Value) -> State:
        value = value.astype(block[1].dtype)
        return self.merge(block, (np.int64(1), value, value))

    def merge(self, earlier: State, later: State) -> State:
        joined = (earlier[2] == later[1]).astype(np.int64)
        both = earlier[0] + later[0] - joined, earlier[1], later[2]
        return select(earlier[0] == 0, later, select(later[0] == 0, earlier, both))

    def finish(self, state: State, *settings: Value) -> Value:
        return state[0]
