"""Folds in which only a result can overflow or underflow, and no step on the way to it."""

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from numbaops._core.fold import Fold, FoldTuple, State, select
from numbaops._core.types import Value


@dataclass(frozen=True)
class OverflowSafe(FoldTuple):
    """Runs a fold beside its scaled variants, and takes the first whose state stayed in range.

    If none did, a slice gets the plain fold's results or, if those are NaN, the last variant's.

    This is two or three times the arithmetic, so the CPU runs it only after the plain fold has
    reported `OUT_OF_RANGE`. A GPU always runs it, because waiting for that flag would cost more.
    """

    plain: Fold

    def parts(self) -> tuple[Fold, ...]:
        return self.plain, *self.plain.scaled_variants()

    @property
    def indexed(self) -> bool:
        return self.plain.indexed

    def join(self, parts: Iterable[State]) -> State:
        # Only the plain fold keeps the fields that all have in common, which saves registers.
        (plain, *variants), shared = parts, self.plain.unscaled_fields
        return super().join([plain, *[own[: len(own) - shared] for own in variants]])

    def split(self, fields: State, widths: list[int]) -> list[State]:
        shared = self.plain.unscaled_fields
        plain, *variants = super().split(fields, widths[:1] + [n - shared for n in widths[1:]])
        return [plain, *[own + plain[len(plain) - shared :] for own in variants]]

    def absorb(self, block: State, *operands: Value) -> State:
        return self.join(part.absorb(own, *operands) for part, own in self.blocks(block))

    def results(self, state: State, *settings: Value) -> State:
        return self._first_in_range(state, lambda part, own: part.results(own, *settings))

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        def flags(part: Fold, own: State) -> State:
            empty, error = part.warning_flags(own, *settings)
            result = part.results(own, *settings)[0]
            # An infinity that remains at every scale was in the data.
            is_from_data = _any(np.isinf, own) & np.isinf(result) & ~np.isnan(result)
            return np.False_ | empty, error & ~is_from_data

        empty, error = self._first_in_range(state, flags)
        return empty, error

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return False

    def from_plain(self, state: State) -> State:
        """Convert a state of the plain fold, which stayed in range, to a state of this one."""
        with np.errstate(all="ignore"):
            return self.join(part.rescaled(state) for part in self.parts())

    def _first_in_range(self, state: State, outcome: Callable[[Fold, State], State]) -> State:
        pairs = list(zip(self.parts(), self.states(state), strict=True))
        outcomes = [outcome(*pair) for pair in pairs]
        chosen = select(_any(np.isnan, pairs[0][1]), outcomes[-1], outcomes[0])
        for (part, own), found in zip(pairs[::-1], outcomes[::-1], strict=True):
            # `out_of_range` knows a new NaN by the sign that the host gives it. A GPU may differ.
            failed = part.out_of_range(own) | _any(np.isnan, own) | _any(np.isinf, own)
            chosen = select(failed, chosen, found)
        return chosen


def overflow_safe(fold: Fold) -> Fold:
    """A variant of `fold` that is right for data of any magnitude, or `fold` if it is already."""
    return (fold.self_scaling() or OverflowSafe(fold)) if fold.scaled_variants() else fold


def _any(test: np.ufunc, state: State) -> Value:
    return functools.reduce(operator.or_, map(test, state))
