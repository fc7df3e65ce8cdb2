"""What `searchsorted` and `digitize` do around their kernels."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numbaops._calls.common.arguments import scalar_if_0d
from numbaops._calls.common.backends import cpu, cuda
from numbaops._calls.common.fallback import refuse_dask
from numbaops._calls.common.functions import Function, Request
from numbaops._calls.intake import ids
from numbaops._core import dtypes, keys
from numbaops._core.backend import Backend
from numbaops._core.dispatch import NoKernel, handler_of, operand, spec_of
from numbaops._core.op import Shape, Spec

INTP = np.dtype(np.intp)


def exact(values: Any) -> Any:
    """Lists of integers without rounding, and numbers as arrays, so that they share a plan."""
    if isinstance(values, int | float | np.number):
        return np.asarray(values)
    return ids(values) if isinstance(values, list | tuple | range) else values


def require_comparable(table: np.dtype, values: np.dtype) -> None:
    """Raise `NoKernel` unless kernels can order the two."""
    try:
        keys.common(table, values)
    except TypeError:
        raise NoKernel(f"comparing {table} with {values}") from None


def stand_in(spec: Spec) -> np.ndarray:
    """One element, on which NumPy checks the dtype and the number of dimensions."""
    dtype = dtypes.FLOAT32 if dtypes.is_bfloat16(spec.dtype) else spec.dtype
    return np.zeros((1,) * len(spec.shape), dtype)


def specs_of(arrays: Sequence[Any]) -> list[Any]:
    """The spec of each array that isn't None."""
    return [x if x is None else spec_of(x) for x in arrays]


def same_shape(first: Spec, second: Spec) -> bool:
    """Whether the two have one shape, or may once their unknown lengths are known."""
    pairs = zip(first.shape, second.shape, strict=False)
    return len(first.shape) == len(second.shape) and all(n == m or None in (n, m) for n, m in pairs)


def require_one_shape(name: str, columns: Sequence[Any]) -> Shape:
    """The shape that these arrays or specs share."""
    first, *others = columns
    for other in others:
        if not same_shape(first, other):
            raise ValueError(f"{name} differ in shape: {first.shape} and {other.shape}")
    return first.shape


class OnBackend(Function):
    """An op that is written once, as `run`, for both back ends."""

    run: Callable[..., Any]

    def plan(self, *arrays: Any, **params: Any) -> Callable[..., Any]:
        return functools.partial(self.run, cpu, **params)

    def cuda(self, *arrays: Any, **params: Any) -> Any:
        return self.run(cuda, *arrays, **params)

    def by_numpy(self, *required: Any, **given: Any) -> Any:
        refuse_dask(self.name, *required, *given.values())
        return self.reference(*required, **given)


class Searching(OnBackend):
    """The op that counts the entries of a sorted table that precede each value."""

    array_names = "v", "sorter"

    def accept(self, a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Request:
        arrays = operand(a), operand(v), sorter if sorter is None else operand(sorter)
        table, values, order = specs_of(arrays)
        if len(table.shape) != 1 or order or side not in ("left", "right"):
            self.reference(stand_in(table), stand_in(table), side, order and stand_in(order))
        require_comparable(table.dtype, values.dtype)
        self.infer(table, values, order, right=False)
        # Some versions of NumPy take a `side` that only begins right, with a warning.
        params = {"right": side[:1] in ("r", "R", b"r")}
        return Request(arrays, params, repeatable=side in ("left", "right"))

    def infer(self, table: Spec, values: Spec, sorter: Spec | None, *, right: bool) -> Spec:
        if sorter is not None and not same_shape(table, sorter):
            raise ValueError("sorter.size must equal a.size")
        return Spec(values.shape, INTP)

    def run(self, backend: Backend, table: Any, values: Any, sorter: Any, *, right: bool) -> Any:
        self.infer(table, values, sorter, right=right)
        return scalar_if_0d(backend.search(table, values, right=right, sorter=sorter))


class Digitizing(OnBackend):
    """The op that gives each value's bin. For other arrays, NumPy's edges are a parameter."""

    array_names = ("bins",)

    def accept(self, x: Any, bins: Any, right: Any = False) -> Request:
        x, bins = operand(x), operand(bins)
        values, table = spec_of(x), spec_of(bins)
        self.reference(stand_in(values), stand_in(table))
        require_comparable(table.dtype, values.dtype)
        params = {"right": bool(right), "edges": None}
        if handler_of(bins) or not handler_of(x):
            return Request((x, bins), params)
        _falls(bins)
        return Request((x, None), params | {"edges": bins.copy()}, repeatable=False)

    def infer(self, x: Spec, given: Spec | None, **params: Any) -> Spec:
        return Spec(x.shape, INTP)

    def run(self, backend: Backend, x: Any, given: Any, *, right: bool, edges: Any) -> Any:
        edges = edges if given is None else backend.fetch(given)
        falls = _falls(edges)
        table = backend.send(edges[::-1] if falls else edges)
        return scalar_if_0d(backend.search(table, x, right=not right, back=falls))


def _falls(edges: np.ndarray) -> bool:
    """Whether `edges` descend, in the order of a sort. Raises if they don't ascend either."""
    (ranks,) = keys.encode(edges.astype(dtypes.native(edges.dtype), copy=False))
    if (ranks[:-1] <= ranks[1:]).all():
        return False
    if (ranks[:-1] >= ranks[1:]).all():
        return True
    raise ValueError("bins must be monotonically increasing or decreasing")
