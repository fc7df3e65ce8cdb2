"""Keys that no kernel takes, in a dict. For all others this acts as the CPU back end."""

import itertools
from typing import Any

import numpy as np

from numbaops._calls.common.backends import cpu
from numbaops._core import dtypes
from numbaops._core.formulas import Formula
from numbaops._core.types import Argument


def evaluate(formula: Formula, /, *arrays: np.ndarray, **options: Argument) -> np.ndarray:
    """As `Backend.evaluate`."""
    return cpu.evaluate(formula, *arrays, **options)


def have_kernels(*kinds: np.dtype) -> bool:
    """Whether the CPU's kernels take keys of all these dtypes."""
    return all(dtypes.has_kernel(kind) or dtypes.is_text(kind) for kind in kinds)


def index_of(members: np.ndarray, dtype: np.dtype, size: int) -> Any:
    """As `Backend.index_of`. What differs from itself, as NaN does, is left out."""
    if have_kernels(members.dtype, dtype):
        return cpu.index_of(members, dtype, size)
    items = _items(members)
    first = dict(zip(reversed(items), reversed(range(len(items))), strict=True))
    return {item: position for item, position in first.items() if equals_itself(item)}


def locate(values: np.ndarray, index: Argument) -> np.ndarray:
    """As `Backend.locate`."""
    if not isinstance(index, dict):
        return cpu.locate(values, index)
    found = map(index.get, _items(values), itertools.repeat(-1))
    return np.fromiter(found, np.intp, values.size).reshape(values.shape)


def first_seen(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat position of one of each distinct element, and each element's number among those."""
    numbers: dict[Any, int] = {}
    firsts = map(numbers.setdefault, array.ravel().tolist(), itertools.count())
    found = np.fromiter(firsts, np.intp, array.size)
    chosen = np.fromiter(numbers.values(), np.intp, len(numbers))
    ranks = np.empty(array.size, np.intp)
    ranks[chosen] = np.arange(chosen.size)
    return chosen, ranks[found].reshape(array.shape)


def equals_itself(item: Argument) -> bool:
    """pandas' NA compares to neither True nor False."""
    same = item == item
    return isinstance(same, bool | np.bool) and bool(same)


def _items(array: np.ndarray) -> list[Any]:
    items = array.ravel().astype(object, copy=False)
    if array.dtype.kind in "mM":
        # It has become None, which equals itself.
        items[np.isnat(array).ravel()] = np.nan
    return items.tolist()
