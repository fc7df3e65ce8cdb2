"""Sigma clipping and the median absolute deviation.

Our kernel finds the least and the greatest value that clipping keeps. astropy takes those as its
bounds, and builds the masks and the warnings itself.
"""

import math
import numbers
import operator
from collections.abc import Callable
from types import FunctionType

import numpy as np
from astropy.stats import SigmaClip
from astropy.units import Quantity

from numbaops._calls.common import warning
from numbaops._calls.common.backends import cpu
from numbaops._core import dtypes
from numbaops._core.robust import Clipping
from numbaops._core.types import Argument, Params
from numbaops._fusion import expression
from numbaops.accel import _value_checks
from numbaops.accel._answering import decline_options, plain_array, require_c_order, with_globals
from numbaops.accel._attempts import public_function, raising_float_errors
from numbaops.accel._declining import Declined
from numbaops.accel._masked.reductions import EXACT_IN_FLOAT64, data_and_mask, with_gaps
from numbaops.accel._numpy import guards

_REALS = EXACT_IN_FLOAT64 + "lLqQ"
# Above this, bottleneck's sum of squares may overflow.
_LARGEST_STATISTIC = 1e140


def _read(data: Argument) -> tuple[np.ndarray, np.ndarray | None]:
    """The values of a plain or masked array or a quantity, and any mask. Raises `Declined`."""
    if isinstance(data, np.ma.MaskedArray):
        return data_and_mask(data, _REALS)
    return plain_array(data.value if type(data) is Quantity else data, _REALS), None


def _float_type(values: np.ndarray) -> np.dtype:
    return dtypes.native(values.dtype) if values.dtype.kind == "f" else dtypes.FLOAT64


def _check_clipping(clipper: SigmaClip, values: np.ndarray, working: np.dtype) -> None:
    """Decline settings that we lack, and values that astropy's `working` type can't square."""
    decline_options(grow=clipper.grow or None)
    if type(clipper) is not SigmaClip:
        raise Declined("a subclass of SigmaClip")
    if clipper.cenfunc not in ("median", "mean") or clipper.stdfunc not in ("std", "mad_std"):
        raise Declined("a function of the caller's")
    for sigma in clipper.sigma_lower, clipper.sigma_upper:
        if not (isinstance(sigma, numbers.Real) and 1 < float(sigma) < 1e6):
            raise Declined("a sigma of 1 or less, or one that is no ordinary number")
    # As with such a sigma, a round could reject every value. What follows depends on the version.
    if (clipper.cenfunc, clipper.stdfunc) == ("mean", "mad_std"):
        raise Declined("the mean as the centre of mad_std")
    rounds = clipper.maxiters
    if not (rounds == np.inf or (isinstance(rounds, int | np.integer) and 0 < rounds < 2**31)):
        raise Declined("maxiters=")
    # This declines an `np.errstate` that would notice the steps that we skip.
    raising_float_errors()
    if values.dtype.itemsize == working.itemsize:
        limit = math.sqrt(float(np.finfo(working).max) / values.size) / 2
        limit = limit if values.dtype.kind == "f" else dtypes.EXACT_BELOW
        if _value_checks.largest_magnitude(values) >= limit:
            raise Declined("an infinity, or very large values")


