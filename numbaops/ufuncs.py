"""Real `np.ufunc` objects over the package's maths, each made when it is first looked up.

The predicates are elementwise. The reductions are gufuncs `(n)->()` and the scans `(n)->(n)`: they
work along the last axis, or along `axis=`.
"""

import contextlib as _contextlib
from collections.abc import Callable as _Callable
from typing import Any as _Any

import numpy as _np

from numbaops._calls import arguments as _arguments
from numbaops._cpu.folds import ufunc_api as _api
from numbaops._ops import catalogue as _catalogue

_OPS: dict[str, tuple[_Any, _Callable[..., _Any]]] = {
    op.name: (op, function)
    for family in (_catalogue.PREDICATES, _catalogue.REDUCTIONS, _catalogue.SCANS)
    for op, function in family.items()
}
# NumPy takes the first loop that the input casts to safely. No time with a unit casts to any.
_SOURCES = [*map(_np.dtype, "?bBhHiIlLqQefdFD")]

__all__ = sorted(_OPS)


def _make(op: _Any, function: _Callable[..., _Any]) -> _np.ufunc:
    pairs = []
    for source in _SOURCES:
        with _contextlib.suppress(TypeError):
            pairs.append((source, _arguments.result_dtype(op.reference, source, None, None)))
    doc = f"`numbaops.{op.name}` as a ufunc."
    if op in _catalogue.PREDICATES:
        return _api.elementwise(op.name, doc, op.formula, [source for source, _ in pairs])

    def run(rows: _np.ndarray, axis: int, out: _np.ndarray) -> None:
        if op in _catalogue.SCANS:
            function(rows, axis, out=out)
        else:
            out[...] = function(rows, axis)

    return _api.generalised(op.name, doc, op in _catalogue.SCANS, run, pairs)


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
