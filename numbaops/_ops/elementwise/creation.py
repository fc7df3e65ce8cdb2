"""New arrays like another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.elementwise.creation import EmptyLike, FullLike
from numbaops._calls.entry import call
from numbaops._core.types import Argument
from numbaops._ops.overloads import common

ShapeLike = int | Sequence[int] | None


EMPTY_LIKE = EmptyLike(np.empty_like)
ZEROS_LIKE = FullLike(np.zeros_like, 0)
ONES_LIKE = FullLike(np.ones_like, 1)
FULL_LIKE = FullLike(np.full_like)

_ARGS = {
    "dtype": "Another type for the result.",
    "order": "The layout of the result: C, F, A or K.",
    "subok": "As in NumPy.",
    "shape": "Another shape for the result.",
    "device": "Must be the array's own, if it is given.",
    "a": "The array to imitate.",
}


@common.like
@public(EMPTY_LIKE, _ARGS)
def empty_like(
    prototype: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: Argument = "K",
    subok: bool = True,
    shape: ShapeLike = None,
    *,
    device: Argument = None,
) -> Result:
    """An uninitialised array like `prototype`, as `numpy.empty_like` gives it.

    It only allocates, through the prototype's own library and on its device.

    Args:
        prototype: The array to imitate.

    Example:
        >>> nbo.empty_like([[1, 2, 3]], np.float16).nbytes
        6
    """
    return call(EMPTY_LIKE, prototype, dtype, order, subok, shape, device)


@common.like
@public(ZEROS_LIKE, _ARGS)
def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Argument = "K",
    subok: bool = True,
    shape: ShapeLike = None,
    *,
    device: Argument = None,
) -> Result:
    """An array of zeros like `a`, as `numpy.zeros_like` gives it.

    Example:
        >>> nbo.zeros_like([1.5, 2.5])
        array([0., 0.])
    """
    return call(ZEROS_LIKE, a, dtype, order, subok, shape, device)


@common.like
@public(ONES_LIKE, _ARGS)
def ones_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Argument = "K",
    subok: bool = True,
    shape: ShapeLike = None,
    *,
    device: Argument = None,
) -> Result:
    """An array of ones like `a`, as `numpy.ones_like` gives it.

    Example:
        >>> nbo.ones_like([5, 6], shape=3)
        array([1, 1, 1])
    """
    return call(ONES_LIKE, a, dtype, order, subok, shape, device)


@common.full
@public(FULL_LIKE, _ARGS)
def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Argument = "K",
    subok: bool = True,
    shape: ShapeLike = None,
    *,
    device: Argument = None,
) -> Result:
    """An array like `a`, full of `fill_value`, as `numpy.full_like` gives it.

    Args:
        fill_value: A value, or an array that broadcasts to the result.

    Example:
        >>> nbo.full_like([5, 6], 7)
        array([7, 7])
    """
    return call(FULL_LIKE, a, fill_value, dtype, order, subok, shape, device)
