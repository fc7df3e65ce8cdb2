"""xarray's functions, and which of their calls we take. It is imported once xarray has been.

Where it can be, a target is a function of plain arrays, so that labels stay xarray's business.
"""

import contextlib
import importlib
from collections.abc import Iterator

from numbaops.accel._gates import Target


def targets() -> Iterator[Target]:
    """Each function to divert."""
    # These import xarray, which calls this: a dask worker may come here first, for `lines`.
    from numbaops.accel._xarray import fits, flox, groups, reductions, windows

    for family in (reductions, windows, groups, flox, fits):
        for target in family.targets():
            # xarray imports some on first use. If one is gone, its targets are left alone.
            with contextlib.suppress(ImportError):
                importlib.import_module(target.module)
            yield target
