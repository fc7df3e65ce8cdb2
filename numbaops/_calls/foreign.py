"""A public call in which some argument is another library's object, or has a mask.

The intake reads each such argument. The call is then made again with plain arrays that mean the
same to this function, or left to the object as NumPy would leave it, or refused.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from numbaops._calls import deferring, intake, masked, roles
from numbaops._calls.fallback import fall_back
from numbaops._calls.functions import Function, registered
from numbaops._calls.intake import Column, is_foreign
from numbaops._calls.windows.moving import Along
from numbaops._core import dtypes, keys
from numbaops._core.dispatch import NoKernel, handler_of

# These arguments can be sequences of arrays, each with a dtype and a length of its own.
_SEQUENCES = {("lexsort", "keys"), ("histogram2d", "bins")}
# The elements of these arguments belong to those of the data, so their labels must agree.
_PAIRED = {"b", "x", "y", "weights", "where", "mean"}


def is_among(required: Sequence[Any], given: Mapping[str, Any]) -> bool:
    """Whether an input is foreign. The op itself reads `out`."""
    for value in required:
        if type(value) is not np.ndarray and is_foreign(value):
            return True
    return any(is_foreign(x) and name != "out" for name, x in given.items()) if given else False


def call(op: Function, required: Sequence[Any], given: Mapping[str, Any]) -> Any:
    """The result of a call with some foreign input."""
    arguments = _Arguments(op, required, given)
    first, data = next(iter(arguments.items()))
    foreign = {name: x for name, x in arguments.items() if name != "out" and is_foreign(x)}
    has_twin = deferring.has_twin(op, given)
    own = [name for name, x in foreign.items() if has_twin and deferring.overrides(x, op)]
    if own and (first in own or op.name in roles.BINNING or not _has_units(foreign, own)):
        _refuse_gaps(op, {name: x for name, x in foreign.items() if name not in own})
        return _by_numpy(op, foreign[own[0]], required, given)
    defers = has_twin and first in foreign and deferring.decides(data, op)
    if defers and len(foreign) == 1:
        return _by_numpy(op, data, required, given)

    columns = _read(op, arguments, foreign)
    leading = columns.get(first)
    takes_mask = (has_twin and op.name in roles.MASK_AWARE) or op.name in roles.QUANTILES
    keeps_data = (defers and op.name not in roles.COMPARED) or (
        takes_mask and leading is not None and leading.is_masked
    )
    for name, column in columns.items():
        if not (keeps_data and name == first):
            columns[name] = column = _in_order(op, name, column, arguments)
            arguments[name] = _plain(op, name, column, name == first or name.startswith("keys"))
    if not keeps_data:
        result = arguments.call()
    elif defers or (isinstance(data, np.ndarray) and op.name in roles.MASK_AWARE):
        return _with_mask(op, arguments) if not defers else _by_numpy(op, data, *arguments.split())
    else:
        _check_unit(op, first, columns[first], is_data=True)
        is_plain = type(data) is np.ma.MaskedArray and data.baseclass in (np.ndarray, np.memmap)
        arguments[first] = data if is_plain else columns[first].masked()
        result = _with_mask(op, arguments)
    if "out" in given:
        return result
    if type(result) is tuple:
        return _finished(op, result[0], data, columns, first), *result[1:]
    return _finished(op, result, data, columns, first)


class _Arguments(dict[str, Any]):
    """A call's arguments by name. The arrays of a sequence have names such as `keys[0]`."""

    def __init__(self, op: Function, required: Sequence[Any], given: Mapping[str, Any]) -> None:
        self._op, self._required = op, [*op.defaults][: len(required)]
        for name, value in (dict(zip(self._required, required, strict=True)) | dict(given)).items():
            if (op.name, name) in _SEQUENCES and isinstance(value, list | tuple) and value:
                self.update({f"{name}[{k}]": item for k, item in enumerate(value)})
            else:
                self[name] = value

    def split(self) -> tuple[list[Any], dict[str, Any]]:
        """The required arguments, and the others by name."""
        given: dict[str, Any] = {}
        for name, value in self.items():
            whole, is_item, _ = name.partition("[")
            given[whole] = (*given.get(whole, ()), value) if is_item else value
        return [given.pop(name) for name in self._required], given

    def call(self) -> Any:
        """Call the public function with these."""
        (data, *rest), given = self.split()
        given |= zip(self._required[1:], rest, strict=True)
        return registered(type(self._op))[self._op.name].function(data, **given)


