"""The set routines on a GPU."""

import functools
from typing import NamedTuple

import numpy as np

from numbaops._core import bins, dtypes, factors, keys
from numbaops._core.types import Value
from numbaops._core.window_bounds import bisect
from numbaops._cuda import dense, factorize
from numbaops._cuda.compile.compiler import Kernel, Words, factory
from numbaops._cuda.dense import Column
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.simt.operands import Launch
from numbaops._cuda.sorting.radix import sort

unique = functools.partial(factors.unique, factorize.factorize)
unique_consecutive = functools.partial(factors.unique_consecutive, factorize.find_runs)


class Index(NamedTuple):
    """Sorted members, in the dtype in which values are compared with them."""

    members: View
    # Where each came from, in ascending order among equal ones.
    origins: View
    # The key above which nothing matches.
    ceiling: int


def isin(element: Operand, test_elements: Operand, *, invert: bool) -> View:
    """Whether each element equals some test element; or, with `invert`, none."""
    result = arrays.empty(element.shape, dtypes.BOOL)
    if not (element.size and test_elements.size):
        return evaluate.copy(np.array(invert), result)
    dtype, ceiling = keys.common(element.dtype, test_elements.dtype)
    (members,) = sort(dense.items(test_elements, dtype=dtype), waits=False)
    counts = element.size, members.size, int(invert)
    Launch(_search_kernel(dtype, ceiling, None), element.size, counts)(
        dense.items(element, dtype=dtype), members, 0, result
    )
    return result


def index_in(values: Operand, members: Operand, /) -> View:
    """The flat position among `members` of each value's first occurrence, or -1."""
    return locate(values, index_of(members, values.dtype, values.size))


def index_of(members: Operand, dtype: np.dtype, size: int, /) -> Index | None:
    """The index for values of `dtype`, or None if there are no members."""
    if not members.size:
        return None
    dtype, ceiling = keys.common(dtype, members.dtype)
    items = dense.items(members, dtype=dtype)
    ordered, origins = sort(items, dense.positions(items.size), waits=False)
    return Index(ordered, origins, ceiling)


def locate(values: Operand, index: Index | None, /) -> View:
    """`index_in`, given the index of the members."""
    result = arrays.empty(values.shape, np.intp)
    if index is None or not values.size:
        return evaluate.copy(np.array(-1), result)
    members, origins, ceiling = index
    kernel = _search_kernel(members.dtype, ceiling, origins.dtype)
    Launch(kernel, values.size, (values.size, members.size, 0))(
        dense.items(values, dtype=members.dtype), members, origins, result
    )
    return result


@factory
def _search_kernel(dtype: np.dtype, ceiling: int, origin: np.dtype | None) -> Kernel:
    """Each thread finds, by bisection, the first of the sorted members not below its element.

    It writes whether the two are equal or, if `origin` is a dtype, the member's origin or -1.
    """

    @dense.per_thread
    def search(addresses: Words, at: Value, count: Value, invert: Value) -> None:
        elements, members, origins, out = addresses
        member, value = Column(members, dtype).get, Column(elements, dtype).get(at)
        # The last member is left out of the search, so that the position found always exists.
        position = bisect(lambda place: bins.precedes(member(place), value, np.False_), count - 1)
        found = (member(position) == value) & (keys.encode(value)[0] <= ceiling)
        if origin is None:
            Column(out, dtypes.BOOL).put(at, found != (invert != 0))
        else:
            first = Column(origins, origin).get(position)
            Column(out, dtypes.INT64).put(at, np.where(found, first, -1))

    return search
