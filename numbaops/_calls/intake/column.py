"""An argument's values, with all that a plain array would lose."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls.common.object_keys import first_seen
from numbaops._core import dtypes, keys
from numbaops._core.reducers.base import missing
from numbaops._core.types import Argument


class Axis(NamedTuple):
    """How an object labels one of its axes."""

    # The name of the dimension, if the library has those.
    name: object = None
    # A pandas index or a list of column names, if the places along the axis have labels.
    labels: Any = None


class Column(NamedTuple):
    """An argument, taken apart. It may share the caller's memory, so it must not be written."""

    # A plain NumPy array of any dtype, or an array that a handler takes.
    values: Any
    # True where a value is masked or null, and so arbitrary. None if none is. NaN and NaT may
    # stand among the values too.
    gaps: np.ndarray | None = None
    # If given, `values` are positions in these, and their order is the order of the column.
    categories: np.ndarray | None = None
    # Whether the argument is of a kind that has a mask, even one that hides nothing.
    is_masked: bool = False
    # A unit of astropy or pint.
    unit: Any = None
    # Whether the unit takes part in arithmetic, and is not just a note as on an astropy column.
    is_quantity: bool = False
    # The zone of times, whose `values` are then in UTC. It is "" for the times of a table library
    # that have no zone, and None for NumPy's, which are taken for UTC beside zoned ones.
    zone: Any = None
    # Gives results that are values of this column their unit or their zone again.
    wrap: Callable[[Any], Any] | None = None
    # One for each axis of a labelled array or a table.
    axes: tuple[Axis, ...] = ()
    # Whether it is a table whose integers were rounded to share a dtype with its other columns.
    is_rounded: bool = False

    def is_table(self) -> bool:
        """Whether it came from a frame, whose axes are rows and columns."""
        return len(self.axes) == 2 and self.axes[1].name is None

    def decoded(self) -> "Column":
        """The column with its categories in place of their codes, which forgets their order."""
        if self.categories is None:
            return self
        if not self.categories.size:
            return self._replace(values=np.full(self.values.shape, np.nan), categories=None)
        codes = self.values if self.gaps is None else np.where(self.gaps, 0, self.values)
        return self._replace(values=self.categories[codes], categories=None)

    def encoded(self, ordered: bool = True) -> "Column":
        """The column as codes, which are ordered as its values are unless that is of no use."""
        if self.categories is not None:
            return self
        present = np.ones(self.values.shape, bool) if self.gaps is None else ~self.gaps
        codes = np.zeros(self.values.shape, np.intp)
        values = self.values[present]
        if ordered or values.dtype != object:
            categories, codes[present] = np.unique(values, return_inverse=True)
        else:
            firsts, codes[present] = first_seen(values)
            categories = values[firsts]
        return self._replace(values=codes, categories=categories)

    def with_nan_as_gaps(self) -> "Column":
        """The column with its NaN and NaT among its gaps too, for when it will lose its dtype."""
        if self.values.dtype.kind not in "fcmM":
            return self
        found = np.isnan(self.values)
        return self._replace(gaps=any_or_none(found if self.gaps is None else found | self.gaps))

    def would_round(self) -> bool:
        """Whether `with_nan` could make two different integers equal."""
        if self.gaps is None:
            return self.is_rounded
        return self.is_rounded or exceeds_floats(self.values, ~self.gaps)

    def with_nan(self, name: str, exact: bool = True) -> Any:
        """The values, with NaN or NaT in each gap.

        Beside a gap, integers and booleans become float64 and text becomes objects. If `exact`,
        this raises rather than round the integers of the argument `name`.
        """
        if exact and self.would_round():
            raise ValueError(
                f"{name} has integers of 2**53 or more, which would be rounded, since a mask, "
                "nulls or other columns make it a float64 array: drop or fill the gaps, pass "
                "columns one by one, or convert it to float64 if rounding does no harm"
            )
        if self.gaps is None:
            return self.values
        dtype = dtypes.native(self.values.dtype)
        if not dtypes.has_kernel(dtype):
            dtype = dtype if dtype.kind in "fc" else np.dtype(object)
        elif not keys.has_nan(dtype):
            dtype = dtypes.FLOAT64
        filled = self.values.astype(dtype)
        np.copyto(filled, missing(dtype) if dtypes.has_kernel(dtype) else np.nan, where=self.gaps)
        return filled

    def filled(self, value: int) -> Any:
        """The values, with the number `value` in each gap."""
        if self.gaps is None:
            return self.values
        # As text, 0 must be empty and not "0", which is true.
        dtype = self.values.dtype
        filler = np.array(value).astype(dtype) if value else np.zeros((), dtype)
        return np.where(self.gaps, filler, self.values)

    def restored(self, name: str, result: Argument, keeps_mask: bool = False) -> Any:
        """A `result` that was picked from `values`, as categories, with its unit or in its zone.

        NaN stands for a gap in it, also among codes. With `keeps_mask`, the gaps are masked.
        """
        if self.categories is not None or keeps_mask:
            found = np.atleast_1d(result)
            picked = Column(found, any_or_none(found != found), self.categories)
            if self.categories is not None:
                picked = picked._replace(values=picked.filled(0).astype(np.intp)).decoded()
            found = picked.masked() if keeps_mask else picked.with_nan(name)
            result = found if np.ndim(result) else found[0]
        return self.wrap(result) if self.wrap else result

    def masked(self) -> np.ndarray:
        """The values and their gaps as NumPy's masked array."""
        return np.ma.MaskedArray(self.values, np.ma.nomask if self.gaps is None else self.gaps)


def any_or_none(gaps: np.ndarray) -> np.ndarray | None:
    """`gaps` as a `Column` holds them."""
    return gaps if gaps.any() else None


def require_one_clock(columns: Mapping[str, Column]) -> None:
    """Raise if some of the named columns are times with a zone, and others have none."""
    zones = {bool(x.zone): name for name, x in columns.items() if x.zone is not None}
    if len(zones) > 1:
        raise TypeError(
            f"the times in {zones[True]} have a zone and those in {zones[False]} have none, so "
            "they can't be compared: give both a zone"
        )


def exceeds_floats(values: np.ndarray, where: Argument = True) -> bool:
    """Whether `values` are integers, and some are too large for float64 to tell apart."""
    if not dtypes.may_round(values.dtype, dtypes.FLOAT64):
        return False
    least, most = values.min(initial=0, where=where), values.max(initial=0, where=where)
    return max(-int(least), int(most)) >= dtypes.EXACT_BELOW
