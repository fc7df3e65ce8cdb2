"""Moving windows: where they lie, how they are cut into tiles, and what a back end offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from numbaops._core.fold import Fold, State
from numbaops._core.formulas import cast
from numbaops._core.quantiles import Method


class Span(NamedTuple):
    """The window of the result at `i` runs from `i - before` to `i + after`, both included."""

    before: int
    after: int

    @property
    def size(self) -> int:
        """How many places a window has."""
        return self.before + self.after + 1

    def mirrored(self) -> "Span":
        """The results whose windows hold a given place."""
        return Span(self.after, self.before)


class Tiling(NamedTuple):
    """How results are made `size` at a time. A window is a *suffix*, a *core* and a *prefix*.

    Places are those of the first tile, and each later one lies `step` further on. The `size - 1`
    elements from `early` on are scanned backwards, for the suffixes, and the `size` from `late` on
    forwards, for the prefixes. All of a tile's windows share the core between: the `extra` elements
    that follow the suffixes, and then any state that the tile is given to carry.
    """

    size: int
    step: int
    early: int
    extra: int
    late: int


@dataclass(frozen=True)
class Order:
    """An order statistic of a window's values: a quantile or, without a `method`, a rank."""

    method: Method | None
    result: np.dtype

    def quantile(self, low: Any, high: Any, share: Any, count: Any, min_count: Any) -> Any:
        """The result from the values at the ranks that `Method.locate` gives."""
        assert self.method
        if low.dtype.kind == "f":
            # As from keys, a zero comes out positive.
            low, high = low + 0.0, high + 0.0
        found = self.method.between(low, high, share, self.result)
        return np.where(count < min_count, np.nan, found)

    def rank(self, lead: Any, count: Any, is_gap: Any, min_count: Any) -> Any:
        """The last value's rank from -1 to 1, if `lead` more values are below it than above."""
        scaled = lead.astype(np.float64) / np.where(count > 1, count - 1, 1.0)
        return cast(np.where(is_gap | (count < min_count), np.nan, scaled), self.result)


class Windowing(Protocol):
    """Part of a `Backend`. No array is empty, and an `axis` isn't negative."""

    def tile_for(self, window: int) -> tuple[int, bool]:
        """The size of a tile, and whether the core is so long that it should be carried."""

    def tiled(
        self,
        fold: Fold,
        inputs: Sequence[Any],
        carry: Sequence[Any],
        outputs: Sequence[Any],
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
        self, array: Any, order: Order, *, axis: int, span: Span, q: float, min_count: int
    ) -> Any:
        """A new array with `order` of the values in each window."""

    def flip(self, array: Any, axis: int, /) -> Any:
        """A view that runs the other way along `axis`."""
