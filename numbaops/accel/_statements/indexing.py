"""Indexing by a mask or by one array of integers, and `nonzero` and `take`."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from numpy import ndarray

from numbaops._core.types import Argument
from numbaops._cpu import interface as cpu
from numbaops.accel._declining import Declined

_Result = TypeVar("_Result")

_WHOLE = slice(None)


def select(array: ndarray, index: Argument) -> ndarray:
    """`array[index]`. Raises `Declined`."""
    view, picks, axis = _split(array, index)
    kernel = cpu.get_masked if picks.dtype == bool else cpu.get_indexed
    return _unless_none(kernel(view, picks, axis))


def assign(array: ndarray, index: Argument, values: Argument) -> None:
    """`array[index] = values`. Raises `Declined`, before anything is written."""
    view, mask, axis = _split(array, index)
    if mask.dtype != bool or not isinstance(values, ndarray | np.generic | int | float | complex):
        raise Declined("an assignment by positions, or of a list")
    _unless_none(cpu.set_masked(view, mask, values, axis))


def answer(name: str, arguments: list[Argument], keywords: Mapping[str, Argument]) -> object:
    """A call of `nonzero`, `flatnonzero`, `argwhere`, `take`, or `where` with one argument."""
    if name != "take" and len(arguments) == 1 and not keywords:
        return _unless_none(getattr(cpu, "nonzero" if name == "where" else name)(*arguments))
    axes = [*arguments[2:], *keywords.values()]
    is_usual = (
        len(axes) <= 1 and keywords.keys() <= {"axis"} and {*map(type, axes)} <= {int, type(None)}
    )
    if name != "take" or len(arguments) < 2 or type(arguments[1]) is not ndarray or not is_usual:
        raise Declined(f"options of {name}")
    return _unless_none(cpu.take_indexed(*arguments[:2], *axes))


def _split(array: ndarray, index: Argument) -> tuple[ndarray, ndarray, int]:
    """The view that the slices make, the one array in the index, and its first axis."""
    parts = index if type(index) is tuple else (index,)
    places = [k for k, part in enumerate(parts) if type(part) is not slice and part is not ...]
    if len(places) != 1 or type(picks := parts[places[0]]) is not ndarray or not picks.ndim:
        raise Declined("an index other than slices and one array")
    before, after = parts[: places[0]], parts[places[0] + 1 :]
    width = picks.ndim if picks.dtype == bool else 1
    view = array[(*before, *[_WHOLE] * width, *after)]
    return view, picks, array.ndim - width - len(after) if ... in before else len(before)


def _unless_none(result: _Result | None) -> _Result:
    if result is None:
        raise Declined("NumPy indexes this as quickly, or no kernel takes it")
    return result