def _has_units(foreign: Mapping[str, Any], names: Sequence[str]) -> bool:
    return any(intake.unit_of(foreign[name]) is not None for name in names)


def _refuse_gaps(op: Function, others: Mapping[str, Any]) -> None:
    """An object that takes a call over would convert the other arguments, and lose their masks."""
    for name, value in others.items():
        if intake.is_masked(value) and intake.read(name, value).gaps is not None:
            raise _unwanted_gaps(op, name)


def _unwanted_gaps(op: Function, name: str) -> ValueError:
    return ValueError(
        f"{op.name} can't take masked or null values in {name} here: drop them, or fill them with "
        "the values that they should have"
    )


def _by_numpy(op: Function, decider: Any, required: Sequence[Any], given: Mapping[str, Any]) -> Any:
    return fall_back(NoKernel(f"arrays of type {type(decider).__name__}"), op, required, given)


def _with_mask(op: Function, arguments: _Arguments) -> Any:
    """A call on a masked array whose result is masked too."""
    (data, *rest), given = arguments.split()
    try:
        if (result := masked.result(op, [data, *rest], given)) is not None:
            return result
    except NoKernel as cause:
        if op.name not in roles.QUANTILES:
            return fall_back(cause, op, [data, *rest], given)
    if op.name not in roles.QUANTILES:
        return _by_numpy(op, data, [data, *rest], given)
    # NumPy's quantiles ignore the mask.
    if np.ma.is_masked(data):
        raise _unwanted_gaps(op, "a")
    arguments["a"] = data.data
    return arguments.call()


def _read(op: Function, arguments: _Arguments, foreign: Mapping[str, Any]) -> dict[str, Column]:
    """The foreign arguments, and any that must change with them, made to fit each other."""
    columns = {name: intake.read(name, x, op.name in roles.EXACT) for name, x in foreign.items()}
    if compared := roles.COMPARED.get(op.name):
        pair = {name: columns.get(name) or intake.read(name, arguments[name]) for name in compared}
        if op.name == "isin":
            pair = {name: column.decoded() for name, column in pair.items()}
        return columns | intake.alike(pair)
    first = next(iter(arguments))
    for name in [name for name, column in columns.items() if column.is_table()]:
        if name == "keys":
            raise TypeError("keys can't be a table: pass a tuple of its columns")
        if isinstance(op, Along) and "axis" not in arguments:
            raise TypeError(
                f"{name} is a table, and {op.name} would run across its columns: pass axis=0 to "
                "run down each column, or axis=1 to run along each row"
            )
    paired = {k: x for k, x in columns.items() if k == first or k in _PAIRED or "keys" in k}
    columns |= intake.aligned(paired)
    if op.name not in roles.BINNING:
        return columns
    if all(name in columns and columns[name].unit is not None for name in (first, "bins")):
        columns |= intake.alike({name: columns[name] for name in (first, "bins")})
    samples = [name for name in (first, "y", "weights") if arguments.get(name) is not None]
    return columns | _without_gaps(
        op, {name: columns.get(name, arguments[name]) for name in samples}
    )


