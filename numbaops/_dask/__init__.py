"""Ops on dask arrays, lazily. dask itself is imported only once such an array arrives."""

import numpy as np

from numbaops._core.dispatch import Handler, NoKernel, register
from numbaops._core.op import Op, Spec
from numbaops._core.types import AnyArray, Params


def _accepts(array: AnyArray) -> bool:
    return type(array).__module__.startswith("dask.array.")


def _spec(array: AnyArray) -> Spec:
    if type(array).__module__.startswith("dask.array._array_expr"):
        raise TypeError(
            "numbaops doesn't take the arrays of dask's array-expression back end: set dask's "
            "option array.query-planning to False before dask.array is imported"
        )
    if type(array._meta) not in (np.ndarray, np.memmap) and not np.isscalar(array._meta):
        raise NoKernel(f"dask arrays with chunks of type {type(array._meta).__name__}")
    return Spec(tuple(None if np.isnan(n) else int(n) for n in array.shape), array.dtype)


def _apply(op: Op, arrays: tuple[AnyArray, ...], params: Params, out: AnyArray) -> AnyArray:
    from numbaops._dask import rules

    if out is not None:
        raise TypeError(f"{op.name} of a dask array is lazy, so it can't write to out")
    return rules.apply(op, arrays, params)


register(Handler(30, _accepts, _spec, _apply, lazy=True))
