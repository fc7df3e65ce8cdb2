"""Moving items along an axis. Each function takes NumPy's arrays, or views of device memory."""

import math

import numpy as np

from numbaops._calls.common.backends import cpu, cuda
from numbaops._core.layout import Axes
from numbaops._core.types import AnyArray


def merged(array: AnyArray, shape: tuple[int, ...], axes: Axes) -> AnyArray:
    """`array` with its `axes` broadcast as in `shape`, and flattened into the first of them."""
    if not isinstance(array, np.ndarray):
        return cuda.merged(array, shape, axes)
    own, first = (1,) * (len(shape) - array.ndim) + array.shape, axes[0]
    wanted = tuple(shape[k] if k in axes else n for k, n in enumerate(own))
    # A broadcast view can't be written.
    array = array if array.shape == wanted else np.broadcast_to(array, wanted)
    array = np.moveaxis(array, axes, range(first, first + len(axes)))
    depth = math.prod(shape[k] for k in axes)
    return array.reshape(*array.shape[:first], depth, *array.shape[first + len(axes) :])


def unmerged(array: AnyArray, axes: Axes) -> AnyArray:
    """A view in which the neighbouring axes from `axes[0]` on have moved to `axes`."""
    others = iter([*range(axes[0]), *range(axes[0] + len(axes), len(array.shape))])
    order = [
        axes[0] + axes.index(k) if k in axes else next(others) for k in range(len(array.shape))
    ]
    if isinstance(array, np.ndarray):
        return array.transpose(order)
    return array if order == sorted(order) else cuda.transpose(array, axes=tuple(order))


def pick(array: AnyArray, places: AnyArray, axis: int = 0) -> AnyArray:
    """As `np.take`. The places must exist."""
    if not isinstance(array, np.ndarray):
        return cuda.pick(array, places, axis)
    # `np.take` would first copy the whole of an array that isn't dense.
    if axis or array.dtype.hasobject or array.dtype.kind == "T":
        return array[(slice(None),) * axis + (places,)]
    found = cpu.take(array, places.reshape(-1).astype(np.intp, copy=False))
    return found.reshape(places.shape + array.shape[1:])


def put(out: AnyArray, places: AnyArray, axis: int, values: AnyArray) -> None:
    """The inverse of `pick`: cast `values` and write them to distinct places of a dense `out`."""
    if isinstance(out, np.ndarray):
        out[(slice(None),) * axis + (places,)] = values
    else:
        cuda.put(out, places, axis, values)


def sliced(array: AnyArray, start: int, stop: int, axis: int = 0) -> AnyArray:
    """A view of the places from `start` to `stop` along `axis`."""
    if isinstance(array, np.ndarray):
        return array[(slice(None),) * axis + (slice(start, stop),)]
    shape = [stop - start if k == axis else n for k, n in enumerate(array.shape)]
    return array.part(shape, array.strides, start * array.strides[axis])


def fetched(array: AnyArray) -> np.ndarray:
    """A dense array, copied to the host if need be. On a GPU this waits."""
    return array if isinstance(array, np.ndarray) else cuda.download(array)
