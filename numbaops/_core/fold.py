"""What a driver needs of a reduction.

All of it is branch-free NumPy code, so `trace` can turn it into SIMD or GPU instructions. A driver
folds up to `block_steps` elements into a cheap *block*, widens that into a *state*, and merges
states in a fixed order. Blocks and states are tuples of values.
"""

import functools
import itertools
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from numbaops._core import dtypes
from numbaops._core.plans import planner

State = tuple[Any, ...]

# A driver returns these bits, or-ed over all slices: see `warning_flags` and `out_of_range`.
EMPTY, FLOAT_ERROR, OUT_OF_RANGE = 1, 2, 4
# The sign of the NaNs that this processor makes. On x86 it differs from `np.nan`'s.
_FRESH_NAN_IS_NEGATIVE = bool(np.signbit(math.inf - math.inf))


class Fold(ABC):
    """The drivers' view of a reduction. It is a frozen dataclass, whose fields decide its code."""

    @property
    def indexed(self) -> bool:
        """Whether `absorb` takes the element's flat index among the reduced axes, last of all."""
        return False

    @property
    def commutes(self) -> bool:
        """Whether elements may arrive in any order, up to rounding, which is quicker.

        Otherwise they arrive, and parts merge, in the C order of the reduced axes.
        """
        return False

    @property
    def block_steps(self) -> int:
        """How many elements a block can take before it might overflow or lose accuracy."""
        return 128

    @abstractmethod
    def start(self) -> State:
        """An empty block, as NumPy scalars."""

    @abstractmethod
    def absorb(self, block: State, *operands: Any) -> State:
        """`block` with one more element, given as a value of each input array."""

    def widen(self, block: State) -> State:
        """A block as a state."""
        return block

    @abstractmethod
    def merge(self, earlier: State, later: State) -> State:
        """The state of two parts together."""

    @abstractmethod
    def results(self, state: State, *settings: Any) -> State:
        """A value for each output array. Settings are run-time scalars, such as `initial`."""

    def warning_flags(self, state: State, *settings: Any) -> tuple[Any, Any]:
        """Whether the slice had too few values, and whether it may have made an inf or a NaN."""
        return False, False

    def decided(self, state: State) -> Any:
        """Whether no further element can change the result; None if that never happens."""
        return None

    def out_of_range(self, state: State, *settings: Any) -> Any:
        """Whether a step may have overflowed or underflowed, so that a variant is needed."""
        return False

    def scaled_variants(self) -> tuple["Fold", ...]:
        """The same fold, computing in other units. The last is for overflow."""
        return ()

    def for_constant_inputs(self, steady: tuple[bool, ...]) -> "Fold":
        """A fold with the same states, for blocks in which the `steady` inputs don't change."""
        return self

    def for_increasing_index(self, greatest: int) -> "Fold":
        """Likewise, for blocks in which the index only rises, and to no more than `greatest`."""
        return self

    def self_scaling(self) -> "Fold | None":
        """A variant that suits any data, and so needs no other beside it, if there is one."""
        return None

    def rescaled(self, state: State) -> State:
        """A state of the fold whose variant this is, in this one's units."""
        return state

    def identity(self) -> State:
        """The state of no elements, as NumPy scalars."""
        return _identity(self)

    def result_dtypes(self, *settings: np.dtype) -> tuple[np.dtype, ...]:
        """The dtype of each output array, given those of the settings."""
        return _result_dtypes(self, *settings)


# These two would be a third of the work of every new shape's plan.
@planner
def _identity(fold: Fold) -> State:
    return tuple(np.asarray(field)[()] for field in fold.widen(fold.start()))


@planner
def _result_dtypes(fold: Fold, *settings: np.dtype) -> tuple[np.dtype, ...]:
    with np.errstate(all="ignore"):
        results = fold.results(fold.identity(), *[np.zeros((), dtype)[()] for dtype in settings])
    return tuple(result.dtype for result in results)


def may_be_float_error(result: Any) -> Any:
    """Whether `result` may come from an overflow or an invalid operation.

    A NaN passed on from the data usually tells itself apart by its sign, which saves a second
    look at arrays that merely have gaps.
    """
    if result.dtype.kind == "c":
        return may_be_float_error(result.real) | may_be_float_error(result.imag)
    if not dtypes.is_inexact(result.dtype):
        return False
    return np.isinf(result) | (np.isnan(result) & (np.signbit(result) == _FRESH_NAN_IS_NEGATIVE))


def select(condition: Any, chosen: State, otherwise: State) -> State:
    """`np.where` on each field."""
    return tuple(np.where(condition, *pair) for pair in zip(chosen, otherwise, strict=True))


class FoldTuple(Fold):
    """Several folds, whose blocks and states lie end to end."""

    @abstractmethod
    def parts(self) -> tuple[Fold, ...]:
        """The folds."""

    @property
    def commutes(self) -> bool:
        return all(part.commutes for part in self.parts())

    @property
    def block_steps(self) -> int:
        return min(part.block_steps for part in self.parts())

    def start(self) -> State:
        return tuple(field for part in self.parts() for field in part.start())

    def widen(self, block: State) -> State:
        return tuple(field for part, own in self.blocks(block) for field in part.widen(own))

    def merge(self, earlier: State, later: State) -> State:
        pairs = zip(self.parts(), self.states(earlier), self.states(later), strict=True)
        return tuple(field for part, *pair in pairs for field in part.merge(*pair))

    def out_of_range(self, state: State, *settings: Any) -> Any:
        pairs = zip(self.parts(), self.states(state), strict=True)
        return functools.reduce(operator.or_, [part.out_of_range(own) for part, own in pairs])

    def rescaled(self, state: State) -> State:
        pairs = zip(self.parts(), self.states(state), strict=True)
        return tuple(field for part, own in pairs for field in part.rescaled(own))

    def states(self, state: State) -> list[State]:
        """The state of each part."""
        return _cut(state, _widths(self)[1])

    def blocks(self, block: State) -> Iterator[tuple[Any, State]]:
        """Each part with its block."""
        return zip(self.parts(), _cut(block, _widths(self)[0]), strict=True)


@functools.cache
def _widths(fold: FoldTuple) -> tuple[list[int], list[int]]:
    parts = fold.parts()
    return [len(part.start()) for part in parts], [len(part.identity()) for part in parts]


def _cut(fields: State, widths: list[int]) -> list[State]:
    edges = itertools.pairwise(itertools.accumulate(widths, initial=0))
    return [tuple(fields[first:last]) for first, last in edges]
