"""NumPy's indexing, for tensors and graph symbols.

The op's arrays are the one indexed and then the index arrays. `_ARRAY` marks those in its `key`.
"""

import operator
from collections.abc import Sequence

import numpy as np

from numbaops._autodiff.arithmetic import array_of
from numbaops._calls.common.backends import cuda
from numbaops._core import dtypes, layout
from numbaops._core.dispatch import spec_of
from numbaops._core.op import Op, Shape, Spec, Step
from numbaops._core.types import AnyArray, Argument
from numbaops._gradients import backward

_ARRAY = "array"


def _filled(key: tuple[AnyArray, ...], indices: Sequence[AnyArray]) -> tuple[AnyArray, ...]:
    arrays = iter(indices)
    return tuple(next(arrays) if entry == _ARRAY else entry for entry in key)


def _width(entry: Argument) -> int:
    """How many axes an entry of a key consumes, unless it is the ellipsis."""
    if isinstance(entry, Spec) and entry.dtype == dtypes.BOOL:
        return len(entry.shape)
    return entry is not None and entry is not ...


def _picked(entry: int | Spec, lengths: Shape, axis: int) -> Shape:
    """The shape with which an advanced index broadcasts. It meets `lengths`, from `axis` on."""
    if isinstance(entry, int):
        if lengths[0] is not None and not -lengths[0] <= entry < lengths[0]:
            raise IndexError(f"index {entry} is out of bounds for axis {axis} of size {lengths[0]}")
        return ()
    if entry.dtype != dtypes.BOOL:
        return entry.shape
    if any(None not in (n, m) and n != m for n, m in zip(entry.shape, lengths, strict=True)):
        raise IndexError(f"a mask of shape {entry.shape} can't index axes of lengths {lengths}")
    return (None,)


def _infer(a: Spec, *indices: Spec, key: tuple[AnyArray, ...]) -> Spec:
    entries = _filled(key if ... in key else (*key, ...), indices)
    spare = len(a.shape) - sum(map(_width, entries))
    if spare < 0:
        raise IndexError(f"too many indices for an array of {len(a.shape)} dimensions")
    kept: list[int | None] = []
    picks: dict[int, Shape] = {}
    axis = place = 0
    for number, entry in enumerate(entries):
        lengths = a.shape[axis : axis + (spare if entry is ... else _width(entry))]
        if entry is None or entry is ...:
            kept += (1,) if entry is None else lengths
        elif isinstance(entry, slice):
            kept += [length if length is None else len(range(length)[entry]) for length in lengths]
        else:
            # Advanced indices that are neighbours keep their place, and others move to the front.
            place = 0 if picks and number - 1 not in picks else place if picks else len(kept)
            picks[number] = _picked(entry, lengths, axis)
        axis += len(lengths)
    try:
        common = layout.broadcast_shapes(*picks.values())
    except ValueError:
        raise IndexError(f"index arrays of shapes {[*picks.values()]} don't broadcast") from None
    return Spec((*kept[:place], *common, *kept[place:]), a.dtype)


def _scatter(
    upstream: AnyArray, like: AnyArray, *indices: AnyArray, key: tuple[AnyArray, ...]
) -> AnyArray:
    result, index = np.zeros(like.shape, upstream.dtype), _filled(key, indices)
    if all(array.dtype == dtypes.BOOL for array in indices):
        result[index] = upstream
        return result
    # Integer indices can repeat, and a half float would soon stop counting.
    result = result.astype(dtypes.promote(upstream.dtype, dtypes.FLOAT32), copy=False)
    with np.errstate(all="ignore"):
        np.add.at(result, index, upstream)
        return result.astype(upstream.dtype, copy=False)


def _rule(step: Step) -> AnyArray:
    return backward.call(_SCATTER, step.upstream, *step.arrays, **step.params)


def _take(a: np.ndarray, *indices: np.ndarray, key: tuple[AnyArray, ...]) -> AnyArray:
    return a[_filled(key, indices)]


def _take_on_gpu(a: AnyArray, *indices: AnyArray, key: tuple[AnyArray, ...]) -> AnyArray:
    return cuda.take(a, _filled(key, indices))


def _scatter_on_gpu(
    upstream: AnyArray, like: AnyArray, *indices: AnyArray, key: tuple[AnyArray, ...]
) -> AnyArray:
    return cuda.scatter(upstream, like, _filled(key, indices))


_SCATTER = Op("indexing", backward.like_second, _scatter, _scatter_on_gpu, backward.final(1))
INDEX = Op("indexing", _infer, _take, _take_on_gpu, (_rule,))


def index(a: AnyArray, key: Argument) -> AnyArray:
    """`a[key]`, where `key` may hold any kind of array."""
    entries, indices = [], []
    for entry in key if isinstance(key, tuple) else (key,):
        if isinstance(entry, slice):
            parts = entry.start, entry.stop, entry.step
            entry = slice(*[part if part is None else operator.index(part) for part in parts])
            if entry.step == 0:
                raise ValueError("slice step cannot be zero")
        elif isinstance(entry, int | np.integer) and not isinstance(entry, bool):
            entry = int(entry)
        elif entry is not None and entry is not ...:
            indices.append(_index_array(entry))
            entry = _ARRAY
        entries.append(entry)
    if entries.count(...) > 1:
        raise IndexError("an index can only have a single ellipsis")
    return backward.call(INDEX, a, *indices, key=tuple(entries))


def _index_array(entry: Argument) -> AnyArray:
    array = array_of(entry)
    if isinstance(entry, list | tuple) and array.size == 0:
        return array.astype(np.intp)
    if (dtype := spec_of(array).dtype).kind not in "biu":
        raise IndexError(f"an index must be an integer or a boolean, not {dtype}")
    return array
