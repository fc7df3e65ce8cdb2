"""Matrix products and indexing on a GPU, which are left to the array's own library."""

from collections.abc import Callable

import numpy as np

from numbaops._core import torch_tensors
from numbaops._core.group_codes import Coded
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import AnyArray, Argument
from numbaops._cuda import dense, gather
from numbaops._cuda.device import arrays, libraries
from numbaops._cuda.device.arrays import View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.labels.reduce import results_by


def borrow(
    name: str, function: Callable[..., Argument], *operands: Argument, **params: object
) -> View:
    """`function` of the operands, with each view replaced by the library's own array."""
    owners = [x.owner for x in operands if isinstance(x, View)]
    if not (all(map(torch_tensors.is_tensor, owners)) or all(map(libraries.is_cupy, owners))):
        kinds = " and ".join(sorted({type(owner).__name__ for owner in owners}))
        raise TypeError(
            f"{name} on a GPU needs arrays that are all CuPy's or all torch's, not {kinds}"
        )
    result = function(*[x.owner if isinstance(x, View) else x for x in operands], **params)
    return libraries.export(result).view


def take(array: View, key: tuple[Argument, ...]) -> View:
    """`array[key]`."""
    return borrow("indexing", _take, array, *key)


def scatter(values: View, like: View, key: tuple[Argument, ...]) -> View:
    """Zeros like `like`, with `values` added where `like[key]` would read, in a fixed order."""
    positions = dense.positions(*like.shape)
    places, flat, dtype = dense.items(take(positions, key)), dense.items(values), values.dtype
    if any(isinstance(entry, View) and entry.dtype.kind != "b" for entry in key):
        # The libraries would add the values of a repeated place by float atomics.
        _, sums = results_by(Sum(dtype, dtype), [flat], (), (0,), Coded(places, like.size))
        return sums.part(like.shape, arrays.c_strides(like.shape, dtype.itemsize))
    result = evaluate.copy(np.zeros((), dtype), arrays.empty(like.shape, dtype))
    gather.put(result.part([like.size], [dtype.itemsize]), places, 0, flat)
    return result


def _take(array: AnyArray, *key: Argument) -> AnyArray:
    entries = [entry.item() if isinstance(entry, np.ndarray) else entry for entry in key]
    return array[_for_torch(entries) if torch_tensors.is_tensor(array) else tuple(entries)]


def _for_torch(key: list[Argument]) -> tuple[Argument, ...]:
    """torch reads uint8 as a mask, and applies integers before arrays where NumPy joins them."""
    joins = any(torch_tensors.is_tensor(entry) and entry.ndim for entry in key)

    def translate(entry: Argument) -> Argument:
        if torch_tensors.is_tensor(entry) and torch_tensors.numpy_dtype(entry.dtype).kind != "b":
            return entry.long().reshape(entry.shape or (1,) * joins)
        return [entry] if joins and type(entry) is int else entry

    return tuple(map(translate, key))
