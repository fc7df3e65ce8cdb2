"""Keys: unsigned integers that order and compare as the values that they stand for.

With them, each sort and each method of grouping is written once for all dtypes. -0.0 has the key of
0.0. All NaNs share the largest key, as does NaT, since NumPy sorts them last.

`encode` and `decode` are branch-free NumPy code, so they run on arrays and on traced values alike.
Both need the machine's byte order.
"""

import functools

import numpy as np

from numbaops._core import dtypes, times
from numbaops._core.types import Value

# NumPy sorts complex NaNs last, as R + NaN j, then NaN + R j, then NaN + NaN j.
_COMPLEX_NAN_CLASSES = 3


@functools.cache
def key_dtype(dtype: np.dtype) -> np.dtype:
    """The type of the keys of `dtype`: as wide as a value, or as each part of a complex one."""
    return np.dtype(f"u{dtypes.real(dtype).itemsize}")


def has_nan(dtype: np.dtype) -> bool:
    """Whether `dtype` has values that differ from themselves: NaN, or NaT."""
    return dtypes.kind(dtype) in "fcmM"


@functools.cache
def ceiling(dtype: np.dtype) -> int:
    """The bound above which a value's leading key is that of a NaN or NaT."""
    nan_keys = _COMPLEX_NAN_CLASSES if dtype.kind == "c" else int(has_nan(dtype))
    return int(np.iinfo(key_dtype(dtype)).max) - nan_keys


@functools.cache
def shared(dtype: np.dtype) -> tuple[int, ...]:
    """The keys of a real `dtype` that several bit patterns have, which `decode` can't restore."""
    return (int(_sign_bit(dtype)), ceiling(dtype) + 1) if dtypes.kind(dtype) == "f" else ()


def shared_runs(ascending: np.ndarray, dtype: np.dtype) -> list[tuple[int, slice]]:
    """Each of the `shared` keys that is among these `ascending` ones, and where it is."""
    if not (candidates := shared(dtype)):
        return []
    sought = np.array(candidates, ascending.dtype)
    starts, stops = ascending.searchsorted(sought), ascending.searchsorted(sought, "right")
    found = zip(candidates, starts.tolist(), stops.tolist(), strict=True)
    return [(key, slice(start, stop)) for key, start, stop in found if start < stop]


@functools.cache
def common(first: np.dtype, second: np.dtype) -> tuple[np.dtype, int]:
    """The dtype to cast two arrays to before comparing their keys, and a ceiling for those keys.

    A value whose leading key is above the ceiling equals none in the other array. Raises TypeError
    if the two can't be compared.
    """
    dtype = dtypes.native(dtypes.promote(first, second))
    kinds = {first.kind, second.kind}
    if kinds == {"i", "u"} and dtype.kind == "f":
        # float64 would round. As uint64, negative numbers land where no signed one can reach.
        return np.dtype(np.uint64), int(np.iinfo(np.int64).max)
    if dtype.kind == "M" and kinds != {"M"}:
        raise TypeError(f"can't compare {first} with {second}")
    if dtype.kind in "mM":
        dtype = times.common(first, second)
    return dtype, ceiling(dtype)


def encode(x: Value, equal_nan: bool = False) -> tuple[Value, ...]:
    """The keys of `x`: one, or for a complex number two, the more significant first.

    Complex NaNs are ordered by their other part, unless `equal_nan` gives them all the same keys.
    """
    if x.dtype.kind != "c":
        return (_encode_real(x),)
    real, imag = _encode_real(x.real), _encode_real(x.imag)
    top = real.dtype.type(np.iinfo(real.dtype).max)
    real_nan, imag_nan = real == top, imag == top
    if equal_nan:
        return np.where(real_nan | imag_nan, top, real), np.where(real_nan | imag_nan, top, imag)
    nan_class = np.where(real_nan, np.where(imag_nan, top, top - 1), top - 2)
    return np.where(real_nan | imag_nan, nan_class, real), np.where(imag_nan, real, imag)


def decode(key: Value, dtype: np.dtype) -> Value:
    """The value of a real `dtype` that has this key. Zeros and NaNs come out positive."""
    kind, sign = dtypes.kind(dtype), _sign_bit(dtype)
    if kind == "b":
        return key.astype(dtype)
    if kind == "i":
        key = key ^ sign
    elif kind in "mM":
        key = key - (sign - 1)
    elif kind == "f":
        key = np.where(key >= sign, key - sign, (sign - key) | sign)
    return key.view(dtype)


def _encode_real(x: Value) -> Value:
    kind, unsigned, sign = dtypes.kind(x.dtype), key_dtype(x.dtype), _sign_bit(x.dtype)
    if kind in "bu":
        return x.astype(unsigned)
    bits = x.view(unsigned)
    if kind == "i":
        return bits ^ sign
    if kind in "mM":
        # NaT is the smallest int64: it alone wraps around.
        return bits + (sign - 1)
    magnitude = bits & (sign - 1)
    infinity = np.array(np.inf, x.dtype).view(unsigned)[()]
    key = np.where(bits >= sign, sign - magnitude, sign + magnitude)
    return np.where(magnitude > infinity, ~unsigned.type(0), key)


def _sign_bit(dtype: np.dtype) -> np.unsignedinteger:
    return key_dtype(dtype).type(1 << (8 * dtype.itemsize - 1))
