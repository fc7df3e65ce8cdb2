"""Elementwise maths, written once as branch-free NumPy code for every back end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from numbaops._core import dtypes


@dataclass(frozen=True)
class Formula:
    """`function(*values, *constants)`, converted to `result`.

    The function is a NumPy ufunc, or a module-level function in `_core` that `trace` can follow.
    For the kinds of dtype in `blind` it ignores its first operand, which then needn't be read.
    """

    function: Callable[..., Any]
    result: np.dtype
    constants: tuple[Any, ...] = ()
    blind: str = ""

    def __call__(self, *values: Any) -> Any:
        return cast(self.function(*values, *self.constants), self.result)


def cast(value: Any, dtype: np.dtype) -> Any:
    """`value.astype(dtype)`, dropping an imaginary part without NumPy's warning."""
    drops = value.dtype.kind == "c" and dtype.kind not in "cb"
    return (value.real if drops else value).astype(dtype)


def paired(real: Any, imag: Any) -> Any:
    """The complex value with these parts, which stay what they are even if one is infinite."""
    if not isinstance(real, np.ndarray | np.generic):
        return real.paired(imag)
    return np.stack([real, imag], axis=-1).view(f"c{2 * real.itemsize}")[..., 0][()]


def same(value: Any) -> Any:
    """With a `Formula`'s conversion, this copies, casts and fills."""
    return value


def mirrored(value: Any) -> Any:
    """Reverses the order of values, apart from NaN and NaT. Done twice, it restores their bits."""
    dtype = dtypes.native(value.dtype)
    if dtype.kind == "c":
        return paired(mirrored(value.real), mirrored(value.imag))
    if dtype.kind in "biu":
        return ~value
    bits = value.view(f"i{dtype.itemsize}")
    return (-bits if dtype.kind in "mM" else bits ^ np.iinfo(bits.dtype).min).view(dtype)


def signbit(value: Any) -> Any:
    """NumPy converts an integer to a float first, which gives the same answer more slowly."""
    return np.signbit(value) if dtypes.is_inexact(value.dtype) else value < value.dtype.type(0)


def masked_test(value: Any, mask: Any, test: Callable[[Any], Any]) -> Any:
    """A predicate that is False outside `mask`."""
    return test(value) & mask


def unless_below(value: Any, count: Any, min_count: Any, otherwise: Any) -> Any:
    """`value`, if it rests on enough elements."""
    return np.where(count < min_count, otherwise, value)
