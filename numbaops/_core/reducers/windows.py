"""The folds of moving windows. The first field counts values.

The settings are `min_count`, and one number that is the fold's own.

A window merges and finishes once per element, where a reduction does so once per block. So these
keep their blocks as states, and divide at most once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import Fold, State, select
from numbaops._core.formulas import cast
from numbaops._core.reducers.base import (
    Reducer,
    difference,
    is_double,
    is_long_integer,
    missing,
    scaled,
)
from numbaops._core.reducers.bounds import Bounds
from numbaops._core.reducers.comoments import UnscaledComoments
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.reducers.fits import Statistic
from numbaops._core.reducers.moments import UNDERFLOW_LIMIT, Variance
from numbaops._core.reducers.sums import Sum
from numbaops._core.stages import Adaptor


@dataclass(frozen=True)
class Moving(Reducer):
    """`source` is the type in which values are read. If it is float32, it must count a window."""

    skip_nan: bool = True

    commutes = True

    def pads(self) -> State:
        """For each input, a value that leaves a state as it is."""
        return (missing(self.source) if self.skip_nan else self.source.type(0),)

    def results(self, state: State, *settings: Any) -> State:
        min_count, *own = settings
        found = cast(self.finish(state, *own), self.result)
        too_few = state[0] < min_count.astype(state[0].dtype)
        return (np.where(too_few, missing(self.result), found),)


def _one_if(condition: Any, dtype: np.dtype) -> Any:
    return np.where(condition, dtype.type(1), dtype.type(0))


@dataclass(frozen=True)
class Count(Moving):
    """How many values there are."""

    def start(self) -> State:
        return (np.float64(0),)

    def step(self, block: State, value: Any, *more: Any) -> State:
        return (block[0] + 1,)

    def merge(self, earlier: State, later: State) -> State:
        return tuple(x + y for x, y in zip(earlier, later, strict=True))

    def finish(self, state: State, *settings: Any) -> Any:
        return state[0]


@dataclass(frozen=True)
class Total(Count):
    """The sum, or the `mean`."""

    mean: bool = False
    # Values are multiplied by this power of two, and the result is divided by it.
    scale: float = 1

    def start(self) -> State:
        return dtypes.real(self.source).type(0), dtypes.widest(self.source).type(0)

    def step(self, block: State, value: Any, *more: Any) -> State:
        return self.step_where(np.True_, block, value)

    def step_where(self, valid: Any, block: State, value: Any, *more: Any) -> State:
        value = scaled(np.where(valid, value, 0).astype(block[1].dtype), self.scale)
        return block[0] + _one_if(valid, block[0].dtype), block[1] + value

    def out_of_range(self, state: State, *settings: Any) -> Any:
        return is_double(self.source) and ~np.isfinite(state[1])

    def scaled_variants(self) -> tuple["Total", ...]:
        units = [
            variant.scale
            for variant in Sum(self.source, dtypes.widest(self.source)).scaled_variants()
        ]
        return tuple(replace(self, scale=unit) for unit in units)

    def finish(self, state: State, *settings: Any) -> Any:
        count, total, *_ = state
        return scaled(total / count if self.mean else total, 1 / self.scale)


@dataclass(frozen=True)
class BoundedMean(Total):
    """The mean of doubles, kept within its values' range. Their `Bounds` end the state."""

    mean: bool = True

    @property
    def _bounds(self) -> Bounds:
        return Bounds(self.source, self.source)

    def start(self) -> State:
        return *super().start(), *self._bounds.start()

    def step_where(self, valid: Any, block: State, value: Any, *more: Any) -> State:
        bounds = self._bounds.step(block[2:], self._bounds.entry(valid, value))
        return *super().step_where(valid, block, value), *bounds

    def merge(self, earlier: State, later: State) -> State:
        return *super().merge(earlier[:2], later[:2]), *self._bounds.merge(earlier[2:], later[2:])

    def finish(self, state: State, *settings: Any) -> Any:
        return self._bounds.finish(state[2:], super().finish(state))


