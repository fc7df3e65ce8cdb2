"""The skewness and kurtosis of moving windows, and their gradient."""

import functools
from dataclasses import dataclass

import numpy as np

from numbaops._core.fold import State, select
from numbaops._core.reducers.base import difference
from numbaops._core.reducers.higher_moments import (
    StandardizedMoment,
    bias_correction,
    scale_for,
    shifted,
    standardized,
)
from numbaops._core.reducers.windows import AboutOrigin, WindowState
from numbaops._core.types import Value

_ZERO = np.float64(0)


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
