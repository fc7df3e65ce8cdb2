"""The base classes of the reducers, and the float arithmetic that they share."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import Fold, FoldTuple, State, may_be_float_error, select
from numbaops._core.formulas import cast, paired
from numbaops._core.types import Value


@dataclass(frozen=True)
class Reducer(Fold):
    """A reduction from `source` to `result`, which defines `start`, `step`, `merge` and `finish`.

    Its inputs are the array, any further operands, and then the mask if it is `masked`.
    """

    source: np.dtype
    result: np.dtype
    skip_nan: bool = False
    masked: bool = False
    # Whether the mask is true for the values to leave out, as a masked array's is.
    inverts_mask: bool = field(default=False, kw_only=True)
    # False for a reducer that only selects or counts values, and so can't cause a float error.
    does_arithmetic: ClassVar[bool] = True

    @property
    def output_dtypes(self) -> tuple[np.dtype, ...]:
        """The dtype of each result."""
        return (self.result,)

    @abstractmethod
    def step(self, block: State, value: Value, *more: Value) -> State:
        """`block` with one more value. `more` has any second operand, and then any index."""

    @abstractmethod
    def finish(self, state: State, *settings: Value) -> Value:
        """The result, in any type that converts to `result`."""

    def most_accurate(self) -> "Reducer":
        """The variant whose results depend least on how the elements were grouped."""
        return self

    def is_empty(self, state: State, *settings: Value) -> Value:
        """Whether the slice had too few values, so that NumPy would warn or raise."""
        return False

    def absorb(self, block: State, *operands: Value) -> State:
        value, *more = operands
        valid = more.pop(-2 if self.indexed else -1) if self.masked else True
        valid = ~valid if self.inverts_mask else valid
        if self.skip_nan:
            valid = valid & ~np.isnan(value)
        if valid is True:
            return self.step(block, value, *more)
        return self.step_where(valid, block, value, *more)

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        """`step` where `valid` holds. A subclass may override this to use fewer selections."""
        return select(valid, self.step(block, value, *more), block)

    def results(self, state: State, *settings: Value) -> State:
        return (cast(self.finish(state, *settings), self.result),)

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        truncates = dtypes.is_inexact(self.source) and self.result.kind in "iu"
        error = self.does_arithmetic and (
            truncates or may_be_float_error(self.results(state, *settings)[0])
        )
        return self.is_empty(state, *settings), error


@dataclass(frozen=True)
class Joint(Reducer, FoldTuple):
    """Several reducers that run together, on values that `feed` derives from each element."""

    @abstractmethod
    def parts(self) -> tuple[Reducer, ...]:
        """The reducers. They see only valid elements, so they need no mask or `skip_nan`."""

    @abstractmethod
    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        """A value for each part."""

    def step(self, block: State, value: Value, *more: Value) -> State:
        fed = zip(self.blocks(block), self.feed(value, *more), strict=True)
        return self.join(part.step(own, item) for (part, own), item in fed)

    def totals(self, state: State) -> list[Value]:
        """The result of each part."""
        return [
            part.finish(own) for part, own in zip(self.parts(), self.states(state), strict=True)
        ]


def scaled(value: Value, factor: float) -> Value:
    """`value * factor`, where an infinite part of a complex value leaves the other alone."""
    if factor == 1:
        return value
    if value.dtype.kind != "c":
        return value * factor
    return paired(value.real * factor, value.imag * factor)


def zero_unless(valid: Value, value: Value, dtype: np.dtype) -> Value:
    """`value` as `dtype`, or else zero."""
    if value.dtype == dtypes.FLOAT32:
        # Choosing before it is widened takes half the instructions.
        return cast(np.where(valid, value, 0), dtype)
    return np.where(valid, cast(value, dtype), 0)


def is_double(dtype: np.dtype) -> bool:
    """Whether `dtype` has the range of float64, so that there is no wider one to compute in."""
    return dtype.kind in "fc" and dtypes.real(dtype).itemsize == 8


def is_long_integer(dtype: np.dtype) -> bool:
    """Whether `dtype` is int64 or uint64, whose values float64 may round."""
    return dtype.kind in "iu" and dtype.itemsize == 8


def origin_dtype(source: np.dtype) -> np.dtype:
    """The type in which to keep a value that others are subtracted from, without rounding it."""
    return source if is_long_integer(source) else dtypes.widest(source)


def difference(value: Value, origin: Value) -> Value:
    """`value - origin` in double precision. 64-bit integers are subtracted before they round."""
    if not is_long_integer(value.dtype):
        wide = dtypes.widest(value.dtype)
        return value.astype(wide) - origin.astype(wide)
    is_less = value < origin
    size = np.where(is_less, origin - value, value - origin).view(np.uint64).astype(np.float64)
    return np.where(is_less, -size, size)


def missing(dtype: np.dtype) -> Value:
    """NaN or NaT, as a scalar of `dtype`."""
    return np.array("NaT" if dtype.kind in "mM" else np.nan, dtype)[()]


def magnitude(value: Value) -> Value:
    """The absolute value as float64, or the larger of a complex value's two. NaN stays NaN."""
    larger = np.maximum(abs(value.real), abs(value.imag)) if value.dtype.kind == "c" else value
    return abs(larger.astype(np.float64))


def exponent_of(size: Value) -> Value:
    """The binary exponent of a `magnitude`, capped so that 2**-exponent is a normal float."""
    return np.minimum(size.view(np.int64) >> 52, 2045) - 1023


def power_of_two(exponent: Value) -> Value:
    """The float64 with this exponent, which is from -1022 to 1023."""
    return ((exponent + 1023) << 52).view(np.float64)


def times_power_of_two(value: Value, exponent: Value) -> Value:
    """`value * 2**exponent`, for any exponent and a value far from the ends of the range."""
    # Two factors span every float64, and only the second can round.
    for _ in range(2):
        part = np.minimum(np.maximum(exponent, -1022), 1023)
        value, exponent = value * power_of_two(part), exponent - part
    return value
