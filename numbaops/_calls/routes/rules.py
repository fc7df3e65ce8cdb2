"""When an op's NumPy version takes the place of its kernels.

A rule takes an op's arrays and parameters, and says from their layouts whether NumPy is quicker.
Where that depends on the values, it returns a test of the arrays instead. A limit is the most
elements that go to NumPy: beyond it the kernel is ahead, or at most a quarter behind on any data.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from numpy import ndarray

from numbaops._calls.call_plans import Run
from numbaops._calls.common.backends import cpu
from numbaops._calls.common.functions import Function, Request, op_of
from numbaops._calls.routes import algorithms, numpy_versions
from numbaops._calls.routes.numpy_versions import INTEGERS, REALS, slice_length
from numbaops._calls.routes.sampling import distinct_share, seems_in_order
from numbaops._core import dtypes, plans
from numbaops._core.layout import Axes
from numbaops._core.types import Params

_FILL_BYTES, _COUNT_BYTES, _PREDICATE_LIMIT = 1 << 22, 1 << 19, 1 << 17
# For work that NumPy does without SIMD, such as masking, or a slice of a few elements at a time.
_SCALAR_LOOP_LIMIT = 1 << 11
# These three are by the bytes of an element.
_POSITION_LIMITS = {1: 1 << 22, 2: 1 << 21, 4: 1 << 19, 8: 1 << 19}
_SORT_LIMITS = {1: 1 << 22, 2: 1 << 22, 4: 1 << 21, 8: 1 << 19}
_UNIQUE_LIMITS = {1: 1 << 15, 2: 1 << 15, 4: 1 << 20, 8: 1 << 18}
# For slices so short that the kernels sort them with networks.
_SHORT_SORT_LIMIT, _NEIGHBOURING_SLICE = 1 << 15, 512
_ARGSORT_LIMIT, _RADIX_ARGSORT_LIMIT, _LEXSORT_LIMIT = 1536, 1 << 21, 1 << 12
_PARTITION_LIMIT = 1 << 14
_MEDIAN_LIMIT, _BINCOUNT_LIMIT, _HISTOGRAM_LIMIT = 1 << 18, 1 << 18, 1 << 15
_SEARCH_LIMIT, _SHORT_TABLE_SEARCH_LIMIT, _SORTED_SEARCH_LIMIT = 1 << 12, 1 << 16, 1 << 19
_TEXT_LIMIT, _ISIN_LIMIT, _ISIN_TABLE_LIMIT = 1 << 10, 1 << 11, 1 << 16
# NumPy starts afresh on each slice. That swamps a short one, and a long one repays it.
_SHORT_SLICE, _LONG_SLICE = 8, 64
# From this many bytes of an element times threads, the kernel finds a position sooner.
_POSITION_BYTES_BY_THREADS = 32
# About how long a call waits for drafts of its kernels. NumPy stands in if it takes no longer.
_DRAFTING_NANOSECONDS = 3e8

_Verdict = bool | Callable[..., bool]


def _fill(a: ndarray, fill: ndarray, *, shape: tuple[int, ...] | None, **_: Any) -> bool:
    return (a.size if shape is None else math.prod(shape)) * fill.itemsize <= _FILL_BYTES


def _predicate(x: ndarray, where: ndarray | None, **_: Any) -> bool:
    has_simd = where is None and x.dtype in REALS
    return x.size <= (_PREDICATE_LIMIT if has_simd else _SCALAR_LOOP_LIMIT)


def _float_test(x: ndarray, where: ndarray | None, **_: Any) -> bool:
    # For integers NumPy only fills the result.
    is_fill = where is None and x.dtype in INTEGERS
    return x.size <= _FILL_BYTES if is_fill else _predicate(x, where)


def _signbit(x: ndarray, where: ndarray | None, **_: Any) -> bool:
    # NumPy converts integers to floats first.
    return x.size <= _SCALAR_LOOP_LIMIT if x.dtype in INTEGERS else _predicate(x, where)


def _count(a: ndarray, *_: None, axis: Axes, keepdims: bool, **__: Any) -> bool:
    if len(axis) < a.ndim or keepdims:
        return False
    return a.nbytes <= _COUNT_BYTES if a.dtype in INTEGERS else a.size <= _SCALAR_LOOP_LIMIT


def _early_exit(a: ndarray, *_: None, axis: Axes, **__: Any) -> bool:
    """NumPy leaves a slice of booleans at the first one that decides it."""
    if a.dtype != dtypes.BOOL or 1 < len(axis) < a.ndim:
        return False
    is_whole = len(axis) == a.ndim
    return is_whole or a.size <= _SCALAR_LOOP_LIMIT or a.shape[_innermost(a)] >= _LONG_SLICE


def _position(a: ndarray, *_: None, axis: Axes, **__: Any) -> bool:
    if a.size > _SCALAR_LOOP_LIMIT and slice_length(a, axis) < _SHORT_SLICE:
        return False
    if a.size <= _POSITION_LIMITS[a.itemsize]:
        return True
    # NumPy copies unless the slices lie along memory. It stops at the first boolean that wins.
    power = 0 if a.dtype == dtypes.BOOL else a.itemsize * cpu.threads_at_once()
    last = max(k for k in axis if a.shape[k] > 1)
    return power < _POSITION_BYTES_BY_THREADS and _innermost(a) == last


def _nan_position(a: ndarray, *_: None, **params: Any) -> bool:
    return a.dtype in INTEGERS and _position(a, **params)


def _innermost(a: ndarray) -> int:
    """The axis along which elements are closest in memory."""
    return min((abs(gap), k) for k, gap in enumerate(a.strides) if a.shape[k] > 1)[1]


def _is_for_networks(a: ndarray, axis: int | None) -> bool:
    """Whether sorting networks beat NumPy. They reach further if slices lie side by side."""
    length = slice_length(a, axis)
    if length <= _LONG_SLICE * (1 if a.itemsize > 2 else 4):
        return True
    are_neighbours = axis is not None and axis != _innermost(a) and a.size >= length * _LONG_SLICE
    return are_neighbours and length <= _NEIGHBOURING_SLICE // (1 if a.itemsize <= 4 else 3)


def _sort(a: ndarray, *, axis: int | None, **_: Any) -> _Verdict:
    length = slice_length(a, axis)
    if length == 1 or a.size <= _SCALAR_LOOP_LIMIT * (2 if a.dtype in REALS else 1):
        return True
    if a.dtype not in REALS or length <= _SHORT_SLICE:
        return False
    if _is_for_networks(a, axis) and a.size > _SHORT_SORT_LIMIT:
        return False
    if a.size <= _SORT_LIMITS[a.itemsize] or cpu.threads_at_once() == 1:
        return True
    if a.itemsize > 2 and a.size // length >= cpu.threads_at_once():
        # Each thread gets slices of its own, and on one thread NumPy's SIMD sort is the quicker.
        return True
    # NumPy's sort is quicker the more values repeat.
    return lambda a: distinct_share(a, axis, 512) <= 0.9


def _argsort(a: ndarray, *, axis: int | None, **_: Any) -> _Verdict:
    length = slice_length(a, axis)
    if length == 1 or a.dtype not in REALS:
        return length == 1 or a.size <= _SCALAR_LOOP_LIMIT
    is_by_radix = a.itemsize <= 2 and length > _LONG_SLICE
    if a.size <= (_RADIX_ARGSORT_LIMIT if is_by_radix else _ARGSORT_LIMIT):
        return True
    # NumPy's merge sort takes a run that is in order as it is.
    return length > _SHORT_SLICE and (lambda a: seems_in_order(a, axis))


def _partition(a: ndarray, *, axis: int | None, kth: tuple[int, ...]) -> bool:
    """The route leaves values in another order than the kernel, so only the layout may decide."""
    has_simd = len(kth) == 1 and a.itemsize > 2 and not _is_for_networks(a, axis)
    return has_simd or _argpartition(a, axis=axis, kth=kth)


def _argpartition(a: ndarray, *, axis: int | None, kth: tuple[int, ...]) -> bool:
    has_simd = len(kth) == 1 and a.itemsize > 2
    return a.size <= _PARTITION_LIMIT // (1 if has_simd else 4) or slice_length(a, axis) == 1


def _lexsort(*keys: ndarray, **_: Any) -> bool:
    return keys[0].size <= _LEXSORT_LIMIT


def _median(a: ndarray, weights: None, *, axis: Axes, **params: Any) -> _Verdict:
    length = slice_length(a, axis)
    # Networks take many short slices.
    if a.size // length > min(_LONG_SLICE, max(length // 4, 1)) or "min_count" in params:
        return False
    if a.size <= _MEDIAN_LIMIT or a.size > 4 * _MEDIAN_LIMIT or a.itemsize > 2:
        return a.size <= _MEDIAN_LIMIT
    return lambda a: seems_in_order(a, axis[0] if len(axis) == 1 else None)


def _nanmedian(a: ndarray, weights: None, *, axis: Axes, **params: Any) -> _Verdict:
    is_quick = a.dtype.kind != "f" or a.size == slice_length(a, axis)
    return is_quick and _median(a, weights, axis=axis, **params)


def _unique(a: ndarray, *, return_index: bool, return_inverse: bool, **_: Any) -> bool:
    if dtypes.is_text(a.dtype):
        return a.size <= _TEXT_LIMIT
    return not (return_index or return_inverse) and a.size <= _UNIQUE_LIMITS[a.itemsize]


def _isin(a: ndarray, tests: ndarray, **_: Any) -> _Verdict:
    size, is_float = a.size + tests.size, "f" in (a.dtype.kind, tests.dtype.kind)
    if dtypes.is_text(a.dtype):
        return size <= _TEXT_LIMIT or (tests.size <= 4 and a.size <= 16 * _TEXT_LIMIT)
    if size <= _ISIN_LIMIT or (is_float and tests.size <= algorithms.MAX_FLOAT_COMPARISONS):
        return True
    is_few = tests.size <= algorithms.MAX_COMPARISONS
    return size <= _ISIN_TABLE_LIMIT and (is_few or algorithms.fits_table)


def _search(table: ndarray, values: ndarray, limit: int) -> _Verdict:
    """The test that this may return takes only the values."""
    # NumPy would convert the whole table.
    if table.size > _SEARCH_LIMIT and dtypes.promote(table.dtype, values.dtype) != table.dtype:
        return False
    if values.size <= (limit if table.size > _SHORT_SLICE else _SHORT_TABLE_SEARCH_LIMIT):
        return True

    def has_predictable_branches(values: ndarray) -> bool:
        if seems_in_order(values, None):
            return values.size <= _SORTED_SEARCH_LIMIT or distinct_share(values, None, 512) < 0.1
        return values.size <= 4 * limit and distinct_share(values, None, 32) < 0.3

    return values.dtype in REALS and has_predictable_branches


def _searchsorted(table: ndarray, values: ndarray, sorter: ndarray | None, **_: Any) -> _Verdict:
    test = _search(table, values, _SEARCH_LIMIT)
    return (lambda table, values, sorter=None: test(values)) if callable(test) else test


def _digitize(x: ndarray, bins: ndarray, **_: Any) -> _Verdict:
    test = bins.size <= _SEARCH_LIMIT and _search(bins, x, 2 * _SEARCH_LIMIT)
    return (lambda x, bins: test(x)) if callable(test) else test


def _bincount(x: ndarray, weights: None, **_: Any) -> bool:
    return x.size <= _BINCOUNT_LIMIT


def _histogram(a: ndarray, weights: Any, *_: None, divisions: Any, **__: Any) -> _Verdict:
    if weights is not None or a.size <= _HISTOGRAM_LIMIT:
        return a.size <= _HISTOGRAM_LIMIT // (1 if weights is None else 2)
    # For given edges NumPy sorts the sample.
    is_by_sort = a.itemsize > 2 and divisions[0].bins is None
    return is_by_sort and (lambda a: distinct_share(a, None, 64) < 0.3)


def _histogram2d(x: ndarray, *_: Any, **__: Any) -> bool:
    return x.size <= _HISTOGRAM_LIMIT // 4


def _never(*_: Any, **__: Any) -> bool:
    return False


class Route(NamedTuple):
    """An op's NumPy version, its rule, and about how long it takes for each element."""

    version: Callable[..., Run | None]
    rule: Callable[..., _Verdict]
    nanoseconds: float
    takes_out: bool = False


