"""Variances and standard deviations."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import LONG_BLOCK_STEPS, State, may_be_float_error, select
from numbaops._core.reducers.base import (
    Joint,
    Reducer,
    difference,
    is_double,
    is_long_integer,
    magnitude,
    origin_dtype,
    scaled,
)
from numbaops._core.reducers.comoment_state import split_float64
from numbaops._core.reducers.moments import UNDERFLOW_LIMIT
from numbaops._core.reducers.sums import COUNT, Sum
from numbaops._core.types import Value

_SMALLEST_NORMAL = 2.0**-1022
# Times this, the least deviation has a normal square. Divided by it, the greatest has too.
_DEVIATION_SCALE = 2.0**600


def _inner(left: Value, right: Value) -> Value:
    """The real part of `conj(left) * right`."""
    product = left.real * right.real
    return product + left.imag * right.imag if left.dtype.kind == "c" else product


@dataclass(frozen=True)
class _Spread(Reducer):
    """A variance, or its `root`, from a count and a sum of squares.

    The settings are `ddof` and perhaps `min_count`, below which a slice is NaN without a warning.
    """

    root: bool = False
    # Values are multiplied by this power of two.
    scale: float = 1

    @property
    def _can_overflow(self) -> bool:
        return is_double(self.source)

    @property
    def _can_underflow(self) -> bool:
        # If the squares underflow so does the variance, but its root may be a normal number.
        return self.root and self._can_overflow

    def squares(self, state: State) -> Value:
        """The sum of squared deviations. The count is the state's first field."""
        raise NotImplementedError

    def _traceable(self, square: Value, deviation: Value) -> Value:
        """`square`, but zero only if `deviation` is, so that an underflow can be seen."""
        if not self._can_underflow:
            return square
        size = magnitude(deviation)
        floor = np.where(size < _SMALLEST_NORMAL, size, _SMALLEST_NORMAL)
        return np.where(floor > square, floor, square)

    def out_of_range(self, state: State, *settings: Value) -> Value:
        squares = self.squares(state)
        tiny = (
            self._can_underflow and self.scale == 1 and (squares > 0) & (squares < UNDERFLOW_LIMIT)
        )
        return self._can_overflow and may_be_float_error(squares) | tiny

    def scaled_variants(self) -> tuple[Self, ...]:
        up, down = [_DEVIATION_SCALE], [1 / _DEVIATION_SCALE]
        scales = up * self._can_underflow + down * self._can_overflow
        return tuple(replace(self, scale=scale) for scale in scales)

    def finish(self, state: State, *settings: Value) -> Value:
        variance = self.squares(state) / np.maximum(state[0] - settings[0], 0.0)
        if self.skip_nan:
            variance = np.where(state[0] <= settings[0], np.nan, variance)
        for min_count in settings[1:]:
            variance = np.where(state[0] < min_count, np.nan, variance)
        spread = np.sqrt(variance) if self.root else scaled(variance, 1 / self.scale)
        return scaled(spread, 1 / self.scale)

    def is_empty(self, state: State, *settings: Value) -> Value:
        empty = state[0] <= settings[0]
        return empty & (state[0] >= settings[1]) if settings[1:] else empty


