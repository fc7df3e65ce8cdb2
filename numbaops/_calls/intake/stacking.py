"""Joining the columns of a table, or the arrays of a list, into one array."""

import functools
from collections.abc import Sequence

import numpy as np

from numbaops._calls.intake.column import Column, exceeds_floats, require_one_clock
from numbaops._core import dtypes, times


def side_by_side(columns: Sequence[Column]) -> Column:
    """The columns of a table as one array, in which each stays contiguous."""
    whole = stacked(columns)
    return whole._replace(values=whole.values.T, gaps=None if whole.gaps is None else whole.gaps.T)


def stacked(columns: Sequence[Column]) -> Column:
    """Columns of one shape and one unit along a new first axis, in a dtype that holds them all."""
    for column in columns:
        if not np.array_equal(column.categories, columns[0].categories):  # type: ignore[arg-type]
            raise TypeError(
                "an ordered categorical would lose its order in one array with other columns: "
                "pass the columns one by one"
            )
    families = {"f" if x.values.dtype.kind in "biuc" else x.values.dtype.kind for x in columns}
    if len(families) > 1:
        columns = [*map(_as_objects, columns)]
    kinds = {x.values.dtype for x in columns}
    if families in ({"m"}, {"M"}):
        require_one_clock({f"column {k}": x for k, x in enumerate(columns)})
        unit = functools.reduce(times.common, kinds)
        values = np.stack([times.converted("a column", x.values, unit) for x in columns])
    else:
        dtype = dtypes.promote(*kinds)
        values = np.stack([x.values.astype(dtype, copy=False) for x in columns])
    gaps = None
    if any(x.gaps is not None for x in columns):
        nothing = np.zeros(values.shape[1:], bool)
        gaps = np.stack([nothing if x.gaps is None else x.gaps for x in columns])
    is_rounded = values.dtype.kind in "fc" and any(
        x.is_rounded or exceeds_floats(x.values, True if x.gaps is None else ~x.gaps)
        for x in columns
    )
    # Instants in several zones are given back in the first one.
    shared = next((x for x in columns if x.zone is not None or x.is_quantity), columns[0])
    is_masked = any(x.is_masked for x in columns)
    return shared._replace(
        values=values, gaps=gaps, is_masked=is_masked, axes=(), is_rounded=is_rounded
    )


def _as_objects(column: Column) -> Column:
    """Among objects, NaN and NaT would be ordinary values, and nanoseconds would be integers."""
    column = column.with_nan_as_gaps()
    values = column.values
    if values.dtype.kind not in "mM":
        return column._replace(values=values.astype(object, copy=False))
    if column.wrap:
        return Column(column.wrap(values), column.gaps, is_masked=column.is_masked)
    scalars = np.fromiter(values.flat, object, values.size).reshape(values.shape)
    return Column(scalars, column.gaps, is_masked=column.is_masked)
