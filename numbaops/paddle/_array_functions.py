"""Paddle's functions that also take a NumPy array, and make a tensor of it."""

from typing import Any

import numpy as np

from numbaops._core.types import Argument
from numbaops._ops.elementwise import creation
from numbaops.paddle import _functions
from numbaops.paddle._tensors import to_tensor
from numbaops.paddle._types import dtype_of


def _converted(x: Argument) -> Any:
    return to_tensor(x) if isinstance(x, np.ndarray) else x


def sign(x: Argument, name: str | None = None) -> Any:
    """-1, 0 or 1 for each element, in the dtype of `x`, which may also be a NumPy array."""
    return _functions.sign(_converted(x))


def empty_like(x: Argument, dtype: Argument = None, name: str | None = None) -> Any:
    """An uninitialised tensor like `x`, which may also be a NumPy array. `dtype` can't be uint8."""
    if dtype is not None and (dtype := dtype_of(dtype)) == np.uint8:
        raise TypeError("the dtype of empty_like can't be uint8")
    return creation.empty_like(_functions.checked("empty_like", _converted(x)), dtype)
