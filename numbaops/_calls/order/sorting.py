"""What sorts, partitions and ranks do around their kernels.

Their `axis` is None, for the flattened array, or isn't negative.
"""

import functools
from collections.abc import Callable
from typing import Any, get_args

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from numbaops._calls import intake
from numbaops._calls.common import arguments
from numbaops._calls.common.arguments import require_one_shape
from numbaops._calls.common.backends import cpu, cuda
from numbaops._calls.common.fallback import refuse_dask
from numbaops._calls.common.functions import Function, Request
from numbaops._calls.common.on_backend import OnBackend
from numbaops._calls.intake import exact_array
from numbaops._calls.order.ranks_fallback import ranks
from numbaops._core import dtypes, formulas, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import NoKernel, operand, spec_of
from numbaops._core.dtypes import INTP
from numbaops._core.factors import Wanted
from numbaops._core.formulas import Formula
from numbaops._core.op import Rule, Spec
from numbaops._core.order import Ties
from numbaops._core.types import Argument, BackendArray

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


class Sorting(Function):
    """The op that gives each slice in order or, if `indirect`, where those values came from."""

    converts_literals = True

    def __init__(
        self,
        reference: Callable[..., Any],
        *,
        indirect: bool = False,
        gradients: tuple[Rule | None, ...] = (),
    ) -> None:
        super().__init__(reference, gradients)
        self.indirect = indirect

    def accept(
        self, a: Argument, axis: Argument = -1, descending: Argument = False, **how: Argument
    ) -> Request:
        a = operand(a)
        axis = _axis_of(self.reference, axis, a)
        if how:
            self.reference(np.zeros(1), **how)
        params = {"axis": axis, "descending": bool(descending)}
        # NumPy may warn of a `kind` that is only nearly right.
        return Request((a,), params, repeatable=how.get("kind") in _KINDS)

    def infer(self, a: Any, *, axis: int | None, kth: Any = None, descending: bool = False) -> Spec:
        shape = layout.flat_shape(a.shape) if axis is None else a.shape
        if kth and shape[axis or 0] is not None:
            _places(kth, shape, axis)
        return Spec(shape, INTP if self.indirect else a.dtype)

    def plan(self, a: BackendArray, **params: Any) -> Callable[..., Any]:
        run, dtype = self._computation(cpu, a, **params), a.dtype
        # NumPy's sorted copy keeps the byte order.
        return run if dtype.isnative or self.indirect else lambda a: run(a).astype(dtype)

    def cuda(self, a: BackendArray, **params: Any) -> BackendArray:
        return self._computation(cuda, a, **params)(a)

    def by_numpy(
        self, a: Argument, kind: Argument = None, stable: Argument = None, **given: Argument
    ) -> Any:
        refuse_dask(self.name, a)
        self.reference(np.zeros(1), kind=kind, stable=stable)
        return self.reference(a, kind="stable", **given)

    def _computation(
        self,
        backend: Backend,
        a: BackendArray,
        *,
        axis: int | None,
        kth: Any = None,
        descending: bool = False,
    ) -> Callable[..., Any]:
        places = kth and _places(kth, self.infer(a, axis=axis).shape, axis)
        kernel = backend.order_along if self.indirect else backend.sort_along
        run = functools.partial(kernel, axis=axis, kth=places or None)
        if not descending:
            return run
        formula = Formula(formulas.mirrored, dtypes.native(a.dtype))
        mirror = functools.partial(backend.evaluate, formula)
        return lambda a: run(mirror(a)) if self.indirect else mirror(run(mirror(a)))


class Partitioning(Sorting):
    """As `Sorting`, but only the places in the tuple `kth` need hold their sorted values."""

    def accept(self, a: Argument, kth: Argument, axis: Argument = -1, **how: Argument) -> Request:  # type: ignore[override]
        a, kth = operand(a), arguments.on_host("kth", kth)
        axis = _axis_of(functools.partial(self.reference, kth=0), axis, a)
        # On an empty array NumPy checks all but the bounds.
        self.reference(np.zeros(0), kth, **how)
        places = np.asarray(kth)
        params = {"axis": axis, "kth": tuple(map(int, places.ravel().tolist()))}
        self.infer(spec_of(a), **params)
        # Some versions of NumPy take booleans, with a warning.
        return Request((a,), params, repeatable=places.dtype.kind != "b")

    def by_numpy(self, a: Argument, kth: Argument, **given: Argument) -> Any:  # type: ignore[override]
        refuse_dask(self.name, a)
        return self.reference(a, kth, **given)


