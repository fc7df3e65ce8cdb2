"""From groups of keys to the results of `unique`: the values' own bits, and the rules for NaN."""

import numpy as np

from numbaops._core import keys
from numbaops._cpu.grouping import choice, rows, runs
from numbaops._cpu.grouping.groups import NO_INDICES, NO_KEYS, Groups, Wanted, take
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, split
from numbaops._cpu.pointers.source import BLOCK, Source, decode, key_block, read
from numbaops._cpu.sets import tiny


def unique(
    array: np.ndarray,
    *,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    equal_nan: bool,
    sorted: bool,
    index_dtype: np.dtype,
) -> tuple[np.ndarray, ...]:
    """The values, then those of the index, inverse and counts that are asked for."""
    is_plain = sorted and axis is None and array.dtype.kind != "c" and index_dtype.itemsize == 8
    if is_plain and 0 < array.size <= tiny.LIMIT:
        return tiny.unique(array, return_index, return_inverse, return_counts, equal_nan)
    wanted = Wanted(return_index, return_inverse, return_counts, index_dtype)
    items = array if axis is None else np.moveaxis(array, axis, 0)
    if (array.size if axis is None else len(items)) == 0:
        values, found = _nothing(items, axis)
    elif axis is not None:
        found = rows.group(items, wanted)
        found = found if sorted else choice.in_first_seen_order(found)
        values = take(items, found.first)
    elif array.dtype.kind == "c":
        found = _group_complex(array, wanted, equal_nan, not sorted)
        values = _gather(array, found.first)
    else:
        values, found = _unique_real(array, wanted, equal_nan, not sorted)
    return _results(array, axis, values, found, wanted)


def unique_consecutive(
    array: np.ndarray, *, return_inverse: bool, return_counts: bool, axis: int | None
) -> tuple[np.ndarray, ...]:
    """The first item of each run, then those of the inverse and counts that are asked for."""
    wanted = Wanted(False, return_inverse, return_counts, np.intp)
    items = array if axis is None else np.moveaxis(array, axis, 0)
    # Keys lose only the signs of zeros and the payloads of NaNs.
    exact = axis is None and array.dtype.kind in "biumM"
    tracked = wanted._replace(first=not exact)
    if (array.size if axis is None else len(items)) == 0:
        values, found = _nothing(items, axis)
    elif axis is not None:
        found = rows.find_runs(items, tracked)
        values = take(items, found.first)
    elif array.dtype.kind == "c":
        found = rows.find_runs(array.reshape(-1), tracked)
        values = _gather(array, found.first)
    else:
        found = runs.find(Source(array), tracked, runs.Rule(ceiling=keys.ceiling(array.dtype)))
        values = decode(found.keys, array.dtype) if exact else _gather(array, found.first)
    return _results(array, axis, values, found, wanted)


def _unique_real(
    array: np.ndarray, wanted: Wanted, equal_nan: bool, first_seen: bool
) -> tuple[np.ndarray, Groups]:
    if first_seen:
        wanted = wanted._replace(first=True)
    positional = wanted.first or wanted.inverse
    source = Source(array if positional else _in_memory_order(array))
    nans = NO_INDICES
    if equal_nan or not keys.has_nan(array.dtype):
        found = choice.group(source, wanted, first_seen)
    else:
        found, ceiling = choice.group(source, wanted), keys.ceiling(array.dtype)
        if found.keys[-1] > ceiling:
            nans = runs.find(Source(array), Wanted(first=True), runs.Rule(0, ceiling)).first
            found = _with_own_groups(found, nans)
        if first_seen:
            # Either may be as large as the input.
            found, nans = found._replace(keys=NO_KEYS), NO_INDICES
            found = choice.in_first_seen_order(found)
    if first_seen:
        return _gather(array, found.first), found

    # Zero and NaN take the bits of their first occurrence.
    shared = keys.shared(array.dtype)
    nearest = found.keys.searchsorted(np.array(shared, found.keys.dtype)).tolist()
    places = [
        (key, at)
        for key, at in zip(shared, nearest, strict=True)
        if key in found.keys[at : at + 1].tolist()
    ]
    values = decode(found.keys, array.dtype)
    for key, at in places:
        position = found.first[at] if wanted.first else _first_position(Source(array), key)
        values[at : at + 1] = _gather(array, np.array([position]))
    if nans.size:
        values[-nans.size :] = _gather(array, nans)
    return values, found


