"""The parameters that moving and exponential windows share, each described once."""

import datetime
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

Window: TypeAlias = float | Sequence[int] | np.timedelta64 | datetime.timedelta
WindowAxis: TypeAlias = int | Sequence[int]
_OneMode: TypeAlias = Literal["reflect", "mirror", "nearest", "wrap"] | None
Mode: TypeAlias = _OneMode | Sequence[_OneMode]

WINDOW_ARGS = {
    "a": "The values. NaN is a gap, and an infinity is a value.",
    "b": "The other values. If either array has one dimension, it lies along `axis`. Otherwise "
    "the two broadcast together.",
    "window": "How many places a window has along each axis. With `x`, it is a distance in `x`: "
    "a timedelta for times, and otherwise a number.",
    "q": "One probability, from 0 to 1.",
    "min_count": "The fewest values that give a result other than NaN. The default is the "
    "number of places in a window or, with `x`, 1.",
    "axis": "The axis to move along, or a tuple of several. The default is the last.",
    "x": "Times or numbers that never fall: one per place along `axis`, or an array with as many "
    "axes as `a` that broadcasts to it. A window holds the values in `(x - window, x]`.",
    "mode": "What lies beyond the ends, for all axes or for each: gaps by default, or "
    '`"reflect"`, `"mirror"`, `"nearest"` or `"wrap"`, as in `scipy.ndimage`.',
    "ddof": "The divisor is the number of values less this.",
    "method": "Any of `numpy.quantile`'s.",
    "center": "Whether a result stands at its window's middle, and not at its end.",
    "alpha": "The share of its weight that a value loses per place, gaps included: above 0, and "
    "at most 1.",
    "adjust": "If false, use the recursion `y = (1 - alpha) * y + alpha * value`, as pandas does.",
    "min_weight": "The least weight of values that gives a result, if an endless run weighs 1.",
}
ONE_AXIS_ARGS = WINDOW_ARGS | {"axis": "The axis to move along. The default is the last."}
