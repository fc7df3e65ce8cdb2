"""From arrays of labels to codes. A *column* is one of the arrays whose combinations are groups."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from numbaops._calls.common import object_keys
from numbaops._calls.common.arguments import require_one_shape
from numbaops._calls.common.backends import cpu, on_both
from numbaops._calls.common.functions import registered
from numbaops._calls.labels import gather
from numbaops._calls.sets.unique import Unique
from numbaops._core import dtypes, formulas, keys, labels, times
from numbaops._core.backend import Backend
from numbaops._core.factors import Wanted
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import Coded
from numbaops._core.op import Op, Spec
from numbaops._core.types import AnyArray, Argument

Columns = tuple[np.ndarray, ...]

_CODES = np.dtype(np.int32)


def dense(column: AnyArray) -> tuple[Coded, np.ndarray] | None:
    """If host integers fill a range, they are their own codes. Gives those and the range."""
    is_integer = type(column) is np.ndarray and column.dtype.kind in "iu" and column.size
    if not (is_integer and (found := cpu.dense_range(column))):
        return None
    low, count = map(int, found)
    return Coded(column, count, low), np.arange(low, low + count, dtype=dtypes.native(column.dtype))


def numbers(backend: Backend, coded: Coded, otherwise: int = -1) -> AnyArray:
    """Each element's group, or `otherwise` if it has none."""
    return backend.evaluate(*labels.numbering(coded, otherwise), order="C")


def renumbered(backend: Backend, coded: Coded, table: np.ndarray) -> AnyArray:
    """The entry of the host's `table` for each element's group, or -1 if it has none."""
    table = np.append(table, -1).astype(labels.code_dtype(int(table.max(initial=0))))
    return gather.pick(backend.send_indices(table), numbers(backend, coded, coded.count))


def check_groups(groups: Columns) -> None:
    """Raise unless the columns list distinct groups."""
    shapes = [column.shape for column in groups]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        shown = " and ".join(map(str, shapes))
        raise ValueError(f"groups must be 1-d, and of one length, not of shape {shown}")
    codes, (distinct, *_) = _encode(cpu, groups)
    if len(distinct) < len(codes):
        has_gap = codes.min() < 0
        at = codes.argmin() if has_gap else (np.bincount(codes)[codes] > 1).argmax()
        entry = ", ".join(str(column[at]) for column in groups)
        entry = entry if len(groups) == 1 else f"({entry})"
        fault = "holds {}, which no label can equal" if has_gap else "has the repeated entry {}"
        raise ValueError(f"groups {fault.format(entry)}")


def _infer(*columns: AnyArray, groups: Columns | None) -> tuple[Spec, ...]:
    shape = require_one_shape("the labels", columns)
    if groups is None:
        found = [Spec((None,), column.dtype) for column in columns]
        return Spec(shape, _CODES), *found
    for column, wanted in zip(columns, groups, strict=True):
        if wanted.size and not dtypes.are_related(column.dtype, wanted.dtype):
            raise TypeError(f"groups of dtype {wanted.dtype} can't match labels of {column.dtype}")
    return (Spec(shape, _CODES),)


def _run(backend: Backend, *columns: AnyArray, groups: Columns | None) -> tuple[AnyArray, ...]:
    _infer(*columns, groups=groups)
    codes, found = _encode(backend, columns)
    if groups is not None:
        table = _matched(tuple(map(gather.fetched, found)), groups)
        codes, found = renumbered(backend, Coded(codes, len(table)), table), []
    if labels.code_dtype(max([x.shape[0] for x in groups or found])) != _CODES:
        raise ValueError(f"there are more groups than {_CODES} can number")
    if codes.dtype != _CODES:
        codes = backend.evaluate(Formula(formulas.same, _CODES), codes)
    return codes, *found


# The codes, with -1 for no group, and then a column of groups per array unless they were given.
ENCODE = Op("labels", _infer, *on_both(_run))


def _encode(backend: Backend, columns: Sequence[AnyArray]) -> tuple[AnyArray, list[Any]]:
    codes, distinct = _of_column(backend, columns[0])
    found = [distinct]
    for column in columns[1:]:
        minor, distinct = _of_column(backend, column)
        count = distinct.shape[0]
        settings = np.array(count), np.array(labels.UNMATCHED)
        key = backend.evaluate(Formula(labels.combined, dtypes.INT64), codes, minor, *settings)
        codes, pairs = _of_column(backend, key, labels.UNMATCHED)
        majors, minors = (
            backend.send_indices(x) for x in divmod(gather.fetched(pairs), count or 1)
        )
        found = [*[gather.pick(x, majors) for x in found], gather.pick(distinct, minors)]
    return codes, found


