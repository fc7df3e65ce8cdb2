"""What `searchsorted` and `digitize` do around their kernels."""

from typing import Any

import numpy as np

from numbaops._calls.common.arguments import one_element, scalar_if_0d, specs_of
from numbaops._calls.common.functions import Request
from numbaops._calls.common.on_backend import OnBackend
from numbaops._core import dtypes, keys
from numbaops._core.backend import Backend
from numbaops._core.dispatch import NoKernel, handler_of, operand, spec_of
from numbaops._core.dtypes import INTP
from numbaops._core.layout import may_equal
from numbaops._core.op import Spec
from numbaops._core.types import Argument, BackendArray


def require_comparable(table: np.dtype, values: np.dtype) -> None:
    """Raise `NoKernel` unless kernels can order the two."""
    try:
        keys.common(table, values)
    except TypeError:
        raise NoKernel(f"comparing {table} with {values}") from None


class SearchSorted(OnBackend):
    """The op that counts the entries of a sorted table that precede each value."""

    array_names = "v", "sorter"

    def accept(
        self, a: Argument, v: Argument, side: Argument = "left", sorter: Argument = None
    ) -> Request:
        arrays = operand(a), operand(v), sorter if sorter is None else operand(sorter)
        table, values, order = specs_of(arrays)
        if len(table.shape) != 1 or order or side not in ("left", "right"):
            self.reference(
                one_element(table), one_element(table), side, order and one_element(order)
            )
        require_comparable(table.dtype, values.dtype)
        self.infer(table, values, order, right=False)
        # Some versions of NumPy take a `side` that only begins right, with a warning.
        params = {"right": side[:1] in ("r", "R", b"r")}
        return Request(arrays, params, repeatable=side in ("left", "right"))

    def infer(self, table: Spec, values: Spec, sorter: Spec | None, *, right: bool) -> Spec:
        if sorter is not None and not may_equal(table.shape, sorter.shape):
            raise ValueError("sorter.size must equal a.size")
        return Spec(values.shape, INTP)

    def run(
        self,
        backend: Backend,
        table: BackendArray,
        values: BackendArray,
        sorter: BackendArray,
        *,
        right: bool,
    ) -> BackendArray:
        self.infer(table, values, sorter, right=right)
        return scalar_if_0d(backend.search(table, values, right=right, sorter=sorter))


class Digitize(OnBackend):
    """The op that gives each value's bin. For other arrays, NumPy's edges are a parameter."""

    array_names = ("bins",)

    def accept(self, x: Argument, bins: Argument, right: Argument = False) -> Request:
        x, bins = operand(x), operand(bins)
        values, table = spec_of(x), spec_of(bins)
        self.reference(one_element(values), one_element(table))
        require_comparable(table.dtype, values.dtype)
        params = {"right": bool(right), "edges": None}
        if handler_of(bins) or not handler_of(x):
            return Request((x, bins), params)
        _falls(bins)
        return Request((x, None), params | {"edges": bins.copy()}, repeatable=False)

    def infer(self, x: Spec, given: Spec | None, **params: Any) -> Spec:
        return Spec(x.shape, INTP)

    def run(
        self, backend: Backend, x: BackendArray, given: BackendArray, *, right: bool, edges: Any
    ) -> BackendArray:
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