_ROUTES = {
    "zeros_like ones_like full_like": Route(numpy_versions.filled, _fill, 2),
    "isnan isinf isfinite": Route(numpy_versions.predicate, _float_test, 2, takes_out=True),
    "signbit": Route(numpy_versions.predicate, _signbit, 2, takes_out=True),
    "count_nonzero": Route(numpy_versions.count, _count, 4),
    "any all": Route(numpy_versions.count, _early_exit, 4),
    "nancount anynan allnan": Route(numpy_versions.count, _never, 4),
    "min max nanmin nanmax": Route(numpy_versions.extreme, _early_exit, 10),
    "argmin argmax": Route(numpy_versions.position, _position, 10),
    "nanargmin nanargmax": Route(numpy_versions.position, _nan_position, 15),
    "sort": Route(numpy_versions.sort, _sort, 25),
    "argsort": Route(numpy_versions.argsort, _argsort, 120),
    # These never stand in for a kernel that is being compiled, as that would show in the result.
    "partition": Route(numpy_versions.partition, _partition, math.inf),
    "argpartition": Route(numpy_versions.partition, _argpartition, math.inf),
    "lexsort": Route(numpy_versions.order_of_keys, _lexsort, 150),
    "median": Route(numpy_versions.median, _median, 20),
    "nanmedian": Route(numpy_versions.median, _nanmedian, 20),
    "quantile nanquantile percentile nanpercentile": Route(numpy_versions.quantile, _never, 20),
    "unique": Route(numpy_versions.unique, _unique, 80),
    "isin": Route(numpy_versions.isin, _isin, 80),
    "searchsorted": Route(numpy_versions.searchsorted, _searchsorted, 100),
    "digitize": Route(numpy_versions.digitize, _digitize, 100),
    "bincount": Route(numpy_versions.code_counts, _bincount, 8),
    "histogram": Route(numpy_versions.bin_counts, _histogram, 20),
    "histogram2d": Route(numpy_versions.bin_counts, _histogram2d, 60),
}
# By the op's name.
_BY_NAME = {name: route for names, route in _ROUTES.items() for name in names.split()}
active = dict(_BY_NAME)