def _of_column(
    backend: Backend, column: AnyArray, gap: int | None = None
) -> tuple[AnyArray, AnyArray]:
    """The codes, and the distinct values apart from NaN, NaT and a `gap` that sorts last."""
    if not object_keys.have_kernels(column.dtype):
        return _by_numpy(column)
    if gap is None and (found := dense(column)):
        return numbers(backend, found[0]), found[1]
    wanted = Wanted(codes=True, index_dtype=labels.code_dtype(column.size))
    values, _, codes, _ = backend.factorize(column, wanted)
    count = values.shape[0]
    if count and (gap is not None or keys.has_nan(column.dtype)):
        (last,) = gather.fetched(gather.sliced(values, count - 1, count))
        if last != last or (gap is not None and last == gap):
            return numbers(backend, Coded(codes, count - 1)), gather.sliced(values, 0, count - 1)
    return codes, values


def _by_numpy(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Encode a dtype without kernels. NumPy sorts objects slowly, so it gets one of each."""
    if column.dtype.kind != "O":
        return _by_sorting(column)
    try:
        chosen, ranks = object_keys.first_seen(column)
    except TypeError:
        return _by_sorting(column)
    codes, values = _by_sorting(column.ravel()[chosen])
    return codes[ranks], values


def _by_sorting(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if column.dtype.kind == "O" or hasattr(column.dtype, "na_object"):
        flags = np.fromiter(map(_is_present, column.ravel().tolist()), bool, column.size)
        present = flags.reshape(column.shape)
    else:
        present = column == column
    unique = registered(Unique)["unique"].function
    values, inverse = unique(column[present], return_inverse=True)
    codes = np.full(column.shape, -1, labels.code_dtype(len(values)))
    codes[present] = inverse
    return codes, values


def _is_present(label: Argument) -> bool:
    return label is not None and object_keys.equals_itself(label)


def _matched(found: Columns, groups: Columns) -> np.ndarray:
    """For each group that was found, its place among those given, or -1."""
    pairs = list(map(_in_one_dtype, found, groups))
    places = np.flatnonzero(functools.reduce(np.logical_and, [exact for _, _, exact in pairs]))
    codes, _ = _encode(cpu, [np.concatenate([own, given[places]]) for own, given, _ in pairs])
    table = np.full(len(codes), -1)
    table[wanted := codes[len(found[0]) :]] = places
    if (clashes := places[table[wanted] != places]).size:
        entry = ", ".join(str(column[clashes[0]]) for column in groups)
        raise ValueError(f"groups has {entry} and another that the labels' dtype can't tell apart")
    return table[codes[: len(found[0])]]


def _as_labels(given: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Groups in the dtype of the labels, and which of them a label can stand for.

    The group 0.1 is the float32 label that was written as 0.1. Whole numbers may be ids, so they
    are never rounded, and neither are times.
    """
    if given.dtype.kind == dtype.kind and dtype.kind in "mM":
        converted = times.or_nat(given, dtype)
        return converted, ~np.isnat(converted)
    real = given.real if given.dtype.kind == "c" and dtype.kind != "c" else given
    with np.errstate(all="ignore"):
        converted = real.astype(dtype)
        exact = converted == given
        if given.dtype.kind in "iu" and dtypes.is_inexact(dtype):
            exact &= converted.real.astype(given.dtype) == given
        if dtypes.is_inexact(given.dtype) and dtypes.is_inexact(dtype):
            wide = given.astype(dtypes.widest(given.dtype))
            is_id = (wide == np.rint(wide)) & (abs(wide) < dtypes.EXACT_BELOW)
            exact |= ~is_id & (real == given) & np.isfinite(converted) & (converted != 0)
    return converted, exact


def _in_one_dtype(own: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both arrays in one dtype, and which of `given` a label can equal. Promotion could round."""
    if given.dtype.kind == "O":
        own = own.astype(object)
    converted, exact = _as_labels(given, own.dtype)
    if object_keys.have_kernels(own.dtype):
        # A dask block holds few of the groups, and only those need numbering.
        exact &= cpu.isin(converted, own, invert=False)
    return own, converted, exact
