"""Sorts and partitions that leave equal values in the very order in which NumPy leaves them.

Our kernels are stable, and NumPy's default routines are not. So a kernel takes a call only if all
correct answers are the same. NumPy's own routine takes the others, with the slices shared out
among threads.
"""

import functools

import numpy as np
from numpy._core import fromnumeric
from numpy.lib.array_utils import normalize_axis_index

from numbaops._calls.routes import blocks
from numbaops._core.types import Params
from numbaops._cpu.threads import pool
from numbaops.accel._attempts import public_function
from numbaops.accel._declining import Declined

# With fewer values, a search for ties and our `argsort` take longer than NumPy's `argsort`.
FEWEST_SEARCHED = 1 << 19
# One part in so many is searched for ties first, which spares most tied data a full search.
_SAMPLED_PART = 16


def on_threads(name: str, given: Params) -> np.ndarray:
    """NumPy's own function on blocks of whole slices. It releases the GIL while it works."""
    options = dict(given)
    a, axis = np.asarray(options.pop("a")), options.pop("axis", -1)
    if axis is None or a.size == a.shape[axis := normalize_axis_index(axis, a.ndim)]:
        raise Declined("NumPy's order, in a single slice")
    if pool.width() < 2 or not blocks.suits(a, axis):
        raise Declined("NumPy's order, on a single thread")
    result = np.empty(a.shape, np.intp) if name.startswith("arg") else np.empty_like(a)
    routine = functools.partial(getattr(fromnumeric, name), axis=axis, **options)
    return blocks.mapped(routine, a, axis, result)


def is_stable(given: Params) -> bool:
    """Whether a sort is asked to keep equal values in their order."""
    return given.get("kind") in ("stable", "mergesort") or given.get("stable") is True


def may_have_ties(a: np.ndarray, axis: int | None) -> bool:
    """Whether some slice may hold two equal values, or two NaNs."""
    if a.dtype.kind not in "biufmM":
        return True
    longest = int(np.argmax(a.shape))
    sample = a[(slice(None),) * longest + (slice(a.shape[longest] // _SAMPLED_PART + 1),)]
    for part in (sample, a):
        ordered = np.moveaxis(public_function("sort")(part, axis), 0 if axis is None else axis, 0)
        # NaNs come last, so there are two of them if the last value but one is a NaN.
        if (ordered[:-1] == ordered[1:]).any() or np.isnan(ordered[-2:-1]).any():
            return True
    return False
