"""Folds that accumulate co-moments. Each is the quickest that is accurate for its dtypes."""

import functools
import operator
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import Fold, State, select
from numbaops._core.reducers import comoment_state
from numbaops._core.reducers.base import difference, is_double, is_long_integer, magnitude
from numbaops._core.reducers.comoment_state import Moments, factor_pairs
from numbaops._core.types import Value

# No step overflows or underflows if values and weights are within this factor of 1.
_SAFE = 2.0**250
# If weights of both signs, or a block's squares, cancel by more than this, the fold is run again.
_WEIGHTS_CANCEL, _SQUARES_CANCEL = 16, 2.0**22
# Negative weights that cancel no more than this share of the total are taken for rounding errors.
# It must exceed the error with which a block adds the weights' magnitudes in float32.
_WEIGHT_NOISE = 2.0**-16


class Summary(NamedTuple):
    """The co-moments of a whole slice, with its weights scaled to average 1."""

    moments: Moments
    # The factor that made the weights average 1, after their power of two was divided out.
    factor: Value = np.float64(1)
    # The powers of two divided out of each column and then the weights. Empty means none.
    exponents: Sequence[Value] = ()

    @classmethod
    def weighted(
        cls, count: Value, size: Value, state: State, exponents: Sequence[Value] = ()
    ) -> "Summary":
        """The summary of `count` values, whose weights' magnitudes add up to `size`.

        A weight that is negative only by rounding, as the cosine of a pole is in float32, can't
        make a sum of squares negative.
        """
        weight, origins, offsets, raw = Moments.of(state)
        factor = np.where(weight == 0, np.nan, count / weight)
        products = [product * factor for product in raw]
        has_one_sign = size <= abs(weight) * (1 + _WEIGHT_NOISE)
        products[::2] = [np.where(has_one_sign & (x < 0), 0.0, x) for x in products[::2]]
        return cls(Moments(count, origins, offsets, products), factor, exponents)


@dataclass(frozen=True)
class Comoments(Fold):
    """Its inputs are the one or two `sources`, any `weights`, and then the mask if it is `masked`.

    A complex source is two columns. An element with a gap, or a weight of zero, is left out.
    """

    sources: tuple[np.dtype, ...]
    weights: np.dtype | None = None
    masked: bool = False

    commutes = True

    @property
    def width(self) -> int:
        """How many fields the co-moments have."""
        return 4 * len(self.per_column(self.sources))

    def per_column(self, items: Sequence[Value]) -> list[Value]:
        """An item for each column, from one for each source."""
        return [*items] * (2 if self.sources[0].kind == "c" else 1)

    def columns(self, values: Sequence[Value]) -> list[Value]:
        """The real numbers in a value of each source."""
        return [values[0].real, values[0].imag] if self.sources[0].kind == "c" else [*values]

    def absorb(self, block: State, *operands: Value) -> State:
        values, weight = operands[: len(self.sources)], np.float64(1)
        tests = [~np.isnan(value) for value in values] + [operands[-1]] * self.masked
        if self.weights is not None:
            weight = operands[len(values)].astype(_float_for(self.weights))
            tests.append(abs(weight) > 0)
        return self.take(block, functools.reduce(operator.and_, tests), values, weight)

    @abstractmethod
    def take(self, block: State, present: Value, values: Sequence[Value], weight: Value) -> State:
        """`block`, with one more element if that is `present`."""

    def for_constant_inputs(self, constant: tuple[bool, ...]) -> "Comoments":
        return self

    @abstractmethod
    def summary(self, state: State) -> Summary:
        """The co-moments that a state holds."""

    def results(self, state: State, *settings: Value) -> State:
        return self.summary(state).moments.state


