"""The scans of exponential windows. The second input is the decay per place, `1 - alpha`.

The sums are kept as they were at the last value, and the decay since then is a separate field. So
nothing underflows in a gap of any length, and a mean holds through it.
"""

import functools
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import Fold, State, select
from numbaops._core.formulas import cast
from numbaops._core.reducers.base import difference, is_double, origin_dtype, scaled
from numbaops._core.reducers.fills import ElementScan
from numbaops._core.types import Value

# Decays are clamped here, above the slow subnormals. A value that has decayed this far is ignored,
# unless it is infinite, or is all that a variance has to compare its last value with.
MIN_DECAY = 2.0**-960
# A mean within this share of the last value is taken from the deviations. Further off, they could
# cancel against that value, and the weighted sum is the more accurate.
_NEAR = 2.0**-4
# The square of a smaller difference of values could lose digits to underflow.
_TINY = 2.0**-400


def _faded(value: Value, factor: Value) -> Value:
    """`value * factor`, which at the least decay vanishes unless it is infinite."""
    return value * factor * np.where(factor > MIN_DECAY, 1.0, 2.0**-1000)


def _or_zero(decay: Value) -> Value:
    """The decay, or zero if it has been clamped."""
    return np.where(decay > MIN_DECAY, decay, 0.0)


def decayed(first: Value, second: Value) -> Value:
    """The product of two decays, or `MIN_DECAY` if that is more."""
    product = first * second
    return np.where(product > MIN_DECAY, product, MIN_DECAY)


@dataclass(frozen=True)
class Ewm(ElementScan):
    """A state has the decay up to the last value, the decay since, the weight, and the `sums`.

    The third input is a new value's weight. It is a power of two below `alpha`, so that the weights
    add up to less than 1. The settings are that weight, and the least total that gives a result.
    """

    # Whether `alpha` is 1, so that even an infinity is forgotten at once.
    forgets: bool = False
    # Whether the least weight is above zero.
    limited: bool = False

    @abstractmethod
    def sums(self, value: Value, weight: Value, *more: Value) -> State:
        """The sums of one value. If the arguments are zero, they are the sums of no values."""

    def joined(self, lead: Value, factor: Value, earlier: State, later: State) -> State:
        """The decay up to the last value, the weight and the sums of two parts together.

        Each part is its weight and its sums. `lead` is the decay up to the last value of `earlier`,
        and `factor` is that from there to the last value of `later`.
        """
        return decayed(lead, factor), earlier[0] * factor + later[0]

    @property
    def value_dtype(self) -> np.dtype:
        """The type in which `sums` takes a value."""
        return dtypes.FLOAT64

    def start(self) -> State:
        value, zero = self.value_dtype.type(0), np.float64(0)
        return np.float64(1), np.float64(1), zero, *self.sums(value, zero, zero, zero)

    def step(self, block: State, value: Value, *more: Value) -> State:
        decay, weight, *others = more
        valid, value = ~np.isnan(value), value.astype(self.value_dtype)
        value, weight, *others = (np.where(valid, x, 0) for x in (value, weight, *others))
        return decay, np.float64(1), weight, *self.sums(value, weight, *others)

    def merge(self, earlier: State, later: State) -> State:
        has_value, through = later[2] > 0, decayed(earlier[1], later[0])
        factor = np.where(has_value, through, 1.0)
        since = np.where(has_value, later[1], decayed(through, later[1]))
        lead, *sums = self.joined(earlier[0], factor, earlier[2:], later[2:])
        return lead, since, *(select(has_value, later[2:], earlier[2:]) if self.forgets else sums)

    def results(self, state: State, *settings: Value) -> State:
        _, since, weight, *_ = state
        enough = (weight > 0) & (weight * since >= settings[1]) if self.limited else weight > 0
        return (cast(np.where(enough, self.finish(state, *settings), np.nan), self.result),)


