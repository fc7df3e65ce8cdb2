"""Which arrays may share memory."""

import os
from collections.abc import Hashable

import numpy as np


def owner_of(array: np.ndarray) -> object:
    """The array that allocated its memory, the map of its file, or another library's object."""
    owner: object = array
    while True:
        if isinstance(owner, memoryview):
            owner = owner.obj
        elif isinstance(owner, np.ndarray) and not (owner.base is None or _is_map(owner)):
            owner = owner.base
        else:
            return owner


def is_foreign(owner: object) -> bool:
    """Whether NumPy didn't allocate this owner's memory, so that it may have other owners too."""
    return not (isinstance(owner, np.ndarray) and owner.flags.owndata)


def may_overlap(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether a write to one array may change the other.

    Two maps of one file have different addresses, so any two foreign buffers may overlap, unless
    they are known to be different files.
    """
    if np.may_share_memory(first, second):
        return True
    one, other = owner_of(first), owner_of(second)
    if one is other or not (is_foreign(one) and is_foreign(other)):
        return False
    files = _file_of(one), _file_of(other)
    return None in files or files[0] == files[1]


def _is_map(array: np.ndarray) -> bool:
    return isinstance(array, np.memmap) and not isinstance(array.base, np.ndarray)


def _file_of(owner: object) -> Hashable:
    try:
        status = os.stat(owner.filename) if isinstance(owner, np.memmap) else None  # type: ignore[arg-type]
    except (OSError, TypeError):
        return None
    return status and (status.st_dev, status.st_ino)
