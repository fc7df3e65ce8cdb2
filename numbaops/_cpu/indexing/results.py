"""Allocates the result of an indexing operation as NumPy would.

NumPy's rules for the order of such a result's axes are intricate and undocumented. So NumPy runs
the operation on a corner of the arrays, and the real result gets the layout of that miniature.
"""

import math

import numpy as np


def is_copyable(array: np.ndarray) -> bool:
    """Whether copying the bytes of an element copies its value."""
    return type(array) is np.ndarray and not array.dtype.hasobject and array.nbytes > 0


def corner(array: np.ndarray) -> np.ndarray:
    """A view of the first two elements along each axis."""
    return array[(slice(2),) * array.ndim]


def empty_like_miniature(miniature: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An array of `shape`, with the axes in the miniature's order, and a view if that is one."""
    axes = list(zip(miniature.strides, shape, strict=True))
    strides = [
        miniature.itemsize * math.prod(length for inner, length in axes if inner < stride)
        for stride in miniature.strides
    ]
    out = np.ndarray(shape, miniature.dtype, strides=strides)
    return out if miniature.flags.owndata else out.view()
