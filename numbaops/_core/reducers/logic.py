"""Reductions of a test on each value: whether it ever holds, and how often."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from numbaops._core.fold import State
from numbaops._core.reducers.base import Joint, Reducer
from numbaops._core.reducers.sums import COUNT

Test = Literal["nonzero", "zero", "missing", "present"]


def _holds(test: Test, value: Any) -> Any:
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
        # The driver looks whether it may stop once a block.
        return 32

    def start(self) -> State:
        # LLVM packs vectors of booleans at each step, and is slow on 64 lanes of wide comparisons.
        return (np.uint8(0) if self.source.itemsize < 4 else np.uint64(0),)

    def step(self, block: State, value: Any, *more: Any) -> State:
        return (np.where(_holds(self.test, value), ~block[0].dtype.type(0), block[0]),)

    def widen(self, block: State) -> State:
        return (block[0].astype(np.uint8),)

    def merge(self, earlier: State, later: State) -> State:
        return (earlier[0] | later[0],)

    def finish(self, state: State, *settings: Any) -> Any:
        return (state[0] != 0) ^ self.negated

    def decided(self, state: State) -> Any:
        return state[0] != 0


@dataclass(frozen=True, kw_only=True)
class Count(Joint):
    """For how many values `test` holds."""

    test: Test

    def parts(self) -> tuple[Reducer, ...]:
        return (COUNT,)

    def feed(self, value: Any, *more: Any) -> tuple[Any, ...]:
        return (_holds(self.test, value),)

    def finish(self, state: State, *settings: Any) -> Any:
        return state[0]

    def warning_flags(self, state: State, *settings: Any) -> tuple[Any, Any]:
        return False, False
