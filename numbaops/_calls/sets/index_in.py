"""What `index_in` does around its kernels. Its arrays are the values' columns, then the keys'.

Each column is looked up alone, in its own type. That turns it into positions among the keys, and a
pair of positions is one integer, which is looked up in turn.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls import intake
from numbaops._calls.common import object_keys
from numbaops._calls.common.arguments import require_one_shape
from numbaops._calls.common.fallback import refuse_dask
from numbaops._calls.common.functions import Request
from numbaops._calls.common.on_backend import OnBackend
from numbaops._calls.sets.unique import are_comparable
from numbaops._core import dtypes, labels
from numbaops._core.backend import Backend
from numbaops._core.dispatch import NoKernel, handler_of, spec_of
from numbaops._core.dtypes import INTP
from numbaops._core.formulas import Formula
from numbaops._core.op import Spec
from numbaops._core.types import Argument, BackendArray

# The most keys of which a pair of positions fits in an int64.
_MAX_PAIRED_KEYS = 3_000_000_000
# The pair of a value, and of a key, that lacks a match in some column. They must differ.
_NO_VALUE, _NO_KEY = -1, -2


class Table(NamedTuple):
    """Keys, ready for any number of look-ups. Without any, it has no indexes."""

    length: int
    # The index of each column, and of the pairs that each column after the first forms.
    singles: Sequence[Any] = ()
    pairs: Sequence[Any] = ()


def index_in_operands(values: Argument, keys: Argument) -> tuple[Any, ...]:
    """The arguments as two arrays, or as two tuples of them."""
    if intake.is_several(keys) or intake.is_several(values):
        counts = [len(x) if isinstance(x, tuple) else None for x in (values, keys)]
        if counts[0] != counts[1]:
            own, other = ("one array" if n is None else f"a tuple of {n}" for n in counts)
            raise ValueError(f"values and keys need the same columns, and are {own} and {other}")
    elif intake.is_foreign(values) or intake.is_foreign(keys):
        values, keys = (values,), (keys,)
    else:
        return tuple(intake.comparable(values=values, keys=keys))
    sides = zip(*map(_read, values, keys), strict=True)
    pairs = zip(*map(_aligned, ("values", "keys"), sides), strict=True)
    return tuple(zip(*[pair for own in pairs for pair in _compared(*own)], strict=True))


def _read(values: Argument, keys: Argument) -> tuple[intake.Column, intake.Column]:
    """A column of values and its column of keys. A table's text gives way to integers."""
    if numbers := intake.matched(values, keys):
        return numbers
    own, other = intake.read("values", values), intake.read("keys", keys)
    if other.is_table():
        raise TypeError("keys can't be a table: pass a tuple of its columns")
    return own.decoded(), other.decoded()


def _aligned(name: str, columns: Sequence[intake.Column]) -> list[intake.Column]:
    """The columns of one side. Raises if they label their rows differently."""
    return [*intake.aligned({f"{name}[{k}]": x for k, x in enumerate(columns)}).values()]


def _compared(values: intake.Column, keys: intake.Column) -> list[tuple[Any, Any]]:
    """The pairs of plain arrays that stand for a column of values and its column of keys."""
    values, keys = intake.alike({"values": values, "keys": keys}).values()
    is_exact = not (values.would_round() or keys.would_round())
    if is_exact or values.is_rounded or keys.is_rounded or handler_of(values.values, keys.values):
        return [(values.with_nan("values"), keys.with_nan("keys"))]
    # NaN would round these ids, so one more column marks the gaps, in two ways that never match.
    return [(values.values, keys.values), (_marks(values, 1), _marks(keys, 2))]


def _marks(column: intake.Column, mark: int) -> np.ndarray:
    gaps = np.zeros(column.values.shape, bool) if column.gaps is None else column.gaps
    return gaps * np.int8(mark)


def halves(arrays: Sequence[Argument]) -> tuple[Sequence[Any], Sequence[Any]]:
    """The columns of values, and those of keys."""
    return arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]


