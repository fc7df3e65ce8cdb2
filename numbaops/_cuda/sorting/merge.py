"""A stable merge sort of rows, whose launches don't grow with their width, and never wait."""

import numpy as np

from numbaops._core import keys
from numbaops._core.types import Value
from numbaops._cuda import dense
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import Kernel, Words, cuda, factory
from numbaops._cuda.dense import Column
from numbaops._cuda.device.arrays import View
from numbaops._cuda.simt.operands import Launch

# With more rows than this, each pass of a radix sort fills the device, and does less work.
MOST_ROWS = 1 << 16


def order_of_rows(rows: View) -> View:
    """The positions of a dense array's rows in ascending order."""
    size, width = rows.shape
    # Both start as valid positions, since a merge may skip some if the caller changes the rows.
    order, merged = dense.positions(size), dense.positions(size)
    for level in range(max(size - 1, 0).bit_length()):
        Launch(_merge_kernel(rows.dtype, order.dtype), size, (size, width, level))(
            rows, order, merged
        )
        order, merged = merged, order
    return order


@factory
def _merge_kernel(dtype: np.dtype, position: np.dtype) -> Kernel:
    """Runs of `2**level` rows merge in pairs. A thread finds its row's place in the other run."""

    @instructions.step
    def compare(rows: Value, first: Value, second: Value) -> Value:
        """-1, 0 or 1 as the first element is below, level with or above the second."""
        ours, theirs = (keys.encode(Column(rows, dtype).get(at)) for at in (first, second))
        sign: Value = np.int64(0)
        for one, other in zip(ours[::-1], theirs[::-1], strict=True):
            sign = np.where(one == other, sign, np.where(one < other, -1, 1))
        return sign

    read = instructions.step(lambda order, at: Column(order, position).get(at).astype(np.int64))
    write = instructions.step(lambda order, at, row: Column(order, position).put(at, row))

    @cuda.jit
    def merging(addresses: Words, size: int, width: int, level: int) -> None:
        rows, order, merged = addresses
        at = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if at < size:
            row, run = read(order, at), at >> level
            start = min((run ^ 1) << level, size)
            low, high = start, min(start + (1 << level), size)
            while low < high:
                middle = (low + high) >> 1
                other, column, sign = read(order, middle), 0, 0
                while sign == 0 and column < width:
                    sign = compare(rows, other * width + column, row * width + column)
                    column += 1
                # Of equal rows, those of the earlier run come first.
                if sign < run & 1:
                    low = middle + 1
                else:
                    high = middle
            write(merged, at - ((run & 1) << level) + low - start, row)

    return merging