@dataclass(frozen=True)
class UnscaledComoments(Comoments):
    """Computes without scaling, and merges each element as a state of its own.

    Fields for range checks follow the co-moments. With weights, they are the count and the sum of
    the weights' magnitudes, which is NaN after too much cancellation. Then comes the largest
    magnitude of each float64 source.
    """

    block_steps = 32

    def start(self) -> State:
        return self.identity()

    def identity(self) -> State:
        checks = 2 * (self.weights is not None) + sum(map(is_double, self.sources))
        return (np.float64(0),) * (self.width + checks)

    def take(self, block: State, present: Value, values: Sequence[Value], weight: Value) -> State:
        own = comoment_state.single(self.columns(values), weight.astype(np.float64), present)
        return self.merge(block, own + self._checks_of(present, values, weight))

    def merge(self, earlier: State, later: State) -> State:
        width = self.width
        checks = self._merged_checks(earlier[width:], later[width:])
        if self.weights is None:
            return comoment_state.merge(earlier[:width], later[:width]) + checks
        moments = comoment_state.merge_weighted(earlier[:width], later[:width])
        return self._with_checks(moments, checks, False)

    def for_constant_inputs(self, constant: tuple[bool, ...]) -> "UnscaledComoments":
        if self.weights is None or not constant[len(self.sources)]:
            return self
        return ConstantWeightComoments(self.sources, self.weights, self.masked)

    def summary(self, state: State) -> Summary:
        if self.weights is None:
            return Summary(Moments.of(state[: self.width]))
        return Summary.weighted(state[self.width], state[self.width + 1], state[: self.width])

    def sizes(self, state: State) -> list[Value]:
        """The largest magnitude of each source, and the weights' sum, or 1 if it can't matter."""
        checks = iter(state[self.width + (self.weights is not None) :])
        weights = np.float64(1) if self.weights is None else next(checks)
        return [*[next(checks) if is_double(x) else np.float64(1) for x in self.sources], weights]

    def out_of_range(self, state: State, *settings: Value) -> Value:
        # No scale would help zeros or an infinite value.
        *peaks, weights = self.sizes(state)
        sizes = [weights, *[np.where(peak == np.inf, 1.0, peak) for peak in peaks]]
        unsafe = [(size != 0) & ~((size > 1 / _SAFE) & (size < _SAFE)) for size in sizes]
        return functools.reduce(operator.or_, unsafe)

    def _checks_of(self, present: Value, values: Sequence[Value], weight: Value) -> State:
        """One element's fields for the range checks."""
        weights = [] if self.weights is None else [weight.dtype.type(1), abs(weight)]
        entries = weights + [magnitude(value) for value in values if is_double(value.dtype)]
        return tuple(np.where(present, entry, 0) for entry in entries)

    def _merged_checks(self, earlier: State, later: State) -> State:
        sums, checks = 2 * (self.weights is not None), enumerate(zip(earlier, later, strict=True))
        return tuple(x + y if k < sums else np.where(x > y, x, y) for k, (x, y) in checks)

    def _with_checks(self, moments: State, checks: State, cancelled: Value) -> State:
        count, size, *peaks = checks
        cancelled = cancelled | (abs(moments[0]) * _WEIGHTS_CANCEL < size)
        return *moments, count, np.where(cancelled, np.nan, size), *peaks


@dataclass(frozen=True)
class ShiftedComoments(UnscaledComoments):
    """A block sums the deviations from its first values, and their products."""

    @property
    def block_steps(self) -> int:  # type: ignore[override]
        # Without weights, cancelling within a block can cost this many units in the last place.
        return 128 if _are_single(self.sources) else 16

    def start(self) -> State:
        zeros = self.identity()
        empty, checks = Moments.of(zeros[: self.width]), zeros[self.width :]
        origins = [_origin_dtype(dtypes.real(x)).type(0) for x in self.per_column(self.sources)]
        if self.weights is not None:
            checks = (_float_for(self.weights).type(0),) * 2 + checks[2:]
        elif _are_single(self.sources):
            # A count as wide as the values can use the same SIMD masks.
            empty = empty._replace(weight=np.float32(0))
        return empty._replace(origins=origins).state + checks

    def take(self, block: State, present: Value, values: Sequence[Value], weight: Value) -> State:
        before, checks = Moments.of(block[: self.width]), block[self.width :]
        is_first = (before.weight if self.weights is None else checks[0]) == 0
        columns = zip(self.columns(values), before.origins, strict=True)
        # A value that is left out is replaced by the origin, whose deviation is zero.
        taken = [np.where(present, value.astype(old.dtype), old) for value, old in columns]
        origins = select(is_first, tuple(taken), tuple(before.origins))
        deviations = list(map(difference, taken, origins))
        wide = np.where(present, weight.astype(before.weight.dtype), 0)
        terms = deviations if self.weights is None else [wide * x for x in deviations]
        totals = map(operator.add, before.offsets, terms)
        products = map(operator.add, before.products, _products(terms, deviations))
        checks = self._merged_checks(checks, self._checks_of(present, values, weight))
        return before.weight + wide, *origins, *totals, *products, *checks

    def widen(self, block: State) -> State:
        weight, firsts, totals, raw = Moments.of(block[: self.width])
        weight = weight.astype(np.float64)
        means = [total / np.where(weight == 0, 1.0, weight) for total in totals]
        products = list(map(operator.sub, raw, _products(totals, means)))
        origins, rests = zip(*map(comoment_state.split_float64, firsts), strict=True)
        moments = Moments(weight, origins, list(map(operator.add, rests, means)), products).state
        checks = tuple(entry.astype(np.float64) for entry in block[self.width :])
        if self.weights is None:
            return moments + checks
        # A first value with a slight weight can be any distance from the mean.
        squares = zip(products[::2], raw[::2], strict=True)
        cancelled = [abs(left) * _SQUARES_CANCEL < abs(whole) for left, whole in squares]
        return self._with_checks(moments, checks, functools.reduce(operator.or_, cancelled))