@dataclass(frozen=True)
class Variance(_Spread):
    """One pass. A block sums deviations from its first value, and states merge by Chan's formula.

    A state holds its mean as that first value plus an offset. Rounded into one number, a mean far
    from zero would put an error of its own last place into every merge. The first value of 64-bit
    integers stays an integer, so that they are subtracted before they round.
    """

    commutes = True

    @property
    def block_steps(self) -> int:
        # Cancellation within a block can cost this many units in float64's last place.
        return 16 if dtypes.real(self.result).itemsize == 8 else super().block_steps

    @property
    def drifts(self) -> bool:
        return is_double(self.result)

    def start(self) -> State:
        origin, total = origin_dtype(self.source).type(0), dtypes.widest(self.source).type(0)
        return np.float64(0), origin, total, np.float64(0)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return self.step_where(np.True_, block, value)

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        count, _, total, squares = block
        origin, deviation = self._origin_and_deviation(valid, block, value)
        square = self._traceable(_inner(deviation, deviation), deviation)
        return count + np.where(valid, 1.0, 0.0), origin, total + deviation, squares + square

    def _origin_and_deviation(self, valid: Value, block: State, value: Value) -> State:
        """The block's origin, which its first value sets, and this value's deviation from it."""
        count, origin, *_ = block
        # A value that is left out is replaced by the origin, whose deviation is zero.
        value = np.where(valid, scaled(value.astype(origin.dtype), self.scale), origin)
        origin = np.where(count == 0, value, origin)
        return origin, difference(value, origin)

    def widen(self, block: State) -> State:
        count, origin, total, squares = block
        offset = total / np.where(count == 0, 1, count)
        centred = np.where(squares < np.inf, squares - _inner(total, offset), squares)
        return count, origin, offset, np.where(centred < 0, 0, centred)

    def merge(self, earlier: State, later: State) -> State:
        count = earlier[0] + later[0]
        gap = difference(later[1], earlier[1]) + (later[2] - earlier[2])
        shift = gap * (later[0] / count)
        squares = earlier[3] + later[3] + self._traceable(_inner(gap, shift) * earlier[0], gap)
        both = count, earlier[1], earlier[2] + shift, squares
        return select(earlier[0] == 0, later, select(later[0] == 0, earlier, both))

    def rescaled(self, state: State) -> State:
        count, origin, offset, squares = state
        return count, *[
            scaled(x, self.scale) for x in (origin, offset, scaled(squares, self.scale))
        ]

    def squares(self, state: State) -> Value:
        # An infinite value makes the mean infinite, and its own deviation NaN.
        return state[3] + (state[2] - state[2]).real + (state[2] - state[2]).imag

    def for_long_blocks(self) -> "UpdatedVariance":
        return UpdatedVariance(**vars(self))


@dataclass(frozen=True)
class UpdatedVariance(Variance):
    """A block's squares are centred after each value, by Youngs and Cramer's update.

    Nothing cancels, so a block may be long.
    """

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        count, _, total, squares = block
        origin, deviation = self._origin_and_deviation(valid, block, value)
        # This is the value's distance from the mean so far, times the count.
        gap = np.where(valid, deviation * count - total, 0)
        pairs = count * count + count
        term = self._traceable(_inner(gap, gap) / np.where(pairs > 1, pairs, 1), gap)
        return count + np.where(valid, 1.0, 0.0), origin, total + deviation, squares + term

    def is_due(self, block: State) -> Value:
        return block[0] == LONG_BLOCK_STEPS if self.drifts else None

    def widen(self, block: State) -> State:
        count, origin, total, squares = block
        return count, origin, total / np.where(count == 0, 1, count), squares


@dataclass(frozen=True)
class VarianceAbout(_Spread, Joint):
    """The second operand is the mean, which the caller knows already."""

    def parts(self) -> tuple[Reducer, ...]:
        return COUNT, Sum(dtypes.FLOAT64, dtypes.FLOAT64)

    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        deviation = self._deviation(value, *more)
        return np.True_, self._traceable(_inner(deviation, deviation), deviation)

    def _deviation(self, value: Value, mean: Value) -> Value:
        """The scaled deviation. The high and low bits of 64-bit integers are subtracted apart."""
        (high, low), (mean_high, mean_low) = (
            split_float64(x)
            if is_long_integer(x.dtype)
            else (x.astype(dtypes.widest(x.dtype)), 0.0)
            for x in (value, mean)
        )
        deviation = scaled(high, self.scale) - scaled(mean_high, self.scale)
        if is_long_integer(value.dtype) or is_long_integer(mean.dtype):
            return deviation + scaled(low - mean_low, self.scale)
        return deviation

    @property
    def _can_overflow(self) -> bool:
        return is_double(self.source) or is_double(self.result)

    def rescaled(self, state: State) -> State:
        return state[0], *[scaled(scaled(field, self.scale), self.scale) for field in state[1:]]

    def squares(self, state: State) -> Value:
        return self.totals(state)[1] + 0.0
