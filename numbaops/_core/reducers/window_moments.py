"""The moments of moving windows: variance, covariance, skewness and kurtosis."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from numbaops._core.fold import Fold, State, select
from numbaops._core.reducers.base import difference, is_long_integer, missing, scaled
from numbaops._core.reducers.comoments import UnscaledComoments
from numbaops._core.reducers.fits import Statistic
from numbaops._core.reducers.higher_moments import (
    StandardizedMoment,
    bias_correction,
    scale_for,
    shifted,
    standardized,
)
from numbaops._core.reducers.moments import UNDERFLOW_LIMIT
from numbaops._core.reducers.variances import Variance
from numbaops._core.reducers.windows import WindowReducer, WindowState
from numbaops._core.stages import Adaptor
from numbaops._core.types import Value

_ZERO = np.float64(0)


@dataclass(frozen=True)
class AboutOrigin(WindowReducer):
    """A state is the count, an origin, and sums of the powers of the values' deviations.

    The deviations are from an origin, which is one of the window's values. So they are zero for
    flat data, and cancellation costs at most as many ulps as there are values. With `recentres`,
    each merge moves the origin to the mean, and nothing cancels.
    """

    recentres: bool = False

    @property
    def indexed(self) -> bool:
        """64-bit integers have no gap to pad with, so the places tell what lies beyond the ends."""
        return is_long_integer(self.source)

    def pads(self) -> State:
        return (self.source.type(0), np.float64(np.nan)) if self.indexed else super().pads()

    def absorb(self, block: State, *operands: Value) -> State:
        return self.step_where(~np.isnan(operands[-1]), block, operands[0])

    def most_accurate(self) -> Self:
        return replace(self, recentres=True)

    def widen(self, block: State) -> State:
        return block

    def _ordered(self, earlier: State, later: State) -> tuple[State, State]:
        """A merge keeps the first part's origin, so that should be the larger, or both be short."""
        if not self.recentres:
            return earlier, later
        leads = earlier[0] >= later[0]
        return select(leads, earlier, later), select(leads, later, earlier)

    def _centre(self, count: Value, origin: Value, total: Value) -> tuple[Value, Value]:
        """An origin near the mean, and its distance from the old one."""
        offset = total / np.where(count == 0, 1.0, count)
        if self.indexed:
            # Any nearer origin will do, so an offset that int64 can't hold is cut short.
            whole = np.rint(np.minimum(np.maximum(offset, -(2.0**62)), 2.0**62))
            offset = whole.astype(np.int64).view(self.source)
        return origin + offset, difference(origin + offset, origin)


@dataclass(frozen=True)
class MovingVariance(AboutOrigin, Variance):
    """The variance, or its `root`. Its setting is `ddof`."""

    def merge(self, earlier: State, later: State) -> State:
        earlier, later = self._ordered(earlier, later)
        count, origin = earlier[0] + later[0], np.where(earlier[0] == 0, later[1], earlier[1])
        # An empty part's gap could overflow, or be taken for an underflow.
        gap = difference(later[1], origin)
        gap = np.where(later[0] == 0, 0.0, gap) if self._can_overflow else gap
        moved = later[2] + later[0] * gap
        total = earlier[2] + moved
        squares = self._traceable(earlier[3] + later[3] + gap * (later[2] + moved), gap)
        if not self.recentres:
            return count, origin, total, squares
        centre, shift = self._centre(count, origin, total)
        left = total - count * shift
        centred = self._traceable(squares - shift * (total + left), squares)
        return count, centre, left, centred

    def out_of_range(self, state: State, *settings: Value) -> Value:
        count, _, _, squares = state
        is_tiny = self._can_underflow and (squares > 0) & (squares < UNDERFLOW_LIMIT)
        return self._can_overflow and ~(count * squares < np.inf) | (self.scale == 1 and is_tiny)

    def results(self, state: State, *settings: Value) -> State:
        min_count, ddof, *_ = settings
        return super().results(state, np.where(min_count > ddof, min_count, ddof + 1), ddof)

    def finish(self, state: State, *settings: Value) -> Value:
        (count, _, total, squares), (ddof,) = state, settings
        spread = count * squares - total * total
        # Only squares that have underflowed can leave it negative.
        spread = np.where(spread < 0, 0.0, spread) if self._can_overflow else spread
        variance = spread / (count * (count - ddof))
        found = np.sqrt(variance) if self.root else scaled(variance, 1 / self.scale)
        return scaled(found, 1 / self.scale)


@dataclass(frozen=True, kw_only=True)
class MovingPair(Adaptor, WindowReducer):
    """A statistic of two inputs. Its setting is `ddof`."""

    inner: Statistic

    commutes = True

    @classmethod
    def of(
        cls, kind: Callable[..., Statistic], sources: tuple[np.dtype, ...], result: np.dtype
    ) -> "MovingPair":
        """The reducer for a `kind` of statistic."""
        # Integers have no gap to pad with, so the places tell what lies beyond the ends.
        comoments = UnscaledComoments(sources, masked=any(x.kind in "iu" for x in sources))
        return cls(sources[0], result, inner=kind(sources[0], result, inner=comoments))

    @property
    def indexed(self) -> bool:
        return self.inner.inner.masked

    def pads(self) -> State:
        own = [x.type(0) if x.kind in "iu" else missing(x) for x in self.inner.inner.sources]
        return *own, *[np.float64(np.nan)] * self.indexed

    def absorb(self, block: State, *operands: Value) -> State:
        return self.inner.absorb(block, *operands[:2], *[~np.isnan(x) for x in operands[2:]])

    def step(self, block: State, value: Value, *more: Value) -> State:
        return self.absorb(block, value, *more)

    def results(self, state: State, *settings: Value) -> State:
        return self.inner.results(state, settings[1], settings[0])

    def finish(self, state: State, *settings: Value) -> Value:
        return self.results(state, *settings)[0]

    def scaled_variants(self) -> tuple["MovingPair", ...]:
        return tuple(replace(self, inner=variant) for variant in self.inner.scaled_variants())

    def self_scaling(self) -> Fold | None:
        return next(iter(self.scaled_variants()), None)


