"""The ops that give a value per group.

Their arrays are the plain op's and then the codes. Their parameters are the plain op's, the
`coding`, and the `fill` for groups without members, which is None or 0-d and of the result's type.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from numbaops._calls.common.backends import cpu, cuda, filled
from numbaops._calls.common.exact_casts import BY_FILL_VALUE, storable
from numbaops._calls.labels import gather
from numbaops._calls.labels.batches import batches
from numbaops._calls.labels.coding import Coding, check_fit, compacted, grouped_shape, sizes
from numbaops._calls.order.quantiles import check_signs
from numbaops._calls.reductions.min_count import blank_below, check_picks, counter
from numbaops._calls.reductions.tasks import Task, inputs, packed
from numbaops._core import dtypes, keys, times
from numbaops._core.backend import Backend
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes
from numbaops._core.op import Op, Rule, Spec
from numbaops._core.reducers.base import missing
from numbaops._core.reducers.groups import RunCount
from numbaops._core.types import AnyArray, Argument


class OnEitherBackend(Op, ABC):
    """An op that is written once, against a `Backend`."""

    def __init__(self, name: str, gradients: tuple[Rule | None, ...] = ()) -> None:
        self.name, self.gradients = name, gradients

    @abstractmethod
    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        """The op on either back end."""

    def cpu(self, *arrays: AnyArray, **params: Argument) -> AnyArray:
        return self.run(cpu, *arrays, **params)

    def cuda(self, *arrays: AnyArray, **params: Argument) -> AnyArray:
        return self.run(cuda, *arrays, **params)


class Grouped(OnEitherBackend):
    """The op that applies `plain` to each group."""

    def __init__(self, name: str, plain: Any, gradients: tuple[Rule | None, ...] = ()) -> None:
        super().__init__(f"{name}_by", gradients)
        self.plain = plain


def unsized(a: AnyArray, axes: Axes) -> Spec:
    """The spec of `a` with its empty `axes` of unknown length, so a plain op won't refuse them."""
    return Spec(tuple(n or None if k in axes else n for k, n in enumerate(a.shape)), a.dtype)


def _spec(
    a: AnyArray, codes: AnyArray, axes: Axes, count: Any, dtype: np.dtype, fill: np.ndarray | None
) -> Spec:
    check_fit(codes.shape, a.shape, axes)
    return Spec(grouped_shape(a.shape, axes, count), dtype if fill is None else fill.dtype)


class GroupedFold(Grouped):
    """A `Reduction` by label."""

    def __init__(self, name: str, plain: Any, gradients: tuple[Rule | None, ...] = ()) -> None:
        super().__init__(name, plain, gradients)
        self.differentiable = plain.differentiable

    def task(self, a: AnyArray, *others: AnyArray, **params: Argument) -> Task:
        """Check a call on the plain op's `leader` and other arrays, and choose its reducer."""
        return self.plain.task(unsized(a, params["axis"]), *others, **params)

    def infer(
        self, *arrays: AnyArray, coding: Coding, fill: np.ndarray | None, **params: Argument
    ) -> AnyArray:
        a, where, *others, codes = arrays
        a, axes = self.plain.leader(a, others[0]), params["axis"]
        kinds = self.task(a, where, *others, **params).reducer.output_dtypes
        fills = zip(kinds, _fills(kinds, fill), strict=True)
        return packed([_spec(a, codes, axes, coding.length, *pair) for pair in fills])

    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        (a, where, *others, codes), axes = arrays, params["axis"]
        a, coding, fill = self.plain.leader(a, others[0]), params.pop("coding"), params.pop("fill")
        check_fit(codes.shape, a.shape, axes)
        task = self.task(a, where, *others, **params)
        operands = task.reducer, inputs(a, where, *others), task.settings, axes

        def compute(coded: Coded) -> AnyArray:
            # On a GPU, flags cost a synchronisation, which only an error is worth.
            flags, *results = backend.results_by(*operands, coded, checked=task.may_raise)
            peak = task.peak(), inputs(a, where), (), axes, coded
            task.report(flags, results[0], lambda: backend.results_by(*peak)[1])
            return results

        coded = coding.of(backend, codes)
        needs_members = self.plain.refuses_empty(params) and not coding.occupied
        return completed(backend, compute, coded, axes[0], fill, needs_members and self.plain.name)


def _fills(kinds: Sequence[np.dtype], fill: np.ndarray | None) -> list[AnyArray]:
    """The fill of each result. A result of another dtype than the first is a count, and gets 0."""
    return [fill if fill is None or x == kinds[0] else np.zeros((), x) for x in kinds]


