"""Real `np.ufunc` objects over the package's maths, each made when it is first looked up.

The predicates are elementwise. The reductions are gufuncs `(n)->()` and the scans `(n)->(n)`: they
work along the last axis, or along `axis=`.
"""

import contextlib as _contextlib
from collections.abc import Callable as _Callable
from typing import Any as _Any

import numpy as _np

from numbaops._calls import arguments as _arguments
from numbaops._calls.functions import registered as _registered
from numbaops._calls.predicate import Predicate as _Predicate
from numbaops._calls.reduction import Reduction as _Reduction
from numbaops._calls.scanning import Scan as _Scan
from numbaops._cpu.folds import ufunc_api as _api

_OPS = _registered(_Predicate, _Reduction, _Scan)
# NumPy takes the first loop that the input casts to safely. No time with a unit casts to any.
_SOURCES = [*map(_np.dtype, "?bBhHiIlLqQefdFD")]

__all__ = sorted(_OPS)


def _make(op: _Any, function: _Callable[..., _Any]) -> _np.ufunc:
    pairs = []
    for source in _SOURCES:
        with _contextlib.suppress(TypeError):
            pairs.append((source, _arguments.result_dtype(op.reference, source, None, None)))
    doc = f"`numbaops.{op.name}` as a ufunc."
    if type(op) is _Predicate:
        return _api.elementwise(op.name, doc, op.formula, [source for source, _ in pairs])

    scans = type(op) is _Scan

    def run(rows: _np.ndarray, axis: int, out: _np.ndarray) -> None:
        if scans:
            function(rows, axis, out=out)
        else:
            out[...] = function(rows, axis)

    return _api.generalised(op.name, doc, scans, run, pairs)


def __getattr__(name: str) -> _np.ufunc:
    if name not in _OPS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    ufunc: _Any = _make(*_OPS[name])
    # Before NumPy 2.2 a ufunc has no attributes of its own, and pickle searches all modules.
    with _contextlib.suppress(AttributeError):
        ufunc.__module__, ufunc.__qualname__ = __name__, name
    return globals().setdefault(name, ufunc)


def __dir__() -> list[str]:
    return __all__
