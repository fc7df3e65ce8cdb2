"""Moving windows: where they lie, how they are cut into tiles, and what a back end offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from numbaops._core.fold import Fold, State
from numbaops._core.formulas import cast
from numbaops._core.quantiles import Method
from numbaops._core.types import BackendArray, Value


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
    ) -> int:
        """Write the results of a fold that commutes, and give the flag `OUT_OF_RANGE` or 0.

        The inputs broadcast to the outputs, but have `length` places along `axis`. Each is read in
        the type of its pad, which stands for all beyond its ends. `carry` is empty, or has a state
        per tile. An indexed fold gets float64 places: an element's, and as its last setting a
        result's.
        """

    def moving_order(
        self,
        array: BackendArray,
        order: OrderStatistic,
        *,
        axis: int,
        span: Span,
        q: float,
        min_count: int,
    ) -> BackendArray:
        """A new array with `order` of the values in each window."""

    def flip(self, array: BackendArray, axis: int, /) -> BackendArray:
        """A view that runs the other way along `axis`."""
