"""Our functions, guarded against the input on which they deliberately differ from NumPy's.

Each takes a function's name and the arguments that the caller gave. It returns the result, or
raises `Declined`. Where it can, a guard looks at the result first, so that most calls need no
further pass over the data.
"""

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._core.types import AnyArray, Params
from numbaops._cpu.threads import pool
from numbaops.accel import _value_checks
from numbaops.accel._attempts import public_function
from numbaops.accel._declining import Declined
from numbaops.accel._numpy import ties

# Checking that a table is sorted costs about as much as one search for every so many entries.
_ENTRIES_PER_SEARCH = 32
# From here on, float64 can't tell neighbouring integers apart.
_EXACT_INTEGERS = 2**53
_LARGEST = {code: float(np.finfo(code).max) for code in "fd"}
_TYPE_OPTIONS = frozenset(["dtype", "out", "initial"])


def call_kernel(name: str, given: Params) -> AnyArray:
    """Our function, for a call that needs no guard."""
    return public_function(name)(**given)


def total(name: str, given: Params) -> AnyArray:
    """A sum or a product. A cast to integers would turn another rounding into another number."""
    if not _TYPE_OPTIONS.isdisjoint(given):
        _check_initial(given)
        target = given["out"].dtype if "out" in given else given.get("dtype")
        if target is not None and not np.can_cast(given["a"].dtype, target, "same_kind"):
            raise Declined(f"a cast to {np.dtype(target)}")
    return public_function(name)(**given)


def moment(name: str, given: Params) -> AnyArray:
    """A mean, variance or deviation. Where NumPy finds one in integers, those can wrap around."""
    if (
        given["a"].dtype.kind in "mM"
        or ("dtype" in given and np.dtype(given["dtype"]).kind not in "fc")
        or ("out" in given and given["out"].dtype.kind not in "fc")
    ):
        raise Declined("a statistic in integers or times")
    result = total(name, given)
    check_sums(name, result, given["a"].size)
    return result


