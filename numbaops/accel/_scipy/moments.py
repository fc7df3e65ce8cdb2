"""`skew`, `kurtosis` and `zscore` of `scipy.stats`, and `logsumexp` and `softmax`.

SciPy has its own warnings and answers for slices that are constant, not finite or very large. Such
calls are declined.
"""

import math
import operator

import numpy as np

from numbaops._calls.common import warning
from numbaops._core.types import AnyArray, Argument
from numbaops.accel._answering import decline_options, fused, plain_array, require_c_order
from numbaops.accel._attempts import public_function, raising_float_errors
from numbaops.accel._declining import Declined

# SciPy warns if no value of a slice differs from the mean by 10 roundings. We keep clear of that.
_LEAST_ROUNDINGS = 100


def _floats(array: Argument, axis: Argument) -> np.ndarray:
    values = plain_array(array, "fd")
    if not values.dtype.isnative:
        raise Declined("another byte order")
    if type(axis) is list or axis == ():
        raise Declined("axis=")
    return values


def _reduced(name: str, values: np.ndarray, axis: Argument, **options: Argument) -> AnyArray:
    with raising_float_errors(), warning.withheld():
        return public_function(name)(values, axis, **options)


def _mean_and_std(
    values: np.ndarray, axis: Argument, prefix: str = "", ddof: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Both, with the axes kept, if SciPy's fourth powers would neither overflow nor underflow."""
    mean = _reduced(f"{prefix}mean", values, axis, keepdims=True)
    std = _reduced(f"{prefix}std", values, axis, keepdims=True, ddof=ddof)
    limits = np.finfo(values.dtype)
    least = float(limits.tiny / limits.eps) ** 0.25
    most = float(limits.max) ** 0.25 / math.sqrt(values.size / mean.size)
    is_distinct = std / (_LEAST_ROUNDINGS * limits.eps) > abs(mean) if std.max() < most else False
    if not (std.min() > least and np.all(is_distinct)):
        raise Declined("a slice that is nearly constant, very large or not finite")
    return mean, std


def _standardized(name: str, a: Argument, axis: Argument, **options: Argument) -> AnyArray:
    values = _floats(a, axis)
    require_c_order(values.ndim - 1, values[..., 0] if axis == -1 and values.ndim > 1 else values)
    _mean_and_std(values, axis)
    result = _reduced(name, values, axis, **options)
    return np.ascontiguousarray(result) if result.ndim else result


def skew(a: Argument, axis: Argument, bias: bool, nan_policy: str) -> AnyArray:
    """The skewness. SciPy's wrapper has applied `nan_policy` by now."""
    return _standardized("nanskew", a, axis, bias=bool(bias))


def kurtosis(a: Argument, axis: Argument, fisher: bool, bias: bool, nan_policy: str) -> AnyArray:
    """The kurtosis, likewise."""
    return _standardized("nankurtosis", a, axis, fisher=bool(fisher), bias=bool(bias))


def zscore(
    scores: Argument, compare: object, axis: Argument, ddof: Argument, nan_policy: str
) -> np.ndarray:
    """Each value's distance from the mean of its slice, in standard deviations."""
    decline_options(compare=None if compare is scores else compare)
    values = _floats(scores, axis)
    prefix = {"propagate": "", "raise": "", "omit": "nan"}[nan_policy]
    decline_options(ddof=None if type(ddof) is int else ddof)
    mean, std = _mean_and_std(values, axis, prefix, ddof)
    return fused((operator.truediv, (operator.sub, 0, 1), 2), values, mean, std)


def logsumexp(
    a: Argument, axis: Argument, b: object, keepdims: bool, return_sign: bool
) -> AnyArray:
    """The logarithm of a sum of exponentials, without weights."""
    decline_options(b=b, return_sign=return_sign or None)
    values = _floats(a, axis)
    require_c_order(0 if axis is None else values.ndim - np.size(axis), values)
    result = _reduced("logsumexp", values, axis, keepdims=bool(keepdims))
    if not (abs(result) < math.sqrt(np.finfo(values.dtype).max)).all():
        raise Declined("a result that is very large or not finite")
    return np.ascontiguousarray(result) if result.ndim else result


def softmax(x: Argument, axis: Argument) -> np.ndarray:
    """SciPy's own steps, with one array where it makes three."""
    values = _floats(x, axis)
    largest = _reduced("max", values, axis, keepdims=True)
    powers = fused((np.exp, (operator.sub, 0, 1)), values, largest)
    return fused((operator.itruediv, 0, 1), powers, _reduced("sum", powers, axis, keepdims=True))
