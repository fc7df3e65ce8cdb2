"""Formulas on group codes, and the adaptor for segmented scans."""

from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State, select
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import Coded
from numbaops._core.stages import Adaptor
from numbaops._core.types import Value

# The combined key of an element that has a label outside all groups. It sorts last, as NaN does.
UNMATCHED = np.iinfo(np.int64).max


def code_dtype(count: int) -> np.dtype:
    """The type in which to number this many things."""
    return np.dtype(np.int32 if count <= np.iinfo(np.int32).max else np.int64)


def numbering(coded: Coded, otherwise: int) -> tuple[Value, ...]:
    """The arguments of `evaluate` for each element's group, or `otherwise` if it has none."""
    offset = np.array(coded.offset, dtypes.native(coded.codes.dtype))
    formula = Formula(_number, code_dtype(coded.count))
    return formula, coded.codes, offset, np.array(coded.count), np.array(otherwise)


def _number(code: Value, offset: Value, count: Value, otherwise: Value) -> Value:
    number = code.astype(np.int64) - offset.astype(np.int64)
    return np.where((number >= 0) & (number < count), number, otherwise)


def combined(major: Value, minor: Value, count: Value, otherwise: Value) -> Value:
    """A key that sorts as a pair of numbers does, unless one is -1. `minor` is one of `count`."""
    return np.where((major < 0) | (minor < 0), otherwise, major.astype(np.int64) * count + minor)


def if_member(value: Value, number: Value, count: Value, otherwise: Value) -> Value:
    """`value`, in the type of `otherwise`, if its element is in one of `count` groups."""
    return np.where(number < count, value.astype(otherwise.dtype), otherwise)


@dataclass(frozen=True)
class Restarting(Adaptor):
    """A segmented scan over adjacent groups. One more input is true where a group begins.

    Where `inner` wants an index, that is an input too, since its elements have been moved.
    """

    indexed = False
    commutes = False

    def start(self) -> State:
        return np.False_, *self.inner.identity()

    def absorb(self, block: State, *operands: Value) -> State:
        *values, begins = operands
        own = self.inner.widen(self.inner.absorb(self.inner.start(), *values))
        return self.merge(block, (begins, *own))

    def widen(self, block: State) -> State:
        return block

    def merge(self, earlier: State, later: State) -> State:
        both = self.inner.merge(earlier[1:], later[1:])
        return earlier[0] | later[0], *select(later[0], later[1:], both)

    def results(self, state: State, *settings: Value) -> State:
        return self.inner.results(state[1:], *settings)

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        return self.inner.warning_flags(state[1:], *settings)

    def decided(self, state: State) -> Value:
        return None

    def out_of_range(self, state: State, *settings: Value) -> Value:
        return self.inner.out_of_range(state[1:], *settings)
