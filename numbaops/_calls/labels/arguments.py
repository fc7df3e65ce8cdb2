"""Reading the arguments of the functions by label."""

from collections.abc import Callable

from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._calls.labels import group_reductions
from numbaops._calls.labels.coding import Coding
from numbaops._calls.labels.probe import OpCall, Probe
from numbaops._calls.labels.reduce import unsized
from numbaops._calls.reductions import weights
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.windows.moving import Windowed
from numbaops._core import dtypes, times
from numbaops._core.dispatch import apply
from numbaops._core.layout import Axes
from numbaops._core.op import Op, Spec
from numbaops._core.plans import planner
from numbaops._core.types import AnyArray, Argument

# NumPy has these for timedeltas alone. By label, datetimes count as the time since 1970.
_OF_DURATIONS = "mean", "nanmean", "median", "nanmedian"


def axes_of(axis: Argument, ndim: int) -> Axes:
    """The labelled axes, in the order given."""
    if not (axes := tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)):
        raise ValueError("labels need an axis to lie along, and none was given")
    return axes


def ascending(codes: AnyArray, coding: Coding, axes: Axes) -> tuple[AnyArray, Coding, Axes]:
    """The codes, coding and axes of labels, transposed so that their `axes` ascend."""
    if (ordered := tuple(sorted(axes))) == axes:
        return codes, coding, axes
    turned = apply(weights.ARRANGE, (codes,), {"sources": tuple(map(axes.index, ordered))})
    return turned, coding.rearranged(), ordered


def plain_call(
    op: Op,
    function: Callable[..., AnyArray],
    a: Spec,
    axes: Axes,
    options: dict[str, Argument],
) -> OpCall:
    """The call that the plain `function` would make to `op`, once it has checked its `options`."""
    if options:
        return _probed(op, function, a, axes, **options)
    own, arrays, params = _probed_once(op, function, a, axes)
    return OpCall(own, arrays, dict(params))


def _probed(
    op: Op, function: Callable[..., AnyArray], a: Spec, axes: Axes, /, **options: Argument
) -> OpCall:
    for name in ("out", "keepdims"):
        if name in options:
            raise TypeError(f"{op.name} takes no {name}= by label")
    # Positions count among all the labelled axes, though NumPy's functions take only one.
    is_indexed = isinstance(op, Reduction) and op.default_task(dtypes.FLOAT64).reducer.indexed
    axis = axes[0] if is_indexed or len(axes) == 1 else axes
    is_date = a.dtype.kind == "M" and op.name in _OF_DURATIONS
    if is_date and options.get("dtype") is not None:
        raise TypeError(f"{op.name} of datetimes takes no dtype=: convert them with astype")
    probed = Spec(a.shape, times.as_duration(a.dtype)) if is_date else a
    if isinstance(op, Windowed):
        # A window may be longer than a group, or even than the axis.
        probed = Spec(tuple(None if k in axes else n for k, n in enumerate(a.shape)), a.dtype)
    _, arrays, params = function(Probe(unsized(probed, axes)), axis=axis, **options)
    if isinstance(op, Windowed):
        params = params | {"min_count": op.min_count_for(params)}
    if a.dtype.kind in "mM" and type(op) is Reduction:
        op = group_reductions.for_times(op)
    return OpCall(op, arrays, params | {"dtype": dtypes.native(a.dtype)} if is_date else params)


_probed_once = planner(_probed)
