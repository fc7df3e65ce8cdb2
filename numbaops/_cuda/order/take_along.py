"""`take_along_axis` and `unstack`, which the gradients of order statistics need."""

import math

from numbaops._core.types import Value
from numbaops._cuda import dense
from numbaops._cuda.compile import instructions
from numbaops._cuda.dense import Column
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View


def take_along(array: View, places: View, axis: int, /) -> View:
    """Each slice's values at that slice's `places`, which have the array's shape."""
    out, inner = arrays.empty(array.shape, array.dtype), math.prod(array.shape[axis + 1 :])
    contiguous = dense.items(array), dense.items(places)
    dense.for_each(_take, out.size, *contiguous, out, inner, array.shape[axis])
    return out


def _take(
    position: Value, values: Column, places: Column, out: Column, inner: Value, length: Value
) -> None:
    item, within = instructions.divide(position, inner)
    outer, _ = instructions.divide(item, length)
    out.put(position, values.get((outer * length + places.get(position)) * inner + within))


def unstack(array: View, /) -> list[View]:
    """A view of each item along the first axis."""
    (count, *shape), (step, *strides) = array.shape, array.strides
    return [array.part(shape, strides, k * step) for k in range(count)]
