"""Adaptors that split any fold into stages: for threads, GPU blocks and dask's chunks alike."""

import functools
import operator
from dataclasses import dataclass, replace

import numpy as np

from numbaops._core.fold import LONG_BLOCK_STEPS, Fold, State, may_be_float_error
from numbaops._core.types import Value


@dataclass(frozen=True)
class Adaptor(Fold):
    """Delegates to `inner`. It has no scaled variants, whose states wouldn't fit other stages."""

    inner: Fold

    @property
    def indexed(self) -> bool:
        return self.inner.indexed

    @property
    def commutes(self) -> bool:
        return self.inner.commutes

    @property
    def block_steps(self) -> int:
        return self.inner.block_steps

    @property
    def drifts(self) -> bool:
        return self.inner.drifts

    def start(self) -> State:
        return self.inner.start()

    def absorb(self, block: State, *operands: Value) -> State:
        return self.inner.absorb(block, *operands)

    def widen(self, block: State) -> State:
        return self.inner.widen(block)

    def merge(self, earlier: State, later: State) -> State:
        return self.inner.merge(earlier, later)

    def results(self, state: State, *settings: Value) -> State:
        return self.inner.results(state, *settings)

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        return self.inner.warning_flags(state, *settings)

    def is_due(self, block: State) -> Value:
        return self.inner.is_due(block)

    def decided(self, state: State) -> Value:
        return self.inner.decided(state)

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return self.inner.out_of_range(state, *settings)

    def rescaled(self, state: State) -> State:
        return self.inner.rescaled(state)


@dataclass(frozen=True)
class Partial(Adaptor):
    """Outputs the state and not the results, with one array per field. It takes no settings."""

    def for_constant_inputs(self, constant: tuple[bool, ...]) -> Fold:
        return replace(self, inner=self.inner.for_constant_inputs(constant))

    def for_increasing_index(self, greatest: int) -> Fold:
        return replace(self, inner=self.inner.for_increasing_index(greatest))

    def for_long_blocks(self) -> Fold | None:
        variant = self.inner.for_long_blocks()
        return variant and replace(self, inner=variant)

    def results(self, state: State, *settings: Value) -> State:
        return state

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        return False, functools.reduce(operator.or_, map(may_be_float_error, state))


@dataclass(frozen=True)
class Stepwise(Adaptor):
    """Widens each element on its own, as a scan does, and so is as accurate as the scan."""

    block_steps = 128

    def start(self) -> State:
        return self.inner.identity()

    def absorb(self, block: State, *operands: Value) -> State:
        return self.merge(block, self.inner.widen(self.inner.absorb(self.inner.start(), *operands)))

    def widen(self, block: State) -> State:
        return block


@dataclass(frozen=True)
class FromStates(Stepwise):
    """Merges the states that `Partial` wrote, with one input array per field."""

    indexed = False

    def absorb(self, block: State, *operands: Value) -> State:
        return self.merge(block, operands)


@dataclass(frozen=True)
class Tallied(Adaptor):
    """A block has one more field, which counts the elements that it has been given."""

    def start(self) -> State:
        return *self.inner.start(), np.int64(0)

    def absorb(self, block: State, *operands: Value) -> State:
        return *self.inner.absorb(block[:-1], *operands), block[-1] + 1

    def widen(self, block: State) -> State:
        return self.inner.widen(block[:-1])

    def is_due(self, block: State) -> Value:
        return block[-1] == LONG_BLOCK_STEPS


@dataclass(frozen=True)
class WithIndexOffset(Adaptor):
    """An indexed fold over a part of a slice. One more input is the index of the part's start."""

    def absorb(self, block: State, *operands: Value) -> State:
        *values, first, index = operands
        return self.inner.absorb(block, *values, first + index)


@dataclass(frozen=True)
class WithCarry(Adaptor):
    """A fold that continues a slice. The state of the elements before it leads its settings."""

    def _whole(self, state: State, settings: State) -> tuple[Value, ...]:
        return self.merge(settings[: len(state)], state), *settings[len(state) :]

    def results(self, state: State, *settings: Value) -> State:
        return self.inner.results(*self._whole(state, settings))

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        return self.inner.warning_flags(*self._whole(state, settings))

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return self.inner.out_of_range(*self._whole(state, settings))


def stepwise(fold: Fold) -> Fold:
    """`Stepwise(fold)`, unless it is that already."""
    return fold if isinstance(fold, Stepwise) else Stepwise(fold)


def unbounded(fold: Fold) -> Fold:
    """A variant of `fold` whose block can take any number of elements, until it `is_due`."""
    return fold.for_long_blocks() or (Tallied(stepwise(fold)) if fold.drifts else stepwise(fold))


def of_states(fold: Fold) -> Fold:
    """The fold that merges states of `fold` and outputs states."""
    return fold if isinstance(fold, FromStates) else FromStates(Partial(fold))