def tabulate(backend: Any, kinds: Sequence[np.dtype], size: int, *keys: BackendArray) -> Table:
    """The table that suits about `size` values at a time, whose columns have these dtypes."""
    length = keys[0].size
    if not length:
        return Table(0)
    singles = [backend.index_of(x, kind, size) for x, kind in zip(keys, kinds, strict=True)]
    if len(keys) == 1:
        return Table(length, singles)
    if length > _MAX_PAIRED_KEYS:
        raise ValueError(f"keys of several columns can have {_MAX_PAIRED_KEYS} rows, not {length}")
    last, pairs = (keys[0], singles[0]), []
    for own in zip(keys[1:], singles[1:], strict=True):
        paired = _paired(backend, backend.locate(*last), backend.locate(*own), length, _NO_KEY)
        pairs.append(backend.index_of(paired, dtypes.INT64, size))
        last = paired, pairs[-1]
    return Table(length, singles, pairs)


def look_up(backend: Any, table: Table, *values: BackendArray) -> BackendArray:
    """The position in `table` of each row of values, or -1."""
    if not table.length:
        return backend.locate(values[0], None)
    found = backend.locate(values[0], table.singles[0])
    for column, single, pair in zip(values[1:], table.singles[1:], table.pairs, strict=True):
        found = _paired(backend, found, backend.locate(column, single), table.length, _NO_VALUE)
        found = backend.locate(found, pair)
    return found


def _paired(
    backend: Any, major: BackendArray, minor: BackendArray, count: int, otherwise: int
) -> BackendArray:
    formula = Formula(labels.combined, dtypes.INT64)
    found = backend.evaluate(formula, major, minor, np.array(count), np.array(otherwise))
    return np.asarray(found) if isinstance(found, np.generic) else found


def _joined(
    backend: Any, values: Sequence[BackendArray], keys: Sequence[BackendArray]
) -> BackendArray:
    size = values[0].size
    table = tabulate(backend, [x.dtype for x in values], size, *keys) if size else Table(0)
    return look_up(backend, table, *values)


def _index_in(values: Argument, keys: Argument) -> np.ndarray:
    """For the dtypes that no kernel takes."""
    arrays = _arrays(values, keys)
    refuse_dask("index_in", *arrays)
    return _joined(object_keys, *halves(arrays))


def _arrays(values: Argument, keys: Argument) -> tuple[Any, ...]:
    return (*values, *keys) if isinstance(keys, tuple) else (values, keys)


class IndexIn(OnBackend):
    """The op that finds where each value, or row of values, first occurs among keys."""

    array_names = ("keys",)

    def __init__(self) -> None:
        super().__init__(_index_in)

    def accept(self, values: Argument, keys: Argument) -> Request:
        arrays = _arrays(values, keys)
        specs = [spec_of(x) for x in arrays]
        self.infer(*specs)
        if all(0 not in spec.shape for spec in specs):
            _require_kernels([(x.dtype, y.dtype) for x, y in zip(*halves(specs), strict=True)])
        return Request(tuple(map(intake.operand_or_text, arrays)), {})

    def infer(self, *specs: Any) -> Spec:
        values, keys = halves(specs)
        require_one_shape("the columns of values", values)
        require_one_shape("the columns of keys", keys)
        return Spec(values[0].shape, INTP)

    def run(self, backend: Backend, *arrays: BackendArray) -> BackendArray:
        if len(arrays) == 2 and arrays[0].size:
            return backend.index_in(*arrays)
        self.infer(*arrays)
        return _joined(backend, *halves(arrays))


def _require_kernels(pairs: Sequence[tuple[np.dtype, np.dtype]]) -> None:
    odd = [pair for pair in pairs if not are_comparable(*pair)]
    for own, other in odd:
        if object_keys.have_kernels(own, other) or not dtypes.are_related(own, other):
            raise TypeError(f"values of dtype {own} can't be compared with keys of {other}")
    if odd:
        raise NoKernel(f"comparing {odd[0][0]} with {odd[0][1]}")
