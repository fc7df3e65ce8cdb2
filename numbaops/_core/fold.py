"""What a driver needs of a reduction, and the adaptors that split one into stages.

All of it is branch-free NumPy code, so `trace` can turn it into SIMD or GPU instructions. A driver
folds up to `block_steps` elements into a cheap *block*, widens that into a *state*, and merges
states in a fixed order. Blocks and states are tuples of values.
"""

import functools
import math
import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from numbaops._core import dtypes

State = tuple[Any, ...]

# A driver returns these bits, or-ed over all slices, for the two answers of `Fold.alerts`.
EMPTY, SUSPECT = 1, 2
# The sign of the NaNs that this processor makes. On x86 it differs from `np.nan`'s.
_FRESH_NAN_IS_NEGATIVE = bool(np.signbit(math.inf - math.inf))


class Fold(ABC):
    """The drivers' view of a reduction. It is frozen, and its repr identifies its code."""

    # Whether `absorb` takes the element's flat index among the reduced axes, after the arrays.
    indexed: ClassVar[bool] = False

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

    def alerts(self, state: State, *settings: Any) -> tuple[Any, Any]:
        """Whether the slice had too few values, and whether it may have made an inf or a NaN."""
        return False, False

    def decided(self, state: State) -> Any:
        """Whether no further element can change the result; None if that never happens."""
        return None

    def identity(self) -> State:
        """The state of no elements, as NumPy scalars."""
        return tuple(np.asarray(field)[()] for field in self.widen(self.start()))

    def result_dtypes(self, *settings: np.dtype) -> tuple[np.dtype, ...]:
        """The dtype of each output array, given those of the settings."""
        with np.errstate(all="ignore"):
            results = self.results(
                self.identity(), *[np.zeros((), dtype)[()] for dtype in settings]
            )
        return tuple(result.dtype for result in results)


def is_suspect(result: Any) -> Any:
    """Whether `result` may come from an overflow or an invalid operation.

    A NaN passed on from the data usually tells itself apart by its sign, which spares a second
    look at arrays that merely have gaps.
    """
    if result.dtype.kind == "c":
        return is_suspect(result.real) | is_suspect(result.imag)
    if not dtypes.is_inexact(result.dtype):
        return False
    return np.isinf(result) | (np.isnan(result) & (np.signbit(result) == _FRESH_NAN_IS_NEGATIVE))


def select(condition: Any, chosen: State, otherwise: State) -> State:
    """`np.where` on each field."""
    return tuple(np.where(condition, *pair) for pair in zip(chosen, otherwise, strict=True))


@dataclass(frozen=True)
class _Stage(Fold):
    inner: Fold

    def merge(self, earlier: State, later: State) -> State:
        return self.inner.merge(earlier, later)

    def decided(self, state: State) -> Any:
        return self.inner.decided(state)


@dataclass(frozen=True)
class Partial(_Stage):
    """Stops short of finishing: it takes no settings, and has an output per field of the state."""

    @property
    def indexed(self) -> bool:  # type: ignore[override]
        return self.inner.indexed

    @property
    def block_steps(self) -> int:
        return self.inner.block_steps

    def start(self) -> State:
        return self.inner.start()

    def absorb(self, block: State, *operands: Any) -> State:
        return self.inner.absorb(block, *operands)

    def widen(self, block: State) -> State:
        return self.inner.widen(block)

    def results(self, state: State, *settings: Any) -> State:
        return state

    def alerts(self, state: State, *settings: Any) -> tuple[Any, Any]:
        return False, functools.reduce(operator.or_, map(is_suspect, state))


@dataclass(frozen=True)
class Merged(_Stage):
    """Takes up what `Partial` wrote, with an input per field: for threads, GPU blocks and dask."""

    def start(self) -> State:
        return self.inner.identity()

    def absorb(self, block: State, *operands: Any) -> State:
        return self.merge(block, operands)

    def results(self, state: State, *settings: Any) -> State:
        return self.inner.results(state, *settings)

    def alerts(self, state: State, *settings: Any) -> tuple[Any, Any]:
        return self.inner.alerts(state, *settings)
