"""The logarithm of a sum of exponentials, in one pass."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from numbaops._core.fold import State, select
from numbaops._core.formulas import two_sum
from numbaops._core.reducers.base import Reducer
from numbaops._core.reducers.gradients import ReductionGradient
from numbaops._core.types import Value

# The exponential of anything less is zero.
_LEAST = -746.0
# The logarithm of 2 in two parts. The first has so few bits that its multiples are exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# A result is computed 2**64 times too large, so that its power of two is never subnormal.
_HEADROOM = 64
# Adding this rounds a number to an integer, and leaves it in the lowest bits as an exponent.
_ROUNDER = 1.5 * 2.0**52 + 1023
# Taylor's series of exp(x), whose error is 4e-18 within log(2) / 2 of zero.
_EXP = [1 / math.factorial(k) for k in range(14)]
# Chebyshev's interpolant of 2**x, whose error is 5e-9 within 1/2 of zero.
_EXP2 = [
    1.0,
    0.693147188,
    0.2402265076,
    0.05550357114,
    0.009618082557,
    0.001339086336,
    0.0001545316294,
]
# Blocks of narrow floats use this in place of an infinity, so that no difference is NaN.
_HUGE = 1e300


def _polynomial(coefficients: Sequence[float], x: Value) -> Value:
    return functools.reduce(lambda total, term: total * x + term, coefficients[::-1])


def _power_of_two(rounded: Value) -> Value:
    return (rounded.view(np.int64) << 52).view(np.float64)


def exp_of_gap(x: Value, y: Value) -> Value:
    """`exp(-abs(x - y))`, which is 1 for equal infinities.

    `np.exp` would become one library call per lane, with other bits on each back end.
    """
    gap = np.where(x == y, 0.0, -abs(x - y))
    vanishes = gap < _LEAST
    gap = np.where(vanishes, _LEAST, gap)
    rounded = gap * (1 / math.log(2)) + (_ROUNDER + _HEADROOM)
    twos = rounded - (_ROUNDER + _HEADROOM)
    series = _polynomial(_EXP, (gap - twos * _LN2_HIGH) - twos * _LN2_LOW)
    # An exact zero is much quicker than an underflow on some processors.
    return series * _power_of_two(rounded) * np.where(vanishes, 0.0, 2.0**-_HEADROOM)


def _single_exp_of_gap(x: Value, y: Value) -> Value:
    """The same to a twentieth of float32's last place, if at most one value is infinite."""
    twos = abs(x - y) * (-1 / math.log(2))
    twos = np.where(twos < -500, -500.0, twos)
    rounded = twos + _ROUNDER
    return _polynomial(_EXP2, twos - (rounded - _ROUNDER)) * _power_of_two(rounded)


@dataclass(frozen=True)
class LogSumExp(Reducer):
    """A block is the largest value, and the sum of `exp(x - largest)` over all the others.

    Leaving out the largest value's own 1 keeps the digits of a small sum. A state also has that
    sum's rounding error.
    """

    commutes = True

    @property
    def _is_narrow(self) -> bool:
        return self.result.itemsize < 8

    @property
    def block_steps(self) -> int:
        return super().block_steps if self._is_narrow else 16

    @property
    def drifts(self) -> bool:
        return not self._is_narrow

    def start(self) -> State:
        return np.float64(-_HUGE if self._is_narrow else -np.inf), np.float64(0)

    def step(self, block: State, value: Value, *more: Value) -> State:
        (largest, others), value = block, value.astype(np.float64)
        if self._is_narrow:
            value = np.where(value > _HUGE, _HUGE, value)
        ratio = (_single_exp_of_gap if self._is_narrow else exp_of_gap)(value, largest)
        leads = value > largest
        return np.where(leads, value, largest), others * np.where(leads, ratio, 1.0) + ratio

    def widen(self, block: State) -> State:
        largest, others = block
        if self._is_narrow:
            largest = largest * np.where(abs(largest) < _HUGE, 1.0, np.inf)
        return largest, others, np.float64(0)

    def merge(self, earlier: State, later: State) -> State:
        leads = later[0] > earlier[0]
        high, low = select(leads, later, earlier), select(leads, earlier, later)
        others, error = two_sum(high[1], (low[1] + low[2] + 1) * exp_of_gap(high[0], low[0]))
        return high[0], others, high[2] + error

    def finish(self, state: State, *settings: Value) -> Value:
        return state[0] + np.log1p(state[1] + state[2])

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        # Only the data can make the result infinite or NaN.
        return False, False


@dataclass(frozen=True)
class LogSumExpGradient(ReductionGradient):
    """The softmax of the values. It is zero if they are all `-inf`."""

    def results(self, state: State, *settings: Value) -> State:
        largest, others, error = state
        return (largest > -np.inf) | np.isnan(others), largest, 1 / (others + error + 1)

    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        largest, share = more
        return (upstream * (exp_of_gap(value.astype(np.float64), largest) * share),)
