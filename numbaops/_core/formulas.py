"""Elementwise maths, written once as branch-free NumPy code for every back end."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes
from numbaops._core.types import Value


@dataclass(frozen=True)
class Formula:
    """`function(*values, *constants)`, converted to `result`.

    The function is a NumPy ufunc, or a module-level function in `_core` that `trace` can follow.
    For the kinds of dtype in `blind`, the result doesn't depend on the first operand.
    """

    function: Callable[..., Value]
    result: np.dtype
    constants: tuple[Value, ...] = ()
    blind: str = ""

    def __call__(self, *values: Value) -> Value:
        return cast(self.function(*values, *self.constants), self.result)


def cast(value: Value, dtype: np.dtype) -> Value:
    """`value.astype(dtype)`, dropping an imaginary part without NumPy's warning."""
    drops = value.dtype.kind == "c" and dtype.kind not in "cb"
    return (value.real if drops else value).astype(dtype)


def paired(real: Value, imag: Value) -> Value:
    """The complex value with these parts, which stay what they are even if one is infinite."""
    if not isinstance(real, np.ndarray | np.generic):
        return real.paired(imag)
    return np.stack([real, imag], axis=-1).view(f"c{2 * real.itemsize}")[..., 0][()]


def two_sum(x: Value, y: Value) -> tuple[Value, Value]:
    """The rounded sum of two floats and its exact rounding error, by Knuth's method."""
    total = x + y
    taken = total - x
    return total, (x - (total - taken)) + (y - taken)


def same(value: Value) -> Value:
    """With a `Formula`'s conversion, this copies, casts and fills."""
    return value


def mirrored(value: Value) -> Value:
    """Reverses the order of values, apart from NaN and NaT. Done twice, it restores their bits."""
    dtype = dtypes.native(value.dtype)
    if dtype.kind == "c":
        return paired(mirrored(value.real), mirrored(value.imag))
    if dtype.kind in "biu":
        return ~value
    bits = value.view(f"i{dtype.itemsize}")
    return (-bits if dtype.kind in "mM" else bits ^ np.iinfo(bits.dtype).min).view(dtype)


def signbit(value: Value) -> Value:
    """NumPy converts an integer to a float first, which gives the same answer more slowly."""
    return np.signbit(value) if dtypes.is_inexact(value.dtype) else value < value.dtype.type(0)


def masked_test(value: Value, mask: Value, test: Callable[[Value], Value]) -> Value:
    """A predicate that is False outside `mask`."""
    return test(value) & mask


def unless_below(value: Value, count: Value, min_count: Value, otherwise: Value) -> Value:
    """`value`, if it rests on enough elements."""
    return np.where(count < min_count, otherwise, value)
