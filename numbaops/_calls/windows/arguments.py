"""Reading the arguments of windows and fills. The errors are of bottleneck's types."""

import datetime
import numbers
import operator
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from numbaops._calls.intake import values_of
from numbaops._calls.reductions import weights
from numbaops._core import dtypes
from numbaops._core.dispatch import apply, spec_of
from numbaops._core.layout import Axes
from numbaops._core.op import Shape
from numbaops._core.types import AnyArray, Argument
from numbaops._core.windows import MODES

_LISTS = (tuple, list)


def integer(name: str, value: Argument) -> int:
    """The argument `name` as an int."""
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None


def number(name: str, value: Argument) -> float:
    """The argument `name` as a float."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if not isinstance(value, numbers.Real) or isinstance(value, np.timedelta64):
        raise TypeError(f"{name} must be one real number, not {type(value).__name__}")
    return float(value)


def axis_of(function: str, axis: Argument, ndim: int) -> int:
    """The argument `axis` as an int that isn't negative."""
    if not ndim:
        raise ValueError(f"{function} needs an array with at least one axis")
    return normalize_axis_index(integer("axis", axis), ndim)


def operand_of(
    function: str, name: str, value: Argument, kinds: str, exact: bool = False
) -> AnyArray:
    """The array `name`, as `values_of` reads it. Its dtype must be of one of these `kinds`."""
    array = values_of(name, value, exact)
    if dtypes.kind(dtype := spec_of(array).dtype) not in kinds:
        raise TypeError(f"{function} can't take {name} of dtype {dtype}")
    return array


def floating(*sources: np.dtype) -> np.dtype:
    """The type of a result that can be NaN: floats keep theirs, and all else gets float64."""
    own = [dtypes.native(x) if dtypes.is_inexact(x) else dtypes.FLOAT64 for x in sources]
    return dtypes.promote(*own)


def min_count_of(value: Argument, most: int | None = None) -> int | None:
    """The argument `min_count` of a window, which has at `most` so many places if that is known."""
    if value is None:
        return None
    if not 1 <= (count := integer("min_count", value)) <= (most or count):
        allowed = f"from 1 to the window's size ({most})" if most else "at least 1"
        raise ValueError(f"min_count must be {allowed}, not {count}")
    return count


def grid(
    function: str, window: Argument, axis: Argument, mode: Argument, ndim: int
) -> tuple[Argument, ...]:
    """The parameters `window`, `axis` and `mode`. For several axes they are sorted tuples."""
    axes = [axis_of(function, x, ndim) for x in (axis if isinstance(axis, _LISTS) else [axis])]
    if not axes or len(set(axes)) < len(axes):
        raise ValueError(f"axis must name one or more different axes, and is {axis}")
    sizes = [_window_size(x) for x in _for_each("window", window, axes)]
    for name in (modes := _for_each("mode", mode, axes)):
        if name is not None and not (isinstance(name, str) and name in MODES):
            raise ValueError(f"mode must be None, for gaps, or one of {MODES}, and is {name!r}")
    if len(axes) == 1:
        return *sizes, *axes, *modes
    order = np.argsort(axes)
    return tuple(tuple(own[k] for k in order) for own in (sizes, axes, modes))


def _for_each(name: str, value: Argument, axes: Sequence[int]) -> Sequence[Argument]:
    if not isinstance(value, _LISTS):
        return [value] * len(axes)
    if len(value) != len(axes):
        raise ValueError(
            f"{name} has {len(value)} entries, so axis must name as many axes, and not {len(axes)}"
        )
    return value


def _window_size(window: Argument) -> int:
    if isinstance(window, np.timedelta64 | datetime.timedelta):
        raise TypeError("window is a timedelta, so pass the values' times as x")
    if (size := integer("window", window)) < 1:
        raise ValueError(f"window must be at least 1, and is {size}")
    return size


def paired(names: str, a: AnyArray, b: AnyArray, axis: int | Axes) -> tuple[AnyArray, AnyArray]:
    """Two arrays of a statistic. Along one axis, an array of one dimension lies along that."""
    return (a, b) if isinstance(axis, tuple) else weights.paired(names, a, b, axis)


def coordinate(function: str, x: Argument, axis: int, ndim: int) -> AnyArray:
    """The argument `x`. If it has one dimension, that is laid along `axis` among `ndim`."""
    x = operand_of(function, "x", x, "iufmM", exact=True)
    if len(spec_of(x).shape) == 1 < ndim:
        sources = tuple(0 if k == axis else None for k in range(ndim))
        return apply(weights.ARRANGE, (x,), {"sources": sources})
    return x


def check_coordinate_shape(own: Shape, shape: Shape, axis: int) -> None:
    """Raise unless a `coordinate` of its `own` shape suits values of this `shape`."""
    pairs = enumerate(zip(own, shape, strict=False))
    fits = [n == m or None in (n, m) or (n == 1 and k != axis) for k, (n, m) in pairs]
    if len(own) != len(shape) or not all(fits):
        raise ValueError(
            f"x of shape {own} doesn't give a coordinate for each place along axis {axis} of the "
            f"shape {shape}"
        )
