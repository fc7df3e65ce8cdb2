"""Running sums, products and extremes, and the lengths of runs."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.reductions.tasks import Task, Types
from numbaops._calls.scans import Scan
from numbaops._core import dtypes
from numbaops._core.reducers.cumulative import RunLength, RunningProduct
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.reducers.sums import Product, Sum
from numbaops._core.types import Argument
from numbaops._gradients import scans as gradients
from numbaops._ops.overloads import common
from numbaops._ops.parameters import USUAL_ARGS


def _bind_sum(types: Types) -> Task:
    return Task(types.make(Sum))


def _bind_product(types: Types) -> Task:
    is_real = dtypes.kind(types.result) == "f" and types.source.kind != "c"
    return Task(types.make(RunningProduct if is_real else Product))


def _bind_extreme(largest: bool, types: Types) -> Task:
    return Task(types.make(Extreme, largest=largest))


def _accumulate(ufunc: np.ufunc, a: Argument, axis: int | None, **options: Argument) -> Any:
    """`ufunc.accumulate`, which reads `axis` as `np.cumsum` does."""
    a = np.ravel(a) if axis is None else np.atleast_1d(a)
    return ufunc.accumulate(a, operator.index(0 if axis is None else axis), **options)


def _extreme(name: str, ufunc: np.ufunc, largest: bool) -> Scan:
    def reference(a: Argument, axis: int | None = None, **options: Argument) -> Any:
        return _accumulate(ufunc, a, axis, **options)

    reference.__name__, bind = name, functools.partial(_bind_extreme, largest)
    rules = gradients.MAXIMUM if largest else gradients.MINIMUM
    return Scan(reference, bind, skips="fcmM" if name.startswith("nan") else "", gradients=rules)


def _run_length(flags: Argument, axis: int | None = None, out: Argument = None) -> Any:
    flags = np.asarray(flags).astype(bool)
    total = _accumulate(np.add, flags, axis, dtype=np.int64)
    at_last_false = _accumulate(np.maximum, total * ~flags.reshape(total.shape), axis)
    return np.subtract(total, at_last_false, out=out)


CUMSUM = Scan(np.cumsum, _bind_sum, gradients=gradients.SUM)
NANCUMSUM = Scan(np.nancumsum, _bind_sum, skips="fc", gradients=gradients.SUM)
CUMPROD = Scan(np.cumprod, _bind_product, gradients=gradients.PRODUCT)
NANCUMPROD = Scan(np.nancumprod, _bind_product, skips="fc", gradients=gradients.PRODUCT)
CUMMAX, NANCUMMAX = _extreme("cummax", np.maximum, True), _extreme("nancummax", np.fmax, True)
CUMMIN, NANCUMMIN = _extreme("cummin", np.minimum, False), _extreme("nancummin", np.fmin, False)
RUN_LENGTH = Scan(_run_length, lambda types: Task(types.make(RunLength)))

_ARGS = USUAL_ARGS | {
    "axis": "The axis to run along. With None, `a` is flattened.",
}


@common.running
@public(CUMSUM, _ARGS)
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Result:
    """The running sum along `axis`, as `numpy.cumsum` gives it, but without error building up.

    Example:
        >>> nbo.cumsum([[1, 2], [3, 4]], axis=0)
        array([[1, 2],
               [4, 6]])
    """
    return call(CUMSUM, a, axis, dtype, out)


@common.running
@public(NANCUMSUM, _ARGS)
def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Result:
    """The running sum along `axis`, counting NaN as zero, as `numpy.nancumsum` gives it.

    Example:
        >>> nbo.nancumsum([1, np.nan, 3])
        array([1., 1., 4.])
    """
    return call(NANCUMSUM, a, axis, dtype, out)


@common.running
@public(CUMPROD, _ARGS)
def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Result:
    """The running product along `axis`, as `numpy.cumprod` gives it.

    A product that overflows or underflows doesn't spoil the later ones that are in range.

    Example:
        >>> nbo.cumprod([1, 2, 3, 4])
        array([ 1,  2,  6, 24])
    """
    return call(CUMPROD, a, axis, dtype, out)


@common.running
@public(NANCUMPROD, _ARGS)
def nancumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Result:
    """The running product along `axis`, counting NaN as one, as `numpy.nancumprod` gives it.

    Example:
        >>> nbo.nancumprod([2, np.nan, 3])
        array([2., 2., 6.])
    """
    return call(NANCUMPROD, a, axis, dtype, out)


@common.rearranged
@public(CUMMAX, _ARGS)
def cummax(a: ArrayLike, axis: int | None = None, *, out: Any = None) -> Result:
    """The largest value so far along `axis`, as `numpy.maximum.accumulate` gives it.

    Example:
        >>> nbo.cummax([1, 3, 2, np.nan, 5])
        array([ 1.,  3.,  3., nan, nan])
    """
    return call(CUMMAX, a, axis, out)


@common.rearranged
@public(NANCUMMAX, _ARGS)
def nancummax(a: ArrayLike, axis: int | None = None, *, out: Any = None) -> Result:
    """The largest value so far, skipping NaN and NaT, as `numpy.fmax.accumulate` gives it.

    Example:
        >>> nbo.nancummax([np.nan, 3, 2, np.nan, 5])
        array([nan,  3.,  3.,  3.,  5.])
    """
    return call(NANCUMMAX, a, axis, out)


@common.rearranged
@public(CUMMIN, _ARGS)
def cummin(a: ArrayLike, axis: int | None = None, *, out: Any = None) -> Result:
    """The smallest value so far along `axis`, as `numpy.minimum.accumulate` gives it.

    Example:
        >>> nbo.cummin([4, 2, 3, 1])
        array([4, 2, 2, 1])
    """
    return call(CUMMIN, a, axis, out)


@common.rearranged
@public(NANCUMMIN, _ARGS)
def nancummin(a: ArrayLike, axis: int | None = None, *, out: Any = None) -> Result:
    """The smallest value so far, skipping NaN and NaT, as `numpy.fmin.accumulate` gives it.

    Example:
        >>> nbo.nancummin([4, np.nan, 5, 1])
        array([4., 4., 4., 1.])
    """
    return call(NANCUMMIN, a, axis, out)


@common.lengths
@public(RUN_LENGTH, _ARGS)
def run_length(flags: ArrayLike, axis: int | None = None, *, out: Any = None) -> Result:
    """How many places in a row have been true so far along `axis`, as int64, and 0 where false.

    Args:
        flags: Booleans. Other values are true unless they are zero, so NaN is true.
        axis: The axis to run along. With None, `flags` is flattened.

    Example:
        >>> nbo.run_length([True, True, False, True])
        array([1, 2, 0, 1])
    """
    return call(RUN_LENGTH, flags, axis, out)
