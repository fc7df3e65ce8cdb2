"""Adaptors for the options `adjust=False` and `min_count` of any exponential window."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from numbaops._core.fold import Fold, State, select
from numbaops._core.reducers.base import missing
from numbaops._core.reducers.ewm import MIN_DECAY, Ewm, decayed
from numbaops._core.stages import Adaptor
from numbaops._core.types import Value

# The total weight of an unadjusted window. It is below 1 so that no weighted sum can overflow.
TOTAL_WEIGHT = 0.25
_ZERO, _ONE = np.float64(0), np.float64(1)


@dataclass(frozen=True)
class _Option(Adaptor):
    """An adaptor that keeps the scaled variants of its inner fold."""

    def scaled_variants(self) -> tuple[Self, ...]:
        return tuple(replace(self, inner=variant) for variant in self.inner.scaled_variants())

    def self_scaling(self) -> Fold | None:
        return next(iter(self.scaled_variants()), None)

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        return False, False


@dataclass(frozen=True)
class Counted(_Option):
    """The result is NaN until there are as many values as the last setting. They end the state."""

    def start(self) -> State:
        return *self.inner.start(), _ZERO

    def absorb(self, block: State, *operands: Value) -> State:
        return *self.inner.absorb(block[:-1], *operands), np.where(
            np.isnan(operands[0]), _ZERO, _ONE
        )

    def merge(self, earlier: State, later: State) -> State:
        return *self.inner.merge(earlier[:-1], later[:-1]), earlier[-1] + later[-1]

    def results(self, state: State, *settings: Value) -> State:
        found, *others = self.inner.results(state[:-1], *settings[:-1])
        return np.where(state[-1] < settings[-1], missing(found.dtype), found), *others

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return self.inner.out_of_range(state[:-1])

    def rescaled(self, state: State) -> State:
        return *self.inner.rescaled(state[:-1]), state[-1]


@dataclass(frozen=True)
class Unadjusted(_Option):
    """The recursive window, whose weights are scaled to the same total at each value.

    If the earlier values have decayed by `d` since the last of them, they and a new value share
    that total in the ratio `d : alpha`. So the share of a part's first value depends on what came
    before the part, and that value is kept apart until then.

    The inputs are the values, `1 - alpha`, and that over `alpha`. A state has the first value's
    `d / alpha`, the decay since the last value, whether there is a first value, that value, the
    factor by which the later values have reduced its weight, and their weight and `sums`.
    """

    inner: Ewm

    def start(self) -> State:
        return _ONE, _ONE, _ZERO, self.inner.value_dtype.type(0), _ONE, *self.inner.start()[2:]

    def absorb(self, block: State, *operands: Value) -> State:
        (value, decay, ratio), valid = operands, ~np.isnan(operands[0])
        first = np.where(valid, value.astype(self.inner.value_dtype), 0)
        return ratio, np.where(valid, _ONE, decay), np.where(valid, _ONE, _ZERO), first, *block[4:]

    def merge(self, earlier: State, later: State) -> State:
        had_value, has_value = earlier[2] > 0, later[2] > 0
        both = had_value & has_value
        ratio = np.where(earlier[1] > MIN_DECAY, decayed(earlier[1], later[0]), MIN_DECAY)
        share = 1 / (ratio + 1)
        factor = decayed(np.where(both, ratio * share, 1.0), later[4])
        own = self._with_first(later, np.where(both, share, 0.0), np.where(both, later[3], 0))
        rest = earlier[5] * factor + own[0], *self.inner.joined(factor, earlier[5:], own)
        lead, *first = select(had_value, (earlier[0], *earlier[2:4]), (ratio, *later[2:4]))
        since = np.where(has_value, later[1], decayed(earlier[1], later[1]))
        return lead, since, *first, decayed(earlier[4], factor), *rest

    def results(self, state: State, *settings: Value) -> State:
        whole = self._with_first(state, state[2], state[3])
        return self.inner.results((_ONE, state[1], *whole), *settings)

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return self.inner.out_of_range((_ONE, _ONE, *self._with_first(state, state[2], state[3])))

    def rescaled(self, state: State) -> State:
        return *state[:5], *self.inner.rescaled(state[3:])[2:]

    def _with_first(self, state: State, share: Value, first: Value) -> State:
        """The weight and sums of all of a part's values, if the `first` came with this share."""
        weight, factor = share * TOTAL_WEIGHT, state[4]
        alone = weight, *self.inner.sums(first, weight)
        return weight * factor + state[5], *self.inner.joined(factor, alone, state[5:])
