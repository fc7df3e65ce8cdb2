"""The backward pass of each elementwise op, as a formula of the upstream gradient."""

import numpy as np

from numbaops._core import dtypes
from numbaops._core.types import Value


def chain(upstream: Value, *rest: Value) -> Value:
    """`derivative(upstream, *operands)`, but zero wherever `upstream` is, even against NaN or inf.

    `rest` is the operands and then the derivative, which is one of the functions below.
    """
    if (dtype := upstream.dtype).itemsize == 2:
        upstream = upstream.astype(dtype := dtypes.FLOAT32)
    operands = [x if x.dtype == dtype else x.astype(dtype) for x in rest[:-1]]
    return np.where(upstream, rest[-1](upstream, *operands), upstream)


def of_divisor(upstream: Value, divisor: Value, quotient: Value) -> Value:
    return -upstream * (quotient / divisor)


def of_square(upstream: Value, x: Value) -> Value:
    return upstream * (x + x)


def of_root(upstream: Value, root: Value) -> Value:
    return upstream / (root + root)


def of_absolute(upstream: Value, x: Value) -> Value:
    return upstream * np.sign(x)


def of_base(upstream: Value, base: Value, exponent: Value) -> Value:
    # `x ** 0` is constant, at zero too.
    return np.where(exponent == 0, 0, upstream * (exponent * np.power(base, exponent - 1)))


def of_exponent(upstream: Value, base: Value, power: Value) -> Value:
    # `0 ** y` is constant for positive y.
    return np.where((base == 0) & (power == 0), 0, upstream * (power * np.log(base)))


def of_tanh(upstream: Value, tanh: Value) -> Value:
    return upstream * ((1 - tanh) * (1 + tanh))


def of_log1p(upstream: Value, x: Value) -> Value:
    return upstream / (1 + x)


def of_expm1(upstream: Value, x: Value) -> Value:
    # `1 + expm1(x)` would lose all its digits for a very negative x.
    return upstream * np.exp(x)


def of_logaddexp(upstream: Value, own: Value, other: Value) -> Value:
    # Equal infinities share evenly too.
    return upstream / (1 + np.exp(np.where(own == other, 0, other - own)))


# A traced kernel would give these other last digits than NumPy does, and take longer.
TRANSCENDENTAL = frozenset([of_base, of_exponent, of_expm1, of_logaddexp])


def of_greater(upstream: Value, first: Value, second: Value) -> Value:
    """All of it if `first` is the greater, and half of it in a tie."""
    return np.where(first > second, upstream, np.where(first == second, upstream * 0.5, 0))


def of_choice(upstream: Value, condition: Value, taken_if: bool) -> Value:
    return np.where(condition.astype(np.bool) == taken_if, upstream, upstream.dtype.type(0))


def unless_nan(value: Value, upstream: Value) -> Value:
    return np.where(np.isnan(value), upstream.dtype.type(0), upstream)


def first_operand(value: Value, other: Value) -> Value:
    """`value`. The `other` operand only decides on which device the result lives."""
    return value


def choice(condition: Value, chosen: Value, otherwise: Value, dtype: np.dtype) -> Value:
    """`np.where`, with both choices converted to `dtype`."""
    return np.where(condition, chosen.astype(dtype), otherwise.astype(dtype))


# A matrix product can't skip the terms whose upstream is zero. These take the infs and NaNs out of
# its other factor, and put back the effect of those that met an upstream other than zero.


def finite_part(x: Value) -> Value:
    """±1 for ±inf, which keeps the sign of an infinite upstream, and 0 for NaN."""
    return np.where(np.isfinite(x), x, infinite_sign(x))


def infinite_sign(x: Value) -> Value:
    return np.where(np.isinf(x), np.sign(x), 0)


def is_nonfinite(x: Value) -> Value:
    return ~np.isfinite(x)


def is_nonzero(x: Value) -> Value:
    return x != 0


def with_nonfinite_terms(product: Value, count: Value, balance: Value) -> Value:
    """Add `count` terms that aren't finite. `balance` is the number of +inf less that of -inf."""
    special = np.where(abs(balance) == count, balance * np.inf, np.nan)
    return np.where(count == 0, product, product + special)
