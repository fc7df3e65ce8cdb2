"""What searches and histograms ask of a back end, and their maths."""

import functools
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.types import BackendArray, Value


class Binning(Protocol):
    """The part of a `Backend` that finds bins.

    `edges` are host arrays that ascend, one for each of the `samples`, which have one shape. A bin
    includes its left edge, and the last one its right edge too.
    """

    def search(
        self,
        table: BackendArray,
        values: BackendArray,
        /,
        *,
        right: bool,
        sorter: BackendArray = None,
        back: bool = False,
    ) -> BackendArray:
        """How many entries of the sorted 1-d `table` precede each value or, with `back`, don't."""

    def bin_codes(
        self, samples: Sequence[BackendArray], edges: Sequence[np.ndarray], /
    ) -> BackendArray:
        """Each element's bin, numbered in C order. Where it has none, the number of bins."""

    def bin_counts(
        self, samples: Sequence[BackendArray], edges: Sequence[np.ndarray], /
    ) -> BackendArray:
        """How many elements each bin has, as intp, with an axis per sample."""

    def code_counts(self, codes: BackendArray, least: int, /) -> BackendArray:
        """How often each of the integers from 0 up occurs, with a length of at least `least`."""

    def code_span(self, codes: BackendArray, /) -> int:
        """One more than the greatest of some integers. Raises if any is negative."""

    def bin_values(self, table: BackendArray, codes: BackendArray, /) -> BackendArray:
        """The elements of `table` at `codes` in C order, and zero for a code beyond them."""

    def extremes(self, array: BackendArray, /) -> np.ndarray:
        """The least and the greatest of some real values, on the host. A NaN is one of the two."""

    def fetch(self, array: BackendArray, /) -> np.ndarray:
        """A small array on the host, where it may be the array itself."""

    def send(self, host: np.ndarray, /) -> BackendArray:
        """A small 1-d host array on the back end's device, where it may be the array itself."""


def mixes_signs(first: np.dtype, second: np.dtype) -> bool:
    """Whether these are integer types that no integer type holds together."""
    return {first.kind, second.kind} == {"i", "u"} and np.promote_types(first, second).kind == "f"


def precedes(entry: Value, value: Value, right: Value) -> Value:
    """Whether `entry` sorts before `value`, or if `right` at least not after it."""
    if mixes_signs(entry.dtype, value.dtype):
        ours, theirs = [((x >= 0).astype(np.uint8), x.astype(np.uint64)) for x in (entry, value)]
    else:
        dtype, _ = keys.common(entry.dtype, value.dtype)
        ours, theirs = [keys.encode(x.astype(dtype)) for x in (entry, value)]
    before = right
    for one, other in zip(ours[::-1], theirs[::-1], strict=True):
        before = (one < other) | ((one == other) & before)
    return before


@functools.cache
def unsigned(dtype: np.dtype) -> np.dtype:
    """The type as which to view codes, so that the greatest tells whether any is negative."""
    return keys.key_dtype(dtype).newbyteorder(dtype.byteorder)


def is_sparse(length: int, size: int) -> bool:
    """Whether `size` codes leave so many of `length` bins empty that a table would be wasted."""
    return length > 16 * size + 65_536


def span_of(greatest: Value, dtype: np.dtype) -> int:
    """How many bins codes of `dtype` need, given the greatest of them as `unsigned` ones."""
    # NumPy reads uint64 as int64.
    if greatest >> (8 * dtype.itemsize - 1) and (dtype.kind == "i" or dtype.itemsize == 8):
        raise ValueError("'list' argument must have no negative elements")
    return (min(int(greatest), 1) if dtype.kind == "b" else int(greatest)) + 1


def require_places(places: np.ndarray, length: int) -> None:
    """Raise unless these entries of a sorter are places in a table of this length."""
    if places.min() < 0 or places.max() >= length:
        raise ValueError("Sorter index out of range.")


def shape_of(edges: Sequence[np.ndarray]) -> tuple[int, ...]:
    """The number of bins along each axis."""
    return tuple(max(each.size - 1, 0) for each in edges)


def code_dtype(count: int) -> np.dtype:
    """A narrow type for codes up to `count`, inclusive."""
    return np.dtype(np.int16 if count < 2**15 else np.int32 if count < 2**31 else np.int64)


def per_volume(amount: Value, *widths: Value) -> Value:
    """`amount` over the size of its bin."""
    return functools.reduce(np.divide, widths, amount.astype(dtypes.widest(amount.dtype)))


def density(amount: Value, total: Value, *widths: Value) -> Value:
    """A bin's share of the `total`, over its size."""
    return per_volume(amount, *widths) / total


def weighted_density(upstream: Value, amount: Value, total: Value, *widths: Value) -> Value:
    """A bin's term of the gradient that reaches every weight through the total."""
    return upstream * density(amount, total, *widths)


def density_slope(upstream: Value, shared: Value, total: Value, *widths: Value) -> Value:
    """The gradient of a weight in a bin, where `shared` is the sum of `weighted_density`."""
    return (per_volume(upstream, *widths) - shared) / total
