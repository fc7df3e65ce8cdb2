"""The least and the greatest value, between which a mean is kept.

A sum in float64 rounds, and so does its division by the count. Their quotient can therefore lie a
few units in the last place beyond every value, which shows most when the values are all equal.
Clamping it to the values' range only ever moves it towards the true mean.

A result narrower than float64 needs no bounds: its own rounding removes so small an error.
"""

from dataclasses import dataclass

import numpy as np

from numbaops._core.fold import State
from numbaops._core.formulas import cast, paired
from numbaops._core.reducers.base import Reducer
from numbaops._core.types import Value


@dataclass(frozen=True)
class Bounds(Reducer):
    """The state is the least and the greatest value, as `result`. NaNs are ignored.

    The real and imaginary parts of complex values are bounded separately.
    """

    commutes = True

    def start(self) -> State:
        # These are finite because `OverflowSafe` takes an infinite field for an overflow.
        largest = np.finfo(self.result).max
        largest = paired(largest, largest) if self.result.kind == "c" else largest
        return largest, -largest

    def step(self, block: State, value: Value, *more: Value) -> State:
        value = cast(value, self.result)
        return self.merge(block, (value, value))

    def entry(self, valid: Value, value: Value) -> Value:
        """`value` if it is valid, and otherwise NaN. Unless `masked`, only NaNs are invalid."""
        if self.source.kind != "c" and not self.masked:
            return value
        gap = complex(np.nan, np.nan) if self.result.kind == "c" else np.nan
        return np.where(valid, cast(value, self.result), gap)

    def merge(self, earlier: State, later: State) -> State:
        return _at_most(earlier[0], later[0]), _at_least(earlier[1], later[1])

    def finish(self, state: State, *settings: Value) -> Value:
        """The only setting is a mean, which is clamped. A NaN stays NaN."""
        (mean,) = settings
        least, greatest = (bound.astype(mean.dtype) for bound in state)
        return _at_most(_at_least(mean, least), greatest)


def _at_most(value: Value, limit: Value) -> Value:
    """Unlike `np.minimum`, this ignores a NaN limit, and is one instruction on x86."""
    if value.dtype.kind == "c":
        return paired(_at_most(value.real, limit.real), _at_most(value.imag, limit.imag))
    return np.where(limit < value, limit, value)


def _at_least(value: Value, limit: Value) -> Value:
    if value.dtype.kind == "c":
        return paired(_at_least(value.real, limit.real), _at_least(value.imag, limit.imag))
    return np.where(limit > value, limit, value)
