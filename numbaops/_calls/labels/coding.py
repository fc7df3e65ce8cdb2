"""What an op knows of its labels. Their codes are one of its arrays, and a `Coding` a parameter."""

from typing import Any, NamedTuple

import numpy as np

from numbaops._calls.labels import factorization, gather
from numbaops._core import dtypes, keys, times
from numbaops._core.backend import Backend
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes, may_equal
from numbaops._core.op import Shape
from numbaops._core.reducers.base import missing
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.reducers.groups import Size
from numbaops._core.types import AnyArray, Argument


class Coding(NamedTuple):
    """A `Coded` without its codes."""

    # None if the groups are found only when a graph is run.
    length: int | None
    offset: int = 0
    # Whether each group is known to have a member.
    occupied: bool = False
    # None if the codes may differ from one run to the next.
    memo: dict[Any, Any] | None = None
    is_guess: bool = False

    def rearranged(self) -> "Coding":
        """The coding of the same codes in another order. A guess has nothing in its memo yet."""
        return self if self.is_guess else self._replace(memo=None)

    def of(self, backend: Backend, codes: AnyArray) -> Coded:
        """The `Coded` that a kernel takes."""
        if (count := self.length) is None:
            fold, every = Extreme(codes.dtype, codes.dtype), tuple(range(len(codes.shape)))
            (top,) = backend.results(fold, [codes], [np.array(-1, codes.dtype)], every)
            count = int(gather.fetched(top)) + 1
        memo = {} if self.memo is None else self.memo
        return Coded(codes, count, self.offset, memo, self.is_guess)


def check_fit(labelled: Shape, shape: Shape, axes: Axes) -> None:
    """Raise unless labels of the shape `labelled` lie along these axes of `shape`."""
    wanted = tuple(shape[k] for k in axes)
    if not may_equal(labelled, wanted):
        raise ValueError(
            f"labels has shape {labelled}, but needs {wanted}, "
            f"which is that of the axes {axes} of an array of shape {shape}"
        )


def grouped_shape(shape: Any, axes: Axes, count: Any) -> tuple[AnyArray, ...]:
    """`shape`, with `count` in place of the first of `axes`, and without the others."""
    return tuple(count if k == axes[0] else n for k, n in enumerate(shape) if k not in axes[1:])


def spread_shape(shape: Any, axes: Axes, labelled: Any) -> tuple[AnyArray, ...]:
    """The reverse of `grouped_shape`: `axes` get the entries of `labelled`."""
    kept = iter([*shape[: axes[0]], *shape[axes[0] + 1 :]])
    ndim = len(shape) + len(axes) - 1
    return tuple(labelled[axes.index(k)] if k in axes else next(kept) for k in range(ndim))


def sizes(backend: Backend, coded: Coded) -> np.ndarray:
    """How many members each group has, on the host."""
    if "sizes" not in coded.memo:
        fold = Size(dtypes.native(coded.codes.dtype), dtypes.INT64)
        every = tuple(range(len(coded.codes.shape)))
        _, found = backend.results_by(fold, [coded.codes], (), every, coded)
        coded.memo["sizes"] = gather.fetched(found)
    return coded.memo["sizes"]


def compacted(backend: Backend, coded: Coded) -> tuple[np.ndarray, Coded]:
    """The groups that have members, on the host, and the same labels with only those."""
    present = np.flatnonzero(occupied := sizes(backend, coded) > 0)
    if len(present) == coded.count:
        return present, coded
    if "compacted" not in coded.memo:
        codes = factorization.renumbered(backend, coded, np.cumsum(occupied) - 1)
        coded.memo["compacted"] = Coded(codes, len(present))
    return present, coded.memo["compacted"]


def gap_for(dtype: np.dtype) -> np.ndarray:
    """A 0-d NaN or NaT in `dtype`, or in float64 if it has none."""
    dtype = dtypes.native(dtype) if keys.has_nan(dtype) else dtypes.FLOAT64
    return np.asarray(missing(dtype))


def filler(value: Argument, dtype: np.dtype) -> np.ndarray:
    """`fill_value` as a 0-d array: of `dtype` if that can hold it, and else of a type for both."""
    given, kind = np.asarray(value), dtypes.kind(dtype)
    own = dtypes.kind(given.dtype)
    if given.ndim:
        raise ValueError(f"fill_value must be a scalar, not of shape {given.shape}")
    if kind in "mM" and own == "f" and np.isnan(given):
        return gap_for(dtype)
    if own not in {"m": "mi", "M": "M"}.get(kind, "biufc"):
        raise TypeError(f"fill_value {value!r} can't stand among results of dtype {dtype}")
    if own == "c" and kind != "c":
        return given.astype(dtypes.promote(dtype, 1j))
    if kind in "mM":
        is_held = given != given or not np.isnat(times.or_nat(given, dtype))
        wider = dtype if is_held else times.common(dtype, given.dtype)
        return times.converted("fill_value", given, wider)
    with np.errstate(all="ignore"):
        converted = given.astype(dtype)
    # A float dtype may round the value, as it does in a comparison.
    is_rounded = kind in "fc" and np.isfinite(converted)
    if is_rounded or converted == given or (keys.has_nan(dtype) and given != given):
        return converted
    other = np.min_scalar_type(given.item()) if own in "iu" else given.dtype
    converted = given.astype(dtypes.promote(dtype, other))
    if own in "iu" and converted.item() != given.item():
        raise ValueError(f"no dtype holds both fill_value {value} and results of dtype {dtype}")
    return converted
