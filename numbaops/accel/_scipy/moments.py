"""`skew`, `kurtosis` and `zscore` of `scipy.stats`, and `logsumexp` and `softmax`.

SciPy has its own warnings and answers for slices that are constant, not finite or very large. Such
calls are declined.
"""

import inspect
import math
import operator
import sys
import warnings
from types import FunctionType

import numpy as np

from numbaops._calls.common import warning
from numbaops._core.types import AnyArray, Argument, Params
from numbaops.accel import _patching, _value_checks
from numbaops.accel._answering import decline_options, fused, plain_array, require_c_order
from numbaops.accel._attempts import public_function, raising_float_errors
from numbaops.accel._declining import Declined

# SciPy warns if no value of a slice differs from the mean by 10 roundings. We keep clear of that.
_LEAST_ROUNDINGS = 100
# The functions of `scipy.stats` take integers as float64.
_REALS = "fdbBhHiI"


def _checked(array: Argument, axis: Argument, dtypes: str = "fd") -> np.ndarray:
    values = plain_array(array, dtypes)
    if not values.dtype.isnative:
        raise Declined("another byte order")
    if type(axis) is list or axis == ():
        raise Declined("axis=")
    return values


def _reduced(name: str, values: np.ndarray, axis: Argument, **options: Argument) -> AnyArray:
    with raising_float_errors(), warning.withheld():
        return public_function(name)(values, axis, **options)


def _mean_and_std(
    values: np.ndarray, axis: Argument, prefix: str = "", ddof: int = 0, unused: Argument = False
) -> tuple[np.ndarray, np.ndarray]:
    """Both, with the axes kept, if SciPy's fourth powers would neither overflow nor underflow.

    `unused` marks the slices of which SciPy takes no powers.
    """
    mean = _reduced(f"{prefix}mean", values, axis, keepdims=True)
    std = _reduced(f"{prefix}std", values, axis, keepdims=True, ddof=ddof)
    limits = np.finfo(mean.dtype)
    least = float(limits.tiny / limits.eps) ** 0.25
    most = float(limits.max) ** 0.25 / math.sqrt(values.size / mean.size)
    is_distinct = std > abs(mean) * (_LEAST_ROUNDINGS * limits.eps)
    if not (unused | (is_distinct & (least < std) & (std < most))).all():
        raise Declined("a slice that is nearly constant, very large or not finite")
    return mean, std


def _standardized(name: str, a: Argument, axis: Argument, **options: Argument) -> AnyArray:
    values = _checked(a, axis, _REALS)
    require_c_order(values.ndim - 1, values[..., 0] if axis == -1 and values.ndim > 1 else values)
    _mean_and_std(values, axis)
    result = _reduced(name, values, axis, **options)
    return np.ascontiguousarray(result) if result.ndim else result


def slices_with_nans(
    hypotest_fun_in: FunctionType, args: tuple, kwds: Params, _no_deco: bool, **closure: object
) -> np.ndarray:
    """The wrapper of `skew` and `kurtosis`, which would call them for one slice at a time."""
    options = dict(kwds)
    keepdims = options.pop("keepdims", False)
    (call := inspect.signature(hypotest_fun_in).bind(*args, **options)).apply_defaults()
    a, axis, policy = (call.arguments.pop(name) for name in ("a", "axis", "nan_policy"))
    values = _checked(a, axis)
    has_slices = axis is not None and np.size(axis) < values.ndim
    if not (has_slices and policy in ("omit", "propagate") and _value_checks.has_nan(values)):
        raise Declined("it comes to us as the call that SciPy wraps")
    if _no_deco or hypotest_fun_in not in _patching.originals:
        raise Declined("SciPy's own function isn't diverted")
    counts = _reduced("nancount", values, axis, keepdims=True)
    unused = counts < (1 if policy == "omit" else values.size // counts.size)
    _mean_and_std(values, axis, "nan", unused=unused)
    flags = {name: bool(flag) for name, flag in call.arguments.items()}
    result = _reduced(f"nan{hypotest_fun_in.__name__}", values, axis, keepdims=True, **flags)
    result = np.ascontiguousarray(np.where(unused, np.nan, result))
    wrapping = sys.modules["scipy.stats._axis_nan_policy"]
    for _ in range(np.count_nonzero(unused) if policy == "omit" else 0):
        # Between here and the caller lie two frames of the gate, and the wrapper.
        warnings.warn(wrapping.too_small_nd_omit, wrapping.SmallSampleWarning, stacklevel=5)
    return result if keepdims else result.squeeze(axis)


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
    values = _checked(scores, axis, _REALS)
    prefix = {"propagate": "", "raise": "", "omit": "nan"}[nan_policy]
    decline_options(ddof=None if type(ddof) is int else ddof)
    mean, std = _mean_and_std(values, axis, prefix, ddof)
    return fused((operator.truediv, (operator.sub, 0, 1), 2), values, mean, std)


def logsumexp(
    a: Argument, axis: Argument, b: object, keepdims: bool, return_sign: bool
) -> AnyArray:
    """The logarithm of a sum of exponentials, without weights."""
    decline_options(b=b, return_sign=return_sign or None)
    values = _checked(a, axis)
    require_c_order(0 if axis is None else values.ndim - np.size(axis), values)
    result = _reduced("logsumexp", values, axis, keepdims=bool(keepdims))
    if not (abs(result) < math.sqrt(np.finfo(values.dtype).max)).all():
        raise Declined("a result that is very large or not finite")
    return np.ascontiguousarray(result) if result.ndim else result


def softmax(x: Argument, axis: Argument) -> np.ndarray:
    """SciPy's own steps, with one array where it makes three."""
    values = _checked(x, axis)
    largest = _reduced("max", values, axis, keepdims=True)
    powers = fused((np.exp, (operator.sub, 0, 1)), values, largest)
    sums = _reduced("sum", powers, axis, keepdims=True)
    return fused((operator.truediv, 0, 1), powers, sums, spare=[powers])
