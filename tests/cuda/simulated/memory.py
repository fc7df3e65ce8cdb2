"""Device memory is host memory here. A kernel may touch only that of the views that are alive."""

import bisect
import ctypes
import weakref

import numpy as np

# Fills new memory, so that reading what nobody wrote changes the result.
POISON = 0xA5

_views = weakref.WeakSet()
_starts, _regions = [], []


def watch_views():
    from numbaops._cuda.device.arrays import View

    initialise = View.__init__

    def watched(view, *fields):
        initialise(view, *fields)
        if not isinstance(view.owner, View):
            _views.add(view)

    View.__init__ = watched


def map_live_views():
    """Fix what the next launch or copy can reach."""
    extents = []
    for low, high in sorted(view.extent() for view in _views if view.size):
        if extents and low < extents[-1][1]:
            extents[-1][1] = max(extents[-1][1], high)
        else:
            extents.append([low, high])
    _starts[:] = [low for low, _ in extents]
    _regions[:] = [(ctypes.c_char * (high - low)).from_address(low) for low, high in extents]


def window(address, dtype, count):
    """`count` values at `address`, as an array."""
    region = bisect.bisect_right(_starts, address) - 1
    assert region >= 0, "an access below all arrays"
    offset = address - _starts[region]
    assert offset + count * dtype.itemsize <= len(_regions[region]), "an access outside any array"
    return np.ndarray(count, dtype, _regions[region], offset)
