"""The rank, extreme and uniform filters of `scipy.ndimage`, as centred moving windows."""

import math
import numbers
import operator
from types import FunctionType

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._calls import rehearsal
from numbaops._core import dtypes
from numbaops._core.types import Argument
from numbaops._cpu.compile.jit import NotCompiled
from numbaops.accel import _value_checks
from numbaops.accel._answering import decline_options, plain_array
from numbaops.accel._attempts import public_function, raising_float_errors
from numbaops.accel._declining import Declined

# SciPy filters 64-bit integers as float64, and rounds an integer mean after each axis.
_FLOATS, _REALS = "fd", "fd?bBhHiI"
# `np.pad`'s name for each of the modes.
_PADDING: dict[str, Argument] = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge"}
_PADDING |= {"wrap": "wrap", "constant": "constant"}
_SYNONYMS = {"grid-mirror": "reflect", "grid-wrap": "wrap"}


def _per_axis(value: Argument, count: int) -> list[Argument]:
    values = [value] * count if np.ndim(value) == 0 else list(value)
    if len(values) != count:
        raise Declined("a sequence of the wrong length")
    return values


def _result_type(output: Argument, values: np.ndarray) -> np.dtype:
    """The dtype of `output`, if that holds each value and SciPy would only write to it."""
    if output is None:
        return dtypes.native(values.dtype)
    if type(output) is np.ndarray:
        overlaps = output is not values and np.may_share_memory(output, values)
        if overlaps or output.shape != values.shape or not output.flags.carray:
            raise Declined("output=")
    elif not isinstance(output, type | np.dtype):
        raise Declined("output=")
    dtype = output.dtype if type(output) is np.ndarray else np.dtype(output)
    if not (dtype.isnative and np.can_cast(values.dtype, dtype)):
        raise Declined(f"output of dtype {dtype}")
    return dtype


