"""The interface between a reduction's maths and the drivers that run it.

A fold is branch-free NumPy code, so `trace` can turn it into SIMD or GPU instructions. A driver
absorbs up to `block_steps` elements into a cheap accumulator, the *block*. It widens that into a
*state*, and merges states in a fixed order. Blocks and states are tuples of values.
"""

import functools
import itertools
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from numbaops._core import dtypes
from numbaops._core.plans import planner
from numbaops._core.types import Value

State = tuple[Value, ...]

# A driver returns these bits, or-ed over all slices: see `warning_flags` and `out_of_range`.
EMPTY, FLOAT_ERROR, OUT_OF_RANGE = 1, 2, 4
# A long block whose rounding errors add up `is_due` after this many elements.
LONG_BLOCK_STEPS = 128
# The sign of the NaNs that this processor makes. On x86 it differs from `np.nan`'s.
_FRESH_NAN_IS_NEGATIVE = bool(np.signbit(math.inf - math.inf))


class Fold(ABC):
    """A reduction as drivers see it. Subclasses are frozen dataclasses, which key the cache."""

    @property
    def indexed(self) -> bool:
        """Whether the last operand of `absorb` is the flat index among the reduced axes."""
        return False

    @property
    def commutes(self) -> bool:
        """Whether elements may arrive in memory order, and not only in the axes' C order."""
        return False

    @property
    def block_steps(self) -> int:
        """How many elements a block can take before it might overflow or lose accuracy."""
        return 128

    @property
    def splits_seamlessly(self) -> bool:
        """Whether a result seldom depends on how the parts were merged, so a scan can be split."""
        return True

    @property
    def drifts(self) -> bool:
        """Whether the rounding of many merges in a row can add up enough to show in a result."""
        return False

    @property
    def unscaled_fields(self) -> int:
        """How many fields at the end of a block and a state are the same in all scaled variants."""
        return 0

    @abstractmethod
    def start(self) -> State:
        """An empty block, as NumPy scalars."""

    @abstractmethod
    def absorb(self, block: State, *operands: Value) -> State:
        """`block` with one more element, given as a value of each input array."""

    def widen(self, block: State) -> State:
        """Convert a block to a state."""
        return block

    @abstractmethod
    def merge(self, earlier: State, later: State) -> State:
        """The state of two consecutive parts of a slice together."""

    @abstractmethod
    def results(self, state: State, *settings: Value) -> State:
        """A value for each output array. Settings are run-time scalars, such as `initial`."""

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        """Whether the slice had too few values, and whether it may have made an inf or a NaN."""
        return False, False

    def decided(self, state: State) -> Value:
        """Whether no further element can change the result; None if that never happens."""
        return None

    def out_of_range(self, state: State, *settings: Value) -> Value:
        """Whether a step may have overflowed or underflowed, so a scaled variant is needed."""
        return False

    def scaled_variants(self) -> tuple[Self, ...]:
        """This fold with its values scaled by powers of two. The last variant cures overflow."""
        return ()

    def for_constant_inputs(self, constant: tuple[bool, ...]) -> "Fold":
        """A quicker fold with the same states, if the `constant` inputs are so within a block."""
        return self

    def for_increasing_index(self, greatest: int) -> "Fold":
        """A quicker fold with the same states, if a block's indices increase up to `greatest`."""
        return self

    def for_long_blocks(self) -> "Fold | None":
        """A variant with the same states for the long blocks of a table, if it beats `Stepwise`."""
        return None

    def for_whole_slices(self) -> "Fold":
        """A quicker fold for a scan that adds one element at a time, from its slice's start.

        Its state must be no larger than this fold's, which decides how many slices fit in a box.
        """
        return self

    def is_due(self, block: State) -> Value:
        """Whether a long block should now be merged into a state; None if it never needs to be."""
        return None

    def self_scaling(self) -> "Fold | None":
        """A variant that finds its own scale, and so is right for any data, if there is one."""
        return None

    def rescaled(self, state: State) -> State:
        """Convert a state of the unscaled fold to a state of this scaled variant."""
        return state

    def identity(self) -> State:
        """The state of no elements, as NumPy scalars."""
        return _identity(self)

    def result_dtypes(self, *settings: np.dtype) -> tuple[np.dtype, ...]:
        """The dtype of each output array, given those of the settings."""
        return _result_dtypes(self, *settings)