def completed(
    backend: Backend,
    compute: Callable[[Coded], Sequence[Any]],
    coded: Coded,
    axis: int,
    fill: np.ndarray | None,
    required_by: str | Literal[False],
) -> AnyArray:
    """The results of `compute(coded)`. Groups without members get any `fill`, and no warning.

    `required_by` is the name of the function if it has no result for those, and otherwise False.
    """
    if fill is None:
        if required_by and not sizes(backend, coded).all():
            raise ValueError(no_members(required_by))
        return packed(compute(coded))
    present, compact = compacted(backend, coded)

    def with_all_groups(found: AnyArray, fill: np.ndarray) -> AnyArray:
        if compact is coded and found.dtype == fill.dtype:
            return found
        shape = grouped_shape(found.shape, (axis,), coded.count)
        out = filled(backend, found, shape, fill.dtype, fill)
        found = storable(backend, found, fill.dtype, BY_FILL_VALUE)
        gather.put(out, backend.send_indices(present), axis, found)
        return out

    results = compute(compact)
    return packed(list(map(with_all_groups, results, _fills([x.dtype for x in results], fill))))


def no_members(name: str) -> str:
    """The error message of a function that needs values."""
    return f"{name} has no result for a group without members: pass fill_value"


class GroupedQuantile(Grouped):
    """A `Quantile` by label. The axes of `q` come first, as they do without labels."""

    def infer(
        self, *arrays: AnyArray, coding: Coding, fill: np.ndarray | None, **params: Argument
    ) -> Spec:
        (a, weights, codes), axes = arrays, params["axis"]
        dtype = self.plain.infer(unsized(a, axes), weights, **params).dtype
        shape, dtype = _spec(a, codes, axes, coding.length, dtype, fill)
        return Spec(params["q"].shape + shape, dtype)

    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        (a, weights, codes), axes, q = arrays, params["axis"], params["q"]
        coded = params["coding"].of(backend, codes)
        coding, fill = params.pop("coding"), params.pop("fill")
        min_count = params.get("min_count", 0)
        spec: Any = self.infer(*arrays, coding=Coding(coded.count), fill=fill, **params)
        shape, dtype = spec
        if not math.prod(shape):
            return filled(backend, a, shape, dtype)
        if weights is not None:
            check_signs(weights)
        is_full = coding.occupied or sizes(backend, coded).all()
        if fill is None and not is_full:
            fill = self._of_empty_group(a.dtype, params)
        how = {x: params[x] for x in ("method", "dtype")} | {"skip_nan": self.plain.skip_nan}
        is_one_slice = len(axes) == len(a.shape) and weights is None and a.dtype.kind != "c"
        if (
            is_one_slice
            and is_full
            and (direct := backend.quantiles_by(a, q.ravel(), coded, **how))
        ):
            flags, found = direct
            self.plain.report(flags, min_count)
            if min_count:
                check_picks(backend, found, a.dtype, params["method"])
                counts = backend.results_by(counter(a.dtype), [a], (), axes, coded)[1]
                blank_below(backend, found, counts, min_count)
            found = storable(backend, found, dtype, BY_FILL_VALUE)
            return found.astype(dtype, copy=False).reshape(shape)

        flags, axis = 0, axes[0] + 1
        out = filled(backend, a, (q.size, *shape[q.ndim :]), dtype, fill)
        for groups, _, (values, own) in batches(backend, [a, weights], axes, coded):
            more, found = backend.quantiles(values, q.ravel(), own, axes=(axis,), **how)
            if min_count:
                check_picks(backend, found, a.dtype, params["method"])
                (counts,) = backend.results(counter(a.dtype), [values], (), (axis,))
                blank_below(backend, found, counts, min_count)
            gather.put(out, groups, axis, storable(backend, found, dtype, BY_FILL_VALUE))
            flags |= more
        self.plain.report(flags, min_count)
        return backend.reshape(out, shape)

    def _of_empty_group(self, source: np.dtype, params: dict[str, Argument]) -> np.ndarray:
        """NaN, after the warning that the plain op gives for an empty slice."""
        try:
            self.plain.cpu(np.empty(0, times.as_duration(source)), None, **params | {"axis": (0,)})
        except (IndexError, ValueError):
            raise ValueError(no_members(self.plain.name)) from None
        return np.asarray(missing(params["dtype"]))


class GroupedDistinct(Grouped):
    """How many distinct values each group has, apart from NaN and NaT. It has no plain op."""

    def infer(
        self, a: AnyArray, codes: AnyArray, *, coding: Coding, fill: np.ndarray | None, axis: Axes
    ) -> Spec:
        return _spec(a, codes, axis, coding.length, np.dtype(np.intp), fill)

    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        (a, codes), axes, fill = arrays, params["axis"], params["fill"]
        coded, source = params["coding"].of(backend, codes), dtypes.native(a.dtype)
        shape, dtype = self.infer(a, codes, coding=Coding(coded.count), fill=fill, axis=axes)
        is_one_slice = len(axes) == len(a.shape) and fill is None and source.kind != "c"
        if is_one_slice and (counts := backend.distinct_by(a, coded)) is not None:
            return counts
        fold, along = RunCount(source, np.dtype(np.intp), keys.has_nan(source)), axes[0] + 1
        out = filled(backend, a, shape, dtype, np.zeros((), dtype) if fill is None else fill)
        for groups, _, (values,) in batches(backend, [a], axes, coded):
            (counts,) = backend.results(fold, [backend.sort_along(values, along)], (), (along,))
            gather.put(out, groups, axes[0], counts)
        return out
