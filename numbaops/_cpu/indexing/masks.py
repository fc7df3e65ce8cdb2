"""`x[mask]`, `x[mask] = values`, and the positions of elements that aren't zero."""

import numpy as np

from numbaops._core import layout
from numbaops._cpu.indexing import bitmap, hits, results, thresholds
from numbaops._cpu.indexing.bitmap import Bitmap
from numbaops._cpu.pointers import copying

# A row of up to this many bytes stays in cache while it is copied to each hit.
_LONGEST_REPEATED_ROW = 1 << 18

_SCALARS = bool, int, float, complex, str, bytes


def get_masked(array: np.ndarray, mask: np.ndarray, axis: int = 0) -> np.ndarray | None:
    """`array[:, ..., :, mask]`, with `axis` colons. The mask may span several axes."""
    if not _takes(array, mask, axis):
        return None
    bits = bitmap.pack(mask, array.size // mask.size)
    if not bits.hits:
        return None
    few = np.zeros(results.corner(mask).shape, bool)
    few.reshape(-1)[: min(bits.hits, 2)] = True
    miniature = results.corner(array)[(slice(None),) * axis + (few,)]
    out = results.empty_like_miniature(miniature, _selected_shape(array, mask, axis, bits))
    _copy(array, mask.ndim, axis, bits, out, stores=False)
    return out


def set_masked(
    array: np.ndarray, mask: np.ndarray, values: object, axis: int = 0
) -> np.ndarray | None:
    """`array[:, ..., :, mask] = values`, with `axis` colons. Return `array` if that was done."""
    if not (_takes(array, mask, axis) and _can_store(array)):
        return None
    converted = _converted(values, array.dtype)
    if converted is None or any(np.may_share_memory(array, x) for x in (mask, converted)):
        return None
    bits = bitmap.pack(mask, array.size // mask.size)
    try:
        compact = np.broadcast_to(converted, _selected_shape(array, mask, axis, bits))
    except ValueError:
        return None
    if bits.hits:
        compact = _with_whole_rows(compact) if axis == 0 else compact
        _copy(array, mask.ndim, axis, bits, compact, stores=True)
    return array


def nonzero(array: np.ndarray) -> tuple[np.ndarray, ...] | None:
    """`np.nonzero(array)`, whose results are the columns of one array."""
    bits = _nonzero_bits(array)
    return bits and tuple(_coordinates(bits, array.shape).T)


def flatnonzero(array: np.ndarray) -> np.ndarray | None:
    """`np.flatnonzero(array)`."""
    bits = _nonzero_bits(array, is_flat=True)
    return bits and _coordinates(bits, (array.size,))[:, 0]


def argwhere(array: np.ndarray) -> np.ndarray | None:
    """`np.argwhere(array)`, which is in Fortran order."""
    if not (bits := _nonzero_bits(array)):
        return None
    out = np.empty((array.ndim, bits.hits), np.intp).T
    bitmap.write_coordinates(bits, array.shape, out)
    return out


def _nonzero_bits(array: np.ndarray, is_flat: bool = False) -> Bitmap | None:
    """None also if there are no hits, for which NumPy's strides vary with its version."""
    if type(array) is not np.ndarray or array.dtype.char not in "?bBhHiIlLqQefdFD":
        return None
    if not (array.ndim and array.size and thresholds.of_nonzero(array, is_flat)):
        return None
    bits = bitmap.pack(array)
    return bits if bits.hits else None


def _coordinates(bits: Bitmap, shape: tuple[int, ...]) -> np.ndarray:
    out = np.empty((bits.hits, len(shape)), np.intp)
    bitmap.write_coordinates(bits, shape, out)
    return out


def _takes(array: np.ndarray, mask: np.ndarray, axis: int) -> bool:
    return (
        results.is_copyable(array)
        and type(mask) is np.ndarray
        and mask.dtype == bool
        and axis >= 0
        and () != mask.shape == array.shape[axis : axis + mask.ndim]
        and thresholds.of_mask(array, mask)
    )


def _selected_shape(
    array: np.ndarray, mask: np.ndarray, axis: int, bits: Bitmap
) -> tuple[int, ...]:
    return *array.shape[:axis], bits.hits, *array.shape[axis + mask.ndim :]


def _can_store(array: np.ndarray) -> bool:
    """Whether threads may overwrite all the bytes of any elements, in any order."""
    extent = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < extent:
            return False
        extent += stride * (length - 1)
    return array.flags.writeable and _has_no_padding(array.dtype)


def _has_no_padding(dtype: np.dtype) -> bool:
    """In a view of some of a record's fields, the padding holds the others."""
    fields = [dtype[name] for name in dtype.names or ()]
    is_full = dtype.names is None or sum(field.itemsize for field in fields) == dtype.itemsize
    return is_full and all(_has_no_padding(field.base) for field in fields)


def _converted(values: object, dtype: np.dtype) -> np.ndarray | None:
    """`values` as an assignment would cast them, or None if that might warn or raise."""
    if type(values) is np.ndarray and values.dtype == dtype:
        return values
    if not (type(values) in (np.ndarray, *_SCALARS) or isinstance(values, np.generic)):
        return None
    source = np.asarray(values)
    is_numeric = {source.dtype.kind, dtype.kind} <= set("biufc")
    is_text = source.dtype.kind == dtype.kind and dtype.kind in "SU"
    if not (is_numeric or is_text or np.can_cast(source.dtype, dtype, "equiv")):
        return None
    if source.dtype.kind == "c" and dtype.kind != "c":
        return None
    try:
        with np.errstate(all="raise"):
            if source.ndim:
                return source.astype(dtype, casting="same_kind")
            cell = np.empty(1, dtype)
            cell[np.ones(1, bool)] = values
            return cell.reshape(())
    except (ArithmeticError, TypeError, ValueError):
        return None


def _with_whole_rows(compact: np.ndarray) -> np.ndarray:
    """If all rows are one short row, that is made contiguous, so that it takes a single copy."""
    if compact.strides[0] or compact[:1].nbytes > _LONGEST_REPEATED_ROW:
        return compact
    return np.broadcast_to(compact[:1].copy(), compact.shape)


def _copy(
    array: np.ndarray, depth: int, axis: int, bits: Bitmap, compact: np.ndarray, stores: bool
) -> None:
    """Copy between `compact` and the hits of a mask on `depth` axes of `array`."""
    masked = range(axis, axis + depth)
    slab = copying.slab_of(copying.first_along(array, masked), copying.first_along(compact, [axis]))
    places = copying.first_along(array, set(range(array.ndim)) - set(masked))
    loops = layout.loops(places.shape, [places.strides], (), range(depth)[::-1])
    stride = None if len(loops) > 1 else loops[0].strides[0] if loops else 0
    step = compact.strides[axis]
    if slab.large.size == 1:
        hits.by_bitmap(bits, places, stride, slab, step, stores)
    elif stride is not None:
        positions = _coordinates(bits, (places.size,))[:, 0]
        copying.by_positions(positions, places.size, stride, slab, step, stores)
    else:
        # The masked axes have no common stride, so positions count bytes from the lowest hit.
        offsets = _coordinates(bits, places.shape) @ np.array(places.strides)
        origin = int(offsets.min())
        offsets -= origin
        copying.by_positions(offsets, int(offsets.max()) + 1, 1, slab, step, stores, origin)