def _without_gaps(op: Function, samples: Mapping[str, Any]) -> dict[str, Column]:
    """The samples of a histogram, without the elements at which any of them has a gap."""
    gappy = [name for name, x in samples.items() if isinstance(x, Column) and x.gaps is not None]
    if not gappy:
        return {}
    columns = {k: x if isinstance(x, Column) else intake.read(k, x) for k, x in samples.items()}
    if handler_of(*[x.values for x in columns.values()]):
        raise _unwanted_gaps(op, gappy[0])
    if len({x.values.shape for x in columns.values()}) > 1:
        raise ValueError(f"{' and '.join(columns)} must have the same shape")
    kept = ~np.logical_or.reduce([samples[name].gaps for name in gappy])
    return {k: x._replace(values=x.values[kept], gaps=None) for k, x in columns.items()}


def _in_order(op: Function, name: str, column: Column, arguments: _Arguments) -> Column:
    """The column as codes if only its order matters and NaN can't serve, or else as values."""
    is_data = name == next(iter(arguments)) or name.startswith("keys")
    if is_data and op.name in roles.LOCATING | roles.SELECTING and "initial" not in arguments:
        if column.gaps is None or column.is_rounded:
            return column
        dtype = column.values.dtype
        keeps_dtype = column.is_masked and op.name in roles.REARRANGING
        if keys.has_nan(dtype) or (
            dtypes.has_kernel(dtype) and not keeps_dtype and not column.would_round()
        ):
            return column
        return column.encoded()
    if op.name in roles.ORDERING_VALUES | roles.SELECTING and name != "weights":
        intake.refuse_order(name, column)
    return column.decoded()


def _check_unit(op: Function, name: str, column: Column, is_data: bool) -> None:
    """Refuse a quantity unless its unit cancels, or the result is given it."""
    if is_data:
        is_fine = op.name in roles.UNITLESS | roles.SELECTING | roles.AVERAGING
    elif name == "weights":
        is_fine = op.name not in roles.BINNING | {"nansum"}
    else:
        is_fine = name in roles.COMPARED.get(op.name, ()) or (
            name == "b" and op.name in roles.UNITLESS
        )
    if not is_fine:
        intake.refuse_quantity(name, column)


def _plain(op: Function, name: str, column: Column, is_data: bool) -> Any:
    """The array that stands for the argument `name`."""
    _check_unit(op, name, column, is_data)
    exact = op.name not in roles.APPROXIMATE and name != "weights"
    if is_data and op.name in roles.COUNTING_GAPS and not dtypes.has_kernel(column.values.dtype):
        values = column.with_nan(name, exact)
        return np.where(values != values, np.nan, 0)
    if column.gaps is None:
        return column.with_nan(name, exact)
    if is_data and op.name in roles.NEUTRAL:
        return column.filled(roles.NEUTRAL[op.name])
    if name == "where" or (name == "weights" and op.name in roles.QUANTILES):
        return column.filled(0)
    if (op.name, name) == ("searchsorted", "a"):
        # Only at the end of the table do gaps stand where a sort puts them.
        takes_gaps = bool(column.gaps.ravel()[np.argmax(column.gaps) :].all())
    else:
        takes_gaps = is_data or name in ("b", "y", "weights", "v", "test_elements")
    # NaN has no place in the order of objects.
    is_unordered = op.name in roles.ORDERING_VALUES | roles.SELECTING and not (
        dtypes.has_kernel(column.values.dtype) or op.name.startswith("nan")
    )
    if is_unordered or not takes_gaps:
        raise _unwanted_gaps(op, name)
    return column.with_nan(name, exact)


def _finished(
    op: Function, result: Any, data: Any, columns: Mapping[str, Column], first: str
) -> Any:
    """The first result, with the categories, mask, unit, zone or class that belong to it."""
    if op.name in ("searchsorted", "digitize"):
        sought = columns[roles.COMPARED[op.name][0]]
        if sought.is_masked and sought.gaps is not None:
            return np.ma.MaskedArray(result, sought.gaps, copy=True)[()]
    elif first in columns and op.name in roles.SELECTING | roles.AVERAGING:
        keeps_mask = columns[first].is_masked and op.name in roles.REARRANGING
        result = columns[first].restored(first, result, keeps_mask)
    return deferring.in_class_of(data, op, result) if first in columns else result
