"""Telling an overflow from an infinity in the data, without a second look at the data."""

from dataclasses import dataclass
from typing import Any

from numbaops._core.fold import Fold, State, is_suspect
from numbaops._core.reducers.sums import Product
from numbaops._core.stages import Adaptor


@dataclass(frozen=True)
class Watched(Adaptor):
    """A product that doubts a mantissa out of range, which only the data can have put there.

    So if a result is suspect and none is in doubt, one has overflowed.
    """

    def doubts(self, state: State, *settings: Any) -> Any:
        return is_suspect(state[0])


def watched(fold: Fold) -> Fold:
    """`Watched(fold)` if that is a product of real floats, or else `fold` itself."""
    is_real = isinstance(fold, Product) and fold.result.kind == "f"
    return Watched(fold) if is_real else fold