def outlasts_drafts(name: str, size: int) -> bool:
    """Whether NumPy takes longer over so many elements than a wait for the op's drafts."""
    return size * _BY_NAME[name].nanoseconds > _DRAFTING_NANOSECONDS


def is_taken(function: Callable[..., Any], a: ndarray, options: Params) -> bool:
    """Whether the rule of a public function prefers NumPy for this call, whatever its values."""
    op = op_of(function)
    arrays, params, _, _ = op.accept(a, **options)
    return op.name in active and active[op.name].rule(*arrays, **params) is True


def choose(op: Function, request: Request) -> tuple[Run | None, Run | None]:
    """What to run in place of the op's kernels: always, and while they are being compiled.

    Each is None, or a function of the request's arrays that aren't None.
    """
    arrays, params, out, _ = request
    route = active.get(op.name)
    if route is None or (out is not None and not route.takes_out):
        return None, None
    version = route.version(op, *arrays, **params, **{} if out is None else {"out": out})
    if version is None or (verdict := route.rule(*arrays, **params)) is True:
        return version, None
    size = sum(x.size for x in arrays if x is not None)
    # `out` may overlap an input, and one kernel may have written to it before another is missed.
    can_stand_in = out is None and size * route.nanoseconds <= _DRAFTING_NANOSECONDS
    absent = [x for x in arrays if x is None]

    def by_values(*given: ndarray) -> Any:
        if callable(verdict) and verdict(*given):
            return version(*given)
        return op.cpu(*given, *absent, **params)

    return by_values if verdict else None, version if can_stand_in else None


@contextlib.contextmanager
def only(routes: dict[str, Route]) -> Iterator[None]:
    """Within this block, calls in any thread take only these routes."""

    def install(routes: dict[str, Route]) -> None:
        active.clear()
        active.update(routes)
        plans.forget()

    before = dict(active)
    install(dict(routes))
    try:
        yield
    finally:
        install(before)


def closed() -> contextlib.AbstractContextManager[None]:
    """Send every call to its kernels, in order to test or to compile those on small input."""
    return only({})
