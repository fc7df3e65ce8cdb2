"""Reading and writing the items at given places along an axis."""

import math

from numbaops._core import layout
from numbaops._core.layout import Axes
from numbaops._core.types import Value
from numbaops._cuda import dense
from numbaops._cuda.compile import instructions
from numbaops._cuda.dense import Column
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View


def merged(array: View, shape: tuple[int, ...], axes: Axes) -> View:
    """A dense copy with `axes` broadcast as in `shape`, and merged where the first one was."""
    own = (1,) * (len(shape) - len(array.shape)) + array.shape
    strides = layout.broadcast_strides(layout.of(array), len(shape))
    before, after = range(axes[0]), [k for k in range(axes[0], len(shape)) if k not in axes]
    order = [*before, *axes, *after]
    lengths = [shape[k] if k in axes else own[k] for k in order]
    contiguous = dense.items(array.part(lengths, [strides[k] for k in order]))
    flat = [*own[: axes[0]], math.prod(shape[k] for k in axes), *[own[k] for k in after]]
    return contiguous.part(flat, arrays.c_strides(flat, array.dtype.itemsize))


def pick(array: View, places: View, axis: int) -> View:
    """As `np.take`. The places must exist."""
    before, after = array.shape[:axis], array.shape[axis + 1 :]
    out = arrays.empty((*before, *places.shape, *after), array.dtype)
    counts = math.prod(after), places.size, array.shape[axis]
    dense.for_each(_read, out.size, dense.items(array), dense.items(places), out, *counts)
    return out


def put(out: View, places: View, axis: int, values: View) -> None:
    """The inverse of `pick`: write `values` at the distinct `places` of a dense `out`."""
    counts = math.prod(out.shape[axis + 1 :]), places.size, out.shape[axis]
    contiguous = dense.items(values), dense.items(places)
    dense.for_each(_write, values.size, *contiguous, out, *counts)


def _locate(position: Value, places: Column, inner: Value, count: Value, length: Value) -> Value:
    item, within = instructions.divide(position, inner)
    outer, number = instructions.divide(item, count)
    return (outer * length + places.get(number)) * inner + within


def _read(position: Value, values: Column, places: Column, out: Column, *counts: Value) -> None:
    out.put(position, values.get(_locate(position, places, *counts)))


def _write(position: Value, values: Column, places: Column, out: Column, *counts: Value) -> None:
    out.put(_locate(position, places, *counts), values.get(position))