class Ranking(OnBackend):
    """The op that gives each value's rank in its slice."""

    def __init__(self, name: str, *, skip_nan: bool = False) -> None:
        self.name, self.skip_nan, self.gradients, self.defaults = name, skip_nan, (), {}
        self.reference = functools.partial(ranks, skip_nan)

    def accept(self, a: Argument, axis: Argument = None, method: Argument = "average") -> Request:
        if method not in get_args(Ties):
            raise ValueError(f"{method!r} is not a valid method. Use one of: {get_args(Ties)}")
        a = operand(a)
        return Request((a,), {"axis": _axis_of(self.reference, axis, a), "ties": method})

    def infer(self, a: Spec, *, axis: int | None, ties: Ties) -> Spec:
        return Spec(layout.flat_shape(a.shape) if axis is None else a.shape, dtypes.FLOAT64)

    def run(self, backend: Backend, a: BackendArray, **params: Any) -> BackendArray:
        return backend.ranks(a, skip_nan=self.skip_nan, **params)


class Lexsorting(OnBackend):
    """The op that orders by several keys, the last first. If `stacked`, they are in one array."""

    takes_columns = True

    def accept(self, keys: Argument, axis: Argument = -1) -> Request:
        stacked = not isinstance(keys, list | tuple)
        given = [keys] if stacked else map(exact_array, keys)
        arrays = tuple(map(intake.operand_or_text, given))
        shape = self.infer(*map(spec_of, arrays), axis=axis, stacked=stacked).shape
        if not shape:
            raise NoKernel("keys without an axis")
        return Request(arrays, {"axis": normalize_axis_index(axis, len(shape)), "stacked": stacked})

    def infer(self, *keys: Any, axis: int, stacked: bool) -> Spec:
        if not keys or (stacked and keys[0].shape[:1] in ((), (0,))):
            raise TypeError("need sequence of keys with len > 0 in lexsort")
        try:
            return Spec(require_one_shape("the keys", keys)[stacked:], INTP)
        except ValueError as error:
            raise ValueError(f"all keys need to be the same shape, but {error}") from None

    def run(self, backend: Backend, *keys: BackendArray, axis: int, stacked: bool) -> BackendArray:
        shape = self.infer(*keys, axis=axis, stacked=stacked).shape
        least, *others = map(_as_numbers, backend.unstack(keys[0]) if stacked else keys)
        is_table = others and len(shape) == 1
        if is_table and (order := backend.order_of_rows([*others[::-1], least])) is not None:
            return order
        order = backend.order_along(least, axis)
        for key in others:
            moves = backend.order_along(backend.take_along(key, order, axis), axis)
            order = backend.take_along(order, moves, axis)
        return order

    def by_numpy(self, keys: Argument, **given: Argument) -> Any:
        if isinstance(keys, list | tuple):
            refuse_dask(self.name, *keys)
            keys = [_sortable(exact_array(key)) for key in keys]
        return super().by_numpy(_sortable(keys), **given)


def _as_numbers(key: Argument) -> Any:
    """Strings give way to their ranks."""
    if not dtypes.is_text(key.dtype):
        return key
    return cpu.factorize(key, Wanted(codes=True, values=False)).codes


def _sortable(key: Argument) -> Any:
    """Older versions of NumPy crash in a `lexsort` of `StringDType`, so that gives way to ranks."""
    if not (isinstance(key, np.ndarray) and key.dtype.kind == "T"):
        return key
    return np.unique(key, return_inverse=True)[1].reshape(key.shape)


def _axis_of(reference: Callable[..., Any], axis: Argument, a: Argument) -> int | None:
    axes = arguments.axes_of(reference, axis, len(spec_of(a).shape))
    return axes[0] if axes and axis is not None else None


def _places(kth: tuple[int, ...], shape: Argument, axis: int | None) -> tuple[int, ...]:
    """`kth` as distinct places in ascending order. An empty array has none, whatever is asked."""
    if 0 in shape:
        return ()
    length = shape[axis or 0]
    places = [k + length if k < 0 else k for k in kth]
    for place in places:
        if not 0 <= place < length:
            raise ValueError(f"kth(={place}) out of bounds ({length})")
    return tuple(sorted(set(places)))
