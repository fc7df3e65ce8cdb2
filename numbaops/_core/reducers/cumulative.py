"""The folds that only cumulative functions and their gradients use."""

import sys
from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import Fold, State, select
from numbaops._core.reducers.base import Reducer
from numbaops._core.reducers.sums import Product
from numbaops._core.stages import Adaptor
from numbaops._core.types import Value

_SMALLEST_NORMAL = 2.0**-1022
# A product that underflows although it is multiplied by this would round to zero.
_HEADROOM = 2.0**64


@dataclass(frozen=True)
class RunningProduct(Reducer):
    """The product of real floats in plain float64, and whether any partial product left the range.

    If one did, `Product` takes over. It would be several times slower on a single long slice.
    """

    @property
    def block_steps(self) -> int:
        return 1

    @property
    def splits_seamlessly(self) -> bool:
        return self.result.itemsize < 8

    def start(self) -> State:
        return np.float64(1), np.int64(0)

    def step(self, block: State, value: Value, *more: Value) -> State:
        """The state of this value alone: a block has one step, so it was empty."""
        return value.astype(np.float64), np.int64(0)

    def merge(self, earlier: State, later: State) -> State:
        product, underflows, overflows = self._multiply(earlier[0], later[0], 1.0)
        return product, earlier[1] | later[1] | underflows | overflows

    def _multiply(self, first: Value, second: Value, scale: float) -> State:
        """The product, which is `scale` times the result, and whether it under- or overflows."""
        product = first * second
        underflows = (abs(product) < _SMALLEST_NORMAL) & (first != 0) & (second != 0)
        # Only the last prefix is checked for a warning, so a narrow result's overflow is kept too.
        largest = np.finfo(dtypes.FLOAT32 if dtypes.is_bfloat16(self.result) else self.result).max
        return product, underflows, abs(product) > min(float(largest) * scale, sys.float_info.max)

    def finish(self, state: State, *settings: Value) -> Value:
        return state[0]

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return state[1] != 0

    def scaled_variants(self) -> tuple[Product]:  # type: ignore[override]
        return (Product(self.source, self.result, self.skip_nan),)

    def self_scaling(self) -> Fold:
        return self.scaled_variants()[0]

    def for_whole_slices(self) -> Fold:
        return _FadingProduct(self.source, self.result, self.skip_nan)


@dataclass(frozen=True)
class _FadingProduct(RunningProduct):
    """Needs no second pass for a product that fades to zero for good, as one of probabilities does.

    A state is the product times `_HEADROOM`, and a code: 1 after an underflow, and more after a
    failure. The results after an underflow are zeros, which is right until a factor exceeds 1.
    """

    def identity(self) -> State:
        return np.float64(_HEADROOM), np.int64(0)

    def merge(self, earlier: State, later: State) -> State:
        product, underflows, overflows = self._multiply(earlier[0], later[0], _HEADROOM)
        fails = overflows | (earlier[1] != 0) & (abs(later[0]) > 1)
        return product, np.where(fails, 2, earlier[1] | underflows)

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return state[1] > 1

    def finish(self, state: State, *settings: Value) -> Value:
        return state[0] * (1 / _HEADROOM)


@dataclass(frozen=True)
class RunLength(Reducer):
    """How many values at the end are true, and a mask with every bit set if all of them are."""

    does_arithmetic = False

    def start(self) -> State:
        return np.int64(0), np.int64(-1)

    def step(self, block: State, value: Value, *more: Value) -> State:
        length = value.astype(np.bool).astype(np.int64)
        return self.merge(block, (length, -length))

    def merge(self, earlier: State, later: State) -> State:
        return (earlier[0] & later[1]) + later[0], earlier[1] & later[1]

    def finish(self, state: State, *settings: Value) -> Value:
        return state[0]


@dataclass(frozen=True)
class Exclusive(Adaptor):
    """The results of `inner` without the last element.

    A state is whether there is any element, the state of all but the last, and that of all.
    """

    commutes = False

    def start(self) -> State:
        return np.False_, *self.inner.identity() * 2

    def absorb(self, block: State, *operands: Value) -> State:
        own = self.inner.widen(self.inner.absorb(self.inner.start(), *operands))
        return self.merge(block, (np.True_, *self.inner.identity(), *own))

    def widen(self, block: State) -> State:
        return block

    def merge(self, earlier: State, later: State) -> State:
        whole, merge = 1 + len(earlier) // 2, self.inner.merge
        before = select(later[0], merge(earlier[whole:], later[1:whole]), earlier[1:whole])
        return earlier[0] | later[0], *before, *merge(earlier[whole:], later[whole:])

    def results(self, state: State, *settings: Value) -> State:
        return self.inner.results(state[1 : 1 + len(state) // 2], *settings)

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        return False, False

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return False


@dataclass(frozen=True)
class Horner(Fold):
    """The recurrence `total = (total + addend) * factor`. Its inputs are the factor and the addend.

    A state is the product of the factors, and the total. With `skip_nan`, a NaN factor counts as 1.
    """

    skip_nan: bool = False

    def start(self) -> State:
        return np.float64(1), np.float64(0)

    def absorb(self, block: State, *operands: Value) -> State:
        factor, addend = (x.astype(np.float64) for x in operands)
        factor = np.where(np.isnan(factor) & self.skip_nan, 1.0, factor)
        return self.merge(block, (factor, times_unless_zero(addend, factor)))

    def merge(self, earlier: State, later: State) -> State:
        return earlier[0] * later[0], times_unless_zero(earlier[1], later[0]) + later[1]

    def results(self, state: State, *settings: Value) -> State:
        return (state[1],)


def times_unless_zero(gradient: Value, factor: Value) -> Value:
    """The product, but a gradient of zero stays zero even if the factor is infinite or NaN."""
    return np.where(gradient == 0, 0.0, gradient * factor)
