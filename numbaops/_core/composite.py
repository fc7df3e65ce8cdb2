"""The operations on traced values that no single instruction does, in terms of those that one does.

That covers half floats, complex numbers and times, and a few functions of plain numbers.
"""

from collections.abc import Callable

import numpy as np

from numbaops._core import dtypes
from numbaops._core.types import Value

_Rules = dict[np.ufunc, Callable[..., Value]]


def widen_float16(value: Value) -> Value:
    """float16 to float32, exactly, by bit operations."""
    bits = value.view(np.uint16).astype(np.uint32)
    magnitude = (bits & 0x7FFF) << 13
    # Multiplying corrects the exponent's bias, and normalises subnormals on the way.
    finite = (magnitude.view(np.float32) * 2.0**112).view(np.uint32)
    magnitude = np.where(magnitude >= 0x0F80_0000, magnitude | 0x7F80_0000, finite)
    return (magnitude | (bits & 0x8000) << 16).view(np.float32)


def _bits_rounded_to_odd(value: Value) -> Value:
    """The float32 from which rounding to a half float equals rounding `value` directly."""
    if value.dtype == dtypes.FLOAT32:
        return value.view(np.uint32)
    exact = value.astype(np.float64)
    nearest = exact.astype(np.float32)
    too_large, too_small = abs(nearest) > abs(exact), abs(nearest) < abs(exact)
    return (nearest.view(np.uint32) - too_large) | (too_large | too_small)


def _narrow_to_half(value: Value, dtype: np.dtype) -> Value:
    bits = _bits_rounded_to_odd(value)
    magnitude = bits & 0x7FFF_FFFF
    if dtypes.is_bfloat16(dtype):
        half, nan = (magnitude + 0x7FFF + (magnitude >> 16 & 1)) >> 16, 0x7FC0
    else:
        normal = (magnitude - 0x3800_0000 + 0xFFF + (magnitude >> 13 & 1)) >> 13
        # Adding 0.5 rounds to the spacing of float16's subnormals.
        subnormal = (magnitude.view(np.float32) + 0.5).view(np.uint32) - 0x3F00_0000
        half, nan = np.where(magnitude < 0x3880_0000, subnormal, np.minimum(normal, 0x7C00)), 0x7E00
    half = np.where(magnitude > 0x7F80_0000, nan, half)
    return (half | (bits >> 16 & 0x8000)).astype(np.uint16).view(dtype)


def convert(value: Value, target: np.dtype) -> Value:
    """`value.astype(target)`, where either type is composite or the target is bool."""
    source = value.dtype
    if dtypes.is_bfloat16(source):
        return (value.view(np.uint16).astype(np.uint32) << 16).view(np.float32).astype(target)
    if source.kind in "mM":
        return value.view(np.int64).astype(target)
    if target.kind == "b":
        return value != 0
    if target.kind == "c":
        return value.real.astype(dtypes.real(target)).paired(value.imag.astype(dtypes.real(target)))
    if source.kind == "c":
        return value.real.astype(target)
    if target.kind in "mM":
        return value.astype(np.int64).view(target)
    return _narrow_to_half(value, target)


def _signed_bits(x: Value) -> Value:
    return x.view(f"i{x.dtype.itemsize}")


_ANY: _Rules = {
    np.invert: lambda x: x ^ ~x.dtype.type(0),
    np.conjugate: lambda x: x,
    np.isinf: lambda x: False,
    np.isnan: lambda x: x != x,
    np.isfinite: lambda x: ~(np.isnan(x) | np.isinf(x)),
    np.negative: lambda x: 0 - x,
    np.square: lambda x: x * x,
    np.absolute: lambda x: np.where(x < 0, -x, x) if x.dtype.kind == "i" else x,
    np.sign: lambda x: np.where(x > 0, x.dtype.type(1), np.where(x == 0, x - x, x | ~(x - x))),
    np.minimum: lambda x, y: np.where((x < y) | np.isnan(x), x, y),
    np.maximum: lambda x, y: np.where((x > y) | np.isnan(x), x, y),
}


def _log1p(x: Value) -> Value:
    # The quotient makes up for what the sum lost in rounding.
    total = 1 + x
    corrected = np.log(total) * (x / (total - 1))
    return np.where((total == 1) | (total == np.inf), x, corrected)


def _expm1(x: Value) -> Value:
    # Near zero, the quotient makes up for what the exponential lost in rounding.
    power = np.exp(x)
    corrected = np.where(power == 1, x, (power - 1) * (x / np.log(power)))
    return np.where(abs(x) < 1, corrected, power - 1)


