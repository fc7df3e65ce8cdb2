"""Telling whether only the interpreter's stack holds an operand.

Its reference count says so, if the operand has just been computed. One that was loaded may be a
variable's only reference, which the stack borrows from Python 3.14 on. The counts differ between
versions of Python, so each is measured on a method like the real one.
"""

import sys
from typing import Any

import numpy as np


class _Counter:
    def __add__(self, other: object) -> int:
        return sys.getrefcount(other)

    def __setitem__(self, counts: list[int], value: object) -> None:
        counts.append(sys.getrefcount(value))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> tuple[int, int]:
        return sys.getrefcount(inputs[0]), sys.getrefcount(inputs[1])


def _counts() -> list[int]:
    counts = [_Counter() + _Counter()]
    _Counter()[counts] = _Counter()
    return [*counts, *(np.empty(1) + _Counter())]  # type: ignore[operator]


# For an operand of an operator's method, the value given to `__setitem__`, and the plain left and
# the deferred right operand of an operator that reaches `__array_ufunc__`.
OF_OPERAND, OF_ASSIGNED, OF_PLAIN_LEFT, OF_DEFERRED_RIGHT = _counts()
