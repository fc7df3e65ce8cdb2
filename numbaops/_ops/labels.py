"""Reductions and scans by label."""

import contextlib
import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from numbaops._calls.common.arguments import ArrayLike, AxisLike, Result, on_host, result_dtype
from numbaops._calls.common.backends import cpu
from numbaops._calls.common.functions import Entry, registered
from numbaops._calls.devices import runs_on_gpu, to_host
from numbaops._calls.labels import arguments, columns, factorization, group_reductions
from numbaops._calls.labels.broadcast import Expansion, GroupedScan
from numbaops._calls.labels.coding import check_fit, filler, gap_for
from numbaops._calls.labels.group_scans import RunningCount, Shift
from numbaops._calls.labels.reduce import Grouped, GroupedDistinct, GroupedFold, GroupedQuantile
from numbaops._calls.labels.values import Values, read_values
from numbaops._calls.order.quantiles import Median, Quantile
from numbaops._calls.order.sorting import Ranking
from numbaops._calls.reductions.pairs import PairReduction, with_second_array
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.scans import Scan
from numbaops._calls.windows.moving import WindowFold, WindowOrder
from numbaops._calls.windows.scans import Exponential, Filling, Interpolation
from numbaops._core import dtypes
from numbaops._core.dispatch import apply, handler_of, spec_of
from numbaops._core.group_codes import WrongGuess
from numbaops._gradients import labels as gradients

# The plain functions are found by name in the registry, which these imports fill.
from numbaops._ops import scans, sets  # noqa: F401
from numbaops._ops.order import quantiles, sorting  # noqa: F401
from numbaops._ops.reductions import extremes, fits, logic, moments, statistics, sums  # noqa: F401
from numbaops._ops.windows import ewm, fills, moving, order, skew_kurt  # noqa: F401

_Values = TypeVar("_Values", covariant=True)

EXPAND = Expansion("expand", None, gradients.EXPANSION)
NUNIQUE = GroupedDistinct("nunique", None)
SHIFT, CUMCOUNT = Shift("shift", gradients.SHIFT), RunningCount("cumcount")


def _on_each(change: Callable[[np.ndarray], np.ndarray], held: Any) -> Any:
    """An array or a tuple of them, with `change` applied to those that are NumPy's."""
    if isinstance(held, tuple):
        return tuple(_on_each(change, x) for x in held)
    return change(held) if isinstance(held, np.ndarray) else held


def _read_only(array: np.ndarray) -> np.ndarray:
    return np.broadcast_to(array, array.shape, subok=True)


