"""The definitions of quantiles: which two ranks each method reads, and how it interpolates.

This is branch-free NumPy code, for arrays and traced values alike.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from numbaops._core import dtypes
from numbaops._core.formulas import cast, paired, two_sum
from numbaops._core.types import Value

# Hyndman and Fan's alpha and beta, for the methods that are plotting positions.
_PLOTTING = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
DISCRETE = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")
METHODS = (*DISCRETE, "averaged_inverted_cdf", "linear", "midpoint", *_PLOTTING)


@dataclass(frozen=True)
class Method:
    """One of NumPy's `METHODS`, or "median", whose `q` is 0.5.

    With `only`, the method gives the lower or the upper value without interpolating.
    """

    name: str
    only: Literal["lower", "upper"] | None = None

    def locate(self, count: Value, q: Value) -> tuple[Value, Value, Value]:
        """Two ranks among `count` values, and the upper one's share in [0, 1).

        `count` and `q` are float64, and the ranks int64. They are equal if the share is 0, and
        are 0 if there are no values.
        """
        position = self._position(count, q)
        position = np.where(position < count - 1, position, count - 1)
        position = np.where(position > 0, position, 0.0)
        lower = np.floor(position)
        share = position - lower
        upper = np.where(share > 0, lower + 1, lower)
        if self.only:
            lower = upper = upper if self.only == "upper" else lower
            share = share * 0
        return _to_int64(lower), _to_int64(upper), share

    def between(self, low: Value, high: Value, share: Value, dtype: np.dtype) -> Value:
        """The quantile, as `dtype`, from the values at the two ranks and the upper one's share."""
        if self.only or self.name in DISCRETE or dtypes.kind(dtype) in "biu":
            return cast(low, dtype)
        if dtype.kind in "mM":
            ticks = low.view(np.int64), high.view(np.int64)
            return (
                _mean_tick(*ticks) if self.name == "median" else _lerp_ticks(*ticks, share)
            ).view(dtype)
        if low.dtype.kind == "c":
            return paired(_mean(low.real, high.real), _mean(low.imag, high.imag)).astype(dtype)
        halves = self.name in ("median", "midpoint", "averaged_inverted_cdf") and not _is_int64(low)
        return (_mean(low, high) if halves else _interpolated(low, high, share)).astype(dtype)

    def _position(self, count: Value, q: Value) -> Value:
        """The fractional rank, in NumPy's order of operations, since its last bit can matter."""
        name = self.name
        if name in _PLOTTING:
            alpha, beta = _PLOTTING[name]
            return count * q + (alpha + q * (1 - alpha - beta)) - 1
        if name in ("inverted_cdf", "averaged_inverted_cdf"):
            index = count * q - 1
            above = _ceiling(index)
            return above if name == "inverted_cdf" else np.where(above == index, index + 0.5, above)
        if name == "closest_observation":
            index = count * q - 1 - 0.5
            is_even = np.floor(index * 0.5) * 2 == index
            return np.where(is_even, index + 1, _ceiling(index))
        index = (count - 1) * q
        if name == "midpoint":
            return (np.floor(index) + _ceiling(index)) * 0.5
        rounding: Any = {
            "lower": np.floor,
            "higher": _ceiling,
            "nearest": np.rint,
        }.get(name)
        return rounding(index) if rounding else index


MEDIAN = Method("median")


def _ceiling(x: Value) -> Value:
    return -np.floor(-x)


def _to_int64(x: Value) -> Value:
    """A whole float64 from 0 to 2**52 as int64. Most SIMD units have no such conversion."""
    return (x + 2.0**52).view(np.int64) & (2**52 - 1)


def _is_int64(value: Value) -> bool:
    return value.dtype.kind in "iu" and value.dtype.itemsize == 8


def _mean(low: Value, high: Value) -> Value:
    low, high = low.astype(np.float64), high.astype(np.float64)
    total = low + high
    return np.where(abs(total) < np.inf, total * 0.5, low * 0.5 + high * 0.5)


def _split_mantissa(x: Value) -> tuple[Value, Value]:
    """Two parts with half of the digits each, whose products are exact."""
    leading = (x.view(np.int64) & -(2**27)).view(np.float64)
    return leading, x - leading


def _split_int64(x: Value) -> tuple[Value, Value]:
    """Two float64s whose sum is a 64-bit integer."""
    return (x >> 32).astype(np.float64) * 2.0**32, (x & (2**32 - 1)).astype(np.float64)


def _lerp_extended(
    start: Value, start_error: Value, span: Value, span_error: Value, share: Value
) -> Value:
    """`start + span * share` in twice the precision, rounded at the end."""
    product = span * share
    (a, b), (c, d) = _split_mantissa(span), _split_mantissa(share)
    product_error = (((a * c - product) + a * d) + b * c) + b * d
    total, error = two_sum(start, product)
    return total + (error + (start_error + (product_error + span_error * share)))


def _interpolated(low: Value, high: Value, share: Value) -> Value:
    if _is_int64(low):
        (major, minor), (top_major, top_minor) = _split_int64(low), _split_int64(high)
        span = two_sum(top_major - major, top_minor - minor)
        return _lerp_extended(*two_sum(major, minor), *span, share)
    is_double = low.dtype == dtypes.FLOAT64
    low, high = low.astype(np.float64), high.astype(np.float64)
    size = np.where(high > -low, high, -low)
    unit: Value = 1.0
    inverse: Value = 1.0
    if is_double:
        # The span mustn't overflow, nor the errors underflow.
        unit = np.where(size > 2.0**1000, 2.0**-8, np.where(size < 2.0**-800, 2.0**200, 1.0))
        inverse = np.where(size > 2.0**1000, 2.0**8, np.where(size < 2.0**-800, 2.0**-200, 1.0))
    start, end = low * unit, high * unit
    result = _lerp_extended(start, -0.0, *two_sum(end, -start), share) * inverse
    # An infinity outweighs any finite neighbour. Between the two of them there is no answer.
    return np.where(share > 0, np.where(size < np.inf, result, low + high), low)


def _mean_tick(low: Value, high: Value) -> Value:
    """The mean of two times, rounded towards zero as NumPy's is."""
    floor = (low >> 1) + (high >> 1) + (low & high & 1)
    return floor + ((low ^ high) & (floor < 0))


def _lerp_ticks(low: Value, high: Value, share: Value) -> Value:
    """Interpolate two times as NumPy does: from the nearer end, by a whole number of ticks."""
    span = (high - low).view(np.uint64).astype(np.float64)
    is_high = share >= 0.5
    ticks = (span * np.where(is_high, 1 - share, share)).astype(np.uint64).view(np.int64)
    return np.where(is_high, high - ticks, low + ticks)
