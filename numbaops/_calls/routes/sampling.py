"""Guessing from a few elements how NumPy's methods will fare on an array."""

from typing import Any

from numpy import ndarray

# So many neighbouring elements, and as many far apart, tell whether a slice is in order.
_ORDER_SAMPLE = 12


def seems_in_order(a: ndarray, axis: int | None) -> bool:
    """Whether a slice seems to rise or to fall all the way. NaNs are passed over."""
    line = _middle_slice(a, axis)
    half = len(line) >> 1
    for part in (line[:: len(line) // _ORDER_SAMPLE + 1], line[half : half + _ORDER_SAMPLE]):
        values = part.tolist()
        if values != (ascending := sorted(values)) and values[::-1] != ascending:
            return False
    return True


def distinct_share(a: ndarray, axis: int | None, drawn: int) -> float:
    """The share of distinct values among about so many of a slice. NaNs count as repeats."""
    line = _middle_slice(a, axis)
    sample = line[:: len(line) // drawn + 1]
    return len(set(sample[sample == sample].tolist())) / sample.size


def _middle_slice(a: ndarray, axis: int | None) -> Any:
    if a.ndim == 1 or axis is None:
        return a if a.ndim == 1 else a.flat
    index: list[int | slice] = [n >> 1 for n in a.shape]
    index[axis] = slice(None)
    return a[tuple(index)]
