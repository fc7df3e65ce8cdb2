"""The set routines on a GPU."""

import functools
from typing import Any

import numpy as np

from numbaops._core import dtypes, factors, keys
from numbaops._cuda import columns, grouping
from numbaops._cuda.bisection import counting_before
from numbaops._cuda.columns import Column
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import cuda
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.folds import elementwise
from numbaops._cuda.folds.operands import Launch
from numbaops._cuda.sorting import sort

unique = functools.partial(factors.unique, grouping.factorize)
unique_consecutive = functools.partial(factors.unique_consecutive, grouping.find_runs)


def isin(element: Operand, test_elements: Operand, *, invert: bool) -> View:
    """Whether each element equals some test element; or, with `invert`, none."""
    result = arrays.empty(element.shape, dtypes.BOOL)
    if not (element.size and test_elements.size):
        return elementwise.copy(np.array(invert), result)
    dtype, ceiling = keys.common(element.dtype, test_elements.dtype)
    (members,) = sort(columns.items(test_elements, dtype=dtype), waits=False)
    counts = element.size, members.size, int(invert)
    Launch(_searching(dtype, ceiling), element.size, counts)(
        columns.items(element, dtype=dtype), members, result
    )
    return result


@functools.cache
def _searching(dtype: np.dtype, ceiling: int) -> Any:
    """Each thread finds, by bisection, the last of the sorted members not above its element."""
    count_before, itemsize = counting_before(dtype), dtype.itemsize

    @instructions.step
    def answer(out: Any, at: Any, value: Any, members: Any, position: Any, invert: Any) -> None:
        found = (Column(members, dtype).get(position) == value) & (keys.encode(value)[0] <= ceiling)
        Column(out, dtypes.BOOL).put(at, found != (invert != 0))

    read = instructions.step(lambda elements, at: Column(elements, dtype).get(at))

    @cuda.jit
    def searching(addresses: Any, size: int, member_count: int, invert: int) -> None:
        elements, members, out = addresses
        at = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if at < size:
            value = read(elements, at)
            # Past the first member, so that there is always one to compare with.
            last = count_before(members + itemsize, member_count - 1, value, member_count)
            answer(out, at, value, members, last, invert)

    return searching
