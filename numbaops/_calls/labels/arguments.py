"""Reading the arguments of the functions by label."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._calls import arguments, weighting
from numbaops._calls.devices import is_on_gpu, to_host
from numbaops._calls.functions import Function
from numbaops._calls.intake import array_of, ids, is_several
from numbaops._calls.intake import values_of as values_of
from numbaops._calls.labels import encoding, extras
from numbaops._calls.labels.coding import Coding
from numbaops._calls.labels.probing import Asked, Probe
from numbaops._calls.labels.reducing import unsized
from numbaops._calls.reduction import Reduction
from numbaops._core import dtypes, times
from numbaops._core.dispatch import apply, spec_of
from numbaops._core.layout import Axes
from numbaops._core.op import Spec

# NumPy has these for timedeltas alone. By label, datetimes count as the time since 1970.
_OF_DURATIONS = "mean", "nanmean", "median", "nanmedian"


def columns_of(labels: Any) -> tuple[Any, ...]:
    """Each array of labels."""
    columns = tuple(
        array_of("labels", ids(x)) for x in (labels if is_several(labels) else [labels])
    )
    if not all(spec_of(column).shape for column in columns):
        raise ValueError("labels must have at least one axis")
    return columns


def groups_of(groups: Any, several: int) -> encoding.Columns:
    """The given groups, in host memory of their own. `several` is 0 unless labels are a tuple."""
    if several and not (isinstance(groups, tuple) and len(groups) == several):
        raise ValueError(f"groups must be a tuple of {several} arrays, as labels is")
    given = groups if several else [groups]
    hosted = [to_host(x) if is_on_gpu(x) else arguments.on_host("groups", x) for x in given]
    columns = tuple(array_of("groups", ids(column)).copy() for column in hosted)
    encoding.check_groups(columns)
    return columns


def axes_of(axis: Any, ndim: int) -> Axes:
    """The labelled axes, in the order given."""
    if not (axes := tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)):
        raise ValueError("labels need an axis to lie along, and none was given")
    return axes


def ascending(codes: Any, coding: Coding, axes: Axes) -> tuple[Any, Coding, Axes]:
    """Labels that lie along `axes`, as they lie along the same axes in ascending order."""
    if (ordered := tuple(sorted(axes))) == axes:
        return codes, coding, axes
    turned = apply(weighting.ARRANGE, (codes,), {"sources": tuple(map(axes.index, ordered))})
    return turned, coding._replace(memo=None), ordered


def asked(
    op: Function, function: Callable[..., Any], a: Spec, axes: Axes, options: dict[str, Any]
) -> Asked:
    """What the plain `function` would ask of `op`, once it has checked its `options`."""
    for name in ("out", "keepdims"):
        if name in options:
            raise TypeError(f"{op.name} takes no {name}= by label")
    options = {
        name: array_of(name, x) if hasattr(x, "__array__") and not np.isscalar(x) else x
        for name, x in options.items()
    }
    # Positions count among all the labelled axes, though NumPy's functions take only one.
    is_indexed = isinstance(op, Reduction) and op.default_task(dtypes.FLOAT64).reducer.indexed
    axis = axes[0] if is_indexed or len(axes) == 1 else axes
    if a.dtype.kind != "M" or op.name not in _OF_DURATIONS:
        return function(Probe(unsized(a, axes)), axis=axis, **options)
    if options.get("dtype") is not None:
        raise TypeError(f"{op.name} of datetimes takes no dtype=: convert them with astype")
    durations = Spec(a.shape, times.as_duration(a.dtype))
    _, arrays, params = function(Probe(unsized(durations, axes)), axis=axis, **options)
    return Asked(
        extras.DATE_MEANS.get(op.name, op), arrays, params | {"dtype": dtypes.native(a.dtype)}
    )