def _kept_range(
    clipper: SigmaClip, values: np.ndarray, axis: int, *, readmits: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value that stays in each slice, or NaN if it has no values."""
    statistic = Clipping(
        _float_type(values), clipper.cenfunc == "mean", clipper.stdfunc == "mad_std"
    )
    limits = clipper.sigma_lower, clipper.sigma_upper, clipper.maxiters, readmits
    settings = np.array(limits, np.float64)
    _, bounds = cpu.robust(values, settings, axes=(axis % values.ndim,), statistic=statistic)
    least, greatest = (bound.squeeze(axis) for bound in bounds)
    return least, greatest


def clip_slices(
    original: FunctionType,
    self: SigmaClip,
    data: Argument,
    axis: Argument,
    masked: bool,
    return_bounds: bool,
    copy: bool,
) -> object:
    """Clipping along axes: astropy's method, with our kernel in place of its C function."""
    decline_options(return_bounds=return_bounds or None)
    values, mask = _read(data)
    _check_clipping(self, values, dtypes.FLOAT64)

    def bounds(array: np.ndarray, is_masked: np.ndarray, *settings: object, axis: int) -> object:
        array = np.asarray(array)
        array = array if mask is None else with_gaps(array, is_masked)
        return _kept_range(self, array, axis, readmits=True)

    if mask is not None and not values.dtype.isnative:
        raise Declined("masked values in another byte order")
    clip = with_globals(original, _sigma_clip_fast=bounds)
    if not (
        copy and type(data) is np.ndarray and data.dtype.kind == "f" and data.flags.c_contiguous
    ):
        return clip(self, data, axis, masked, False, copy)
    # Filling new memory takes as long as the clipping, unless all threads share it.
    expression.copy(data, own := np.empty_like(data))
    result = clip(self, own, axis, masked, False, False)
    if masked:
        result._sharedmask = False
    return result


class _OneRound(SigmaClip):
    """Clips a whole array in a single round, whose bounds are the outcome of all the rounds."""

    def __init__(self, clipper: SigmaClip, *, readmits: bool) -> None:
        super().__init__(maxiters=1)
        self._clipper, self._readmits = clipper, readmits

    def _compute_bounds(self, data: np.ndarray, axis: None = None) -> None:
        bounds = _kept_range(self._clipper, np.asarray(data), 0, readmits=self._readmits)
        self._min_value, self._max_value = (
            bound << data.unit if isinstance(data, Quantity) else bound for bound in bounds
        )


def _whole(data: Argument, clipper: SigmaClip) -> np.ndarray:
    """All the values, with NaN for those that are masked. Raises `Declined`."""
    values, mask = _read(data)
    if mask is None and isinstance(data, np.ma.MaskedArray):
        raise Declined("a masked array without a mask")
    unmasked = with_gaps(values, mask)
    # Integers are checked before they are rounded. Under a mask, floats are often very large.
    _check_clipping(clipper, unmasked if values.dtype.kind == "f" else values, _float_type(values))
    return unmasked


def clip_whole(
    original: FunctionType,
    self: SigmaClip,
    data: Argument,
    masked: bool,
    return_bounds: bool,
    copy: bool,
) -> object:
    """Clipping without an axis: astropy's method, in a single round."""
    decline_options(return_bounds=return_bounds or None)
    if public_function("allnan")(_whole(data, self)):
        raise Declined("no values")
    return original(_OneRound(self, readmits=bool(masked)), data, masked, False, copy)


def clipped_stats(
    data: Argument,
    mask: Argument,
    mask_value: object,
    std_ddof: Argument,
    axis: object,
    **settings: Argument,
) -> tuple[np.generic, ...]:
    """`sigma_clipped_stats` without an axis."""
    if axis is not None or mask_value is not None or type(data) is Quantity:
        raise Declined("it comes to us as the call of SigmaClip")
    if mask is not None:
        data = np.ma.MaskedArray(data, plain_array(mask, "?"))
    clipper = SigmaClip(**settings)
    values = _whole(data, clipper)
    names = "sigma_lower", "sigma_upper", "cenfunc", "stdfunc"
    options = {name: getattr(clipper, name) for name in names}
    options["maxiters"] = None if clipper.maxiters == np.inf else clipper.maxiters
    with warning.withheld():
        stats = public_function("sigma_clipped_stats")(values, **options)
    if np.isnan(stats.mean):
        raise Declined("no values")
    if std_ddof != 0:
        least, greatest = _kept_range(clipper, values.ravel("K"), 0, readmits=False)
        count = int(np.count_nonzero((values >= least) & (values <= greatest)))
        if count <= operator.index(std_ddof):
            raise Declined("too few values are left")
        stats = stats._replace(std=stats.std * math.sqrt(count / (count - int(std_ddof))))
    masked = np.count_nonzero(np.ma.getmask(data))
    if public_function("nancount")(values) + masked < values.size:
        # This makes astropy issue its own warning of invalid values.
        SigmaClip(cenfunc=np.max, stdfunc=np.max)(np.array([np.nan, 0.0]), masked=False)
    return tuple(stats)


def median_deviation(data: Argument, axis: Argument, func: object, ignore_nan: bool) -> object:
    """`median_absolute_deviation`, which `mad_std` scales."""
    decline_options(func=func)
    values = plain_array(data, EXACT_IN_FLOAT64)
    if values.dtype.kind == "f":
        guards.check_interpolation(values)
        if not ignore_nan and _value_checks.has_nan(values):
            raise Declined("a NaN")
    return _in_c_order(public_function("nanmad"), values, axis)


def nan_statistic(
    function: Callable[..., object], array: Argument, axis: Argument, kwargs: Params
) -> object:
    """A statistic of float64 values that astropy would give to bottleneck."""
    values, name = plain_array(array, "d"), function.__name__
    if not values.dtype.isnative:
        raise Declined("bottleneck gives this byte order to NumPy")
    if name == "nanmedian":
        guards.check_interpolation(values)
    options = {} if name == "nansum" else {"min_count": math.floor(kwargs.get("ddof", 0)) + 1}
    result = _in_c_order(public_function(name), values, axis, **options, **kwargs)
    if (abs(result) > _LARGEST_STATISTIC).any():
        raise Declined("an infinity, or very large values")
    guards.check_zeros(values, result)
    return result


def _in_c_order(
    function: Callable[..., Argument], values: np.ndarray, axis: Argument, **options: object
) -> Argument:
    """One of our reductions, unless it warns or the library's result might have another layout."""
    if type(axis) is list or axis == ():
        raise Declined("axis=")
    require_c_order(0 if axis is None else values.ndim - np.size(axis), values)
    with raising_float_errors(), warning.withheld() as withheld:
        result = function(values, axis, **options)
    if withheld:
        raise Declined("a slice without values")
    return np.ascontiguousarray(result) if result.ndim else result