class Labels:
    """Labels that have been turned into groups once, for use with many arrays.

    Args:
        labels: An array of any dtype that `unique` takes, or a tuple of arrays of one shape, whose
            combinations are the groups. NaN, NaT, None, nulls and masked labels belong to no
            group. Changing the arrays afterwards has no effect on this object.
        groups: The groups, in their order; other labels then belong to none. For a tuple of labels
            it is a tuple too, with an entry per group in each array. dask arrays need it.

    Example:
        >>> labels = nbo.Labels([7, 3, 7, np.nan])
        >>> labels.groups, labels.codes
        (array([3., 7.]), array([ 1,  0,  1, -1], dtype=int32))
    """

    __module__ = "numbaops"

    def __init__(self, labels: ArrayLike, groups: ArrayLike | None = None) -> None:
        self._encoded = columns.encoded(labels, groups, borrows=False)

    @property
    def groups(self) -> Any:
        """The label of each group: a read-only array, or a tuple of them. The default ascends."""
        return _on_each(_read_only, self._encoded.groups)

    @functools.cached_property
    def codes(self) -> Any:
        """The number of each element's group, or -1 if it has none, as read-only int32."""
        codes, coding = self._encoded.codes, self._encoded.coding
        if self._encoded.is_dense:
            codes = factorization.numbers(cpu, coding.of(cpu, codes))
        return _on_each(_read_only, codes)

    @overload
    def expand(
        self, values: NDArray[Any], axis: int | tuple[int, ...] = 0, *, fill_value: Any = None
    ) -> NDArray[Any]: ...
    @overload
    def expand(
        self, values: ArrayLike, axis: int | tuple[int, ...] = 0, *, fill_value: Any = None
    ) -> Any: ...
    def expand(
        self, values: ArrayLike, axis: int | tuple[int, ...] = 0, *, fill_value: Any = None
    ) -> Result:
        """Give each element its group's value, and NaN or NaT if it has no group.

        Integers and booleans become float64 if some element has none, or if the labels are lazy.
        That raises `ValueError` for integers of 2**53 or more, which need an integer `fill_value`.

        Args:
            values: An array with an axis of groups, such as `reduce_by` gives.
            axis: That axis, in whose place the labels' axes stand. A tuple says where each of
                those stands in the result, as it does for the array that `reduce_by` takes.
            fill_value: What an element without a group gets, in a wider dtype if it needs one.

        Example:
            >>> nbo.Labels([7, 3, 7]).expand([10, 20])
            array([20, 10, 20])
        """
        given, held = read_values("values", values, "expand", {}, fill_value), self._encoded
        (shape, dtype), depth = spec_of(given.array), len(spec_of(held.codes).shape)
        if not isinstance(axis, tuple):
            first = normalize_axis_index(axis, len(shape))
            axis = tuple(range(first, first + depth))
        if len(axis) != depth or not shape:
            raise ValueError(f"labels of {depth} dimensions can't lie along the axes {axis}")
        axes = arguments.axes_of(axis, len(shape) + depth - 1)
        codes, coding, axes = arguments.ascending(held.codes, held.coding, axes)
        params = {"coding": coding, "gap": self._gap(dtype, given.fill_value), "axis": axes}
        return given.finished(apply(EXPAND, (given.array, codes), params))

    def __repr__(self) -> str:
        return (
            f"Labels(shape={spec_of(self._encoded.codes).shape}, groups={self._encoded.groups!r})"
        )

    def _gap(self, dtype: np.dtype, fill_value: Any) -> np.ndarray | None:
        """What an element without a group gets among values of `dtype`, if there may be one."""
        gap = gap_for(dtype)
        if fill_value is not None:
            gap = filler(on_host("fill_value", fill_value), dtypes.native(dtype))
        return gap if self._has_ungrouped else None

    @functools.cached_property
    def _has_ungrouped(self) -> bool:
        """Whether some element may have no group."""
        codes = self._encoded.codes
        if self._encoded.is_dense or columns.is_lazy(codes):
            return not self._encoded.is_dense
        least = extremes.min(codes, initial=0)
        return (least if hasattr(least, "item") else to_host(least)).item() < 0


class ReduceByResult(NamedTuple, Generic[_Values]):
    """What `reduce_by` returns."""

    values: _Values
    groups: Any


def _chosen(func: Any, known: Mapping[str, Any]) -> Any:
    if not isinstance(func, str):
        raise TypeError(f"func must be a name, such as {next(iter(known))!r}, not {func!r}")
    if func not in known:
        raise ValueError(f"unknown func {func!r}. Use one of: {', '.join(sorted(known))}")
    return known[func]


@functools.cache
def _by_label(plain: Any) -> Grouped:
    if isinstance(plain, Reduction):
        return GroupedFold(plain.name, plain, gradients.of_fold(plain))
    kind = GroupedQuantile if isinstance(plain, Quantile) else GroupedScan
    return kind(plain.name, plain, gradients.in_batches(plain))


