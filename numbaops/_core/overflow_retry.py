"""Folds in which only a result can overflow or underflow, and no step on the way to it."""

import functools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from numbaops._core.fold import Fold, FoldTuple, State, select


@dataclass(frozen=True)
class OverflowSafe(FoldTuple):
    """A fold beside its variants. Each slice gets the results of the first that stayed in range.

    If none did, it gets the fold's own or, if those are NaN, the last variant's.

    That is two or three times the arithmetic, so the CPU runs it only after a doubt. A GPU has the
    arithmetic to spare, and always runs it.
    """

    plain: Fold

    def parts(self) -> tuple[Fold, ...]:
        return self.plain, *self.plain.scaled_variants()

    @property
    def indexed(self) -> bool:
        return self.plain.indexed

    def absorb(self, block: State, *operands: Any) -> State:
        return tuple(x for part, own in self.blocks(block) for x in part.absorb(own, *operands))

    def results(self, state: State, *settings: Any) -> State:
        return self._chosen(state, lambda part, own: part.results(own, *settings))

    def warning_flags(self, state: State, *settings: Any) -> tuple[Any, Any]:
        def of(part: Fold, own: State) -> State:
            (empty, suspect), result = (
                part.warning_flags(own, *settings),
                part.results(own, *settings)[0],
            )
            # An infinity that no unit could tame was in the data.
            passed_on = _any(np.isinf, own) & np.isinf(result) & ~np.isnan(result)
            return np.False_ | empty, suspect & ~passed_on

        empty, suspect = self._chosen(state, of)
        return empty, suspect

    def out_of_range(self, state: State, *settings: Any) -> Any:
        return False

    def from_plain(self, state: State) -> State:
        """A state of the plain fold that was in no doubt, as a state of this one."""
        with np.errstate(all="ignore"):
            return tuple(field for part in self.parts() for field in part.rescaled(state))

    def _chosen(self, state: State, outcome: Any) -> State:
        pairs = list(zip(self.parts(), self.states(state), strict=True))
        outcomes = [outcome(*pair) for pair in pairs]
        chosen = select(_any(np.isnan, pairs[0][1]), outcomes[-1], outcomes[0])
        for (part, own), found in zip(pairs[::-1], outcomes[::-1], strict=True):
            # A GPU may give a fresh NaN another sign than the host does.
            strayed = part.out_of_range(own) | _any(np.isnan, own) | _any(np.isinf, own)
            chosen = select(strayed, chosen, found)
        return chosen


def overflow_safe(fold: Fold) -> Fold:
    """`OverflowSafe(fold)` or its stand-in, or `fold` itself if no step can leave the range."""
    return (fold.self_scaling() or OverflowSafe(fold)) if fold.scaled_variants() else fold


def _any(test: np.ufunc, state: State) -> Any:
    return functools.reduce(operator.or_, map(test, state))