@dataclass(frozen=True)
class EwmSum(Ewm):
    """The weighted sum, or the `mean`."""

    mean: bool = False

    def sums(self, value: Value, weight: Value, *more: Value) -> State:
        return (value * weight,)

    def joined(self, lead: Value, factor: Value, earlier: State, later: State) -> State:
        return *super().joined(lead, factor, earlier, later), _faded(earlier[1], factor) + later[1]

    def finish(self, state: State, *settings: Value) -> Value:
        _, since, weight, total, *_ = state
        if self.mean:
            return total / weight
        return np.where((since < 1) & self.forgets, 0.0, _faded(total, since) / settings[0])


@dataclass(frozen=True)
class EwmMean(EwmSum):
    """The mean in float64. It also keeps the last value, and the weighted deviations from that.

    The weighted sum and the weight round differently, so their ratio wanders around a constant
    value. The deviations are exactly zero for equal values, and where a flat stretch follows other
    values they decay with the right sign. So the mean reaches that value and never passes it.
    """

    mean: bool = True

    def sums(self, value: Value, weight: Value, *more: Value) -> State:
        return *super().sums(value, weight), value, np.float64(-0.0)

    def joined(self, lead: Value, factor: Value, earlier: State, later: State) -> State:
        last = np.where(later[0] > 0, later[2], earlier[2])
        moved = earlier[3] + earlier[0] * (earlier[2] - last)
        deviations = moved * _or_zero(factor) + later[3]
        return *super().joined(lead, factor, earlier, later), last, deviations

    def finish(self, state: State, *settings: Value) -> Value:
        _, _, weight, total, last, deviations = state
        # As a difference, this is false for infinite deviations even if the last value is infinite.
        is_near = abs(deviations) - abs(last) * weight * _NEAR <= 0
        return np.where(is_near, last, 0.0) + np.where(is_near, deviations, total) / weight


def ewm_mean(source: np.dtype, result: np.dtype, **flags: bool) -> EwmSum:
    """The scan of a mean. A result narrower than float64 rounds equal values' error away."""
    return (EwmMean if is_double(result) else EwmSum)(source, result, mean=True, **flags)


def _norm(*sizes: Value) -> Value:
    """The root of the sum of the squares of some values that aren't negative, without overflow."""
    largest = functools.reduce(np.maximum, sizes)
    ratios = [size / np.where(largest > 0, largest, 1.0) for size in sizes]
    return largest * np.sqrt(sum(ratio * ratio for ratio in ratios))


def _offset_of(sums: State) -> Value:
    """A variance's offset, which is zero if all but the last value have decayed away."""
    return sums[2] * np.where(sums[5] > MIN_DECAY, 1.0, 0.0)


