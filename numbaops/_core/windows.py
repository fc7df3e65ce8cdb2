"""Moving windows: where they lie, how they are cut into tiles, and what a back end offers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from numbaops._core.fold import Fold, State
from numbaops._core.formulas import cast
from numbaops._core.quantiles import Method
from numbaops._core.types import BackendArray, Value
from numbaops._core.window_bounds import Bounds, Interval

# What can lie beyond the ends of a slice instead of gaps. The names are those of `scipy.ndimage`.
MODES = ("reflect", "mirror", "nearest", "wrap")
# A slab is this share of a back end's batch, so that its states stay in the cache. Their number is
# limited, since each has to read past its ends.
_SLABS_PER_BATCH, _MOST_SLABS = 8, 32


class Span(NamedTuple):
    """The window of the result at `i` runs from `i - before` to `i + after`, both included."""

    before: int
    after: int

    @property
    def size(self) -> int:
        """How many places a window has."""
        return self.before + self.after + 1

    def mirrored(self) -> "Span":
        """The span of the results whose windows contain a given place."""
        return Span(self.after, self.before)

    def shifted(self, places: int) -> "Span":
        """The same windows, for results that are numbered from the one at `places`."""
        return Span(self.before - places, self.after + places)


class Extent(NamedTuple):
    """How a window lies along one axis. Beyond the ends are gaps, unless there is a `mode`."""

    axis: int
    span: Span
    mode: str | None = None


def source_place(place: Value, length: Value, mode: str) -> Value:
    """The place within a slice whose value stands at `place`, which may be beyond its ends."""
    if mode == "nearest":
        return np.minimum(np.maximum(place, 0), length - 1)
    period = {"wrap": length, "reflect": 2 * length, "mirror": np.maximum(2 * length - 2, 1)}[mode]
    # SIMD units and GPUs have no integer division. This one is exact for places below 2**52.
    place = place - np.floor(place / period).astype(np.int64) * period
    return np.where(place < length, place, period - place - int(mode == "reflect"))


def slabs(shape: Sequence[int], axis: int, batch: int, rows: int = 1) -> list[tuple[int, int]]:
    """Cut `axis` into runs of a multiple of `rows`, to bound the temporaries made for each."""
    length, size = shape[axis], math.prod(shape)
    count = min(-(-size * _SLABS_PER_BATCH // batch), _MOST_SLABS)
    step = -(-length // (count * rows)) * rows
    return [(start, min(start + step, length)) for start in range(0, length, step)]


class Tiling(NamedTuple):
    """How results are computed `size` at a time, as in van Herk's method.

    Each window of a tile is a suffix, a core and a prefix. The suffixes come from a backward scan
    of the `size - 1` elements from `early` on, and the prefixes from a forward scan of the `size`
    elements from `late` on. The core between them is the same for the whole tile. It is the `extra`
    elements after the suffixes, merged with the tile's precomputed state, its *carry*, if any.
    These places are the first tile's, and each further tile lies `step` places later.
    """

    size: int
    step: int
    early: int
    extra: int
    late: int

    @classmethod
    def of_blocks(cls, first: int, length: int) -> "Tiling":
        """One result for each block of so many elements, from the place `first` on."""
        return cls(1, length, first, length - 1, first + length - 1)


@dataclass(frozen=True)
class OrderStatistic:
    """An order statistic of a window's values: a quantile or, without a `method`, a rank."""

    method: Method | None
    result: np.dtype

    def quantile(
        self, low: Value, high: Value, share: Value, count: Value, min_count: Value
    ) -> Value:
        """The result from the values at the ranks that `Method.locate` gives."""
        assert self.method
        if low.dtype.kind == "f":
            # A zero comes out positive, as it does from the methods that sort keys.
            low, high = low + 0.0, high + 0.0
        found = self.method.between(low, high, share, self.result)
        return np.where(count < min_count, np.nan, found)

    def rank(self, lead: Value, count: Value, is_gap: Value, min_count: Value) -> Value:
        """The last value's rank from -1 to 1, if `lead` more values are below it than above."""
        scaled = lead.astype(np.float64) / np.where(count > 1, count - 1, 1.0)
        return cast(np.where(is_gap | (count < min_count), np.nan, scaled), self.result)


class Windowing(Protocol):
    """The part of a `Backend` for windows. No array is empty, and no `axis` is negative."""

    def tile_for(self, window: int) -> tuple[int, bool]:
        """The size of a tile, and whether its core is long enough to be worth precomputing."""

    def tiled(
        self,
        fold: Fold,
        inputs: Sequence[BackendArray],
        carry: Sequence[BackendArray],
        outputs: Sequence[BackendArray],
        *,
        pads: State,
        settings: tuple[float, ...],
        axis: int,
        length: int,
        tiling: Tiling,
        mode: str | None,
    ) -> int:
        """Write the results of a fold that commutes, and give the flag `OUT_OF_RANGE` or 0.

        The inputs broadcast to the outputs, but have `length` places along `axis`. Each is read in
        the type of its pad, which stands for all beyond its ends unless there is a `mode`. `carry`
        is empty, or has a state per tile. An indexed fold gets float64 places: an element's, and as
        its last setting a result's.
        """

    def moving_order(
        self,
        array: BackendArray,
        order: OrderStatistic,
        extents: Sequence[Extent],
        *,
        q: float,
        min_count: int,
    ) -> BackendArray:
        """A new array with `order` of the values in each window."""

    def window_bounds(
        self, x: BackendArray, axis: int, interval: Interval, start: int, stop: int
    ) -> Bounds:
        """The bounds of the windows of the places from `start` up to `stop`. `x` doesn't fall."""

    def leaf_size(self) -> int:
        """How many values each leaf of the tree for `bounded` covers."""

    def bounded(
        self,
        folds: tuple[Fold, Fold],
        inputs: Sequence[BackendArray],
        tree: Sequence[BackendArray],
        bounds: Bounds,
        outputs: Sequence[BackendArray],
        *,
        pads: State,
        settings: tuple[float, ...],
        axis: int,
        length: int,
    ) -> int:
        """As `tiled`, for windows with these `bounds`. The outputs have just their results.

        The second fold is the accurate variant of the first, and merges the states of the `tree`.
        An indexed fold's last setting is its window's last place.
        """

    def bounded_order(
        self,
        array: BackendArray,
        order: OrderStatistic,
        bounds: Bounds,
        out: BackendArray,
        *,
        axis: int,
        q: float,
        min_count: int,
    ) -> None:
        """Write `order` of the values between each pair of bounds."""

    def narrow(self, array: BackendArray, axis: int, start: int, stop: int, /) -> BackendArray:
        """A view of the places from `start` up to `stop` along `axis`."""

    def pick(self, array: BackendArray, places: BackendArray, axis: int, /) -> BackendArray:
        """As `np.take`. The places must exist."""

    def flip(self, array: BackendArray, axis: int, /) -> BackendArray:
        """A view that runs the other way along `axis`."""
