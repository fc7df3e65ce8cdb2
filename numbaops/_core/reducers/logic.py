"""Reductions of a test on each value: whether it ever holds, and how often."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from numbaops._core.fold import State
from numbaops._core.reducers.base import Joint, Reducer
from numbaops._core.reducers.sums import COUNT
from numbaops._core.types import Value

Test = Literal["nonzero", "zero", "missing", "present"]


def _holds(test: Test, value: Value) -> Value:
    answer = value.astype(np.bool) if test in ("nonzero", "zero") else np.isnan(value)
    return ~answer if test in ("zero", "present") else answer


@dataclass(frozen=True, kw_only=True)
class Exists(Reducer):
    """Whether `test` holds for some value or, if `negated`, for none."""

    test: Test
    negated: bool = False

    commutes = True

    @property
    def block_steps(self) -> int:
        # The driver checks once per block whether it can stop early.
        return 32

    def start(self) -> State:
        # LLVM packs vectors of booleans at each step, and is slow on 64 lanes of wide comparisons.
        return (np.uint8(0) if self.source.itemsize < 4 else np.uint64(0),)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return (np.where(_holds(self.test, value), ~block[0].dtype.type(0), block[0]),)

    def widen(self, block: State) -> State:
        return (block[0].astype(np.uint8),)

    def merge(self, earlier: State, later: State) -> State:
        return (earlier[0] | later[0],)

    def finish(self, state: State, *settings: Value) -> Value:
        return (state[0] != 0) ^ self.negated

    def decided(self, state: State) -> Value:
        return state[0] != 0


@dataclass(frozen=True, kw_only=True)
class Count(Joint):
    """The number of values for which `test` holds."""

    test: Test

    does_arithmetic = False

    def parts(self) -> tuple[Reducer, ...]:
        return (COUNT,)

    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        return (_holds(self.test, value),)

    def finish(self, state: State, *settings: Value) -> Value:
        return state[0]
