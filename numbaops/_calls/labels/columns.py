"""From the user's labels and groups to codes. A *column* is one of the arrays of labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls import intake
from numbaops._calls.common import arguments
from numbaops._calls.common.arguments import require_one_shape
from numbaops._calls.common.backends import cpu, cuda
from numbaops._calls.common.guessed_codes import guessed
from numbaops._calls.devices import is_on_gpu, runs_on_gpu, to_host
from numbaops._calls.intake import Column
from numbaops._calls.intake.column import Axis
from numbaops._calls.labels import factorization
from numbaops._calls.labels.coding import Coding
from numbaops._core import dtypes
from numbaops._core.dispatch import apply, handler_of, spec_of
from numbaops._core.group_codes import PRESENT, Coded
from numbaops._core.types import AnyArray, Argument


class Encoded(NamedTuple):
    """Labels as the ops by label take them."""

    codes: AnyArray
    coding: Coding
    # An array, or a tuple of them if the labels are one.
    groups: Argument
    # How the user's objects label their axes, if they do.
    axes: tuple[Axis, ...]
    # Whether the labels are integers that fill a range, and so serve as their own codes.
    is_dense: bool

    def along(self, axes: Sequence[Axis]) -> tuple[AnyArray, Coding]:
        """The codes, laid out as the values' labelled `axes` are. Raises if their labels differ."""
        if not axes or len(axes) != len(self.axes):
            return self.codes, self.coding
        values, own = Column(self.codes, axes=tuple(axes)), Column(self.codes, axes=self.axes)
        codes = intake.aligned({"a": values, "labels": own}, broadcast=False)["labels"].values
        is_same = self.codes is codes or self.codes.ndim == 1
        return codes, self.coding if is_same else self.coding.rearranged()


def encoded(
    labels: Argument, groups: Argument, *, borrows: bool, may_guess: bool = False
) -> Encoded:
    """Find the groups, or match those given. With `borrows`, the codes may be `labels` itself.

    With `may_guess`, so may a guessed coding, whose `groups` are None until `found_groups`.
    """
    is_several = intake.is_several(labels)
    columns, axes = _read(labels if is_several else [labels])
    is_plain = columns[0].categories is None and columns[0].gaps is None and not columns[0].wrap
    is_plain = is_plain and groups is None and not is_several
    if is_plain and may_guess and (guess := guessed(columns[0].values)):
        coding = Coding(guess.count, guess.offset, True, {}, is_guess=True)
        return Encoded(guess.codes, coding, None, axes, False)
    if is_plain and borrows and (own := _dense_on_gpu(columns[0].values)):
        low, every = own
        return Encoded(columns[0].values, Coding(every.shape[0], low, True, {}), every, axes, True)
    shown = given = rows = None
    has_codes = any(x.categories is not None for x in columns)
    has_codes = has_codes and not handler_of(*[x.values for x in columns])
    if groups is not None:
        if has_codes:
            # Only the distinct labels are decoded, and matched with the groups.
            rows, *found = _coded(columns, None)
            columns = [x._replace(values=y, gaps=None) for x, y in zip(columns, found, strict=True)]
        wanted = _read_groups(groups, is_several * len(columns))
        pairs = [
            intake.alike({"labels": x.decoded(), "groups": y})
            for x, y in zip(columns, wanted, strict=True)
        ]
        columns = [pair["labels"] for pair in pairs]
        given = tuple(pair["groups"].with_nan("groups").copy() for pair in pairs)
        factorization.check_groups(given)
        shown = [x.restored("groups", x.values.copy()) for x in wanted]

    first = columns[0]
    if dense := given is None and len(columns) == 1 and _dense(first):
        dtype = first.values.dtype if first.gaps is None else np.int32
        codes = first.values.astype(dtype, copy=not borrows)
        offset, found = dense[0].offset, [dense[1]]
    else:
        (codes, *found), offset = _coded(columns, given), 0
    if rows is not None:
        codes = factorization.renumbered(cpu, Coded(rows, len(codes)), codes)
    (length,) = spec_of((given or found)[0]).shape
    shown = shown or [x.restored("groups", y) for x, y in zip(columns, found, strict=True)]
    coding = Coding(length, offset, given is None, None if is_lazy(codes) else {})
    is_dense = bool(dense) and first.gaps is None
    return Encoded(codes, coding, tuple(shown) if is_several else shown[0], axes, is_dense)


def found_groups(codes: np.ndarray, coding: Coding) -> np.ndarray:
    """The labels that a fold has met, after it ran with a guessed coding."""
    assert coding.memo is not None
    dtype = dtypes.native(codes.dtype)
    # Either step may wrap around, but their sum is a label.
    return coding.memo[PRESENT].astype(dtype) + dtype.type(coding.offset)


def is_lazy(array: AnyArray) -> bool:
    """Whether the values of `array` aren't known yet."""
    handler = handler_of(array)
    return handler is not None and handler.lazy


def _dense(column: Column) -> tuple[Coded, np.ndarray] | None:
    """As `factorization.dense`. The codes of `read_key` are known to fill their range."""
    if column.categories is None:
        return factorization.dense(column.values) if column.gaps is None else None
    count = len(column.categories)
    return Coded(column.values, count), np.arange(count)


def _dense_on_gpu(labels: AnyArray) -> tuple[int, AnyArray] | None:
    """The least label and the groups, if integers on a GPU fill a narrow range."""
    is_integer = runs_on_gpu(labels) and spec_of(labels).dtype.kind in "iu"
    return cuda.dense_range(labels) if is_integer else None


def _read(labels: Sequence[Any]) -> tuple[list[Column], tuple[Axis, ...]]:
    names = [f"labels[{k}]" for k in range(len(labels))] if len(labels) > 1 else ["labels"]
    # Beside dask or a GPU, the groups that are found couldn't be decoded on the host.
    reader = intake.read if handler_of(*labels) else intake.read_key
    columns = {name: reader(name, x) for name, x in zip(names, labels, strict=True)}
    if not all(spec_of(column.values).shape for column in columns.values()):
        raise ValueError("labels must have at least one axis")
    for name, column in columns.items():
        if column.is_rounded:
            # This raises: the digits were lost when a frame's columns became one array.
            column.with_nan(name)
    axes = max((column.axes for column in columns.values()), key=len)
    return [*intake.aligned(columns).values()], axes


def _read_groups(groups: Argument, several: int) -> list[Column]:
    """The given groups on the host. `several` is 0 unless the labels are a tuple."""
    if several and not (isinstance(groups, tuple) and len(groups) == several):
        raise ValueError(f"groups must be a tuple of {several} arrays, as labels is")
    given = groups if several else [groups]
    hosted = [to_host(x) if is_on_gpu(x) else arguments.on_host("groups", x) for x in given]
    return [intake.read("groups", x).decoded() for x in hosted]


def _coded(columns: Sequence[Column], groups: factorization.Columns | None) -> tuple[AnyArray, ...]:
    """The results of `ENCODE`. Rows with a gap are left out of it, so that ids keep their dtype."""
    gaps = [x.gaps for x in columns if x.gaps is not None]
    if not gaps or handler_of(*[x.values for x in columns]):
        arrays = tuple(x.with_nan("labels") for x in columns)
        return apply(factorization.ENCODE, arrays, {"groups": groups})
    require_one_shape("the labels", [x.values for x in columns])
    present = ~np.logical_or.reduce(gaps)
    found, *distinct = factorization.ENCODE.cpu(
        *[x.values[present] for x in columns], groups=groups
    )
    codes = np.full(present.shape, -1, found.dtype)
    codes[present] = found
    return codes, *distinct
