"""Reducing an array by the group numbers that xarray has made."""

import itertools
import math

import numpy as np

from numbaops._calls.common import warning
from numbaops._core.types import AnyArray, Argument
from numbaops._ops.labels import reduce_by
from numbaops.accel._attempts import raising_float_errors
from numbaops.accel._declining import Declined
from numbaops.accel._numpy import guards
from numbaops.accel._xarray.inputs import decline_infinities, is_lazy

# Each piece of a lazy result takes some milliseconds to describe.
_PIECES = 64
# Grouping many repeated codes takes longer than the library does, unless each serves many values.
_FEW_CODES, _VALUES_PER_CODE = 1 << 14, 16


def is_sorted(codes: np.ndarray) -> bool:
    """Whether the groups follow each other along one axis, as those of `resample` do."""
    return codes.ndim == 1 and not (np.diff(codes[codes >= 0]) < 0).any()


def broadcast(codes: np.ndarray, array: AnyArray, shape: tuple[int, ...]) -> np.ndarray:
    """The codes, repeated along further axes that are reduced too. Raises `Declined`."""
    if is_lazy(array):
        raise Declined("further dimensions of lazy values")
    if math.prod(shape) > max(_FEW_CODES, array.size // _VALUES_PER_CODE):
        raise Declined("further dimensions that hold most of the values")
    return np.broadcast_to(codes, shape)


def reduce_groups(
    array: AnyArray, codes: np.ndarray, count: int, axis: int, func: str, **options: Argument
) -> AnyArray:
    """Reduce the axes from `axis` on that `codes` labels, to one of `count` groups. -1 is none.

    In memory, a call that would warn of anything but all-NaN groups raises `Declined`.
    """
    axes = tuple(range(axis, axis + codes.ndim))

    def part(array: AnyArray, codes: np.ndarray, start: int, stop: int) -> AnyArray:
        return reduce_by(array, codes, func, axes, groups=np.arange(start, stop), **options).values

    if not is_lazy(array):
        # Each engine of xarray has its own answers and warnings for infinities in these.
        if func.endswith(("var", "std")):
            decline_infinities(array)
        elif func.endswith(("median", "quantile")):
            guards.check_interpolation(array)
        with raising_float_errors(), warning.withheld() as withheld:
            values = part(array, codes, 0, count)
        if set(withheld) - {warning.ALL_NAN}:
            raise Declined("a group with too few values")
        return values
    step = _groups_per_chunk(array, codes, count, axes)
    if step >= count:
        return part(array, codes, 0, count)
    bounds = [*range(0, count, step), count]
    cuts = [0, *np.searchsorted(np.maximum.accumulate(codes), bounds[1:-1]), len(codes)]
    parts = [
        part(array[(slice(None),) * axis + (slice(*cut),)], codes[slice(*cut)], *groups)
        for cut, groups in zip(itertools.pairwise(cuts), itertools.pairwise(bounds), strict=True)
    ]
    return np.concatenate(parts, axis - array.ndim)


def _groups_per_chunk(array: AnyArray, codes: np.ndarray, count: int, axes: tuple[int, ...]) -> int:
    """`reduce_by` puts all its groups in one chunk, and a long series has too many for that."""
    import dask

    limit = dask.utils.parse_bytes(dask.config.get("array.chunk-size")) // array.itemsize
    slab = math.prod(n for k, n in enumerate(array.chunksize) if k not in axes)
    longest = math.prod(array.chunksize[k] for k in axes)
    most = max(limit // slab, longest)
    if is_sorted(codes):
        return min(most, max(longest, -(-count // _PIECES)))
    if count > most:
        raise Declined("the groups wouldn't fit in a chunk")
    return count
