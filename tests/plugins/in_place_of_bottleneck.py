"""A pytest plugin that puts our functions in place of bottleneck's, for running its own tests.

Each wrapper here bridges one of the differences that the manual lists.
"""

import functools

import bottleneck
import numpy as np

import numbaops as nbo
from numbaops._cpu.compile import jit

NAMES = [*bottleneck.get_functions("move", as_string=True), "push", "rankdata", "nanrankdata"]


def with_its_byte_order(function):
    """Our results are in the machine's, where bottleneck's keep that of a float input."""

    @functools.wraps(function)
    def call(a, *args, **kwargs):
        found, dtype = function(a, *args, **kwargs), np.asarray(a).dtype
        return found.astype(dtype) if dtype.newbyteorder() == found.dtype else found

    return call


def with_nans_in_its_order(a, axis=None):
    """NaNs rank last. Ours keep their order there, and its are as an unstable sort leaves them."""
    found, gaps = nbo.rankdata(a, axis), np.isnan(a)
    theirs = bottleneck.slow.rankdata(a, axis)
    gaps = gaps.reshape(found.shape)
    along = None if axis is None else axis % found.ndim
    assert np.array_equal(*[np.sort(np.where(gaps, x, 0), along) for x in (found, theirs)])
    return np.where(gaps, theirs, found)


def with_finite_extremes(oracle):
    """It takes a gap for an infinity, and so may point to one. We point to the infinity itself."""

    def call(a, *args, **kwargs):
        a = np.asarray(a)
        return oracle(np.clip(a, -1e30, 1e30).astype(a.dtype), *args, **kwargs)

    return call


# Its arrays are tiny, and have many layouts.
jit.drafting = True
for name in NAMES[:-2]:
    setattr(bottleneck, name, with_its_byte_order(getattr(nbo, name)))
for name in ("move_argmin", "move_argmax"):
    setattr(bottleneck.slow, name, with_finite_extremes(getattr(bottleneck.slow, name)))
bottleneck.nanrankdata = nbo.nanrankdata
bottleneck.rankdata = functools.wraps(nbo.rankdata)(with_nans_in_its_order)


def pytest_collection_modifyitems(items):
    items[:] = [x for x in items if "move_test" in x.nodeid or any(n in x.name for n in NAMES)]