@dataclass(frozen=True)
class EwmVariance(Ewm):
    """The unbiased weighted variance, or its `root`.

    The sums are the last value, the mean's offset from it, the weighted squared deviations, the
    products of different values' weights, and the *last decay*: that between the last two values.

    The squares and the products are both kept divided by the last decay, which cancels in their
    ratio. So they don't underflow after a gap of any length. For the same reason, the `lead` and
    the `factor` of a part with several values end at its last value but one.
    """

    root: bool = False
    # Whether the state has the square root of the squared deviations, and a quarter of each value.
    # That is slower, and can't overflow or underflow.
    keeps_root: bool = False

    @property
    def scale(self) -> float:
        """Values are multiplied by this."""
        return 0.25 if self.keeps_root else 1

    @property
    def value_dtype(self) -> np.dtype:
        return origin_dtype(self.source)

    def sums(self, value: Value, weight: Value, *more: Value) -> State:
        # An infinity has no deviation from itself.
        offset, zero = difference(value, value), np.float64(0)
        return scaled(value, self.scale), offset, zero, zero, np.float64(1)

    def joined(self, lead: Value, factor: Value, earlier: State, later: State) -> State:
        both = (earlier[0] > 0) & (later[0] > 0)
        between, last = select(later[4] > 0, (factor, later[5]), (np.float64(1), factor))
        older, before = _or_zero(earlier[5]) * _or_zero(between), earlier[0] * _or_zero(between)
        weight = before * _or_zero(last) + later[0]
        step, share = difference(later[1], earlier[1]), before / weight
        gap = step + (_offset_of(later) - _offset_of(earlier))
        if self.keeps_root:
            apart = abs(gap) * np.sqrt(share * later[0])
            squares = _norm(earlier[3] * np.sqrt(older), later[3], apart)
        else:
            squares = earlier[3] * older + later[3] + gap * (gap * (share * later[0]))
        if self.root and self.scaled_variants():
            # An infinity stays in the state, so `out_of_range` sees it even at the end of a scan.
            squares = np.where((abs(step) < _TINY) & (step != 0), np.inf, squares)
        products = earlier[4] * older * between * _or_zero(last) + later[4] + 2 * before * later[0]
        sums = weight, later[1], later[2] - gap * (share * last), squares, products, last
        lead = decayed(lead, np.where(both, earlier[5] * between, factor))
        return lead, *select(both, sums, select(later[0] > 0, later, earlier))

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return bool(self.scaled_variants()) and ~(state[5] < np.inf)

    def scaled_variants(self) -> tuple["EwmVariance", ...]:
        needs_range = is_double(self.source) and not self.keeps_root
        return (replace(self, keeps_root=True),) if needs_range else ()

    def self_scaling(self) -> Fold | None:
        return next(iter(self.scaled_variants()), None)

    def rescaled(self, state: State) -> State:
        *own, origin, offset, squares, products, last = state
        kept = origin, offset, np.sqrt(squares) if self.keeps_root else squares
        return *own, *[scaled(field, self.scale) for field in kept], products, last

    def finish(self, state: State, *settings: Value) -> Value:
        _, _, weight, _, _, squares, products, _ = state
        if self.keeps_root:
            deviation = squares * np.sqrt(weight / products) / self.scale
            return np.where(products > 0, deviation if self.root else deviation * deviation, np.nan)
        variance = np.where(products > 0, squares / products * weight, np.nan)
        return np.sqrt(variance) if self.root else variance


@dataclass(frozen=True)
class EwmVarianceTerms(EwmVariance):
    """For gradients: the result, the last value's deviation, and the slope in its square."""

    def results(self, state: State, *settings: Value) -> State:
        _, _, weight, _, offset, _, products, last = state
        slope = settings[0] / products * weight / last
        return *super().results(state, *settings), scaled(-offset, 1 / self.scale), slope


@dataclass(frozen=True)
class EwmVarianceGradient(Ewm):
    """For gradients: the decayed sum of `share * (the last value - a mean)`.

    Each value's share and its deviation from its own mean are further inputs.
    """

    def sums(self, value: Value, weight: Value, *more: Value) -> State:
        share, deviation = more
        return value, share, np.where(share == 0, 0.0, share * deviation)

    def joined(self, lead: Value, factor: Value, earlier: State, later: State) -> State:
        last = np.where(later[0] > 0, later[1], earlier[1])
        moved = np.where(earlier[2] == 0, 0.0, earlier[2] * (last - earlier[1]))
        sums = last, earlier[2] * factor + later[2], (earlier[3] + moved) * factor + later[3]
        return *super().joined(lead, factor, earlier, later), *sums

    def finish(self, state: State, *settings: Value) -> Value:
        return state[5]


@dataclass(frozen=True)
class EwmSumTerms(EwmSum):
    """For gradients: the result, and its slope in the last value."""

    def results(self, state: State, *settings: Value) -> State:
        slope = settings[0] / state[2] if self.mean else state[1]
        return *super().results(state, *settings), slope


@dataclass(frozen=True)
class EwmSumGradient(EwmSum):
    """For gradients: the decayed sum of a further input, where the first has no gap."""

    def sums(self, value: Value, weight: Value, *more: Value) -> State:
        return (more[0] * weight,)