# These three are cached, because they would be nearly half of the work of planning a new shape.
@planner
def _identity(fold: Fold) -> State:
    return tuple(np.asarray(field)[()] for field in fold.widen(fold.start()))


@planner
def _result_dtypes(fold: Fold, *settings: np.dtype) -> tuple[np.dtype, ...]:
    with np.errstate(all="ignore"):
        results = fold.results(fold.identity(), *[np.zeros((), dtype)[()] for dtype in settings])
    return tuple(result.dtype for result in results)


@planner
def _all_commute(folds: "FoldTuple") -> bool:
    return all(part.commutes for part in folds.parts())


def may_be_float_error(result: Value) -> Value:
    """Whether `result` may come from an overflow or an invalid operation.

    A NaN that was in the data usually has the other sign than one that the processor makes. Testing
    the sign saves a second pass over arrays that merely have gaps.
    """
    if result.dtype.kind == "c":
        return may_be_float_error(result.real) | may_be_float_error(result.imag)
    if not dtypes.is_inexact(result.dtype):
        return False
    return np.isinf(result) | (np.isnan(result) & (np.signbit(result) == _FRESH_NAN_IS_NEGATIVE))


def select(condition: Value, chosen: State, otherwise: State) -> State:
    """`np.where` on each field."""
    return tuple(np.where(condition, *pair) for pair in zip(chosen, otherwise, strict=True))


class FoldTuple(Fold):
    """Several folds that run together. Their blocks, and their states, are concatenated."""

    @abstractmethod
    def parts(self) -> tuple[Fold, ...]:
        """The folds."""

    @property
    def commutes(self) -> bool:
        return _all_commute(self)

    @property
    def block_steps(self) -> int:
        return min(part.block_steps for part in self.parts())

    @property
    def drifts(self) -> bool:
        return any(part.drifts for part in self.parts())

    def start(self) -> State:
        return self.join(part.start() for part in self.parts())

    def widen(self, block: State) -> State:
        return self.join(part.widen(own) for part, own in self.blocks(block))

    def merge(self, earlier: State, later: State) -> State:
        pairs = zip(self.parts(), self.states(earlier), self.states(later), strict=True)
        return self.join(part.merge(*pair) for part, *pair in pairs)

    def out_of_range(self, state: State, *settings: Value) -> Value:
        pairs = zip(self.parts(), self.states(state), strict=True)
        return functools.reduce(operator.or_, [part.out_of_range(own) for part, own in pairs])

    def rescaled(self, state: State) -> State:
        pairs = zip(self.parts(), self.states(state), strict=True)
        return self.join(part.rescaled(own) for part, own in pairs)

    def states(self, state: State) -> list[State]:
        """The state of each part."""
        return self.split(state, _widths(self)[1])

    def blocks(self, block: State) -> Iterator[tuple[Value, State]]:
        """Each part with its block."""
        return zip(self.parts(), self.split(block, _widths(self)[0]), strict=True)

    def join(self, parts: Iterable[State]) -> State:
        """Concatenate the parts' blocks or states."""
        return tuple(itertools.chain(*parts))

    def split(self, fields: State, widths: list[int]) -> list[State]:
        """Undo `join`, given the number of fields in each part."""
        edges = itertools.pairwise(itertools.accumulate(widths, initial=0))
        return [tuple(fields[first:last]) for first, last in edges]


@functools.cache
def _widths(fold: FoldTuple) -> tuple[list[int], list[int]]:
    parts = fold.parts()
    return [len(part.start()) for part in parts], [len(part.identity()) for part in parts]
