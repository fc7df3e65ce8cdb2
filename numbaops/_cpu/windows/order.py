"""Quantiles and ranks of moving windows. This module chooses between the two methods.

Both slide along one axis. A window over several axes takes in, and lets go of, a whole cross
section of values at each step.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from numbaops._core import layout
from numbaops._core.window_bounds import Bounds
from numbaops._core.windows import Extent, OrderStatistic, Span, slabs, source_place
from numbaops._cpu.windows import order_long, order_short

# The elements of a batch, of which a padded slab takes a share. See `slabs`.
_BATCH = 1 << 22


def narrow(array: np.ndarray, axis: int, start: int, stop: int, /) -> np.ndarray:
    """A view of the places from `start` up to `stop` along `axis`."""
    return array[(slice(None),) * axis + (slice(start, stop),)]


def pick(array: np.ndarray, places: np.ndarray, axis: int, /) -> np.ndarray:
    """As `np.take`, which would first copy an array that isn't dense."""
    return array[(slice(None),) * axis + (places,)]


def moving_order(
    array: np.ndarray, order: OrderStatistic, extents: Sequence[Extent], *, q: float, min_count: int
) -> np.ndarray:
    """`order` of the values in each window."""
    out, settings = np.empty_like(array, order.result), (q, min_count)
    (axis, span, mode), *others = extents
    if not others and order_short.takes(array.dtype, span.size):
        order_short.plan(order, (layout.of(array), layout.of(out)), extents[0])(
            settings, array, out
        )
    elif not others and not mode:
        order_long.run(
            np.moveaxis(array, axis, -1), np.moveaxis(out, axis, -1), order, settings, span
        )
    else:
        dtype = order_short.working_dtype(array.dtype) if others else array.dtype
        for start, stop in slabs(array.shape, axis, _BATCH, 4 * span.size):
            part = narrow(out, axis, start, stop)
            own = Extent(axis, span.shifted(start), mode), *others
            _of_padded(_padded(array, own, part.shape, dtype), part, order, extents, settings)
    return out


def bounded_order(
    array: np.ndarray,
    order: OrderStatistic,
    bounds: Bounds,
    out: np.ndarray,
    *,
    axis: int,
    q: float,
    min_count: int,
) -> None:
    """Write `order` of the values between each pair of bounds."""
    array, out, starts, stops = (np.moveaxis(x, axis, -1) for x in (array, out, *bounds[1:]))
    order_long.run(array, out, order, (q, min_count), Bounds(bounds.first, starts, stops))


def _padded(
    array: np.ndarray, extents: Sequence[Extent], shape: tuple[int, ...], dtype: np.dtype
) -> np.ndarray:
    """A copy of all that the windows of results of this `shape` cover, even beyond the ends."""
    (axis, span, mode), *others = extents
    full, inside = list(shape), [slice(None)] * array.ndim
    for extent in extents:
        full[extent.axis] += extent.span.size - 1
    for other, (before, _), _ in others:
        inside[other] = slice(before, before + shape[other])
    padded = np.empty_like(array, dtype, shape=full)
    _extend(padded[tuple(inside)], array, axis, span.before, mode, copies=True)
    for other, (before, _), beyond in others:
        own = padded[tuple(inside)]
        inside[other] = slice(None)
        _extend(padded[tuple(inside)], own, other, before, beyond, copies=False)
    return padded


def _extend(
    target: np.ndarray, source: np.ndarray, axis: int, before: int, mode: str | None, copies: bool
) -> None:
    """Fill `target` from `before` places ahead of the source on. It `copies` the overlap too."""
    length, size = source.shape[axis], target.shape[axis]
    low, high = max(before, 0), min(before + length, size)
    if copies:
        narrow(target, axis, low, high)[...] = narrow(source, axis, low - before, high - before)
    for start, stop in (0, low), (high, size):
        margin, places = narrow(target, axis, start, stop), np.arange(start, stop) - before
        margin[...] = pick(source, source_place(places, length, mode), axis) if mode else np.nan


def _of_padded(
    padded: np.ndarray,
    out: np.ndarray,
    order: OrderStatistic,
    extents: Sequence[Extent],
    settings: tuple[float, int],
) -> None:
    """Write the results of all the windows that lie within `padded`."""
    # The cross section is smallest across the longest side.
    axis, span, _ = longest = max(extents, key=lambda extent: extent.span.size)
    across = [extent for extent in extents if extent is not longest]
    sides = [extent.span.size for extent in across]
    sections = sliding_window_view(padded, sides, tuple(extent.axis for extent in across))
    ahead, step = Span(0, span.size - 1), math.prod(sides)
    if order_short.takes(padded.dtype, step * span.size):
        arrays = *[sections[..., *index] for index in np.ndindex(*sides)], out
        order_short.plan(order, tuple(map(layout.of, arrays)), Extent(axis, ahead))(
            settings, *arrays
        )
    else:
        lines = np.moveaxis(sections, axis, out.ndim - 1)
        order_long.run(lines, np.moveaxis(out, axis, -1), order, settings, ahead, step)
