"""Windows by time, or by any other coordinate `x` that doesn't fall."""

import datetime
import itertools
import math
import numbers
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from numbaops._calls.windows import arguments
from numbaops._calls.windows.tiling import Job
from numbaops._core import dtypes, formulas, times
from numbaops._core.backend import Backend
from numbaops._core.formulas import Formula
from numbaops._core.types import Argument, BackendArray, Value
from numbaops._core.window_bounds import FAN_IN_BITS, Bounds, Interval, comparable, level_sizes
from numbaops._core.windows import OrderStatistic, Tiling, slabs

_MOST_TICKS = 2**64 - 1


@dataclass(frozen=True)
class Timeline:
    """The windows along `axis`. `x` has been checked, and has as many axes as the values."""

    x: BackendArray
    axis: int
    interval: Interval

    @property
    def size(self) -> int:
        """The most values that a window can have."""
        return self.x.shape[self.axis]

    def mirrored(self) -> "Timeline":
        """For each place, the results whose windows contain it."""
        return replace(self, interval=self.interval._replace(is_mirrored=True))

    def bounds(self, backend: Backend) -> Iterator[tuple[Bounds, int]]:
        """The bounds of successive runs of results, and each run's end. Runs save memory."""
        # Each place has two bounds.
        for start, stop in slabs(self.x.shape, self.axis, backend.batch_elements() // 2):
            yield backend.window_bounds(self.x, self.axis, self.interval, start, stop), stop

    def reduce(self, job: Job) -> int:
        """Write the results, and return the flags."""
        tree, flags = self._tree(job), 0
        for bounds, stop in self.bounds(job.backend):
            outputs = job.narrowed(job.outputs, self.axis, bounds.first, stop)
            flags |= job.backend.bounded(
                (job.fold, job.accurate),
                job.inputs,
                tree,
                bounds,
                outputs,
                pads=job.pads,
                settings=job.settings,
                axis=self.axis,
                length=self.size,
            )
        return flags

    def order(
        self, backend: Backend, a: BackendArray, order: OrderStatistic, q: float, min_count: int
    ) -> BackendArray:
        """A new array with an order statistic of each window."""
        out = backend.empty_like(a, dtype=order.result, order="K", shape=None)
        for bounds, stop in self.bounds(backend):
            part = backend.narrow(out, self.axis, bounds.first, stop)
            backend.bounded_order(a, order, bounds, part, axis=self.axis, q=q, min_count=min_count)
        return out

    def _tree(self, job: Job) -> list[BackendArray]:
        """The states of whole leaves of values, followed by the levels that merge them."""
        axis, leaf = self.axis, job.backend.leaf_size()
        sizes = level_sizes(self.size // leaf)
        tree = job.new_states(axis, max(sum(sizes), 1))
        edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        levels = [job.narrowed(tree, axis, *edge) for edge in edges]
        if levels:
            job.to_states(levels[0]).run_tiles(axis, self.size, Tiling.of_blocks(0, leaf))
        for size, pair in zip(sizes, itertools.pairwise(levels), strict=False):
            job.between_states(*pair).run_tiles(axis, size, Tiling.of_blocks(0, 1 << FAN_IN_BITS))
        return tree


def interval_of(window: Argument, coordinate: np.dtype, center: bool) -> Interval:
    """The argument `window`, in the units of a coordinate of this dtype."""
    width = _in_ticks(window, coordinate) if coordinate.kind in "mM" else _as_number(window)
    if not width > 0:
        raise ValueError(f"window must be above 0, and is {window}")
    if dtypes.is_inexact(coordinate):
        return (
            Interval(float(width / 2), float(width / 2)) if center else Interval(float(width), 0.0)
        )
    exact = Fraction(min(width, 4 * _MOST_TICKS))
    behind, ahead = (exact / 2, exact / 2) if center else (exact, 0)
    return Interval(min(math.ceil(behind) - 1, _MOST_TICKS), min(math.floor(ahead), _MOST_TICKS))


def _as_number(window: Argument) -> float:
    if isinstance(window, np.timedelta64 | datetime.timedelta):
        raise TypeError("window is a timedelta, so x must be times: pass a number otherwise")
    return (
        int(window) if isinstance(window, numbers.Integral) else arguments.number("window", window)
    )


def _in_ticks(window: Argument, coordinate: np.dtype) -> Fraction:
    # pandas' own type would lose its nanoseconds.
    duration: Argument = getattr(window, "asm8", window)
    if isinstance(duration, datetime.timedelta):
        return times.ticks_in(np.dtype("m8[us]"), coordinate) * (duration // duration.resolution)
    if np.ndim(duration) or (duration := np.asarray(duration)).dtype.kind != "m":
        raise TypeError(
            f"window must be a timedelta, such as np.timedelta64(5, 'm'), since x has dtype "
            f"{coordinate}, and is {window!r}"
        )
    # NaT is the least int64, and so is refused with the negative durations.
    return times.ticks_in(duration.dtype, coordinate) * int(duration.astype(np.int64))


def _is_out_of_order(later: Value, earlier: Value) -> Value:
    in_order = comparable(later) >= comparable(earlier)
    return ~(in_order & np.isfinite(later) & np.isfinite(earlier))


def check_coordinate(backend: Backend, x: BackendArray, axis: int) -> None:
    """Raise unless `x` is finite and never falls along `axis`. On a GPU this waits."""
    if not x.size:
        return
    length = x.shape[axis]
    later = backend.narrow(x, axis, min(1, length - 1), length)
    earlier = backend.narrow(x, axis, 0, later.shape[axis])
    faults = backend.evaluate(Formula(_is_out_of_order, dtypes.BOOL), later, earlier)
    if not backend.extremes(faults).any():
        return
    dense = backend.evaluate(Formula(formulas.same, dtypes.native(x.dtype)), x)
    host = backend.fetch(dense)
    is_gap = ~np.isfinite(host)
    falls = host < np.take(host, np.maximum(np.arange(length) - 1, 0), axis)
    place = tuple(map(int, np.unravel_index(np.argmax(is_gap | falls), x.shape)))
    named = f"place {place[axis]}" if x.size == length else f"index {place}"
    if is_gap[place]:
        raise ValueError(
            f"x must be finite and have no gaps, but is {host[place]} at {named}: drop that place, "
            "or give it a coordinate"
        )
    raise ValueError(
        f"x must not fall along the axis, but falls to {host[place]} at {named}: sort the data "
        "by x first"
    )
