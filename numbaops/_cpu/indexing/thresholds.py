"""Where these kernels beat NumPy. A *pick* is an element of the mask or of the indices.

NumPy is slow where it branches or runs its general iterator for each pick, and one thread then
beats it several times over. Elsewhere it runs near the speed of memory, and only threads can gain.
"""

import numpy as np

from numbaops._cpu.compile.intrinsics import WORD_BYTES
from numbaops._cpu.threads import pool

# Setting up a kernel takes about as long as NumPy's slow loops need for this many picks.
FEWEST_PICKS = 1 << 15
# Its fast loops need this many bytes before two threads make up for that.
FEWEST_BYTES = 8 << 20
# A mask is unpredictable if, of so many sampled elements, so many differ from the next one.
_SAMPLED, _FEWEST_CHANGES = 256, 16
# With longer rows, the time that NumPy's iterator takes for each no longer matters.
_SHORT_ROW = 32
# `ndarray.flat` refuses more.
_FLAT_DIMENSIONS = 32


def of_threads(picks: int, bytes_each: int) -> bool:
    """Whether threads repay a kernel. Even a small pick costs as much as moving a word."""
    return picks * max(bytes_each, WORD_BYTES) >= FEWEST_BYTES and pool.width() > 1


def of_mask(array: np.ndarray, mask: np.ndarray) -> bool:
    """Whether to read or write `array` through `mask`."""
    if of_threads(mask.size, array.nbytes // mask.size):
        return True
    if mask.size < FEWEST_PICKS or mask.ndim > _FLAT_DIMENSIONS:
        return False
    # An odd step keeps the sample from following the columns of a power-of-two image.
    step = mask.size // _SAMPLED | 1
    return int(np.count_nonzero(mask.flat[:-1:step] != mask.flat[1::step])) >= _FEWEST_CHANGES


def of_indices(array: np.ndarray, picks: int, axis: int, is_take: bool) -> bool:
    """Whether to index `array` along `axis`. `np.take`, unlike indexing, is quick on short rows."""
    row = array.size // array.shape[axis]
    has_short_rows = not is_take and 1 < row <= _SHORT_ROW and picks >= FEWEST_PICKS
    return has_short_rows or of_threads(picks, row * array.itemsize)


def of_nonzero(array: np.ndarray, is_flat: bool) -> bool:
    """Whether to list positions. NumPy is quick only for flat positions among booleans."""
    if array.dtype == bool and (is_flat or array.ndim == 1):
        return of_threads(array.size, 1)
    return array.size >= FEWEST_PICKS
