"""Matrix products and indexing on a GPU, which are left to the array's own library."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._core import tensors
from numbaops._cuda.device import libraries
from numbaops._cuda.device.arrays import View


def borrow(name: str, function: Callable[..., Any], *operands: Any, **params: Any) -> View:
    """`function` of the operands, with each view replaced by the library's own array."""
    owners = [x.owner for x in operands if isinstance(x, View)]
    if not (all(map(tensors.is_tensor, owners)) or all(map(libraries.is_cupy, owners))):
        kinds = " and ".join(sorted({type(owner).__name__ for owner in owners}))
        raise TypeError(
            f"{name} on a GPU needs arrays that are all CuPy's or all torch's, not {kinds}"
        )
    result = function(*[x.owner if isinstance(x, View) else x for x in operands], **params)
    return libraries.export(result).view


def take(array: View, key: tuple[Any, ...]) -> View:
    """`array[key]`."""
    return borrow("indexing", _take, array, *key)


def scatter(values: View, like: View, key: tuple[Any, ...]) -> View:
    """Zeros like `like`, with `values` added where `like[key]` would read."""
    return borrow("indexing", _scatter, values, like, *key)


def _take(array: Any, *key: Any) -> Any:
    entries = [entry.item() if isinstance(entry, np.ndarray) else entry for entry in key]
    return array[_for_torch(entries) if tensors.is_tensor(array) else tuple(entries)]


def _for_torch(key: list[Any]) -> tuple[Any, ...]:
    """torch reads uint8 as a mask, and applies integers before arrays where NumPy joins them."""
    joins = any(tensors.is_tensor(entry) and entry.ndim for entry in key)

    def translate(entry: Any) -> Any:
        if tensors.is_tensor(entry) and tensors.numpy_dtype(entry.dtype).kind != "b":
            return entry.long().reshape(entry.shape or (1,) * joins)
        return [entry] if joins and type(entry) is int else entry

    return tuple(map(translate, key))


def _scatter(values: Any, like: Any, *key: Any) -> Any:
    # Neither library accumulates at a key that mixes slices and arrays, so it is made flat.
    if tensors.is_tensor(like):
        torch = sys.modules["torch"]
        places = torch.arange(like.numel(), device=like.device).reshape(like.shape)
        wide = values.to(torch.promote_types(values.dtype, torch.float32))
        result = wide.new_zeros(like.numel())
        result.index_add_(0, _take(places, *key).reshape(-1), wide.reshape(-1))
        return result.to(values.dtype).reshape(like.shape)
    cupy = sys.modules["cupy"]
    places = cupy.arange(like.size).reshape(like.shape)
    result = cupy.zeros(like.size, np.promote_types(values.dtype, np.float32))
    cupy.add.at(result, _take(places, *key).reshape(-1), values.reshape(-1))
    return result.astype(values.dtype, copy=False).reshape(like.shape)
