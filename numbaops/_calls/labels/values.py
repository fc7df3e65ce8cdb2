"""The values of a call by label and its options, where they are other libraries' objects."""

import datetime
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls import intake
from numbaops._calls.foreign import roles
from numbaops._calls.intake import Column
from numbaops._calls.intake.column import Axis
from numbaops._calls.labels.group_reductions import ENDS
from numbaops._core.quantiles import DISCRETE
from numbaops._core.reducers.base import missing
from numbaops._core.types import AnyArray, Argument

# The results of these are some of the values. "expand" stands for `Labels.expand`.
_SELECTING = roles.SELECTING | {*ENDS, "expand", "shift"}
# These need only the order of the values, so that codes can stand for them.
_ON_CODES = _SELECTING | roles.LOCATING | {"nunique"}
_COUNTING = roles.COUNTING_GAPS | {"size", "cumcount"}
_UNITLESS = roles.UNITLESS | {"size", "nunique", "cumcount"}
# These skip masked values, by way of their `nan` twins. The first have a `min_count` there.
_COUNTED = {"sum", "prod", "mean", "var", "std", "min", "max", "median", "quantile", "percentile"}
_CUMULATIVE = {"cumsum", "cumprod", "cummax", "cummin"}
_SKIPPING_MASKS = _COUNTED | _CUMULATIVE | {"argmin", "argmax", "first", "last"}
# The elements of these options belong to those of the values, so their labels must agree.
_PAIRED = "b", "x", "y", "weights", "where", "mean"


class Values(NamedTuple):
    """A call on plain arrays that means the same as the user's."""

    func: str
    array: AnyArray
    options: dict[str, Argument]
    fill_value: Argument
    # How the user's objects label their axes, if they do.
    axes: tuple[Axis, ...] = ()
    # The column whose categories, unit or zone the results get, if any.
    model: Column | None = None
    # Where the results of a scan are masked, although the scan skips those values.
    hidden: np.ndarray | None = None

    @property
    def is_table(self) -> bool:
        """Whether the values came from a frame."""
        return Column(self.array, axes=self.axes).is_table()

    def axes_among(self, reduced: Sequence[int], ndim: int) -> list[Axis]:
        """How the `reduced` axes among the call's `ndim` are labelled, if they are."""
        if len(self.axes) == ndim:
            return [self.axes[k] for k in reduced]
        # A series beside a plain array of more dimensions lies along the one reduced axis.
        return [*self.axes] if len(self.axes) == len(reduced) == 1 else []

    def finished(self, result: AnyArray) -> Any:
        """The user's result, from that of the plain call."""
        if self.hidden is not None:
            result = np.where(self.hidden, missing(result.dtype), result)
        return self.model.restored("the result", result) if self.model else result


def read_values(
    name: str, a: AnyArray, func: str, options: dict[str, Argument], fill_value: Argument
) -> Values:
    """Prepare the argument `name` for `func`, with the options that must fit it."""
    exact, options = func in _ON_CODES, dict(options)
    paired = {
        k: intake.read(k, options[k], False) for k in _PAIRED if intake.is_foreign(options.get(k))
    }
    if not (paired or intake.is_foreign(a) or intake.is_foreign(fill_value)):
        return Values(func, intake.values_of(name, a, exact), options, fill_value)

    reader = intake.read_key if func == "nunique" else intake.read
    columns = {name: reader(name, a, exact)} | paired
    axes = max((column.axes for column in columns.values()), key=len)
    aligned = intake.aligned(columns)
    for option in paired:
        if aligned[option] is not paired[option]:
            intake.refuse_quantity(option, aligned[option])
            options[option] = aligned[option].decoded().masked()

    column, hidden = aligned[name], None
    if column.is_masked and column.gaps is not None and func in _SKIPPING_MASKS:
        _refuse_nan(name, column.values, column.gaps, func)
        hidden = column.gaps if func in _CUMULATIVE else None
        options = {"min_count": 1} | options if func in _COUNTED else options
        func = f"nan{func}"
    model = None
    if func in _SELECTING | roles.AVERAGING:
        model = column
    elif func not in _UNITLESS:
        intake.refuse_quantity(name, column)

    scalars = {"fill_value": fill_value, "initial": options.get("initial")}
    scalars = {k: _like_results(k, x, model) for k, x in scalars.items() if x is not None}
    column, scalars = _as_codes(name, column, func, scalars, is_foreign=intake.is_foreign(a))
    fill_value = scalars.pop("fill_value", None)
    array = intake.values_of(name, _plain(name, column, func, options.get("method")))
    return Values(func, array, options | scalars, fill_value, axes, model and column, hidden)


def _refuse_nan(name: str, values: np.ndarray, mask: np.ndarray, func: str) -> None:
    if np.any(values != values, where=~mask):
        raise ValueError(
            f"{name} has both masked values, which {func} skips, and NaN or NaT, which it doesn't: "
            f"use nan{func} to skip both, or fill the mask with NaN to skip neither"
        )


def _like_results(name: str, value: Argument, model: Column | None) -> Any:
    """A scalar such as `fill_value`, in the results' unit and time zone. NaN suits any."""
    # pandas' NaT is a datetime.
    if isinstance(value, float | np.floating | datetime.datetime) and value != value:
        return np.nan
    if model is None:
        return intake.array_of(name, value)[()]
    return intake.alike({"a": model, name: intake.read(name, value)})[name].with_nan(name)[()]


def _as_codes(
    name: str, column: Column, func: str, scalars: dict[str, Any], is_foreign: bool
) -> tuple[Column, dict[str, Any]]:
    """The column and the scalars as ordered codes, if `func` can work on those and needs to."""
    if func in roles.QUANTILES:
        intake.refuse_order(name, column)
    if func not in _ON_CODES:
        return column.decoded(), scalars
    is_text = is_foreign and column.values.dtype.kind in "OSUT"
    needs_codes = is_text or (column.would_round() and not column.is_rounded)
    among = {k: x for k, x in scalars.items() if func in _SELECTING and np.all(x == x)}
    if column.categories is None and needs_codes:
        column = _with_categories(column.encoded(), [*among.values()])
    if column.categories is None:
        return column, scalars
    return column, scalars | {k: _code(k, x, column.categories) for k, x in among.items()}


def _with_categories(column: Column, more: list[Any]) -> Column:
    """A column that is ordered by its values, with some `more` categories that it doesn't use."""
    if not more:
        return column
    own: Any = column.categories
    extra = np.array(more) if own.dtype.kind in "SU" else np.array(more).astype(own.dtype)
    categories = np.union1d(own, extra)
    codes = np.append(categories.searchsorted(own), 0)[column.values]
    return column._replace(values=codes, categories=categories)


def _code(name: str, value: Argument, categories: np.ndarray) -> int:
    if not (places := np.flatnonzero(categories == value)).size:
        raise ValueError(f"{name} must be NaN or a value that a can hold, and is {value!r}")
    return int(places[0])


def _plain(name: str, column: Column, func: str, method: Argument) -> Any:
    """The values as a plain array, with gaps replaced by whatever `func` skips."""
    if func in roles.NEUTRAL:
        return column.filled(roles.NEUTRAL[func])
    if func == "nancumsum" and column.values.dtype.kind == "m":
        # This skips NaN, but not NaT.
        return column.filled(0)
    picks = func in roles.QUANTILES and method in DISCRETE
    values = column.with_nan(name, exact=picks or func not in roles.APPROXIMATE | _COUNTING)
    if func in _COUNTING and values.dtype.kind in "OSUT":
        return np.where(values != values, np.nan, 0)
    return values
