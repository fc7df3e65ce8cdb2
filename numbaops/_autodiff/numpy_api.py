"""The ops under NumPy's names: its ufuncs, its functions and its arrays' methods.

The public functions are found in the families of `_ops`, so a new one needs no entry here.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from numbaops import _ops
from numbaops._autodiff import arithmetic, clip_cast, composed, concatenate, reshape
from numbaops._autodiff.matmul import matmul
from numbaops._calls.common.functions import registered
from numbaops._calls.scans import Scan
from numbaops._core.types import AnyArray, Argument

ArrayFunction = Callable[..., AnyArray]

# Not all are in the registry: several may share an op, as `unique` and `unique_counts` do.
_PUBLIC = {
    name: function
    for family in _ops.import_all()
    for name, function in inspect.getmembers(family, inspect.isfunction)
    if function.__module__ == family.__name__ and not name.startswith("_")
}
_OURS = {getattr(np, name): function for name, function in _PUBLIC.items() if name in np.__all__}
_OURS |= {np.amin: _OURS[np.min], np.amax: _OURS[np.max]}

UFUNCS: dict[Any, ArrayFunction] = {
    **{ufunc: functools.partial(arithmetic.elementwise, ufunc) for ufunc in arithmetic.OPS},
    **{ufunc: ours for ufunc, ours in _OURS.items() if isinstance(ufunc, np.ufunc)},
    np.power: arithmetic.power,
    np.matmul: matmul,
}
# These take only some of NumPy's arguments.
_PARTIAL: dict[Any, ArrayFunction] = {
    np.astype: clip_cast.astype,
    np.clip: clip_cast.clip,
    np.concatenate: concatenate.concatenate,
    np.diff: composed.diff,
    np.dot: composed.dot,
    np.linalg.norm: composed.norm,
    np.ravel: composed.ravel,
    np.squeeze: composed.squeeze,
    np.nan_to_num: clip_cast.nan_to_num,
    np.reshape: reshape.reshape,
    np.stack: concatenate.stack,
    np.transpose: reshape.transpose,
    np.where: arithmetic.where,
}

_signature = functools.cache(inspect.signature)


def equivalent(
    function: ArrayFunction, args: tuple[AnyArray, ...], kwargs: Mapping[str, Any]
) -> ArrayFunction | None:
    """Our version of a NumPy function, if there is one that takes these arguments."""
    if function not in _PARTIAL:
        return _OURS.get(function)
    try:
        _signature(_PARTIAL[function]).bind(*args, **kwargs)
    except TypeError:
        return None
    return _PARTIAL[function]


def name_in_error(function: ArrayFunction, method: str) -> str:
    """What an error calls a NumPy function, or a ufunc's `method`, that we have no version of."""
    name = f"{getattr(function, '__module__', 'numpy')}.{function.__name__}"
    if method:
        return f"{name}.{method}"
    has_equivalent = function in _OURS or function in _PARTIAL or function in UFUNCS
    return f"{name} with these arguments" if has_equivalent else name


def methods() -> dict[str, ArrayFunction]:
    """The reductions and scans by name, as methods."""
    return {
        name: _method(name, function)
        for name, function in _PUBLIC.items()
        if name in registered(Scan) or "keepdims" in _signature(function).parameters
    }


def _method(name: str, function: ArrayFunction) -> ArrayFunction:
    def method(self: Any, *args: Argument, **kwargs: Argument) -> AnyArray:
        return function(self, *args, **kwargs)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"`numbaops.{name}` of this array."
    return method
