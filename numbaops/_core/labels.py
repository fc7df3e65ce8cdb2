"""Formulas on group codes."""

import numpy as np

from numbaops._core import dtypes
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import Coded
from numbaops._core.types import Value

# The combined key of an element that has a label outside all groups. It sorts last, as NaN does.
UNMATCHED = np.iinfo(np.int64).max


def code_dtype(count: int) -> np.dtype:
    """The type in which to number this many things."""
    return np.dtype(np.int32 if count < 1 << 31 else np.int64)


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