def _labels_of(labels: Any, groups: Any, given: Values, may_guess: bool = False) -> Labels:
    """Labels are copied unless the call has read them, or queued its reads, when it returns."""
    if not isinstance(labels, Labels):
        made = Labels.__new__(Labels)
        handler = handler_of(*(arrays := (given.array, *given.options.values())))
        is_host = not handler or bool(handler.stood_for)
        borrows, may_guess = is_host or runs_on_gpu(*arrays), may_guess and is_host
        made._encoded = columns.encoded(labels, groups, borrows=borrows, may_guess=may_guess)
        return made
    if groups is not None:
        raise TypeError("a Labels has its groups already: pass groups= when making it")
    return labels


# fmt: off
@overload
def reduce_by(a: NDArray[Any], labels: ArrayLike | Labels, func: str, axis: AxisLike = None, *,
              groups: ArrayLike | None = None, fill_value: Any = None,
              **options: Any) -> ReduceByResult[NDArray[Any]]: ...
@overload
def reduce_by(a: ArrayLike, labels: ArrayLike | Labels, func: str, axis: AxisLike = None, *,
              groups: ArrayLike | None = None, fill_value: Any = None,
              **options: Any) -> ReduceByResult[Any]: ...
# fmt: on
def reduce_by(
    a: ArrayLike,
    labels: ArrayLike | Labels,
    func: str,
    axis: AxisLike = None,
    *,
    groups: ArrayLike | None = None,
    fill_value: Any = None,
    **options: Any,
) -> ReduceByResult[Any]:
    """Reduce the elements that share a label, with the plain function's dtype and accuracy.

    Args:
        a: The values.
        labels: What `Labels` takes, or a `Labels`, with the shape of the reduced axes.
        func: The name of any reduction, median or quantile here, or "first", "last", "nanfirst",
            "nanlast", "size" or "nunique". Positions are flat ones among the reduced axes of `a`.
        axis: The axis or axes to reduce. The default is all of them.
        groups: The groups and their order. The default is the distinct labels, sorted.
        fill_value: The result of a group without members, in a wider dtype if it needs one. The
            default is what the function gives for an empty slice.
        options: The function's own, such as `ddof`, `q`, `min_count` and `weights`. The second
            array of "nancov" and "nancorr" is `b`, and that of "nanlinregress" is `y`.

    Returns:
        The named tuple `(values, groups)`. The values have one axis of groups where the first
        reduced axis stood. The axes of `q` come before all others.

    Example:
        >>> nbo.reduce_by([1.0, 2, 3, np.nan], [7, 3, 7, 3], "nanmean")
        ReduceByResult(values=array([2., 2.]), groups=array([3, 7]))
    """
    plain = registered(Reduction, PairReduction, Median, Quantile)
    known: dict[str, Any] = plain | group_reductions.FOLDS | {"nunique": NUNIQUE}
    _chosen(func, known)
    given = read_values("a", a, func, options, fill_value)
    func, a, options, entry = given.func, given.array, given.options, known[given.func]
    a, spec = with_second_array(entry.op, a, options, axis) if func in plain else (a, spec_of(a))
    axes = arguments.axes_of(axis, len(spec.shape))
    others: Any
    if func in plain:
        op, (_, *others), params = arguments.plain_call(
            entry.op, entry.function, spec, axes, options
        )
        op = _by_label(op)
    elif options:
        raise TypeError(f"{func} takes no options, and got {', '.join(options)}")
    elif entry is NUNIQUE:
        op, others, params = NUNIQUE, [], {}
    else:
        op, others = _by_label(entry), [None, None]
        params = {"keepdims": False, "dtype": result_dtype(entry.reference, spec.dtype, None, None)}
    params = params | {"fill": None}

    def reduced(may_guess: bool) -> ReduceByResult[Any]:
        held = _labels_of(labels, groups, given, may_guess)._encoded
        codes, coding = held.along(given.axes_among(axes, len(spec.shape)))
        check_fit(spec_of(codes).shape, spec.shape, axes)
        codes, coding, ordered = arguments.ascending(codes, coding, axes)
        arrays, own = (a, *others, codes), params | {"axis": ordered, "coding": coding}
        if given.fill_value is not None:
            specs = op.infer(*[x if x is None else spec_of(x) for x in arrays], **own)
            dtype = (specs[0] if type(specs) is tuple else specs).dtype
            own["fill"] = filler(on_host("fill_value", given.fill_value), dtype)
        values = apply(op, arrays, own)
        values = given.finished(entry.op.deliver(values) if func in plain else values)
        if coding.is_guess:
            return ReduceByResult(values, columns.found_groups(codes, coding))
        is_kept = isinstance(labels, Labels)
        return ReduceByResult(values, _on_each(copy.copy, held.groups) if is_kept else held.groups)

    is_one_fold = type(op) is GroupedFold and len(axes) == len(spec.shape)
    with contextlib.suppress(WrongGuess):
        return reduced(may_guess=is_one_fold and given.fill_value is None)
    return reduced(may_guess=False)


