"""Co-moments of values and weights of any size and sign, for when the quicker folds fail."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from numbaops._core.fold import State, select
from numbaops._core.reducers import comoment_state
from numbaops._core.reducers.base import exponent_of, magnitude, power_of_two
from numbaops._core.reducers.comoment_state import Moments, factor_pairs
from numbaops._core.reducers.comoments import Comoments, Summary, UnscaledComoments
from numbaops._core.types import Value

_MIN_EXPONENT = np.int64(-1022)


@dataclass(frozen=True)
class ScaledComoments(Comoments):
    """Each source, and the weights, are divided by the power of two of their greatest so far.

    A state has the count, those exponents, and the co-moments. With weights it has the co-moments
    twice, for the positive weights and for the negative, so that no partial total cancels.
    """

    block_steps = 32

    def start(self) -> State:
        sides = 1 if self.weights is None else 2
        exponents = [_MIN_EXPONENT] * (len(self.sources) + 1)
        return np.float64(0), *exponents, *[np.float64(0)] * (sides * self.width)

    def take(self, block: State, present: Value, values: Sequence[Value], weight: Value) -> State:
        own = comoment_state.single(self.columns(values), weight.astype(np.float64), present)
        sizes = [np.where(present, magnitude(x), 0.0) for x in (*values, weight)]
        return self.merge(block, self._from_unscaled(np.where(present, 1.0, 0.0), sizes, own))

    def merge(self, earlier: State, later: State) -> State:
        (count, ours, near), (more, theirs, far) = self._unpack(earlier), self._unpack(later)
        exponents = list(map(np.maximum, ours, theirs))

        def aligned(side: State, own: Sequence[Value]) -> State:
            steps = zip(own, exponents, strict=True)
            return self._times(
                side, [power_of_two(np.maximum(a - b, _MIN_EXPONENT)) for a, b in steps]
            )

        sides = zip(near, far, strict=True)
        merged = [
            comoment_state.merge_weighted(aligned(a, ours), aligned(b, theirs)) for a, b in sides
        ]
        return count + more, *exponents, *[field for side in merged for field in side]

    def summary(self, state: State) -> Summary:
        count, (*exponents, last), sides = self._unpack(state)
        exponents = [*self.per_column(exponents), last]
        if self.weights is None:
            return Summary(Moments.of(sides[0]), exponents=exponents)
        positive, negative = (Moments.of(side).weight for side in sides)
        both = comoment_state.merge_weighted(*sides)
        return Summary.weighted(count, positive - negative, both, exponents)

    def rescaled(self, state: State) -> State:
        plain = UnscaledComoments(self.sources, self.weights)
        count = plain.summary(state).moments.weight
        sizes = np.broadcast_arrays(count, *plain.sizes(state))[1:]
        return self._from_unscaled(count, sizes, state[: self.width])

    def _from_unscaled(self, count: Value, sizes: Sequence[Value], moments: State) -> State:
        """The state of unscaled `moments`, whose sources and weights have these `sizes`."""
        exponents = [np.maximum(exponent_of(size), _MIN_EXPONENT) for size in sizes]
        own = self._times(moments, [power_of_two(-exponent) for exponent in exponents])
        if self.weights is None:
            return count, *exponents, *own
        empty, is_negative = comoment_state.empty_state(self.width // 4), own[0] < 0
        return count, *exponents, *select(is_negative, empty + own, own + empty)

    def _unpack(self, state: State) -> tuple[Value, State, list[State]]:
        first = len(self.sources) + 2
        sides = [state[k : k + self.width] for k in range(first, len(state), self.width)]
        return state[0], state[1:first], sides

    def _times(self, state: State, factors: Sequence[Value]) -> State:
        """The co-moments if each source, and then the weights, are multiplied by these."""
        (weight, origins, offsets, products), (*own, last) = Moments.of(state), factors
        own = self.per_column(own)
        means = [x * factor for x, factor in zip((*origins, *offsets), own * 2, strict=True)]
        steps = zip(products, factor_pairs(own, own), strict=True)
        return weight * last, *means, *[product * a * b * last for product, (a, b) in steps]
