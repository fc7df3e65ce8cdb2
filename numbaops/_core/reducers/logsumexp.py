"""The logarithm of a sum of exponentials, in one pass."""

import functools
import math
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
# Adding this rounds to an integer, and leaves the biased exponent in the lowest bits.
_ROUNDER = 1.5 * 2.0**52 + 1023 + _HEADROOM
# Taylor series of these degrees have errors of 4e-18 and 2e-10 within log(2) / 2 of zero.
_DOUBLE_DEGREE, _SINGLE_DEGREE = 13, 8


def exp_of_gap(x: Value, y: Value, degree: int = _DOUBLE_DEGREE) -> Value:
    """`exp(-abs(x - y))`, which is 1 for equal infinities.

    `np.exp` would become one library call per lane, with other bits on each back end.
    """
    gap = np.where(x == y, 0.0, -abs(x - y))
    vanishes = gap < _LEAST
    gap = np.where(vanishes, _LEAST, gap)
    rounded = gap * (1 / math.log(2)) + _ROUNDER
    twos = rounded - _ROUNDER
    rest = (gap - twos * _LN2_HIGH) - twos * _LN2_LOW
    terms = [1 / math.factorial(k) for k in range(degree, -1, -1)]
    series = functools.reduce(lambda total, term: total * rest + term, terms)
    power = (rounded.view(np.int64) << 52).view(np.float64)
    # An exact zero is much quicker than an underflow on some processors.
    return series * power * np.where(vanishes, 0.0, 2.0**-_HEADROOM)


@dataclass(frozen=True)
class LogSumExp(Reducer):
    """A block is the largest value, and the sum of `exp(x - largest)` over all the others.

    Leaving out the largest value's own 1 keeps the digits of a small sum. A state also has that
    sum's rounding error.
    """

    commutes = True

    @property
    def block_steps(self) -> int:
        return 16 if self.result.itemsize == 8 else super().block_steps

    def start(self) -> State:
        return np.float64(-np.inf), np.float64(0)

    def step(self, block: State, value: Value, *more: Value) -> State:
        (largest, others), value = block, value.astype(np.float64)
        degree = _DOUBLE_DEGREE if self.result.itemsize == 8 else _SINGLE_DEGREE
        ratio = exp_of_gap(value, largest, degree)
        return select(value > largest, (value, (others + 1) * ratio), (largest, others + ratio))

    def widen(self, block: State) -> State:
        return *block, np.float64(0)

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
