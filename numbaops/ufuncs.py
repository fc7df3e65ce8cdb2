"""Real `np.ufunc` objects over the package's maths, each made when it is first looked up.

The predicates are elementwise. The others are gufuncs, which work along the last axis, or along
`axis=`: reductions and medians are `(n)->()`, scans, sorts and ranks `(n)->(n)`, and quantiles
`(n),()->()`, with `q` as the second operand.
"""

import contextlib as _contextlib
import functools as _functools
from collections.abc import Callable as _Callable
from typing import Any as _Any

import numpy as _np

from numbaops import _ops
from numbaops._calls.common import arguments as _arguments
from numbaops._calls.common.functions import registered as _registered
from numbaops._calls.elementwise.predicates import Predicate as _Predicate
from numbaops._calls.order.quantiles import Median as _Median
from numbaops._calls.order.quantiles import Quantile as _Quantile
from numbaops._calls.order.sorting import Ranking as _Ranking
from numbaops._calls.order.sorting import Sorting as _Sorting
from numbaops._calls.reductions.reduction import Reduction as _Reduction
from numbaops._calls.scans import Scan as _Scan
from numbaops._cpu import interface as _cpu

_ops.import_all()
_OPS = _registered(_Predicate, _Reduction, _Scan, _Median, _Quantile, _Sorting, _Ranking)
# NumPy takes the first loop that the input casts to safely. No time with a unit casts to any.
_SOURCES = [*map(_np.dtype, "?bBhHiIlLqQefdFD")]

__all__ = sorted(_OPS)


def _make(op: _Any, function: _Callable[..., _Any]) -> _np.ufunc:
    pairs, takes_q = [], type(op) is _Quantile
    reference = _functools.partial(op.reference, q=0.5) if takes_q else op.reference
    for source in _SOURCES:
        with _contextlib.suppress(TypeError):
            pairs.append((source, _arguments.result_dtype(reference, source, None, None)))
    doc = f"`numbaops.{op.name}` as a ufunc."
    if type(op) is _Predicate:
        return _cpu.elementwise_ufunc(op.name, doc, op.formula, [source for source, _ in pairs])

    if takes_q:
        kinds = [(source, _np.dtype(float), result) for source, result in pairs]
        run = _functools.partial(_at_each_q, function)
        return _cpu.generalised_ufunc(op.name, doc, "(n),()->()", run, kinds)

    def on_rows(rows: _np.ndarray, out: _np.ndarray) -> None:
        if type(op) is _Scan:
            function(rows, 1, out=out)
        else:
            out[...] = function(rows, 1)

    signature = "(n)->(n)" if type(op) in (_Scan, _Sorting, _Ranking) else "(n)->()"
    return _cpu.generalised_ufunc(op.name, doc, signature, on_rows, pairs)


def _at_each_q(function: _Callable[..., _Any], rows: _Any, q: _Any, out: _Any) -> None:
    """Slices that share their `q`, or all the `q` of one slice, make one call."""
    if (q == q[:1]).all():
        function(rows, float(q[0]), 1, out)
    elif not rows.strides[0]:
        function(rows[0], q, 0, out)
    else:
        for k, point in enumerate(q.tolist()):
            function(rows[k], point, 0, out[k, ...])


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
