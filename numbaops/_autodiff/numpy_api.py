"""The ops under NumPy's names: its ufuncs, its functions and its arrays' methods.

The public functions are found in the families of `_ops`, so a new one needs no entry here.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from numbaops import _ops
from numbaops._autodiff import arithmetic, clip_cast, concatenate, reshape
from numbaops._autodiff.matmul import matmul
from numbaops._calls.common.functions import registered
from numbaops._calls.scans import Scan

_Function = Callable[..., Any]

# Not all are in the registry: several may share an op, as `unique` and `unique_counts` do.
_PUBLIC = {
    name: function
    for family in _ops.MODULES
    for name, function in inspect.getmembers(family, inspect.isfunction)
    if function.__module__ == family.__name__ and not name.startswith("_")
}
_TWINS = {getattr(np, name): function for name, function in _PUBLIC.items() if name in np.__all__}
_TWINS |= {np.amin: _TWINS[np.min], np.amax: _TWINS[np.max]}

UFUNCS: dict[Any, _Function] = {
    **{ufunc: functools.partial(arithmetic.elementwise, ufunc) for ufunc in arithmetic.OPS},
    **{ufunc: ours for ufunc, ours in _TWINS.items() if isinstance(ufunc, np.ufunc)},
    np.power: arithmetic.power,
    np.matmul: matmul,
}
# These take only some of NumPy's arguments.
_NARROWER: dict[Any, _Function] = {
    np.astype: clip_cast.astype,
    np.clip: clip_cast.clip,
    np.concatenate: concatenate.concatenate,
    np.nan_to_num: clip_cast.nan_to_num,
    np.reshape: reshape.reshape,
    np.stack: concatenate.stack,
    np.transpose: reshape.transpose,
    np.where: arithmetic.where,
}
# These read an array's attributes, and no value.
DESCRIBING = {np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj}

_signature = functools.cache(inspect.signature)


def ours(function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> _Function | None:
    """Our twin of a NumPy function, if there is one that takes these arguments."""
    if function not in _NARROWER:
        return _TWINS.get(function)
    try:
        _signature(_NARROWER[function]).bind(*args, **kwargs)
    except TypeError:
        return None
    return _NARROWER[function]


def refused(function: Any, method: str) -> str:
    """What an error calls a NumPy function, or a ufunc's `method`, that no twin has taken."""
    name = f"{getattr(function, '__module__', 'numpy')}.{function.__name__}"
    if method:
        return f"{name}.{method}"
    has_twin = function in _TWINS or function in _NARROWER or function in UFUNCS
    return f"{name} with these arguments" if has_twin else name


def methods() -> dict[str, _Function]:
    """The reductions and scans by name, as methods."""
    return {
        name: _method(name, function)
        for name, function in _PUBLIC.items()
        if name in registered(Scan) or "keepdims" in _signature(function).parameters
    }


def _method(name: str, function: _Function) -> _Function:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return function(self, *args, **kwargs)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"`numbaops.{name}` of this array."
    return method