class _Box:
    """A filter's input and its window along each axis that it moves on. Raises `Declined`.

    Our windows are centred and have no constant mode, so for other filters the input is padded.
    """

    def __init__(self, input: Argument, accepted: str, **given: Argument) -> None:
        decline_options(structure=given.get("structure"))
        values, size, self.output = plain_array(input, _REALS), given["size"], given["output"]
        self.dtype = _result_type(self.output, values)
        if self.dtype.char not in accepted:
            raise Declined(f"dtype {self.dtype}")
        if (footprint := given.get("footprint")) is not None:
            decline_options(size=size)
            if not np.all(footprint := np.asarray(footprint, bool)):
                raise Declined("a footprint that isn't a box")
            size = footprint.shape
        axes = range(values.ndim) if given["axes"] is None else given["axes"]
        if list(axes := normalize_axis_tuple(axes, values.ndim)) != sorted(axes):
            raise Declined("axes that are out of order")
        if not isinstance(cval := given["cval"], numbers.Real):
            raise Declined("cval=")
        with raising_float_errors():
            self._constant = values.dtype.type(cval)
        # Some filters convert `cval` to the input's dtype, and others to that of the output.
        is_rounded_alike = values.dtype.kind == "f" and values.itemsize == self.dtype.itemsize
        if not (is_rounded_alike or float(self._constant) == cval):
            raise Declined("a cval that the dtype can't hold")
        # Booleans are ordered as their bytes are.
        self.values = values.view(np.uint8) if values.dtype == np.bool_ else values
        self._windows: list[tuple[int, int, str]] = []
        self._inside = [slice(None)] * values.ndim
        options = (_per_axis(x, len(axes)) for x in (size, given["origin"], given["mode"]))
        for axis, length, origin, mode in zip(axes, *options, strict=True):
            self._add(axis, operator.index(length), operator.index(origin), mode)
        if not self._windows:
            raise Declined("a window of one element")
        self.count = math.prod(length for length, _, _ in self._windows)

    def _add(self, axis: int, length: int, origin: int, mode: str) -> None:
        before, whole = length // 2 + origin, self.values.shape[axis]
        if (mode := _SYNONYMS.get(mode, mode)) not in _PADDING:
            raise Declined("mode=")
        if not 0 <= before < length <= whole:
            raise Declined("a window longer than its axis, or an origin outside it")
        if length == 1:
            return
        if origin or mode == "constant":
            widths = [(0, 0)] * self.values.ndim
            widths[axis] = before, length - 1 - before
            options: Argument = {"constant_values": self._constant} if mode == "constant" else {}
            self.values = np.pad(self.values, widths, _PADDING[mode], **options)
            self._inside[axis], mode = slice(length // 2, length // 2 + whole), "nearest"
        self._windows.append((length, axis, mode))

    def filtered(self, name: str, **options: Argument) -> np.ndarray:
        """One of our moving windows, in SciPy's dtype and in C order, or else in `output`."""
        function, (sizes, axes, modes) = public_function(name), zip(*self._windows, strict=True)
        options |= {"axis": axes, "mode": modes, "center": True}
        # A mean is rounded to the dtype of the values.
        values = self.values.astype(self.dtype, copy=False) if name == "move_mean" else self.values
        try:
            result = function(values, sizes, **options)[tuple(self._inside)]
        except NotCompiled:
            rehearsal.post(function, (values, sizes), options)
            raise
        if type(self.output) is not np.ndarray:
            return np.ascontiguousarray(result, self.dtype)
        self.output[...] = result
        return self.output

    def picked(self, name: str, **options: Argument) -> np.ndarray:
        """The same for a window that picks a value. SciPy's pick depends on where a NaN lies."""
        if self.values.dtype.kind == "f":
            if _value_checks.has_nan(self.values):
                raise Declined("a NaN")
            if _value_checks.has_negative_zero(self.values):
                raise Declined("zeros of both signs")
        return self.filtered(name, **options)


def rank(input: Argument, rank: Argument, operation: str, **given: Argument) -> np.ndarray:
    """The median, percentile and rank filters."""
    box = _Box(input, _REALS, **given)
    if not isinstance(given["mode"], str):
        raise Declined("mode=")
    if input.ndim == 1 and (type(given["origin"]) is not int or box.dtype != input.dtype):
        raise Declined("origin=, output= or a byte order that SciPy may refuse in one dimension")
    if operation == "median":
        rank = box.count // 2
    elif operation == "percentile":
        percentile = rank + 100.0 if rank < 0 else rank
        if not 0 <= percentile < 100:
            raise Declined("a percentile of 100, or out of range")
        rank = int(float(box.count) * percentile / 100.0)
    rank = operator.index(rank + box.count if rank < 0 else rank)
    if not 0 < rank < box.count - 1:
        raise Declined("an extreme, or a rank out of range")
    if 2 * rank + 1 == box.count:
        return box.picked("move_median")
    return box.picked("move_quantile", q=rank / (box.count - 1), method="nearest")


def extreme(input: Argument, minimum: bool, **given: Argument) -> np.ndarray:
    """The minimum and maximum filters, and the flat erosions and dilations that use them."""
    return _Box(input, _REALS, **given).picked("move_min" if minimum else "move_max")


def uniform(input: Argument, **given: Argument) -> np.ndarray:
    """The mean of each box."""
    box = _Box(input, _FLOATS, **given)
    # SciPy subtracts what leaves a window, so a NaN or an overflow spoils the rest of the line.
    largest = _value_checks.largest_magnitude(box.values, skip_nan=False)
    if not largest * 2 * box.count < np.finfo(np.float64).max:
        raise Declined("a NaN or an infinity")
    return box.filtered("move_mean")


def along_axis(
    original: FunctionType, size: int, axis: int, origin: int, mode: str, **given: Argument
) -> np.ndarray:
    """`uniform_filter1d`, `minimum_filter1d` and `maximum_filter1d`."""
    given |= {"size": [size], "axes": [axis], "origin": [origin], "mode": [mode]}
    kind = original.__name__.partition("_")[0]
    return uniform(**given) if kind == "uniform" else extreme(minimum=kind == "minimum", **given)
