"""Telling an overflow from an infinity in the data, without a second look at the data."""

from dataclasses import dataclass

from numbaops._core.fold import Fold, State, may_be_float_error
from numbaops._core.reducers.sums import Product
from numbaops._core.stages import Adaptor
from numbaops._core.types import Value


@dataclass(frozen=True)
class ProductOverflowCheck(Adaptor):
    """A product that doubts a mantissa out of range, which only the data can have put there.

    So if a result is suspect and none is in doubt, one has overflowed.
    """

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return may_be_float_error(state[0])


def with_overflow_check(fold: Fold) -> Fold:
    """`ProductOverflowCheck(fold)` if that is a product of real floats, or else `fold` itself."""
    is_real = isinstance(fold, Product) and fold.result.kind == "f"
    return ProductOverflowCheck(fold) if is_real else fold
