"""Reductions and medians of masked arrays."""

import math
import operator
from collections.abc import Iterator
from types import FunctionType

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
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
# Above this, NumPy's float64 squares may overflow.
_LARGEST_SUM = 1e150
# A median copies about so many values at a time. That fits in the cache, and keeps threads busy.
_SLAB_SIZE = 1 << 21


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
        if type(axis) in (list, bool):
            raise Declined("axis=")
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

    def moment(self, name: str, keepdims: Argument, **options: int) -> list[np.ndarray]:
        """A mean or a variance in float64, which is 0 for too few values, and where that is so."""
        raising_float_errors()
        counts = public_function("count_nonzero")(self.is_valid, self.axes, keepdims=True)
        is_empty = np.ascontiguousarray(counts <= options.get("ddof", 0))
        with warning.withheld(), np.errstate(all="ignore"):
            values = np.ascontiguousarray(self.reduce(name, dtype=np.float64, **options))
        np.copyto(values, 0, where=is_empty)
        # NumPy masks each step that isn't finite, and it sums float32 values as float32.
        limit = float(np.finfo(np.float32).max) if self.data.dtype.char == "f" else _LARGEST_SUM
        limit /= self.data.size // values.size
        if _value_checks.has_nan(values) or self._reaches(limit):
            raise Declined("NaNs, infinities or very large values")
        keeps = keepdims is not NO_VALUE and operator.index(keepdims)
        return [x if keeps else x.squeeze(self.axes) for x in (values, is_empty)]

    def _reaches(self, limit: float) -> bool:
        """Whether a value is that large. Those under the mask often are, and don't count."""
        if self.data.dtype.kind != "f" or _value_checks.largest_magnitude(self.data) < limit:
            return False
        greatest, least = (
            public_function(name)(self.data, where=self.is_valid, initial=0)
            for name in ("nanmax", "nanmin")
        )
        return max(float(greatest), -float(least)) >= limit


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
    if _value_checks.has_nan(values):
        raise Declined("a NaN that isn't masked")
    return original(slices.condensed(values), axis, keepdims=keepdims)


def mean(self: MaskedArray, axis: Argument, keepdims: Argument, **others: Argument) -> object:
    """The method `mean`, whose division by the counts gives float64."""
    decline_options(dtype=others["dtype"], out=others["out"])
    values, is_empty = _Slices(self, axis, EXACT_IN_FLOAT64).moment("mean", keepdims)
    if not values.ndim:
        return np.ma.masked if is_empty else values[()]
    return MaskedArray(values, is_empty)


def variance(self: MaskedArray, axis: Argument, ddof: Argument, **others: Argument) -> object:
    """The method `var`, which NumPy computes in float64."""
    decline_options(dtype=others["dtype"], out=others["out"], ddof=None if ddof in (0, 1) else ddof)
    decline_options(mean=None if others["mean"] is NO_VALUE else True)
    slices = _Slices(self, axis, EXACT_IN_FLOAT64)
    values, is_empty = slices.moment("var", others["keepdims"], ddof=ddof)
    if not values.ndim:
        return np.ma.masked if is_empty else values[()]
    result: Argument = MaskedArray(values, is_empty if is_empty.any() else np.ma.nomask)
    result._update_from(self)
    return result


def median(a: MaskedArray, axis: int | None, out: object, overwrite_input: bool) -> object:
    """`np.ma.median`, once NumPy has merged the reduced axes into one."""
    decline_options(out=out, overwrite_input=overwrite_input or None)
    data, mask = data_and_mask(a, EXACT_IN_FLOAT64)
    if a.hardmask:
        raise Declined("a hard mask, which NumPy's sort leaves in place")
    if axis is None or data.ndim == 1:
        if np.isnan(result := _medians(data, mask, axis)):
            raise Declined("everything is masked")
        return result
    require_c_order(data.ndim - 1, data, *([] if mask is None else [mask]))
    axis = normalize_axis_index(axis, data.ndim)
    parts = [_medians(data[x], None if mask is None else mask[x], axis) for x in _slabs(data, axis)]
    medians = np.ascontiguousarray(np.concatenate(parts))
    if mask is None:
        return medians.view(MaskedArray)
    np.copyto(medians, 0, where=(is_empty := np.isnan(medians)))
    return MaskedArray(medians, is_empty)


def _slabs(data: np.ndarray, axis: int) -> Iterator[tuple[slice, ...]]:
    """Indices that cut the first axis other than `axis`."""
    before = (slice(None),) * (axis == 0)
    length = data.shape[len(before)]
    step = max(_SLAB_SIZE * length // data.size, 1)
    return ((*before, slice(start, start + step)) for start in range(0, length, step))


def _medians(data: np.ndarray, mask: np.ndarray | None, axis: int | None) -> np.ndarray:
    """The medians of the unmasked values, with NaN where there are none. Raises `Declined`."""
    values = with_gaps(data, mask)
    if data.dtype.kind == "f":
        # A NaN that isn't masked spreads, and NumPy confuses an infinity with a masked place.
        masked = 0 if mask is None else np.count_nonzero(mask)
        if public_function("nancount")(values) + masked < data.size:
            raise Declined("a NaN that isn't masked")
        guards.check_interpolation(values)
    with raising_float_errors():
        medians = public_function("nanmedian")(values, axis, min_count=1)
    guards.check_zeros(values, medians)
    return medians
