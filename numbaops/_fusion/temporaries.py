"""Telling whether only the interpreter's stack holds an operand, by its reference count.

The counts differ between versions of Python, so each is measured on a method like the real one.
A count of 0 means that a named operand can't be told from a temporary.
"""

import sys
from typing import Any

import numpy as np


class _Counter:
    def __add__(self, other: object) -> tuple[int, int]:
        return sys.getrefcount(self), sys.getrefcount(other)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> tuple[int, int]:
        return sys.getrefcount(inputs[0]), sys.getrefcount(inputs[1])

    def __setitem__(self, key: list[int], value: object) -> None:
        key.append(sys.getrefcount(value))


def _counts() -> list[int]:
    counter, array, assigned = _Counter(), np.empty(1), list[int]()
    counter[assigned] = _Counter()
    counter[assigned] = array
    pairs = [
        _Counter() + counter,
        assigned,
        *zip(np.empty(1) + _Counter(), array + counter, strict=True),
    ]
    return [unnamed if named > unnamed else 0 for unnamed, named in pairs]


# For an operand of an operator's method, the value given to `__setitem__`, and the plain left and
# the deferred right operand of an operator that reaches `__array_ufunc__`.
OF_OPERAND, OF_ASSIGNED, OF_PLAIN_LEFT, OF_DEFERRED_RIGHT = _counts()