@dataclass(frozen=True)
class RawComoments(UnscaledComoments):
    """For two unweighted sources that fit in float32: a block sums values and their products.

    Those products are exact in float64. So are the sums, if the values are close enough together
    to cancel, and so is moving them to an origin that is a float32.
    """

    # A product has 48 bits, and this many need 4 more.
    block_steps = 16

    def start(self) -> State:
        return np.float32(0), *[np.float64(0)] * 5

    def take(self, block: State, present: Value, values: Sequence[Value], weight: Value) -> State:
        wide = [np.where(present, x.astype(np.float32), 0).astype(np.float64) for x in values]
        terms = np.where(present, np.float32(1), 0), *wide, *_products(wide, wide)
        return tuple(map(operator.add, block, terms))

    def widen(self, block: State) -> State:
        count, totals = block[0].astype(np.float64), block[1:3]
        share = 1 / np.where(count > 1, count, 1.0)
        origins = [(total * share).astype(np.float32).astype(np.float64) for total in totals]
        rests = [total - count * origin for total, origin in zip(totals, origins, strict=True)]
        offsets = [rest * share for rest in rests]
        steps = _products(origins, totals), _products(rests, origins), _products(rests, offsets)
        xx, xy, yy = (raw - a - b - c for raw, a, b, c in zip(block[3:], *steps, strict=True))
        # The covariance with a constant column is 0, but the other column may have rounded it.
        return count, *origins, *offsets, xx, np.where(xx * yy == 0, 0.0, xy), yy


@dataclass(frozen=True)
class ConstantWeightComoments(UnscaledComoments):
    """For weights that are constant within a block: an unweighted block, and that weight."""

    weights: np.dtype = dtypes.FLOAT64

    @property
    def _plain(self) -> UnscaledComoments:
        return comoments_for(self.sources, None, False)

    @property
    def block_steps(self) -> int:  # type: ignore[override]
        return self._plain.block_steps

    def start(self) -> State:
        return *self._plain.start(), _float_for(self.weights).type(0)

    def take(self, block: State, present: Value, values: Sequence[Value], weight: Value) -> State:
        return *self._plain.take(block[:-1], present, values, np.float64(1)), weight

    def widen(self, block: State) -> State:
        state = self._plain.widen(block[:-1])
        count, origins, offsets, products = Moments.of(state[: self.width])
        weight = np.where(count == 0, 0.0, block[-1].astype(np.float64))
        moments = Moments(count * weight, origins, offsets, [x * weight for x in products])
        return *moments.state, count, abs(moments.weight), *state[self.width :]


def comoments_for(
    sources: tuple[np.dtype, ...], weights: np.dtype | None, masked: bool
) -> UnscaledComoments:
    """The quickest fold that is as accurate as the sources are."""
    if weights is not None:
        return (ShiftedComoments if _are_single(sources) else UnscaledComoments)(
            sources, weights, masked
        )
    is_exact = len(sources) == 2 and all(map(_is_narrow, sources))
    return (RawComoments if is_exact else ShiftedComoments)(sources, None, masked)


def _are_single(sources: Sequence[np.dtype]) -> bool:
    """Whether the sources have float32's precision or less, so that float64 has bits to spare."""
    return all(map(_is_narrow, sources)) and any(map(dtypes.is_inexact, sources))


def _is_narrow(dtype: np.dtype) -> bool:
    """Whether float32 holds all its values, or their parts."""
    return dtype.itemsize <= 2 or dtypes.real(dtype) == dtypes.FLOAT32


def _float_for(dtype: np.dtype) -> np.dtype:
    return dtypes.FLOAT32 if _is_narrow(dtype) else dtypes.FLOAT64


def _origin_dtype(dtype: np.dtype) -> np.dtype:
    """The type of a block's origin, which holds every value of `dtype`."""
    if dtype.kind in "mM":
        return dtypes.INT64
    return dtype if is_long_integer(dtype) else _float_for(dtype)


def _products(columns: Sequence[Value], others: Sequence[Value]) -> list[Value]:
    return [first * second for first, second in factor_pairs(columns, others)]