@dataclass(frozen=True, kw_only=True)
class MovingMoment(AboutOrigin, StandardizedMoment):
    """The unbiased skewness or excess kurtosis. A state is a block of `StandardizedMoment`."""

    def merge(self, earlier: State, later: State) -> State:
        earlier, later = self._ordered(earlier, later)
        peak = np.where(later[-1] > earlier[-1], later[-1], earlier[-1])
        if self.is_scaled:
            earlier, later = self._at_peak(earlier, peak), self._at_peak(later, peak)
        count, origin = earlier[0] + later[0], np.where(earlier[0] == 0, later[1], earlier[1])
        moved = shifted([later[0], *later[2:-1]], difference(later[1], origin))
        sums = [ours + theirs for ours, theirs in zip(earlier[2:-1], moved[1:], strict=True)]
        if self.recentres:
            origin, shift = self._centre(count, origin, sums[0])
            sums = shifted([count, *sums], -shift)[1:]
        return count, origin, *sums, peak

    def _central(self, state: State) -> State:
        """The mean's offset from the origin, and the central sums from the second on."""
        count, _, *sums, _ = state
        offset = sums[0] / count
        return offset, *shifted([count, *sums], -offset)[2:]

    def finish(self, state: State, *settings: Value) -> Value:
        # These are `standardized` and `bias_correction` together, with fewer divisions.
        n, (_, m2, *_, highest) = state[0], self._central(state)
        if self.order == 3:
            found = n * highest / ((n - 2) * m2) * np.sqrt((n - 1) / m2)
        else:
            excess = n * (n + 1) * highest - 3 * (n - 1) * (m2 * m2)
            found = (n - 1) * excess / ((n - 2) * (n - 3) * (m2 * m2))
        return np.where((n >= self.order) & (m2 > 0), found, np.nan)


@dataclass(frozen=True, kw_only=True)
class MovingMomentTerms(MovingMoment):
    """For gradients: the result's slope in a value is a polynomial in its standard score.

    The results are the mean, the inverse of the standard deviation, and the coefficients from the
    constant one up. All are zero if the window has no result.
    """

    def results(self, state: State, *settings: Value) -> State:
        count, (offset, *central) = state[0], self._central(state)
        scale, inverse = (
            scale_for(state[-1]) if self.is_scaled else 1.0,
            1 / np.sqrt(central[0] / count),
        )
        factor = bias_correction(count, self.order)[0] * self.order / count * inverse * scale
        below = 1.0 if self.order == 3 else standardized(count, central[:2])
        lower = -below * factor, -standardized(count, central) * factor
        terms = (state[1] + offset) / scale, inverse * scale, *lower, factor
        return select(np.isnan(super().results(state, *settings)[0]), (_ZERO,) * 5, terms)


@dataclass(frozen=True, kw_only=True)
class MovingMomentGradient(WindowState):
    """For gradients: the sum of some windows' polynomials, given `MovingMomentTerms` and upstream.

    A state is a mean, an inverse deviation, and the coefficients of a polynomial in that standard
    score. The narrowest window's score is kept, so that no other window's terms can swamp its own.
    """

    order: int

    def pads(self) -> State:
        return (_ZERO,) * 6

    def start(self) -> State:
        return (_ZERO,) * (2 + self.order)

    def step(self, block: State, value: Value, *more: Value) -> State:
        inverse, *terms, upstream = more
        constant, linear, highest = (upstream * term for term in terms)
        own = value, inverse, constant, linear, *[_ZERO] * (self.order - 3), highest
        return self.merge(block, select((inverse > 0) & (upstream != 0), own, self.start()))

    def merge(self, earlier: State, later: State) -> State:
        leads = earlier[1] >= later[1]
        kept, other = select(leads, earlier, later), select(leads, later, earlier)
        # The other score is `slope * z + shift`, which Horner's rule puts into its polynomial.
        slope = other[1] / np.where(kept[1] > 0, kept[1], 1.0)
        shift = np.where(other[1] > 0, (kept[0] - other[0]) * other[1], 0.0)
        terms = [other[-1]]
        for coefficient in other[-2:1:-1]:
            raised = coefficient, *[term * slope for term in terms]
            terms = [x + y * shift for x, y in zip(raised, [*terms, _ZERO], strict=True)]
        return *kept[:2], *[x + y for x, y in zip(kept[2:], terms, strict=True)]


def polynomial_at(value: Value, mean: Value, inverse: Value, *coefficients: Value) -> Value:
    """The polynomial that is a state of `MovingMomentGradient`, at `value`."""
    score = np.where(inverse > 0, (value - mean) * inverse, 0.0)
    return functools.reduce(lambda total, term: total * score + term, coefficients[::-1])