def _tanh(x: Value) -> Value:
    shortfall = _expm1(-2 * abs(x))
    ratio = shortfall / (shortfall + 2)
    return np.where(np.signbit(x), ratio, -ratio)


def _logaddexp(x: Value, y: Value) -> Value:
    return np.maximum(x, y) + _log1p(np.exp(np.where(x == y, 0, -abs(x - y))))


_FLOAT: _Rules = {
    np.log1p: _log1p,
    np.expm1: _expm1,
    np.tanh: _tanh,
    np.logaddexp: _logaddexp,
    np.signbit: lambda x: _signed_bits(x) < 0,
    np.isinf: lambda x: abs(x) == np.inf,
    np.isfinite: lambda x: abs(x) < np.inf,
    np.negative: lambda x: -0.0 - x,
    np.sign: lambda x: np.where(x > 0, 1, np.where(x < 0, -1, abs(x))),
}


def _complex_greater(x: Value, y: Value) -> Value:
    comparable = ~np.isnan(x.imag) & ~np.isnan(y.imag)
    return ((x.real > y.real) & comparable) | ((x.real == y.real) & (x.imag > y.imag))


def _complex_divide(x: Value, y: Value) -> Value:
    # Scaling by the larger part keeps the squared magnitude from overflowing.
    wide = abs(y.real) >= abs(y.imag)
    large, small = np.where(wide, y.real, y.imag), np.where(wide, y.imag, y.real)
    first, second = np.where(wide, x.real, x.imag), np.where(wide, x.imag, x.real)
    ratio = small / large
    scale = large + small * ratio
    imag = (second - first * ratio) / scale
    return ((first + second * ratio) / scale).paired(np.where(wide, imag, -imag))


_COMPLEX: _Rules = {
    np.add: lambda x, y: (x.real + y.real).paired(x.imag + y.imag),
    np.subtract: lambda x, y: (x.real - y.real).paired(x.imag - y.imag),
    np.multiply: lambda x, y: (x.real * y.real - x.imag * y.imag).paired(
        x.real * y.imag + x.imag * y.real
    ),
    np.divide: _complex_divide,
    np.conjugate: lambda x: x.real.paired(-x.imag),
    np.negative: lambda x: (-x.real).paired(-x.imag),
    np.isinf: lambda x: np.isinf(x.real) | np.isinf(x.imag),
    np.equal: lambda x, y: (x.real == y.real) & (x.imag == y.imag),
    np.not_equal: lambda x, y: ~(x == y),
    np.greater: _complex_greater,
    np.less: lambda x, y: y > x,
}


def _time_add(x: Value, y: Value) -> Value:
    total = np.where(np.isnan(x) | np.isnan(y), dtypes.NAT, _signed_bits(x) + _signed_bits(y))
    return total.view(x.dtype)


_TIME: _Rules = {
    np.isnan: lambda x: _signed_bits(x) == dtypes.NAT,
    np.add: _time_add,
    np.equal: lambda x, y: (_signed_bits(x) == _signed_bits(y)) & ~np.isnan(x),
    np.not_equal: lambda x, y: ~(x == y),
    np.greater: lambda x, y: (_signed_bits(x) > _signed_bits(y)) & ~np.isnan(y),
    np.less: lambda x, y: y > x,
}

_BY_KIND = {"f": _FLOAT, "c": _COMPLEX, "m": _TIME, "M": _TIME}


def evaluate(ufunc: np.ufunc, *values: Value) -> Value:
    """`ufunc(*values)`, on traced values that have the types of its loop."""
    dtype = values[0].dtype
    if dtypes.is_half(dtype) and ufunc is not np.signbit:
        return ufunc(*[value.astype(np.float32) for value in values])
    if {dtype.kind, values[-1].dtype.kind} == {"i", "u"}:
        # NumPy compares int64 with uint64 exactly.
        signed, if_negative = (
            (values[0], ufunc(0, 1)) if dtype.kind == "i" else (values[1], ufunc(1, 0))
        )
        return np.where(signed < 0, if_negative, ufunc(*[x.view(np.uint64) for x in values]))
    rule = _BY_KIND.get(dtypes.kind(dtype), {}).get(ufunc) or _ANY.get(ufunc)
    if rule is None or (dtype.kind == "c" and ufunc in (np.absolute, np.sign)):
        raise TypeError(f"no kernel computes {ufunc.__name__} on {dtype}")
    return rule(*values)
