"""Turns groups of keys into `Factors`: restores the values' own bits, and handles NaNs."""

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.factors import Factors, Wanted
from numbaops._cpu.factorize import dispatch, rows, runs, text
from numbaops._cpu.factorize.groups import Groups
from numbaops._cpu.pointers import strings
from numbaops._cpu.pointers.gather import take, take_flat
from numbaops._cpu.pointers.key_source import BLOCK, Source, decode, key_block, modified, read
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    NO_KEYS,
    Kernel,
    Key,
    Pointer,
    split,
)


def factorize(
    array: np.ndarray,
    wanted: Wanted,
    /,
    *,
    axis: int | None = None,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Factors:
    """The groups of equal elements, or of equal slices along `axis`. See `Backend.factorize`."""
    items = _items(array, axis)
    if (array.size if axis is None else len(items)) == 0:
        return _empty_factors(array, axis, wanted)
    if axis is not None:
        found = rows.group(_as_numbers(items), wanted)
        found = found if sorted else dispatch.in_first_seen_order(found)
    elif dtypes.is_text(array.dtype):
        found = text.group(array, wanted, not sorted)
    elif array.dtype.kind == "c":
        found = _group_complex(array, wanted, equal_nan, not sorted)
    else:
        return _factors(array, None, wanted, *_group_real(array, wanted, equal_nan, not sorted))
    return _factors(array, axis, wanted, found)


def find_runs(array: np.ndarray, wanted: Wanted, /, *, axis: int | None = None) -> Factors:
    """As `factorize`, but each run of equal neighbours is a group, and NaNs equal nothing."""
    items = _items(array, axis)
    if (array.size if axis is None else len(items)) == 0:
        return _empty_factors(array, axis, wanted)
    # Keys lose only the signs of zeros and the payloads of NaNs.
    exact = axis is None and array.dtype.kind in "biumM"
    tracked = wanted if exact else wanted._replace(first=True)
    if axis is not None:
        found = rows.find_runs(_as_numbers(items), tracked)
    elif dtypes.is_text(array.dtype):
        found = runs.find(Source(strings.changes(array)), tracked, runs.MARKS)
    elif array.dtype.kind == "c":
        found = rows.find_runs(array.reshape(-1), tracked)
    else:
        found = runs.find(Source(array), tracked, runs.Rule(ceiling=keys.ceiling(array.dtype)))
    values = decode(found.keys, array.dtype) if exact and wanted.values else None
    return _factors(array, axis, wanted, found, values)


def _group_real(
    array: np.ndarray, wanted: Wanted, equal_nan: bool, first_seen: bool
) -> tuple[Groups, np.ndarray | None]:
    """The groups; and their values, if those are wanted and the keys give them."""
    if first_seen:
        wanted = wanted._replace(first=True)
    positional = wanted.first or wanted.codes
    source = Source(array if positional else _in_memory_order(array))
    nans = NO_INDICES
    if equal_nan or not keys.has_nan(array.dtype):
        found = dispatch.group(source, wanted, first_seen)
    else:
        found, ceiling = dispatch.group(source, wanted), keys.ceiling(array.dtype)
        if found.keys[-1] > ceiling:
            nans = runs.find(Source(array), Wanted(first=True), runs.Rule(0, ceiling)).first
            if not nans.size:
                raise modified()
            found = _split_last_group(found, nans)
        if first_seen:
            # Either may be as large as the input.
            found, nans = found._replace(keys=NO_KEYS), NO_INDICES
            found = dispatch.in_first_seen_order(found)
    if first_seen or not wanted.values:
        return found, None

    # Zero and NaN take the bits of their first occurrence.
    shared = keys.shared_runs(found.keys, array.dtype)
    values = decode(found.keys, array.dtype)
    for key, places in shared:
        at = places.start
        position = found.first[at] if wanted.first else _first_position(Source(array), key)
        values[at : at + 1] = take_flat(array, np.array([position]))
    if nans.size:
        values[-nans.size :] = take_flat(array, nans)
    return found, values


def _split_last_group(found: Groups, positions: np.ndarray) -> Groups:
    """`found`, with its last group split into single elements, which lie at `positions`."""

    def extended(kept: np.ndarray, tail: np.ndarray) -> np.ndarray:
        tail = np.broadcast_to(tail, positions.shape)
        return np.concatenate([kept[:-1], tail]) if kept.size else kept

    if found.codes.size:
        found.codes[positions] = np.arange(positions.size) + (found.keys.size - 1)
    return Groups(
        extended(found.keys, found.keys[-1:]),
        extended(found.first, positions),
        found.codes,
        extended(found.counts, np.ones(1, np.int64)),
    )


def _group_complex(array: np.ndarray, wanted: Wanted, equal_nan: bool, first_seen: bool) -> Groups:
    """A complex number is a row of two keys."""
    flat = array.reshape(-1)
    _, first, codes, counts = rows.group(flat, wanted, equal_nan)
    if equal_nan and rows.holds_nan(flat[first[-1:]])[0]:
        last = np.count_nonzero(~rows.holds_nan(flat[first[:-1]]))
        # Complex NaNs sort by their other part, so the first seen may be any of them.
        first[last] = first[last:].min()
        counts[last : last + 1] = counts[last:].sum()
        first, counts = first[: last + 1], counts[: last + 1]
        np.minimum(codes, int(last), out=codes)
    found = Groups(NO_KEYS, first, codes, counts)
    return dispatch.in_first_seen_order(found) if first_seen else found


def _items(array: np.ndarray, axis: int | None) -> np.ndarray:
    return np.moveaxis(array, axis, 0) if axis else array


def _as_numbers(items: np.ndarray) -> np.ndarray:
    return strings.as_numbers(items) if dtypes.is_text(items.dtype) else items


def _empty_factors(array: np.ndarray, axis: int | None, wanted: Wanted) -> Factors:
    found = Groups(NO_KEYS, NO_INDICES.copy(), NO_INDICES.copy(), NO_INDICES.copy())
    return _factors(array, axis, wanted, found)


def _factors(
    array: np.ndarray,
    axis: int | None,
    wanted: Wanted,
    found: Groups,
    values: np.ndarray | None = None,
) -> Factors:
    """Unless `values` are given, they are fetched from the first positions."""
    if wanted.values and values is None:
        if axis is None:
            values = take_flat(array, found.first)
        else:
            values = take(_items(array, axis), found.first)
            values = np.moveaxis(values, 0, axis) if axis else values
    first = found.first.astype(wanted.index_dtype, copy=False) if wanted.first else None
    codes = found.codes.astype(wanted.index_dtype, copy=False) if wanted.codes else None
    counts = found.counts.astype(wanted.index_dtype, copy=False) if wanted.counts else None
    if codes is not None and axis is None:
        codes = codes.reshape(array.shape)
    return Factors(values, first, codes, counts)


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
