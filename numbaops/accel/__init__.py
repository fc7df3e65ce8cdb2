"""Make programs that never name numbaops use it, by diverting other libraries' large calls.

It is for the whole process, and for those that it starts through `multiprocessing`, joblib or a
local dask cluster. `python -m numbaops.accel` runs a script so, and also reaches the script's own
arithmetic and indexing.

Each library has a folder, such as `_numpy` or `_scipy`, that answers its calls. `_patching` leads
those to the `_gates`. `_statements` rewrites the program's own code. `_switch` lists the libraries,
and turns all of that on and off.
"""

import contextlib as _contextlib
import operator as _operator
from collections.abc import Iterator as _Iterator

from numbaops.accel import _switch
from numbaops.accel._statements import loading as _loading

__all__ = ["enabled", "install", "uninstall"]


def install(min_size: int = _switch.MIN_SIZE) -> None:
    """Turn the accelerator on, or change its `min_size`.

    A function that isn't as this release expects it is left alone, with a warning.

    Args:
        min_size: The fewest elements of an input that comes to us.
    """
    if (min_size := _operator.index(min_size)) < 0:
        raise ValueError(f"min_size must not be negative, but it is {min_size}")
    _switch.turn(min_size)


def uninstall() -> None:
    """Turn the accelerator off, if it is on."""
    _switch.turn(None)


@_contextlib.contextmanager
def enabled(min_size: int = _switch.MIN_SIZE) -> _Iterator[None]:
    """`install` for a block, after which the accelerator is as it was. It holds for all threads.

    Args:
        min_size: The fewest elements of an input that comes to us.
    """
    before = _switch.min_size
    try:
        install(min_size)
        yield
    finally:
        _switch.turn(before)


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext numbaops.accel` calls. Later cells have their statements rewritten."""
    _switch.included = ()
    install()
    _loading.restore_cells(shell)
    _loading.rewrite_cells(shell)


def unload_ipython_extension(shell: object) -> None:
    """What `%unload_ext numbaops.accel` calls."""
    _switch.included = None
    uninstall()
    _loading.restore_cells(shell)
