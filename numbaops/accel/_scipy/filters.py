"""The rank, extreme and uniform filters of `scipy.ndimage`, as centred moving windows."""

import math
import operator

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._calls import rehearsal
from numbaops._core import dtypes
from numbaops._core.types import Argument
from numbaops._cpu.compile.jit import NotCompiled
from numbaops.accel import _value_checks
from numbaops.accel._answering import decline_options, plain_array
from numbaops.accel._attempts import public_function
from numbaops.accel._declining import Declined

# SciPy filters 64-bit integers as float64, and rounds an integer mean after each axis.
_FLOATS, _REALS = "fd", "fdbBhHiI"
_MODES = {name: name for name in ("reflect", "mirror", "nearest", "wrap")}
_MODES |= {"grid-mirror": "reflect", "grid-wrap": "wrap"}


def _per_axis(value: Argument, count: int) -> list[Argument]:
    values = [value] * count if np.ndim(value) == 0 else list(value)
    if len(values) != count:
        raise Declined("a sequence of the wrong length")
    return values


class _Box:
    """A filter's input and its window along each axis that it moves on. Raises `Declined`."""

    def __init__(self, input: Argument, accepted: str, **given: Argument) -> None:
        decline_options(output=given["output"], structure=given.get("structure"))
        self.values, size, axes = plain_array(input, accepted), given["size"], given["axes"]
        if (footprint := given.get("footprint")) is not None:
            decline_options(size=size)
            if not np.all(footprint := np.asarray(footprint, bool)):
                raise Declined("a footprint that isn't a box")
            size = footprint.shape
        ndim = self.values.ndim
        axes = normalize_axis_tuple(range(ndim) if axes is None else axes, ndim)
        if list(axes) != sorted(axes):
            raise Declined("axes that are out of order")
        sizes = list(map(operator.index, _per_axis(size, len(axes))))
        modes = _per_axis(given["mode"], len(axes))
        if any(map(operator.index, _per_axis(given["origin"], len(axes)))):
            raise Declined("origin=")
        if not (set(modes) <= _MODES.keys() and isinstance(given["cval"], int | float)):
            raise Declined("mode=")
        if not all(1 <= n <= self.values.shape[k] for n, k in zip(sizes, axes, strict=True)):
            raise Declined("a window longer than its axis")
        if (count := math.prod(sizes)) == 1:
            raise Declined("a window of one element")
        moving = [x for x in zip(sizes, axes, map(_MODES.get, modes), strict=True) if x[0] > 1]
        self.count, (self.sizes, self.axes, self.modes) = count, zip(*moving, strict=True)

    def filtered(self, name: str, **options: Argument) -> np.ndarray:
        """One of our moving windows, in SciPy's dtype and in C order."""
        function = public_function(name)
        options |= {"axis": self.axes, "mode": self.modes, "center": True}
        try:
            result = function(self.values, self.sizes, **options)
        except NotCompiled:
            rehearsal.post(function, (self.values, self.sizes), options)
            raise
        return np.ascontiguousarray(result, dtypes.native(self.values.dtype))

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
    if box.values.ndim == 1 and type(given["origin"]) is not int:
        raise Declined("origin=")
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
