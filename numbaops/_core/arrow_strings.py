"""Strings of any length in the buffers of Arrow arrays, as our kernels take them."""

from typing import NamedTuple

import numpy as np

# Arrow's layouts: offsets of 32 or 64 bits into one buffer, views of 16 bytes, or a fixed width.
OFFSETS, LARGE_OFFSETS, VIEWS, FIXED = range(4)
# The fields of a chunk. END is the row of the column at which the next chunk starts, and SHIFT
# turns a row of the column into a slot of the chunk's buffers. BUFFERS is the address of Arrow's
# array of pointers to those. VALIDITY is that of the bitmap, or 0 if the chunk has no nulls.
END, SHIFT, BUFFERS, VALIDITY, LAYOUT, WIDTH = range(FIELDS := 6)


class ArrowStrings(NamedTuple):
    """A column of strings of bytes, some of which may be null. UTF-8 sorts as code points do."""

    size: int
    # An int64 row of fields for each chunk that isn't empty.
    chunks: np.ndarray
    # What keeps the buffers alive.
    owner: object