@dataclass(frozen=True)
class Spread(Moving, Variance):
    """The variance, or its `root`, from sums of deviations. Its setting is `ddof`.

    They are taken from one of the window's own values, so a flat stretch has none, and cancellation
    costs no more units in the last place than there are values. With `recentres` it costs none.
    """

    recentres: bool = False

    @property
    def indexed(self) -> bool:
        """64-bit integers have no gap to pad with, so the places tell what lies beyond the ends."""
        return is_long_integer(self.source)

    def pads(self) -> State:
        return *[self.source.type(0)] * self.indexed, np.float64(np.nan)

    def absorb(self, block: State, *operands: Any) -> State:
        return self.step_where(~np.isnan(operands[-1]), block, operands[0])

    def most_accurate(self) -> "Spread":
        return replace(self, recentres=True)

    def widen(self, block: State) -> State:
        return block

    def merge(self, earlier: State, later: State) -> State:
        """It keeps the earlier origin, so that part should be the larger, or both be short."""
        if self.recentres:
            leads = earlier[0] >= later[0]
            earlier, later = select(leads, earlier, later), select(leads, later, earlier)
        count, origin = earlier[0] + later[0], np.where(earlier[0] == 0, later[1], earlier[1])
        # An empty part's gap could overflow, or be taken for an underflow.
        gap = difference(later[1], origin)
        gap = np.where(later[0] == 0, 0.0, gap) if self._can_overflow else gap
        moved = later[2] + later[0] * gap
        total = earlier[2] + moved
        squares = self._traceable(earlier[3] + later[3] + gap * (later[2] + moved), gap)
        if not self.recentres:
            return count, origin, total, squares
        offset = total / np.where(count == 0, 1.0, count)
        if self.indexed:
            # Any nearer origin will do, so an offset that int64 can't hold is cut short.
            whole = np.rint(np.minimum(np.maximum(offset, -(2.0**62)), 2.0**62))
            offset = whole.astype(np.int64).view(self.source)
        centre = origin + offset
        shift = difference(centre, origin)
        left = total - count * shift
        centred = self._traceable(squares - shift * (total + left), squares)
        return count, centre, left, centred

    def out_of_range(self, state: State, *settings: Any) -> Any:
        count, _, _, squares = state
        faint = (
            self._can_underflow and self.scale == 1 and (squares > 0) & (squares < UNDERFLOW_LIMIT)
        )
        return self._can_overflow and ~(count * squares < np.inf) | faint

    def results(self, state: State, *settings: Any) -> State:
        min_count, ddof, *_ = settings
        return super().results(state, np.where(min_count > ddof, min_count, ddof + 1), ddof)

    def finish(self, state: State, *settings: Any) -> Any:
        (count, _, total, squares), (ddof,) = state, settings
        spread = count * squares - total * total
        # Only squares that have underflowed can leave it negative.
        spread = np.where(spread < 0, 0.0, spread) if self._can_overflow else spread
        variance = spread / (count * (count - ddof))
        found = np.sqrt(variance) if self.root else scaled(variance, 1 / self.scale)
        return scaled(found, 1 / self.scale)


@dataclass(frozen=True)
class Best(Moving, Extreme):
    """The extreme."""

    def start(self) -> State:
        return self.source.type(0), self.worst()

    def step_where(self, valid: Any, block: State, value: Any, *more: Any) -> State:
        return self.merge(block, (_one_if(valid, self.source), value))

    def merge(self, earlier: State, later: State) -> State:
        best = np.where(self.beats(later[1], earlier[1]), later[1], earlier[1])
        return earlier[0] + later[0], best

    def finish(self, state: State, *settings: Any) -> Any:
        return state[1]


@dataclass(frozen=True)
class Place(Moving, Extreme):
    """How far the last extreme lies before the window's end.

    Its setting is how far that end lies after the result, whose place follows.
    """

    indexed = True

    def pads(self) -> State:
        return self.source.type(0), np.float64(np.nan)

    def start(self) -> State:
        return np.float64(0), self.worst(), np.float64(-1)

    def step_where(self, valid: Any, block: State, value: Any, *more: Any) -> State:
        (place,) = more
        after = self.merge(block, (np.float64(1), value, place))
        return select(valid & ~np.isnan(place), after, block)

    def merge(self, earlier: State, later: State) -> State:
        wins = self.beats(later[1], earlier[1]) | (later[1] == earlier[1]) & (later[2] > earlier[2])
        return earlier[0] + later[0], *select(wins, later[1:], earlier[1:])

    def finish(self, state: State, *settings: Any) -> Any:
        after, place = settings
        return (place - state[2]) + after


@dataclass(frozen=True)
class Tied(Moving, Extreme):
    """For gradients: the extreme, and the number or the weight of the values that equal it."""

    weighted: bool = False

    def pads(self) -> State:
        return *super().pads(), *[np.float64(0)] * self.weighted

    def start(self) -> State:
        return self.worst(), np.float64(0)

    def step_where(self, valid: Any, block: State, value: Any, *more: Any) -> State:
        return self.merge(block, (value, more[0] if self.weighted else np.float64(1)))

    def merge(self, earlier: State, later: State) -> State:
        held = earlier[0], earlier[1] + np.where(later[0] == earlier[0], later[1], 0.0)
        return select(self.beats(later[0], earlier[0]), later, held)

    def results(self, state: State, *settings: Any) -> State:
        return state


@dataclass(frozen=True, kw_only=True)
class Paired(Adaptor, Moving):
    """A statistic of two inputs. Its setting is `ddof`."""

    inner: Statistic

    commutes = True

    @classmethod
    def of(cls, kind: Callable[..., Statistic], sources: Any, result: np.dtype) -> "Paired":
        """That of a `kind` of statistic."""
        # Integers have no gap to pad with, so the places tell what lies beyond the ends.
        gathering = UnscaledComoments(sources, masked=any(x.kind in "iu" for x in sources))
        return cls(sources[0], result, inner=kind(sources[0], result, inner=gathering))

    @property
    def indexed(self) -> bool:
        return self.inner.inner.masked

    def pads(self) -> State:
        own = [x.type(0) if x.kind in "iu" else missing(x) for x in self.inner.inner.sources]
        return *own, *[np.float64(np.nan)] * self.indexed

    def absorb(self, block: State, *operands: Any) -> State:
        return self.inner.absorb(block, *operands[:2], *[~np.isnan(x) for x in operands[2:]])

    def step(self, block: State, value: Any, *more: Any) -> State:
        return self.absorb(block, value, *more)

    def results(self, state: State, *settings: Any) -> State:
        return self.inner.results(state, settings[1], settings[0])

    def finish(self, state: State, *settings: Any) -> Any:
        return self.results(state, *settings)[0]

    def scaled_variants(self) -> tuple["Paired", ...]:
        return tuple(replace(self, inner=variant) for variant in self.inner.scaled_variants())

    def self_scaling(self) -> Fold | None:
        return next(iter(self.scaled_variants()), None)
