"""How equal values share the gradient of a quantile, a sort or a running extreme."""

from dataclasses import dataclass

import numpy as np

from numbaops._core.fold import Fold, State
from numbaops._core.quantiles import Method
from numbaops._core.reducers.gradients import is_tie
from numbaops._core.types import Value


@dataclass(frozen=True)
class QuantileGradient(Fold):
    """The slope of a quantile in each copy of its lower value, and of its upper one.

    Its inputs are the array and those two values. The setting is `q`.
    """

    method: Method

    commutes = True

    def start(self) -> State:
        return (np.int64(0),) * 3

    def absorb(self, block: State, *operands: Value) -> State:
        value, low, high = operands
        found = ~np.isnan(value), value == low, value == high
        return self.merge(block, tuple(x.astype(np.int64) for x in found))

    def merge(self, earlier: State, later: State) -> State:
        return tuple(x + y for x, y in zip(earlier, later, strict=True))

    def results(self, state: State, *settings: Value) -> State:
        count, lows, highs = (field.astype(np.float64) for field in state)
        share = self.method.locate(count, *settings)[2]
        return (1 - share) / lows, share / highs


def with_quantile(
    value: Value,
    total: Value,
    upstream: Value,
    low: Value,
    high: Value,
    of_low: Value,
    of_high: Value,
) -> Value:
    """An element's gradient, `total`, with that from one more quantile."""
    slope = np.where(value == low, of_low, 0.0) + np.where(value == high, of_high, 0.0)
    return total + np.where(slope > 0, upstream.astype(np.float64) * slope, 0.0)


@dataclass(frozen=True)
class RunMean(Fold):
    """Over ascending values, the mean of a second input within the last run of equal ones."""

    def start(self) -> State:
        return np.float64(np.nan), np.float64(0), np.float64(0)

    def absorb(self, block: State, *operands: Value) -> State:
        value, upstream = (x.astype(np.float64) for x in operands)
        return self.merge(block, (value, upstream, np.float64(1)))

    def merge(self, earlier: State, later: State) -> State:
        (before, total, count), (value, more, added) = earlier, later
        # The values ascend, so a part that ends as the one before it did is all one run.
        goes_on = self.are_equal(value, before) | (added == 0)
        return (
            np.where(added == 0, before, value),
            np.where(goes_on, total + more, more),
            np.where(goes_on, count + added, added),
        )

    def results(self, state: State, *settings: Value) -> State:
        return (state[1] / state[2],)

    def are_equal(self, value: Value, other: Value) -> Value:
        """Whether two values belong to one run."""
        return value == other


@dataclass(frozen=True)
class RunSum(RunMean):
    """The sum within the last run, for values that ascend or descend. NaNs form a run too."""

    def results(self, state: State, *settings: Value) -> State:
        return (state[1],)

    def are_equal(self, value: Value, other: Value) -> Value:
        return is_tie(value, other)


def place_of(rank: Value) -> Value:
    """The index of a value of this rank in its sorted slice. A NaN rank gives 0."""
    return np.where(rank > 0, rank - 1, 0.0)
