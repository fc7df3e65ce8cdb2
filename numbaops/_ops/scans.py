"""Running sums."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.reductions.tasks import Task, Types
from numbaops._calls.scans import Scan
from numbaops._core.reducers.sums import Sum
from numbaops._gradients import scans as gradients
from numbaops._ops.overloads import common


def _bind(types: Types) -> Task:
    return Task(types.make(Sum))


CUMSUM = Scan(np.cumsum, _bind, gradients=gradients.SUM)
NANCUMSUM = Scan(np.nancumsum, _bind, skips="fc", gradients=gradients.SUM)


@common.running
@public(CUMSUM)
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Result:
    """The running sum along `axis`, as `numpy.cumsum` gives it, but without error building up.

    Args:
        a: The values.
        axis: The axis to run along. With None, `a` is flattened.
        dtype: The type of the result. The default is NumPy's.
        out: An array to write the result to.

    Example:
        >>> nbo.cumsum([[1, 2], [3, 4]], axis=0)
        array([[1, 2],
               [4, 6]])
    """
    return call(CUMSUM, a, axis, dtype, out)


@common.running
@public(NANCUMSUM)
def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Result:
    """The running sum along `axis`, counting NaN as zero, as `numpy.nancumsum` gives it.

    Args:
        a: The values.
        axis: The axis to run along. With None, `a` is flattened.
        dtype: The type of the result. The default is NumPy's.
        out: An array to write the result to.

    Example:
        >>> nbo.nancumsum([1, np.nan, 3])
        array([1., 1., 4.])
    """
    return call(NANCUMSUM, a, axis, dtype, out)
