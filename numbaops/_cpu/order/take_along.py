"""`take_along_axis` and `unstack`, which the gradients of order statistics need."""

import numpy as np


def take_along(array: np.ndarray, places: np.ndarray, axis: int, /) -> np.ndarray:
    """Each slice's values at that slice's `places`."""
    return np.take_along_axis(array, places, axis)


def unstack(array: np.ndarray, /) -> list[np.ndarray]:
    """A view of each item along the first axis."""
    return [array[k, ...] for k in range(len(array))]
