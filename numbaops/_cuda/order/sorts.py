"""Sorted slices, and where their values came from. A full sort is a partition at any `kth`."""

from dataclasses import dataclass

import numpy as np

from numbaops._core import keys
from numbaops._core.types import Value
from numbaops._cuda import dense
from numbaops._cuda.compile import instructions
from numbaops._cuda.dense import Column
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View
from numbaops._cuda.order import slices, tiles
from numbaops._cuda.sorting import radix

_INTP = np.dtype(np.intp)


@dataclass(frozen=True)
class _SortOutput(tiles.SliceOutput):
    values: bool = False
    origins: bool = False

    def needs_origins(self, dtype: np.dtype) -> bool:
        return self.origins or bool(keys.shared(dtype))

    def read(self, ordered: tiles.Sorted, index: Value, *given: Value) -> tuple[Value, ...]:
        ways = [ordered.value] * self.values + [ordered.origin] * self.origins
        return tuple([way(index) for way in ways])


def sort_along(array: View, axis: int | None, kth: tuple[int, ...] | None = None) -> View:
    """Each slice in ascending order. See `Ordering`."""
    return _sorted(_SortOutput(values=True), array, axis, array.dtype)


def order_along(array: View, axis: int | None, kth: tuple[int, ...] | None = None) -> View:
    """Where in its slice each value that `sort_along` gives came from."""
    return _sorted(_SortOutput(origins=True), array, axis, _INTP)


def with_origins(rows: View) -> tuple[View, ...]:
    """The values in order along the last axis, and their origins, in new arrays in C order."""
    listing = _SortOutput(values=True, origins=True)
    if not tiles.fits(listing, rows):
        return _by_radix(listing, rows)
    found = arrays.empty(rows.shape, rows.dtype), _new_origins(rows)
    tiles.run(listing, rows, found)
    return found


def _sorted(listing: _SortOutput, array: View, axis: int | None, dtype: np.dtype) -> View:
    if not array.size:
        return slices.new_result(array, axis, dtype)
    rows = slices.along_one(array, axis)
    if not tiles.fits(listing, rows):
        return slices.as_result(_by_radix(listing, rows)[-1], array, axis, dtype)
    result = slices.new_result(array, axis, dtype)
    tiles.run(listing, rows, [slices.along_one(result, axis)])
    return result


def _by_radix(listing: _SortOutput, rows: View) -> tuple[View, ...]:
    if not listing.origins:
        return radix.sort(rows, waits=False)
    origins = _new_origins(rows)
    dense.for_each(_number, rows.size, origins, rows.shape[-1])
    return radix.sort(rows, origins, waits=False)


def _new_origins(rows: View) -> View:
    return arrays.empty(rows.shape, dense.position_dtype(rows.shape[-1]))


def _number(at: Value, origins: Column, length: Value) -> None:
    origins.put(at, instructions.divide(at, length)[1])
