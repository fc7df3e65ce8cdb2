"""Sums, products and counts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State, may_be_float_error, select
from numbaops._core.formulas import cast, two_sum
from numbaops._core.reducers.base import (
    Joint,
    Reducer,
    exponent_of,
    is_double,
    magnitude,
    missing,
    power_of_two,
    scaled,
    times_power_of_two,
    zero_unless,
)
from numbaops._core.types import Value

# NumPy's pairwise sum also adds 16 values in a row, so blocks of 16 are no less accurate.
_SHORT_BLOCK = 16
# At this scale, no array is long enough for its sum to overflow.
_SUM_SCALE = 2.0**-64
# The same for a sum of products, if both factors have this scale.
_FACTOR_SCALE = 2.0**-544


@dataclass(frozen=True)
class Sum(Reducer):
    """Blocks add in the narrowest safe type, and a float64 total is a compensated sum."""

    # Values are multiplied by this power of two, and the total is divided by it.
    scale: float = 1
    # Whether a total of narrower floats is compensated too.
    always_compensated: bool = False

    commutes = True

    @property
    def _block_dtype(self) -> np.dtype:
        source, result = self.source, self.result
        if result.kind in "bm":
            return result
        if source.kind in "biu" and source.itemsize < 8:
            return np.dtype(f"{'i' if source.kind == 'i' else 'u'}{2 * source.itemsize}")
        if result.kind in "iu":
            return result
        both_half = dtypes.is_half(source) and dtypes.is_half(result)
        return dtypes.FLOAT32 if both_half else dtypes.widest(result)

    @property
    def _compensated(self) -> bool:
        precision = max(dtypes.real(dtype).itemsize for dtype in (self.source, self.result))
        return dtypes.is_inexact(self.result) and (precision == 8 or self.always_compensated)

    @property
    def _can_overflow(self) -> bool:
        if dtypes.is_bfloat16(self.source):
            return self._block_dtype == dtypes.FLOAT32
        return is_double(self.source) and dtypes.is_inexact(self.result)

    @property
    def block_steps(self) -> int:
        block = self._block_dtype
        rounds = block == dtypes.FLOAT32 or (block.kind in "fc" and self._compensated)
        return _SHORT_BLOCK if rounds else super().block_steps

    def start(self) -> State:
        zero = np.zeros((), self._block_dtype)[()]
        # -0.0 is the true identity, but NumPy counts a skipped NaN as +0.0.
        return (-zero if zero.dtype.kind in "fc" and not self.skip_nan else zero,)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return (block[0] + scaled(cast(value, self._block_dtype), self.scale),)

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        # A subclass's step may count a zero. Without `skip_nan`, the identity is -0.0.
        if type(self) is not Sum or not self.skip_nan or self.source != dtypes.FLOAT32:
            return super().step_where(valid, block, value, *more)
        return self.step(block, zero_unless(valid, value, self._block_dtype))

    def widen(self, block: State) -> State:
        wide = dtypes.widest(self.result) if dtypes.is_inexact(self.result) else self.result
        total = block[0].astype(wide)
        return (total, wide.type(-0.0)) if self._compensated else (total,)

    def merge(self, earlier: State, later: State) -> State:
        if not self._compensated:
            return (earlier[0] + later[0],)
        total, error = two_sum(earlier[0], later[0])
        return total, earlier[1] + (later[1] + error)

    def most_accurate(self) -> "Sum":
        return replace(self, always_compensated=True)

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return self._can_overflow and may_be_float_error(state[0])

    def scaled_variants(self) -> tuple[Self, ...]:
        return (replace(self, scale=_SUM_SCALE),) if self._can_overflow else ()

    def rescaled(self, state: State) -> State:
        return tuple(scaled(field, self.scale) for field in state)

    def finish(self, state: State, *settings: Value) -> Value:
        return scaled(self.total(state, *settings), 1 / self.scale)

    def total(self, state: State, *settings: Value) -> Value:
        """The sum, times `scale`. Any setting is `initial`."""
        for initial in settings:
            start = scaled(initial.astype(state[0].dtype), self.scale)
            state = self.merge((start, *self.identity()[1:]), state)
        if not self._compensated:
            return state[0]
        total, error = state
        # The error is NaN if the total isn't finite, and adding a zero error would lose -0.0.
        return np.where(_is_correction(error), total + error, total)


def _is_correction(error: Value) -> Value:
    return np.isfinite(error) & (error != 0) if error.dtype.kind == "c" else abs(error) > 0


def _frexp(value: Value) -> State:
    """Split into a mantissa near 1 and an exponent. Zero, inf and NaN are their own mantissas."""
    exponent = exponent_of(magnitude(value))
    return value * power_of_two(-exponent), exponent


@dataclass(frozen=True)
class Product(Reducer):
    """A float product keeps its exponent separately, so that no partial product overflows."""

    commutes = True

    @property
    def block_steps(self) -> int:
        # A subnormal's mantissa can be 2**-51, and a block of them must stay a normal number.
        return _SHORT_BLOCK

    @property
    def splits_seamlessly(self) -> bool:
        return not is_double(self.result)

    def start(self) -> State:
        if dtypes.is_inexact(self.result):
            return dtypes.widest(self.result).type(1), np.int64(0)
        return (self.result.type(1),)

    def step(self, block: State, value: Value, *more: Value) -> State:
        value = cast(value, block[0].dtype)
        if len(block) == 1:
            return (block[0] * value,)
        mantissa, exponent = _frexp(value)
        return block[0] * mantissa, block[1] + exponent

    def merge(self, earlier: State, later: State) -> State:
        if len(earlier) == 1:
            return (earlier[0] * later[0],)
        mantissa, exponent = _frexp(earlier[0] * later[0])
        return mantissa, earlier[1] + later[1] + exponent

    def rescaled(self, state: State) -> State:
        """This is the scaled variant of `RunningProduct`."""
        return _frexp(state[0])

    def out_of_range(self, state: State, *settings: Value) -> Value:
        """Only the data can make a mantissa inf or NaN. Without that, an inf is an overflow."""
        return self.result.kind == "f" and may_be_float_error(state[0])

    def finish(self, state: State, *settings: Value) -> Value:
        for initial in settings:
            state = self.merge(self.step(self.start(), initial), state)
        return state[0] if len(state) == 1 else times_power_of_two(*state)


COUNT = Sum(dtypes.BOOL, dtypes.INT64)


@dataclass(frozen=True, kw_only=True)
class WeightedSum(Joint):
    """The second operand is a real weight. A NaN weight skips its value."""

    weights: np.dtype
    # Values and weights are each multiplied by this power of two.
    scale: float = 1

    @property
    def _sum(self) -> Sum:
        if {self.source.kind, self.weights.kind, self.result.kind} <= set("biu"):
            return Sum(self.result, self.result)
        total = dtypes.widest(self.result) if dtypes.is_inexact(self.result) else self.result
        return Sum(dtypes.widest(self.source), total)

    def parts(self) -> tuple[Reducer, ...]:
        return (self._sum,)

    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        wide = self._sum.source
        weight = scaled(more[0].astype(dtypes.real(wide)), self.scale)
        return (scaled(value.astype(wide), self.scale) * weight,)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return select(np.isnan(more[0]), block, super().step(block, value, *more))

    def scaled_variants(self) -> tuple[Self, ...]:
        is_wide = is_double(self.source) or is_double(self.weights)
        return (
            (replace(self, scale=_FACTOR_SCALE),) if is_wide and self._sum.scaled_variants() else ()
        )

    def rescaled(self, state: State) -> State:
        return tuple(scaled(scaled(field, self.scale), self.scale) for field in state)

    def finish(self, state: State, *settings: Value) -> Value:
        initials = self.rescaled(tuple(initial.astype(state[0].dtype) for initial in settings))
        return scaled(scaled(self._sum.finish(state, *initials), 1 / self.scale), 1 / self.scale)


@dataclass(frozen=True, kw_only=True)
class MinCount(Joint):
    """`inner`, or NaN where fewer values were present than the last setting, `min_count`.

    Any second operand is a weight, whose NaN skips its value. A 64-bit integer result that float64
    may have rounded is flagged as an empty slice is, so that every back end can raise an error.
    """

    inner: Reducer

    def parts(self) -> tuple[Reducer, ...]:
        return COUNT, self.inner

    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        return np.True_, value

    def step(self, block: State, value: Value, *more: Value) -> State:
        (_, count), (_, own) = self.blocks(block)
        counts = ~np.isnan(more[0]) if more else np.True_
        return *COUNT.step(count, counts), *self.inner.step(own, value, *more)

    def scaled_variants(self) -> tuple[Self, ...]:
        return tuple(replace(self, inner=x) for x in self.inner.scaled_variants())

    def finish(self, state: State, *settings: Value) -> Value:
        *own_settings, min_count = settings
        (count,), own = self.states(state)
        result = cast(self.inner.results(own, *own_settings)[0], self.result)
        return np.where(count < min_count, missing(self.result), result)

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        is_rounded = dtypes.may_round(self.inner.result, self.result) and (
            abs(self.finish(state, *settings)) >= float(dtypes.EXACT_BELOW)
        )
        return is_rounded, self.inner.warning_flags(self.states(state)[1], *settings[:-1])[1]
