"""Reductions and medians of masked arrays."""

import math
import operator
from types import FunctionType

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.ma import MaskedArray

from numbaops._calls.common import warning
from numbaops._calls.common.arguments import NO_VALUE
from numbaops._core.types import Argument
from numbaops.accel import _value_checks
from numbaops.accel._answering import decline_options, fused, plain_array, require_c_order
from numbaops.accel._attempts import public_function, raising_float_errors
from numbaops.accel._declining import Declined
from numbaops.accel._numpy import guards

# float64 holds every value of these types.
EXACT_IN_FLOAT64 = "fdbBhHiI"
# NumPy builds the result in several passes over it, so shorter slices would gain nothing.
_SHORTEST_SLICE = 4


def data_and_mask(array: Argument, dtypes: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The data of a masked array that is no subclass, and its mask if it has one."""
    if type(array) is not MaskedArray:
        raise Declined(f"a {type(array).__name__}")
    mask = np.ma.getmask(array)
    return plain_array(array.data, dtypes), None if mask is np.ma.nomask else np.asarray(mask)


def with_gaps(data: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """The data with NaN in the masked places. That makes integers float64."""
    return data if mask is None else fused((np.where, 0, 1, 2), mask, np.nan, data)


class _Slices:
    """The slices of a masked array that a reduction takes. Raises `Declined`."""

    def __init__(self, array: MaskedArray, axis: Argument, dtypes: str) -> None:
        self.data, mask = data_and_mask(array, dtypes)
        if mask is None:
            raise Declined("it has no mask, and comes to us as NumPy's call")
        if type(axis) is list:
            raise Declined("a list as axis")
        self.mask, ndim = mask, self.data.ndim
        self.axes = normalize_axis_tuple(range(ndim) if axis is None else axis, ndim)
        require_c_order(ndim - len(self.axes), self.data, mask)
        if math.prod(self.data.shape[k] for k in self.axes) < _SHORTEST_SLICE:
            raise Declined("very short slices")
        self.is_valid = fused((operator.invert, 0), mask)

    def reduce(self, name: str, **options: Argument) -> np.ndarray:
        """One of our reductions of the unmasked values, with the reduced axes kept."""
        with raising_float_errors():
            function = public_function(name)
            return function(self.data, self.axes, keepdims=True, where=self.is_valid, **options)

    def condensed(self, values: np.ndarray) -> MaskedArray:
        """An array with one value per slice, of which NumPy's own method builds the result."""
        is_empty = public_function("all")(self.mask, self.axes, keepdims=True)
        return MaskedArray(np.ascontiguousarray(values), np.ascontiguousarray(is_empty))


def total(
    self: MaskedArray, axis: Argument, dtype: Argument, out: object, keepdims: Argument
) -> object:
    """The method `sum`."""
    decline_options(dtype=dtype, out=out)
    slices = _Slices(self, axis, "fd")
    return slices.condensed(slices.reduce("sum")).sum(axis, keepdims=keepdims)


def extreme(
    original: FunctionType,
    self: MaskedArray,
    axis: Argument,
    out: object,
    fill_value: object,
    keepdims: Argument,
) -> object:
    """The methods `min` and `max`."""
    decline_options(out=out, fill_value=fill_value)
    name, slices = original.__name__, _Slices(self, axis, EXACT_IN_FLOAT64 + "lLqQ")
    neutral = np.ma.minimum_fill_value if name == "min" else np.ma.maximum_fill_value
    values = slices.reduce(name, initial=neutral(self))
    guards.check_zeros(slices.data, values)
    return original(slices.condensed(values), axis, keepdims=keepdims)


def variance(self: MaskedArray, axis: Argument, ddof: Argument, **others: Argument) -> object:
    """The method `var`, which NumPy computes in float64."""
    decline_options(dtype=others["dtype"], out=others["out"], ddof=None if ddof in (0, 1) else ddof)
    decline_options(mean=None if others["mean"] is NO_VALUE else True)
    slices = _Slices(self, axis, EXACT_IN_FLOAT64)
    counts = public_function("count_nonzero")(slices.is_valid, slices.axes, keepdims=True)
    is_empty = np.ascontiguousarray(counts <= ddof)
    with warning.withheld(), np.errstate(all="ignore"):
        values = slices.reduce("var", dtype=np.float64, ddof=ddof)
    values = np.ascontiguousarray(np.where(is_empty, 0.0, values))
    # NumPy masks a step that overflows, and it sums float32 values as float32.
    if not (values < np.finfo(np.float32).max).all() or _may_overflow(slices):
        raise Declined("NaNs, infinities or very large values")
    if others["keepdims"] is NO_VALUE or not others["keepdims"]:
        values, is_empty = values.squeeze(slices.axes), is_empty.squeeze(slices.axes)
    if not values.ndim:
        return np.ma.masked if is_empty else values[()]
    result: Argument = MaskedArray(values, is_empty if is_empty.any() else np.ma.nomask)
    result._update_from(self)
    return result


def _may_overflow(slices: _Slices) -> bool:
    """Whether NumPy's sums, or its squares of the values under the mask, might overflow."""
    largest = _value_checks.largest_magnitude(slices.data)
    return largest * slices.data.size > float(np.finfo(np.float32).max)


def median(a: MaskedArray, axis: int | None, out: object, overwrite_input: bool) -> object:
    """`np.ma.median`, once NumPy has merged the reduced axes into one."""
    decline_options(out=out, overwrite_input=overwrite_input or None)
    data, mask = data_and_mask(a, "fd")
    if a.hardmask:
        raise Declined("a hard mask, which NumPy's sort leaves in place")
    is_whole = axis is None or data.ndim == 1
    require_c_order(0 if is_whole else data.ndim - 1, data, *([] if mask is None else [mask]))
    values = with_gaps(data, mask)
    # A NaN that isn't masked spreads, and an infinity is confused with what fills a masked place.
    masked = 0 if mask is None else np.count_nonzero(mask)
    if public_function("nancount")(values) + masked < data.size:
        raise Declined("a NaN that isn't masked")
    if masked == data.size:
        raise Declined("everything is masked")
    guards.check_interpolation(values)
    with raising_float_errors():
        medians = public_function("nanmedian")(values, axis, min_count=1)
    guards.check_zeros(values, medians)
    if is_whole:
        return medians
    medians = np.ascontiguousarray(medians)
    if mask is None:
        return medians.view(MaskedArray)
    np.copyto(medians, 0, where=(is_empty := np.isnan(medians)))
    return MaskedArray(medians, is_empty)
