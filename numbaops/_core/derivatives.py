"""The backward pass of each elementwise op, as a formula of the upstream gradient."""

from typing import Any

import numpy as np

from numbaops._core import dtypes


def chain(upstream: Any, *rest: Any) -> Any:
    """`derivative(upstream, *operands)`, but zero wherever `upstream` is, even against NaN or inf.

    `rest` is the operands and then the derivative, which is one of the functions below.
    """
    if dtypes.is_half(upstream.dtype):
        upstream = upstream.astype(dtypes.FLOAT32)
    operands = [x if x.dtype == upstream.dtype else x.astype(upstream.dtype) for x in rest[:-1]]
    return np.where(upstream, rest[-1](upstream, *operands), upstream)


def of_divisor(upstream: Any, divisor: Any, quotient: Any) -> Any:
    return -upstream * (quotient / divisor)


def of_square(upstream: Any, x: Any) -> Any:
    return upstream * (x + x)


def of_root(upstream: Any, root: Any) -> Any:
    return upstream / (root + root)


def of_absolute(upstream: Any, x: Any) -> Any:
    return upstream * np.sign(x)


def of_base(upstream: Any, base: Any, exponent: Any) -> Any:
    # `x ** 0` is constant, at zero too.
    return np.where(exponent == 0, 0, upstream * (exponent * np.power(base, exponent - 1)))


def of_exponent(upstream: Any, base: Any, power: Any) -> Any:
    # So is `0 ** y`, for positive y.
    return np.where((base == 0) & (power == 0), 0, upstream * (power * np.log(base)))


def of_tanh(upstream: Any, tanh: Any) -> Any:
    return upstream * ((1 - tanh) * (1 + tanh))


def of_log1p(upstream: Any, x: Any) -> Any:
    return upstream / (1 + x)


def of_expm1(upstream: Any, x: Any) -> Any:
    # One more than the result would have no digits left for a very negative x.
    return upstream * np.exp(x)


def of_logaddexp(upstream: Any, own: Any, other: Any) -> Any:
    # Equal infinities share evenly too.
    return upstream / (1 + np.exp(np.where(own == other, 0, other - own)))


def of_greater(upstream: Any, first: Any, second: Any) -> Any:
    """All of it if `first` is the greater, and half of it in a tie."""
    return np.where(first > second, upstream, np.where(first == second, upstream * 0.5, 0))


def of_choice(upstream: Any, condition: Any, taken_if: bool) -> Any:
    return np.where(condition.astype(np.bool) == taken_if, upstream, upstream.dtype.type(0))


def unless_nan(value: Any, upstream: Any) -> Any:
    return np.where(np.isnan(value), upstream.dtype.type(0), upstream)


def beside(value: Any, other: Any) -> Any:
    """`value`. The `other` operand only decides where the result lives."""
    return value


def choice(condition: Any, chosen: Any, otherwise: Any, dtype: np.dtype) -> Any:
    """`np.where`, with both choices converted to `dtype`."""
    return np.where(condition, chosen.astype(dtype), otherwise.astype(dtype))


# A matrix product can't skip the terms whose upstream is zero. These take the infs and NaNs out of
# its other factor, and put back the effect of those that met an upstream other than zero.


def tamed(x: Any) -> Any:
    """±1 for ±inf, which keeps the sign of an infinite upstream, and 0 for NaN."""
    return np.where(np.isfinite(x), x, infinite_sign(x))


def infinite_sign(x: Any) -> Any:
    return np.where(np.isinf(x), np.sign(x), 0)


def is_wild(x: Any) -> Any:
    return ~np.isfinite(x)


def is_nonzero(x: Any) -> Any:
    return x != 0


def restored(product: Any, wild_terms: Any, balance: Any) -> Any:
    """`balance` is the number of terms that are +inf, less the number that are -inf."""
    wild = np.where(abs(balance) == wild_terms, balance * np.inf, np.nan)
    return np.where(wild_terms == 0, product, product + wild)
