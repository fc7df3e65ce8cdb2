"""Tests of each element."""

import numpy as np
from numpy.typing import DTypeLike

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.elementwise.predicates import Predicate
from numbaops._calls.entry import call
from numbaops._core import formulas
from numbaops._core.types import Argument
from numbaops._ops.overloads import common
from numbaops._ops.parameters import USUAL_ARGS

SIGNBIT = Predicate(np.signbit, formulas.signbit, blind="bu")
ISNAN = Predicate(np.isnan, np.isnan, blind="biu")
ISINF = Predicate(np.isinf, np.isinf, blind="biu")
ISFINITE = Predicate(np.isfinite, np.isfinite, blind="biu")

_ARGS = USUAL_ARGS | {
    "x": "The values.",
    "where": "A mask. Outside it `out` keeps its values, and a new result is False.",
    "casting": "As for NumPy's ufuncs.",
    "order": "The layout of the result: C, F, A or K.",
    "dtype": "Must be bool, if it is given.",
    "subok": "As in NumPy.",
    "signature": "As for NumPy's ufuncs.",
}


@common.test
@public(SIGNBIT, _ARGS)
def signbit(
    x: ArrayLike,
    /,
    out: Argument = None,
    *,
    where: ArrayLike = True,
    casting: str = "same_kind",
    order: str = "K",
    dtype: DTypeLike | None = None,
    subok: bool = True,
    signature: Argument = None,
) -> Result:
    """Whether each sign bit is set, as `numpy.signbit` says: -0.0 and negative NaNs count.

    Example:
        >>> nbo.signbit([-0.0, 0.0, -2.0])
        array([ True, False,  True])
    """
    return call(SIGNBIT, x, out, where, casting, order, dtype, subok, signature)


@common.test
@public(ISNAN, _ARGS)
def isnan(
    x: ArrayLike,
    /,
    out: Argument = None,
    *,
    where: ArrayLike = True,
    casting: str = "same_kind",
    order: str = "K",
    dtype: DTypeLike | None = None,
    subok: bool = True,
    signature: Argument = None,
) -> Result:
    """Whether each value is NaN or NaT, as `numpy.isnan` says.

    Example:
        >>> nbo.isnan([1, np.nan])
        array([False,  True])
    """
    return call(ISNAN, x, out, where, casting, order, dtype, subok, signature)


@common.test
@public(ISINF, _ARGS)
def isinf(
    x: ArrayLike,
    /,
    out: Argument = None,
    *,
    where: ArrayLike = True,
    casting: str = "same_kind",
    order: str = "K",
    dtype: DTypeLike | None = None,
    subok: bool = True,
    signature: Argument = None,
) -> Result:
    """Whether each value is infinite, as `numpy.isinf` says.

    Example:
        >>> nbo.isinf([-np.inf, np.nan])
        array([ True, False])
    """
    return call(ISINF, x, out, where, casting, order, dtype, subok, signature)


@common.test
@public(ISFINITE, _ARGS)
def isfinite(
    x: ArrayLike,
    /,
    out: Argument = None,
    *,
    where: ArrayLike = True,
    casting: str = "same_kind",
    order: str = "K",
    dtype: DTypeLike | None = None,
    subok: bool = True,
    signature: Argument = None,
) -> Result:
    """Whether each value is neither infinite, NaN nor NaT, as `numpy.isfinite` says.

    Example:
        >>> nbo.isfinite([1, np.inf, np.nan])
        array([ True, False, False])
    """
    return call(ISFINITE, x, out, where, casting, order, dtype, subok, signature)