def _with_own_groups(found: Groups, positions: np.ndarray) -> Groups:
    """`found`, with a group for each element of its last one, which lie at `positions`."""

    def extended(kept: np.ndarray, tail: np.ndarray) -> np.ndarray:
        tail = np.broadcast_to(tail, positions.shape)
        return np.concatenate([kept[:-1], tail]) if kept.size else kept

    if found.inverse.size:
        found.inverse[positions] = np.arange(positions.size) + (found.keys.size - 1)
    return Groups(
        extended(found.keys, found.keys[-1:]),
        extended(found.first, positions),
        found.inverse,
        extended(found.counts, np.ones(1, np.int64)),
    )


def _group_complex(array: np.ndarray, wanted: Wanted, equal_nan: bool, first_seen: bool) -> Groups:
    """A complex number is a row of two keys."""
    flat = array.reshape(-1)
    _, first, inverse, counts = rows.group(flat, wanted, equal_nan)
    if equal_nan and rows.holds_nan(flat[first[-1:]])[0]:
        last = first.size - np.count_nonzero(rows.holds_nan(flat[first]))
        # As in NumPy, the NaN that sorts first stands for them all, unless nothing is to be sorted.
        if first_seen:
            first[last] = first[last:].min()
        counts[last : last + 1] = counts[last:].sum()
        first, counts = first[: last + 1], counts[: last + 1]
        np.minimum(inverse, int(last), out=inverse)
    found = Groups(NO_KEYS, first, inverse, counts)
    return choice.in_first_seen_order(found) if first_seen else found


def _nothing(items: np.ndarray, axis: int | None) -> tuple[np.ndarray, Groups]:
    values = np.empty(0 if axis is None else items.shape, items.dtype)
    return values, Groups(NO_KEYS, NO_INDICES.copy(), NO_INDICES.copy(), NO_INDICES.copy())


def _results(
    array: np.ndarray, axis: int | None, values: np.ndarray, found: Groups, wanted: Wanted
) -> tuple[np.ndarray, ...]:
    results = [np.moveaxis(values, 0, axis) if axis else values]
    if wanted.first:
        results.append(found.first.astype(wanted.inverse_dtype, copy=False))
    if wanted.inverse:
        inverse = found.inverse.astype(wanted.inverse_dtype, copy=False)
        results.append(inverse.reshape(array.shape) if axis is None else inverse)
    if wanted.counts:
        results.append(found.counts.astype(wanted.inverse_dtype, copy=False))
    return tuple(results)


def _gather(array: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The elements at `positions` in C order, with no copy of the others."""
    if array.flags.c_contiguous or array.ndim == 1:
        return take(array.reshape(-1), positions)
    return array.flat[positions]


def _in_memory_order(array: np.ndarray) -> np.ndarray:
    if array.flags.c_contiguous:
        return array
    return array.transpose(sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis])))


def _first_position(source: Source, key: int) -> int:
    bounds = split(source.size)
    earliest = np.full(len(bounds) - 1, source.size - 1, np.int64)
    _find_first(bounds, source.words, earliest, key)
    return int(earliest.min())


@Kernel
def _find_first(
    chunk: int, start: int, stop: int, source: Pointer, earliest: Pointer, key: Key
) -> int:
    block = key_block()
    for at in range(start, stop, BLOCK):
        count, position = min(BLOCK, stop - at), stop
        read(source, at, count, block)
        for i in range(count):
            position = min(position, at + i if block[i] == key else stop)
        if position < stop:
            earliest[chunk] = position
            break
    return 0