def check_sums(name: str, result: AnyArray, size: int) -> None:
    """NumPy's moment of `size` values divides a sum, which may overflow where ours doesn't."""
    if (limit := _LARGEST.get(result.dtype.char)) and result.size:
        if not result.ndim:
            largest = abs(float(result))
        # On a short result, `argmax` takes a fraction of the time of any ufunc's `reduce`.
        elif math.isnan(largest := (magnitudes := abs(result)).item(magnitudes.argmax())):
            largest = float(np.fmax.reduce(magnitudes, None))
        term = largest * largest if name.endswith("std") else largest
        if term * (size // result.size) > limit:
            raise Declined("a sum that overflows in NumPy")


def extreme(name: str, given: Params) -> AnyArray:
    """A minimum or maximum."""
    if given["a"].dtype.kind == "c":
        raise Declined("complex values")
    _check_initial(given)
    result = call_kernel(name, given)
    if not has_zero_or_nan(result):
        return result
    check_zeros(given["a"], result)
    if "initial" in given:
        check_zeros(np.asarray(given["initial"]), result)
    return _with_own_nans(name, given, result) if np.isnan(result).any() else result


def has_zero_or_nan(result: AnyArray) -> bool:
    """Whether an extreme has a float whose sign or payload depends on the order of the values."""
    if result.dtype.kind != "f" or not result.size:
        return False
    if not result.ndim:
        return not abs(float(result)) > 0
    magnitudes = abs(result)
    return not magnitudes.item(magnitudes.argmin()) > 0


def _with_own_nans(name: str, given: Params, result: AnyArray) -> AnyArray:
    """NumPy passes on the sign and payload of a slice's NaNs, where our kernels may not."""
    if not (name.startswith("nan") and result.ndim) or given.keys() - {"a", "axis", "keepdims"}:
        raise Declined("a result that is NaN")
    a, axis = given["a"], given.get("axis")
    reduced = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
    firsts = a[tuple(slice(1 if k in reduced else None) for k in range(a.ndim))]
    np.copyto(result, firsts.reshape(result.shape), where=np.isnan(result))
    return result


def position(name: str, given: Params) -> AnyArray:
    """`nanargmin` or `nanargmax`."""
    if given["a"].dtype.kind == "c":
        raise Declined("complex values")
    result = call_kernel(name, given)
    check_positions(given["a"], result, given.get("axis"))
    return result


def median(name: str, given: Params) -> AnyArray:
    """A median. NumPy has its own warnings and rules for middle values that are infinite."""
    a = _real_numbers(given["a"])
    result = call_kernel(name, given)
    # A NaN nearly always comes from gaps, but it can lie between -inf and inf.
    is_suspect = a.dtype.kind == "f" and not np.isfinite(result).all()
    if is_suspect and (np.isinf(result).any() or public_function("nanmax")(a) == np.inf):
        raise Declined("an infinity")
    check_zeros(a, result)
    return result


def quantile(name: str, given: Params) -> AnyArray:
    """Quantiles. With weights or a narrow `q`, NumPy's rounding can choose another element."""
    a, q = _real_numbers(given["a"]), np.asarray(given["q"])
    if "weights" in given:
        raise Declined("weights=")
    if q.dtype.kind == "f" and q.itemsize < 8:
        raise Declined(f"q of dtype {q.dtype}")
    check_interpolation(a)
    result = call_kernel(name, given)
    check_zeros(a, result)
    # NumPy takes the result's dtype from the first slice, and an all-NaN one keeps the data's.
    is_widened = name.startswith("nan") and a.dtype.kind == "f" and result.itemsize > a.itemsize
    if is_widened and "out" not in given and np.isnan(result.flat[:1]).any():
        return result.astype(a.dtype)
    return result


def sort(name: str, given: Params) -> AnyArray:
    """`sort`. The order of ties shows only where equal values have different bits."""
    a = given["a"]
    if ties.is_stable(given) or a.dtype.kind not in "fc":
        return call_kernel(name, given)
    if a.dtype.kind == "c" or _value_checks.has_ties_that_differ(a):
        return ties.on_threads(name, given)
    return call_kernel(name, given)


def argsort(name: str, given: Params) -> AnyArray:
    """`argsort`. With a slice for each thread, NumPy's is quicker than a check and then ours."""
    a, axis = given["a"], given.get("axis", -1)
    slices = 1 if axis is None else a.size // a.shape[axis]
    is_worth_a_search = slices < max(pool.width(), 2) and a.size >= ties.FEWEST_SEARCHED
    if ties.is_stable(given) or (is_worth_a_search and not ties.may_have_ties(a, axis)):
        return call_kernel(name, given)
    return ties.on_threads(name, given)


def partition(name: str, given: Params) -> AnyArray:
    """A partition. The order between the `kth` places is always NumPy's own."""
    return ties.on_threads(name, given)


def unique(name: str, given: Params) -> AnyArray:
    """`unique`, unless it shows the order in which NumPy's unstable sort leaves equal values."""
    a = given["ar"]
    if a.dtype.kind == "c":
        raise Declined("complex values")
    if not given.get("sorted", True):
        raise Declined("sorted=False")
    # To find the first index of each value NumPy sorts stably, as we always do.
    if given.get("return_index"):
        return call_kernel(name, given)
    nans_stay_apart = "axis" in given or not given.get("equal_nan", True)
    if (
        nans_stay_apart
        and ("axis" in given or given.get("return_inverse"))
        and _value_checks.has_nan(a)
    ):
        raise Declined("the order of NaNs")
    if a.dtype.kind == "f" and _value_checks.has_ties_that_differ(a):
        raise Declined("zeros or NaNs whose bits differ")
    return call_kernel(name, given)


def isin(name: str, given: Params) -> AnyArray:
    """`isin`. NumPy's method "table" has errors of its own."""
    if given.get("kind") == "table":
        raise Declined("kind='table'")
    _check_comparison(given["element"], np.asarray(given["test_elements"]))
    return call_kernel(name, given)


def searchsorted(name: str, given: Params) -> AnyArray:
    """A search in a table that really is sorted. In any other, the answer depends on the method."""
    table, values = np.asarray(given["a"]), given["v"]
    if table.size > _ENTRIES_PER_SEARCH * values.size:
        raise Declined("a table too long to check")
    if table.dtype.kind not in "biufmM" or table.ndim != 1:
        raise Declined(f"a table of dtype {table.dtype}, or not of one dimension")
    _check_comparison(table, values)
    ordered = table[given["sorter"]] if "sorter" in given else table
    if not ((ordered[:-1] <= ordered[1:]) | np.isnan(ordered[1:])).all():
        raise Declined("a table that isn't sorted")
    return call_kernel(name, given)


def histogram(name: str, given: Params) -> AnyArray:
    """A histogram. NumPy rounds integer weights, and lets a NaN weight spoil other bins."""
    if any(np.asarray(given[x]).dtype.kind in "mM" for x in ("a", "x", "y") if x in given):
        raise Declined("times")
    if "weights" in given:
        weights = np.asarray(given["weights"])
        if weights.dtype.kind not in "fc":
            raise Declined(f"weights of dtype {weights.dtype}")
        if not np.isfinite(_value_checks.largest_magnitude(weights, skip_nan=False)):
            raise Declined("weights that aren't finite")
    if not _are_exact_as_floats(given.get("bins", 0)):
        raise Declined("edges that float64 would round")
    return call_kernel(name, given)


def check_zeros(a: np.ndarray, result: AnyArray) -> None:
    """Decline if a zero that was picked from `a` might have the other sign with NumPy."""
    if a.dtype.kind != "f":
        return
    has_zero = np.count_nonzero(result == 0) if result.ndim else not result
    if has_zero and _value_checks.has_negative_zero(a):
        raise Declined("zeros of both signs")


def check_positions(a: np.ndarray, result: AnyArray, axis: int | None) -> None:
    """Decline if a winner is infinite. NumPy replaces NaNs by an infinity, so one could tie."""
    if a.dtype.kind != "f":
        return
    if axis is None:
        winners = a.flat[np.ravel(result)]
    else:
        places = result if np.ndim(result) == a.ndim else np.expand_dims(result, axis)
        winners = np.take_along_axis(a, places, axis)
    if np.isinf(winners).any():
        raise Declined("an infinity")


def check_interpolation(a: np.ndarray) -> None:
    """Decline if the sum or difference of two values might overflow or wrap around in NumPy."""
    if (
        a.dtype.kind == "f"
        and _value_checks.largest_magnitude(a) > float(np.finfo(a.dtype).max) / 2
    ):
        raise Declined("an infinity, or values near it")
    if a.dtype.kind == "i":
        least = int(public_function("min")(a))
        if least < 0 and int(public_function("max")(a)) - least > np.iinfo(a.dtype).max:
            raise Declined("integers whose differences overflow")


def _check_initial(given: Params) -> None:
    """Decline an initial time. If it has another unit, NumPy rounds it."""
    if "initial" in given and given["a"].dtype.kind in "mM":
        raise Declined("initial= for times")


def _real_numbers(a: np.ndarray) -> np.ndarray:
    if a.dtype.kind not in "biuf":
        raise Declined(f"dtype {a.dtype}")
    return a


def _check_comparison(first: np.ndarray, second: np.ndarray) -> None:
    """Decline if NumPy's conversion to a common type might round or wrap what we keep exact."""
    if first.dtype == second.dtype:
        return
    if {first.dtype.kind, second.dtype.kind} & set("mM"):
        raise Declined("times in different units")
    is_rounded = np.result_type(first, second).kind in "fc"
    if is_rounded and not (_are_exact_as_floats(first) and _are_exact_as_floats(second)):
        raise Declined("integers that float64 would round")


def _are_exact_as_floats(values: object) -> bool:
    """Whether float64 holds each integer among these numbers, arrays or nested lists."""
    if isinstance(values, list | tuple):
        return all(map(_are_exact_as_floats, values))
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and values.itemsize == 8:
        return not values.size or _value_checks.largest_magnitude(values) < _EXACT_INTEGERS
    return not isinstance(values, int | np.integer) or abs(int(values)) < _EXACT_INTEGERS
