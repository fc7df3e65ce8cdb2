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

    def for_whole_slices(self) -> Fold:
        return replace(self, inner=self.inner.for_whole_slices())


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
        return *_element(self.inner, *operands), *block[4:]

    def merge(self, earlier: State, later: State) -> State:
        had_value, has_value = earlier[2] > 0, later[2] > 0
        both = had_value & has_value
        ratio, share, kept, since = _shares(earlier, later)
        shared = select(both, (share, later[3], kept), (_ZERO, 0, _ONE))
        factor, *own = self._with_first(later, *shared)
        lead, *first = select(had_value, (earlier[0], *earlier[2:4]), (ratio, *later[2:4]))
        return lead, since, *first, *self.inner.joined(earlier[4], factor, earlier[5:], tuple(own))

    def results(self, state: State, *settings: Value) -> State:
        return self.inner.results(self._whole(state), *settings)

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return self.inner.out_of_range(self._whole(state))

    def rescaled(self, state: State) -> State:
        return *state[:5], *self.inner.rescaled(state[3:])[2:]

    def for_whole_slices(self) -> Fold:
        return _Recursive(self.inner)

    def _whole(self, state: State) -> State:
        """The inner fold's state, if the part starts its slice."""
        return _ONE, state[1], *self._with_first(state, state[2], state[3], _ONE)[1:]

    def _with_first(self, state: State, share: Value, first: Value, lead: Value) -> State:
        """All of a part's values, `joined`, if the `first` came with this share and this decay."""
        return self.inner.joined(lead, state[4], _alone(self.inner, share, first), state[5:])


@dataclass(frozen=True)
class _Recursive(_Option):
    """`Unadjusted` from the start of a slice, where no value has to be kept apart.

    A state is the inner fold's. That of one element starts as in `Unadjusted`.
    """

    inner: Ewm

    def start(self) -> State:
        # The first value follows an endless gap, and so gets all of the weight.
        return _ONE, np.float64(MIN_DECAY), *self.inner.start()[2:]

    def absorb(self, block: State, *operands: Value) -> State:
        return *_element(self.inner, *operands), *block[4:]

    def merge(self, earlier: State, later: State) -> State:
        _, share, kept, since = _shares(earlier, later)
        factor, share = select(later[2] > 0, (kept, share), (_ONE, _ZERO))
        own = _alone(self.inner, share, later[3])
        return _ONE, since, *self.inner.joined(_ONE, factor, earlier[2:], own)[1:]


def _element(inner: Ewm, value: Value, decay: Value, ratio: Value) -> State:
    """The first four fields of the state of one element."""
    valid = ~np.isnan(value)
    first = np.where(valid, value.astype(inner.value_dtype), 0)
    return ratio, np.where(valid, _ONE, decay), np.where(valid, _ONE, _ZERO), first


def _alone(inner: Ewm, share: Value, value: Value) -> State:
    """The weight and the sums of one value that has this share."""
    return share * TOTAL_WEIGHT, *inner.sums(value, share * TOTAL_WEIGHT)


def _shares(earlier: State, later: State) -> State:
    """For the first value of `later`: its `d / alpha`, its share, and that of the earlier values.

    Last comes the decay since the last value of both parts.
    """
    ratio = np.where(earlier[1] > MIN_DECAY, decayed(earlier[1], later[0]), MIN_DECAY)
    share = 1 / (ratio + 1)
    since = np.where(later[2] > 0, later[1], decayed(earlier[1], later[1]))
    return ratio, share, ratio * share, since
