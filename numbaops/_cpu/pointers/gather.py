"""Copying the items at given positions, and comparing neighbours, on all threads."""

import numpy as np

from numbaops._core.formulas import Formula
from numbaops._cpu.elementwise.evaluate import evaluate
from numbaops._cpu.pointers import copying

# From this many items on, a kernel that copies them repays its launch. A large item counts for
# one more with each so many bytes.
_PARALLEL_TAKE, _LARGE_ITEM = 1 << 14, 64
# Likewise for a kernel that compares neighbours, which NumPy does with SIMD.
_PARALLEL_DIFFERENCES = 1 << 20
# `ndarray.flat` refuses more.
_FLAT_DIMENSIONS = 32


def take(table: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`table[positions]`, for a table of any dtype and layout. It must have at least one axis."""
    is_few = positions.size * (1 + table[:1].nbytes // _LARGE_ITEM) < _PARALLEL_TAKE
    if is_few or not table.nbytes or table.dtype.hasobject:
        return table[positions]
    out = np.empty((*positions.shape, *table.shape[1:]), table.dtype)
    take_into(table, positions, 0, out)
    return out


def take_into(array: np.ndarray, indices: np.ndarray, axis: int, out: np.ndarray) -> None:
    """`np.take`, into an `out` that is dense in any order. Neither array may be empty."""
    # The indices are walked in the order in which their results lie in memory.
    steps = out.strides[axis : axis + indices.ndim]
    order = sorted(range(indices.ndim), key=lambda k: -steps[k])
    positions = np.require(
        indices.transpose(order), indices.dtype.newbyteorder("="), ["C", "A"]
    ).reshape(-1)
    step = min((x for x, n in zip(steps, indices.shape, strict=True) if n > 1), default=0)

    length, indexed = array.shape[axis], range(axis, axis + indices.ndim)
    slab = copying.slab_of(copying.first_along(array, [axis]), copying.first_along(out, indexed))
    if not copying.by_positions(positions, length, array.strides[axis], slab, step, stores=False):
        raise IndexError(f"an index is out of bounds for axis {axis} with size {length}")


def differences(ufunc: np.ufunc, values: np.ndarray, out: np.ndarray) -> None:
    """Write `ufunc` of each value and the one before it."""
    if values.size < _PARALLEL_DIFFERENCES:
        ufunc(values[1:], values[:-1], out=out)
    else:
        evaluate(Formula(ufunc, out.dtype), values[1:], values[:-1], out=out)


def take_flat(array: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The elements at `positions` in C order, with no copy of the others."""
    if array.flags.c_contiguous or array.ndim == 1:
        return take(array.reshape(-1), positions)
    if array.ndim <= _FLAT_DIMENSIONS:
        return array.flat[positions]
    # NumPy takes fewer indices than it has dimensions.
    array = array.squeeze()
    return array[np.unravel_index(positions, array.shape)]
