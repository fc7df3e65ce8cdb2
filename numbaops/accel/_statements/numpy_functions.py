"""NumPy's Python functions that are mostly arithmetic on temporaries.

Most need no twin. Their gate only waits for large arrays, and then has their statements rewritten.
A rewritten statement keeps NumPy's bits, so the two that end in a float sum are answered here.
"""

import itertools
import sys
from types import FunctionType
from typing import NoReturn

import numpy as np
from numpy import ndarray

from numbaops._core.types import AnyArray, Argument
from numbaops._fusion.statement import Statement
from numbaops.accel import _answering, _attempts, _patching, _value_checks
from numbaops.accel._declining import REFUSED, Declined
from numbaops.accel._statements import loading, reductions

_SQUARES, _MAGNITUDES = Statement((np.square, 0)), Statement((np.absolute, 0))
# With more variables than this, one matrix product is quicker than a pass for each pair.
_MOST_VARIABLES = 3


def rewrite(original: FunctionType, /, **values: object) -> NoReturn:
    """Replace the function's gate by sites, from its next call on."""
    original.__code__ = loading.rewritten_function(_patching.originals[original])
    raise Declined("its statements are accelerated from its next call on")


def nan_to_num(x: ndarray, copy: object, nan: object, posinf: object, neginf: object) -> ndarray:
    """The answer to NumPy's function, whose masked copies no rewriting would reach."""
    is_usual = copy is True and repr(nan) == "0.0" and posinf is neginf is None
    if not (is_usual and type(x) is ndarray and x.dtype.kind == "f"):
        raise Declined("options, or values that aren't real floats")
    return _answering.fused((np.nan_to_num, 0), x)


def norm(x: ndarray, ord: Argument, axis: object, keepdims: object) -> AnyArray:
    """The lengths of vectors along an axis. That of a whole array is one product, in BLAS."""
    x, total = _answering.plain_array(x, "fd"), reductions.twin(np.add.reduce)
    if type(axis) is not int or not (ord is None or (type(ord) is int and ord in (1, 2))):
        raise Declined("a norm other than those of order 1 and 2 along one axis")
    options = {"axis": axis, "keepdims": keepdims}
    sums = total and total.fused(_MAGNITUDES if ord == 1 else _SQUARES, [x], options, 0)
    if sums is None:
        raise Declined(REFUSED)
    return sums if ord == 1 else np.sqrt(sums)


def cov(
    m: ndarray, y: Argument, rowvar: object, bias: object, ddof: object, **options: object
) -> ndarray:
    """The covariances of unweighted variables. `np.corrcoef` calls this too."""
    _answering.decline_options(**options)
    if type(rowvar) not in (bool, int) or type(bias) not in (bool, int):
        raise Declined("options that aren't plain")
    if ddof is not None and type(ddof) is not int:
        raise Declined("ddof=")
    tables = [_answering.plain_array(x, "?bBhHiIlLqQfd") for x in (m, y) if x is not None]
    if any(x.ndim > 2 or (x.ndim == 2 and 1 in x.shape) for x in tables):
        raise Declined("such a shape")
    tables = [np.atleast_2d(x if rowvar else x.T) for x in tables]
    is_few = sum(map(len, tables)) <= _MOST_VARIABLES
    if y is not None and not is_few:
        raise Declined("many variables in two arrays")
    size, ddof = tables[0].shape[1], int(not bias) if ddof is None else ddof
    if tables[-1].shape[1] != size:
        raise Declined("it raises ValueError")
    # NumPy passes NaNs on, and warns of infinities and of products that overflow.
    for x in tables:
        span = 2 * _value_checks.largest_magnitude(x, skip_nan=False)
        if not (ddof < size and span * span * size < sys.float_info.max):
            raise Declined("NumPy warns here, or the data has NaNs")
    with _attempts.raising_float_errors():
        return (_by_pairs(tables, ddof) if is_few else _by_product(tables[0], ddof)).squeeze()


def _by_pairs(tables: list[ndarray], ddof: int) -> ndarray:
    rows = [np.asarray(row, float) for table in tables for row in table]
    result = np.empty((len(rows), len(rows)))
    for i, j in itertools.combinations_with_replacement(range(len(rows)), 2):
        pair = rows[i], rows[j]
        result[i, j] = result[j, i] = _attempts.public_function("nancov")(*pair, ddof=ddof)
    return result


def _by_product(table: ndarray, ddof: int) -> ndarray:
    """NumPy's own steps, except that one kernel copies, converts and centres the data."""
    means = _attempts.public_function("mean")(table, 1, float, keepdims=True)
    centred = _answering.fused((np.subtract, 0, 1), table, means)
    result = np.dot(centred, centred.T)
    result *= 1 / (table.shape[1] - ddof)
    return result
