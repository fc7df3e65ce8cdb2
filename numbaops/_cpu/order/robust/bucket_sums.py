"""Passes over a long slice that sum its values in buckets, or gather those of some buckets.

The buckets' tops are quantiles of a sample. A fine, even grid over the bulk of the values tells
which buckets each cell meets. That is usually one, and otherwise a bisection decides.
"""

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.sorted_slice import Sums
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import advance, decoder, fetch, on_stack, pointer_to
from numbaops._cpu.pointers.key_source import BLOCK, Source, decode, key_block, read
from numbaops._cpu.pointers.launch import Kernel, Pointer, running_total, signed, split
from numbaops._cpu.sorting import buckets

# With more buckets, fewer values are gathered, and their sums take more of the cache.
_BUCKETS = 1024
# Sampled values per bucket. More give evener buckets, and delay the start of the threads.
_OVERSAMPLING = 8
# With more cells, fewer values need a bisection, and the grid takes more of the cache.
_CELLS = 1 << 15
# The grid leaves out this many buckets at each end, which outliers may stretch far.
_MARGIN = 8
# Each chunk has sums of its own, so it must be much longer than there are buckets.
_CHUNK, _MOST_CHUNKS = 1 << 17, 256
_LARGEST = np.finfo(np.float64).max

_to_bits, _as_floats = decoder(dtypes.FLOAT64, swapped=False), pointer_to(np.float64)
_homes_block = on_stack(np.int32, BLOCK)


class BucketSums:
    """A slice's values as float64, in buckets. Floating-point errors must be ignored around it.

    `tops` has the greatest value that each bucket may hold. Each infinity and each frequent value
    has a bucket to itself, and NaNs have the last.
    """

    def __init__(self, values: np.ndarray) -> None:
        # The buckets decide how the sums round, so the sample must be the same in every process.
        places = np.random.default_rng(0).integers(values.size, size=_BUCKETS * _OVERSAMPLING + 1)
        sample = values[np.unravel_index(places, values.shape)].astype(np.float64)
        ends = np.sort(sample[np.isfinite(sample)])[::_OVERSAMPLING]
        below_frequent = np.nextafter(ends[1:][ends[1:] == ends[:-1]], -np.inf)
        self.tops = np.unique([*ends, *below_frequent, -np.inf, _LARGEST, np.inf, np.nan])

        low, high = ends[[_MARGIN, -1 - _MARGIN]] if ends.size > 2 * _MARGIN else np.zeros(2)
        scale = np.clip(_CELLS / (high - low), 1 / _LARGEST, _LARGEST)
        cells = np.clip((self.tops[:-1] - low) * scale + 1, 0, _CELLS + 1).astype(np.int64)
        firsts = running_total(np.bincount(cells, minlength=_CELLS + 2)).astype(np.uint16)
        self._source = Source(values, dtypes.FLOAT64)
        self._finder = self._source.words, np.array([low, scale]), firsts, self.tops
        self._chunks = split(values.size, min(values.size // _CHUNK + 1, _MOST_CHUNKS))
        self._sizes = np.zeros((len(self._chunks) - 1, self.tops.size), np.int64)

    def add_up(self, origins: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, Sums]:
        """The count and the sums of each bucket. This is the first pass."""
        scales, sums = np.stack([units, origins * units], 1), np.zeros((*self._sizes.shape, 2))
        _add_up(self._chunks, *self._finder, scales, self._sizes, sums, self.tops.size)
        return self._sizes.sum(axis=0), tuple(sums.sum(axis=0).T)

    def gather(self, chosen: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """The `earlier` values, followed by those of the `chosen` buckets in any order."""
        # Neighbouring buckets that are both chosen, or both not, merge. Few limits are then left.
        starts = np.flatnonzero(np.append(True, chosen[1:] != chosen[:-1]))
        finder = buckets.tree_of(keys.encode(self.tops[starts[1:] - 1])[0])
        sizes = np.add.reduceat(self._sizes, starts, axis=1)
        found = buckets.gather(self._source, self._chunks, finder, sizes, chosen[starts])
        return np.concatenate([earlier, decode(found, dtypes.FLOAT64)])


@jit.helper
def _locate(
    block: Pointer, count: int, grid: Pointer, firsts: Pointer, tops: Pointer, homes: Pointer
) -> Pointer:
    """Write each key's bucket, and return the block with its keys decoded to values."""
    for i in range(count):
        block[i] = _to_bits(block[i])
    values, low, scale = _as_floats(block), grid[0], grid[1]
    for i in range(count):
        place = (values[i] - low) * scale + 1
        place = place if place < _CELLS + 1 else _CELLS + 1.0
        homes[i] = np.int32(place if place > 0 else 0.0)
    for i in range(count):
        first, last = signed(fetch(firsts, homes[i])), signed(fetch(firsts, homes[i] + 1))
        while first < last:
            middle = first + last >> 1
            is_later = -signed(not values[i] <= tops[middle])
            first += middle + 1 - first & is_later
            last = middle + (last - middle & is_later)
        homes[i] = first
    return values


@Kernel
def _add_up(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    grid: Pointer,
    firsts: Pointer,
    tops: Pointer,
    scales: Pointer,
    sizes: Pointer,
    sums: Pointer,
    bucket_count: int,
) -> int:
    """Each bucket's `scales` are its unit, and its origin in that unit."""
    block, homes = key_block(), _homes_block()
    own_sizes = advance(sizes, chunk * bucket_count)
    own_sums = advance(sums, 2 * chunk * bucket_count)
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        values = _locate(block, count, grid, firsts, tops, homes)
        for i in range(count):
            home = signed(homes[i])
            deviation = values[i] * scales[2 * home] - scales[2 * home + 1]
            own_sizes[home] += 1
            own_sums[2 * home] += deviation
            own_sums[2 * home + 1] += deviation * deviation
    return 0
