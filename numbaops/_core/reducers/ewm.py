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

    @abstractmethod
    def joined(self, factor: Value, earlier: State, later: State) -> State:
        """Join the sums of two parts, each led by its weight. `earlier` decays by `factor`."""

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
        sums = earlier[2] * factor + later[2], *self.joined(factor, earlier[2:], later[2:])
        if self.forgets:
            sums = select(has_value, later[2:], earlier[2:])
        return decayed(earlier[0], factor), since, *sums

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

    def joined(self, factor: Value, earlier: State, later: State) -> State:
        return (_faded(earlier[1], factor) + later[1],)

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

    def joined(self, factor: Value, earlier: State, later: State) -> State:
        last = np.where(later[0] > 0, later[2], earlier[2])
        moved = earlier[3] + earlier[0] * (earlier[2] - last)
        deviations = moved * np.where(factor > MIN_DECAY, factor, 0.0) + later[3]
        return *super().joined(factor, earlier, later), last, deviations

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


@dataclass(frozen=True)
class EwmVariance(Ewm):
    """The unbiased weighted variance, or its `root`.

    The sums are the last value, the mean's offset from it, the weighted squared deviations, and the
    products of different values' weights. Taken as a difference of squares, those would cancel.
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
        return scaled(value, self.scale), difference(value, value), np.float64(0), np.float64(0)

    def joined(self, factor: Value, earlier: State, later: State) -> State:
        is_gone, both = factor <= MIN_DECAY, (earlier[0] > 0) & (later[0] > 0)
        factor = np.where(is_gone & (later[4] > 0), 0.0, factor)
        weight = earlier[0] * factor
        step, share = difference(later[1], earlier[1]), weight / (weight + later[0])
        gap = step + (later[2] - earlier[2])
        shift = gap * share
        # Squares that had fully decayed were only kept until there were others.
        kept = np.where(earlier[4] > 2.0**20 * MIN_DECAY * earlier[0] * earlier[0], factor, 0.0)
        if self.keeps_root:
            squares = _norm(
                earlier[3] * np.sqrt(kept), later[3], abs(gap) * np.sqrt(share * later[0])
            )
        else:
            squares = earlier[3] * kept + later[3] + gap * (shift * later[0])
        if self.root and self.scaled_variants():
            # An infinity stays in the state, so `out_of_range` sees it even at the end of a scan.
            squares = np.where((abs(step) < _TINY) & (step != 0), np.inf, squares)
        products = earlier[4] * factor * factor + later[4] + 2 * weight * later[0]
        shift = shift * np.where(is_gone, 0.0, 1.0)
        alone = select(later[0] > 0, later[1:], earlier[1:])
        return select(both, (later[1], later[2] - shift, squares, products), alone)

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return bool(self.scaled_variants()) and ~(state[5] < np.inf)

    def scaled_variants(self) -> tuple["EwmVariance", ...]:
        needs_range = is_double(self.source) and not self.keeps_root
        return (replace(self, keeps_root=True),) if needs_range else ()

    def self_scaling(self) -> Fold | None:
        return next(iter(self.scaled_variants()), None)

    def rescaled(self, state: State) -> State:
        *own, origin, offset, squares, products = state
        kept = origin, offset, np.sqrt(squares) if self.keeps_root else squares
        return *own, *[scaled(field, self.scale) for field in kept], products

    def finish(self, state: State, *settings: Value) -> Value:
        _, _, weight, _, _, squares, products = state
        if self.keeps_root:
            deviation = squares * np.sqrt(weight / products) / self.scale
            return np.where(products > 0, deviation if self.root else deviation * deviation, np.nan)
        variance = np.where(products > 0, squares / products * weight, np.nan)
        return np.sqrt(variance) if self.root else variance


@dataclass(frozen=True)
class EwmVarianceTerms(EwmVariance):
    """For gradients: the result, the last value's deviation, and the slope in its square."""

    def results(self, state: State, *settings: Value) -> State:
        _, _, weight, _, offset, _, products = state
        slope = settings[0] / products * weight
        return *super().results(state, *settings), scaled(-offset, 1 / self.scale), slope


@dataclass(frozen=True)
class EwmVarianceGradient(Ewm):
    """For gradients: the decayed sum of `share * (the last value - a mean)`.

    Each value's share and its deviation from its own mean are further inputs.
    """

    def sums(self, value: Value, weight: Value, *more: Value) -> State:
        share, deviation = more
        return value, share, np.where(share == 0, 0.0, share * deviation)

    def joined(self, factor: Value, earlier: State, later: State) -> State:
        last = np.where(later[0] > 0, later[1], earlier[1])
        moved = np.where(earlier[2] == 0, 0.0, earlier[2] * (last - earlier[1]))
        return last, earlier[2] * factor + later[2], (earlier[3] + moved) * factor + later[3]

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
