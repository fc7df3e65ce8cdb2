"""The types of a kernel's values, described without importing Numba.

A value is a number, a pointer to numbers, or a tuple of values. A number's type is its NumPy dtype.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from numbaops._core import trace


class Unsupported(Exception):
    """A kernel uses a part of Python that only Numba can compile."""


@dataclass(frozen=True)
class PointerTo:
    """The type of a pointer to numbers."""

    element: np.dtype


Type: TypeAlias = np.dtype | PointerTo | tuple["Type", ...]
# The types of a C function's parameters. Its result is an int64.
Signature: TypeAlias = tuple[np.dtype | PointerTo, ...]

INT64, UINT64 = np.dtype(np.int64), np.dtype(np.uint64)


def pointer_type(dtype: DTypeLike) -> PointerTo:
    """The type of a pointer to `dtype`."""
    return PointerTo(np.dtype(dtype))


def words(count: int) -> Signature:
    """So many int64s, as a signature or as the type of a tuple."""
    return (INT64,) * count


def llvm_type(kind: np.dtype | PointerTo) -> ir.Type:
    """How LLVM holds a number or a pointer in a register."""
    if isinstance(kind, PointerTo):
        return trace.element_type(kind.element).as_pointer()
    return trace.element_type(kind)


def pack(builder: ir.IRBuilder, items: Sequence[ir.Value]) -> ir.Value:
    """Emit a tuple as Numba holds it: an array if its items have one type, or else a struct."""
    kinds = [item.type for item in items]
    is_uniform = len(set(map(str, kinds))) == 1
    kind = ir.ArrayType(kinds[0], len(kinds)) if is_uniform else ir.LiteralStructType(kinds)
    packed = kind(ir.Undefined)
    for position, item in enumerate(items):
        packed = builder.insert_value(packed, item, position)
    return packed


def unpack(builder: ir.IRBuilder, packed: ir.Value) -> list[ir.Value]:
    """Emit the items of a tuple."""
    return [builder.extract_value(packed, k) for k in range(len(packed.type.elements))]