@overload
def scan_by(
    a: NDArray[Any], labels: ArrayLike, func: str, axis: int | None = None, **options: Any
) -> NDArray[Any]: ...
@overload
def scan_by(
    a: ArrayLike, labels: ArrayLike, func: str, axis: int | None = None, **options: Any
) -> Any: ...
def scan_by(
    a: ArrayLike,
    labels: ArrayLike | Labels,
    func: str,
    axis: int | None = None,
    *,
    fill_value: Any = None,
    **options: Any,
) -> Result:
    """Run a scan within each group, and leave each result where its element is.

    An element without a group gets NaN or NaT, in the dtype that `Labels.expand` would choose.

    Args:
        a: The values.
        labels: What `Labels` takes, or a `Labels`, with an entry per place along `axis`.
        func: The name of any cumulative function, fill, or moving or exponential window here, or
            "run_length". Or one of pandas' "rank", which is `nanrankdata`; "shift", which moves
            values on by `periods` places; and "cumcount", which numbers the members from 0.
        axis: The axis to run along. The default is the last, but a table needs it given.
        fill_value: What an element without a group gets instead, as in `Labels.expand`. It also
            goes to the places that "shift" empties.
        options: The function's own, such as `window`, `limit`, `x` and `alpha`. Places count
            within a group.

    Example:
        >>> nbo.scan_by([1, 10, 2, 20], [7, 3, 7, 3], "cumsum")
        array([ 1, 10,  3, 30])
        >>> nbo.scan_by([1, 10, 2, 20], [7, 3, 7, 3], "shift")
        array([nan, nan,  1., 10.])
    """
    known = registered(Scan, Filling, Interpolation, Exponential, WindowFold, WindowOrder, Ranking)
    known |= {"shift": Entry(SHIFT, SHIFT.shift), "cumcount": Entry(CUMCOUNT, CUMCOUNT.cumcount)}
    name = _chosen(func, known | {"rank": known["nanrankdata"]}).op.name
    given = read_values("a", a, name, options, fill_value)
    (plain, function), spec = known[given.func], spec_of(given.array)
    if axis is None and given.is_table:
        raise TypeError(
            f"a is a table, and {func} would run across its columns: pass axis=0 to run down "
            "each column, or axis=1 to run along each row"
        )
    axes = (normalize_axis_index(-1 if axis is None else axis, len(spec.shape)),)
    labels = _labels_of(labels, None, given)
    codes, coding = labels._encoded.along(given.axes_among(axes, len(spec.shape)))
    options = given.options | {"fill_value": given.fill_value} if plain is SHIFT else given.options
    _, (_, *others), params = arguments.plain_call(plain, function, spec, axes, options)
    dtype = plain.infer(spec, *[x if x is None else spec_of(x) for x in others], **params).dtype
    gap = labels._gap(dtype, given.fill_value)
    params |= {"axis": axes, "coding": coding, "gap": gap}
    return given.finished(apply(_by_label(plain), (given.array, *others, codes), params))
