"""Tests of each element. A predicate's arrays are `(x, where)`, and its parameter is `order`."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from numbaops._calls import arguments
from numbaops._calls.arguments import ArrayLike
from numbaops._calls.backends import cuda
from numbaops._core import dtypes, formulas, layout
from numbaops._core.dispatch import NoKernel, apply, fallback, operand, spec_of
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Spec
from numbaops._core.plans import planner
from numbaops._cpu.folds import elementwise

_DEFAULTS = {"casting": "same_kind", "order": "K", "dtype": None, "subok": True, "signature": None}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predicate(Op):
    """An op that gives a boolean per element."""

    reference: np.ufunc
    formula: Formula


def _infer(x: Spec, where: Spec | None, *, order: str) -> Spec:
    return Spec(
        x.shape if where is None else layout.broadcast_shapes(x.shape, where.shape), dtypes.BOOL
    )


def _predicate(reference: np.ufunc, test: Callable[[Any], Any], blind: str) -> Predicate:
    plain = Formula(test, dtypes.BOOL, blind=blind)
    masked = Formula(formulas.masked_test, dtypes.BOOL, (test,))

    def run(evaluate: Callable[..., Any], x: Any, where: Any, out: Any, order: str) -> Any:
        if out is None and where is not None:
            return evaluate(masked, x, where, order=order)
        return evaluate(plain, x, where=where, out=out, order=order)

    def on_cpu(x: np.ndarray, where: Any, *, order: str, out: Any = None) -> Any:
        result = run(elementwise.evaluate, x, where, out, order)
        return result if result.ndim or result is out else result[()]

    def on_gpu(x: Any, where: Any, *, order: str, out: Any = None) -> Any:
        return run(cuda.evaluate, x, where, out, order)

    return Predicate(reference.__name__, _infer, on_cpu, on_gpu, reference=reference, formula=plain)


SIGNBIT = _predicate(np.signbit, formulas.signbit, blind="bu")
ISNAN = _predicate(np.isnan, np.isnan, blind="biu")
ISINF = _predicate(np.isinf, np.isinf, blind="biu")
ISFINITE = _predicate(np.isfinite, np.isfinite, blind="biu")


@functools.lru_cache(maxsize=1024)
def _check_types(
    reference: np.ufunc, source: np.dtype, out: np.dtype | None, **options: Any
) -> None:
    """Have NumPy raise whatever it would for these types and options."""

    def rule(source: np.dtype, out: np.dtype | None) -> np.dtype:
        return reference(
            np.zeros(1, source), out=None if out is None else np.zeros(1, out), **options
        ).dtype

    dtypes.by_numpy_rule(rule, source, out)


@planner
def _quick(op: Predicate, *array: Any) -> Callable[[np.ndarray], np.ndarray] | None:
    """The plan of a plain call on a NumPy array of this layout, if a kernel takes it."""
    held = layout.Layout(*array)
    if not (held.shape and dtypes.has_kernel(held.dtype)):
        return None
    _check_types(op.reference, held.dtype, None)
    return elementwise.plan(op.formula, held)


def _call(op: Predicate, x: Any, out: Any, where: Any, *options: Any) -> Any:
    plain = type(x) is np.ndarray and out is None and where is True
    plain = plain and all(map(operator.is_, options, _DEFAULTS.values()))
    if plain and (run := _quick(op, x.shape, x.strides, x.dtype)):
        return run(x)
    pairs = zip(_DEFAULTS.items(), options, strict=True)
    given = {name: value for (name, default), value in pairs if value is not default}
    try:
        array, mask = operand(x), arguments.mask_of(where)
        target = arguments.output_of(arguments.only_output(out))
    except NoKernel as cause:
        if where is not True:
            given["where"] = where
        if out is not None or where is not True:
            given["out"] = out
        return fallback(cause, op.reference, x, **given)
    spec = spec_of(array)
    _check_types(
        op.reference, spec.dtype, None if target is None else spec_of(target).dtype, **given
    )
    if target is not None:
        shape = _infer(spec, None if mask is None else spec_of(mask), order="K").shape
        arguments.check_broadcast("the input", shape, spec_of(target).shape)
    result = apply(op, (array, mask), {"order": (given.get("order") or "K").upper()}, target)
    if target is not None:
        return arguments.only_output(out)
    return np.asarray(result) if out is ... and isinstance(result, np.generic) else result


def signbit(
    x: ArrayLike,
    /,
    out: Any = None,
    *,
    where: ArrayLike = True,
    casting: str = "same_kind",
    order: str = "K",
    dtype: DTypeLike | None = None,
    subok: bool = True,
    signature: Any = None,
) -> Any:
    """Whether each sign bit is set, as `numpy.signbit` says: -0.0 and negative NaNs count.

    Outside `where`, `out` keeps its values; without `out`, the result there is False.
    """
    return _call(SIGNBIT, x, out, where, casting, order, dtype, subok, signature)


def isnan(
    x: ArrayLike,
    /,
    out: Any = None,
    *,
    where: ArrayLike = True,
    casting: str = "same_kind",
    order: str = "K",
    dtype: DTypeLike | None = None,
    subok: bool = True,
    signature: Any = None,
) -> Any:
    """Whether each value is NaN or NaT, as `numpy.isnan` says."""
    return _call(ISNAN, x, out, where, casting, order, dtype, subok, signature)


def isinf(
    x: ArrayLike,
    /,
    out: Any = None,
    *,
    where: ArrayLike = True,
    casting: str = "same_kind",
    order: str = "K",
    dtype: DTypeLike | None = None,
    subok: bool = True,
    signature: Any = None,
) -> Any:
    """Whether each value is infinite, as `numpy.isinf` says."""
    return _call(ISINF, x, out, where, casting, order, dtype, subok, signature)


def isfinite(
    x: ArrayLike,
    /,
    out: Any = None,
    *,
    where: ArrayLike = True,
    casting: str = "same_kind",
    order: str = "K",
    dtype: DTypeLike | None = None,
    subok: bool = True,
    signature: Any = None,
) -> Any:
    """Whether each value is neither infinite, NaN nor NaT, as `numpy.isfinite` says."""
    return _call(ISFINITE, x, out, where, casting, order, dtype, subok, signature)
