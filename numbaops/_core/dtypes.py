"""The dtypes that kernels take, and NumPy's type rules extended to bfloat16."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

BOOL = np.dtype(np.bool)
INT64 = np.dtype(np.int64)
INTP = np.dtype(np.intp)
FLOAT16 = np.dtype(np.float16)
FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
COMPLEX128 = np.dtype(np.complex128)

NAT = np.iinfo(np.int64).min
# From this magnitude on, several integers round to one float64.
EXACT_BELOW = 2**53

_KERNEL_TYPES = frozenset(np.dtype(code).type for code in "?bhilqBHILQefdFDmM")
_FAMILIES = ("biufc", "m", "M", "S", "UT", "V")


def bfloat16() -> np.dtype:
    """The dtype. Importing `ml_dtypes` can take longer than Numba does, so it waits till now."""
    import ml_dtypes

    return np.dtype(ml_dtypes.bfloat16)


def is_bfloat16(dtype: Any) -> bool:
    """Whether this is the bfloat16 dtype, in either byte order."""
    return isinstance(dtype, np.dtype) and dtype.type.__name__ == "bfloat16"


def has_kernel(dtype: np.dtype) -> bool:
    """Whether kernels take `dtype`, in either byte order."""
    return dtype.type in _KERNEL_TYPES or is_bfloat16(dtype)


def is_text(dtype: np.dtype) -> bool:
    """Whether `dtype` has strings of a fixed width, which the CPU's set routines take too."""
    return dtype.kind in "SU" and dtype.itemsize > 0


def are_related(first: np.dtype, second: np.dtype) -> bool:
    """Whether values of the two dtypes can be equal. Objects can equal any."""
    kinds = {kind(first), kind(second)}
    return "O" in kinds or any(kinds <= set(family) for family in _FAMILIES)


def kind(dtype: np.dtype) -> str:
    """`dtype.kind`, but "f" for bfloat16 too."""
    return "f" if dtype.kind == "V" and is_bfloat16(dtype) else dtype.kind


def is_half(dtype: np.dtype) -> bool:
    """Whether `dtype` is float16 or bfloat16."""
    return dtype.itemsize == 2 and kind(dtype) == "f"


def is_inexact(dtype: np.dtype) -> bool:
    """Whether `dtype` is a real or complex float."""
    return kind(dtype) in "fc"


def may_round(source: np.dtype, target: np.dtype) -> bool:
    """Whether `source` has 64-bit integers, which the floats of `target` can't all hold."""
    return source.kind in "iu" and source.itemsize == 8 and is_inexact(target)


def native(dtype: np.dtype) -> np.dtype:
    """`dtype` in the machine's byte order, and as the one C type that results of its size have."""
    return _TWINS.get(type(dtype), dtype if dtype.isnative else dtype.newbyteorder("="))


# `longlong` equals `int64`, so a cache would hand the results of one to a call with the other.
_TWINS = {type(x): np.dtype(x.str) for x in map(np.dtype, "ilqILQ") if x is not np.dtype(x.str)}


def real(dtype: np.dtype) -> np.dtype:
    """The type of each part of a complex `dtype`; any other is its own."""
    return np.dtype(f"{dtype.byteorder}f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def widest(dtype: np.dtype) -> np.dtype:
    """complex128 for a complex `dtype`, and float64 for any other."""
    return COMPLEX128 if dtype.kind == "c" else FLOAT64


def by_numpy_rule(rule: Callable[..., Any], *operands: Any) -> np.dtype:
    """The dtype `rule(*operands)`, with each bfloat16 operand treated as NumPy treats float16."""
    if not any(map(is_bfloat16, operands)):
        return np.dtype(rule(*operands))
    mixed = any(isinstance(x, np.dtype) and x.type is np.float16 for x in operands)
    stand_in = FLOAT32 if mixed else FLOAT16
    result = np.dtype(rule(*[stand_in if is_bfloat16(x) else x for x in operands]))
    return bfloat16() if result == FLOAT16 else result


def promote(*operands: Any) -> np.dtype:
    """`np.result_type` of dtypes and Python scalars."""
    return by_numpy_rule(np.result_type, *operands)


@functools.cache
def loop(ufunc: np.ufunc, *operands: Any) -> tuple[np.dtype, ...]:
    """The dtypes of the inputs and output with which `ufunc` runs on dtypes or Python types."""

    def resolve(position: int, *kinds: Any) -> np.dtype:
        return ufunc.resolve_dtypes((*kinds, None))[position]

    positions = range(len(operands) + 1)
    return tuple(by_numpy_rule(functools.partial(resolve, at), *operands) for at in positions)
