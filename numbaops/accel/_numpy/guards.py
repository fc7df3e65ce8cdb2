"""Our functions, guarded against the input on which they deliberately differ from NumPy's.

Each takes a function's name and the arguments that the caller gave. It returns the result, or
raises `Declined`. Where it can, a guard looks at the result first, so that most calls need no
further pass over the data.
"""

from typing import Any

import numpy as np

from numbaops.accel import _values
from numbaops.accel._gates import Declined, ours

Arguments = dict[str, Any]

# Checking that a table is sorted costs about as much as one search for every so many entries.
_ENTRIES_PER_SEARCH = 32
# From here on, float64 can't tell neighbouring integers apart.
_EXACT_INTEGERS = 2**53


def unguarded(name: str, given: Arguments) -> Any:
    """Our function as it is."""
    return ours(name)(**given)


def total(name: str, given: Arguments) -> Any:
    """A sum or a product. A cast to integers would turn another rounding into another number."""
    _check_initial(given)
    target = given["out"].dtype if "out" in given else given.get("dtype")
    if target is not None and not np.can_cast(given["a"].dtype, target, "same_kind"):
        raise Declined(f"a cast to {np.dtype(target)}")
    return unguarded(name, given)


def moment(name: str, given: Arguments) -> Any:
    """A mean, variance or deviation. Where NumPy finds one in integers, those can wrap around."""
    kinds = [np.dtype(given.get("dtype")).kind, given["out"].dtype.kind if "out" in given else "f"]
    if given["a"].dtype.kind in "mM" or not set(kinds) <= set("fc"):
        raise Declined("a statistic in integers or times")
    return total(name, given)


def extreme(name: str, given: Arguments) -> Any:
    """A minimum or maximum."""
    if given["a"].dtype.kind == "c":
        raise Declined("complex values")
    _check_initial(given)
    found = unguarded(name, given)
    check_zeros(given["a"], found)
    if "initial" in given:
        check_zeros(np.asarray(given["initial"]), found)
    return found


def position(name: str, given: Arguments) -> Any:
    """`nanargmin` or `nanargmax`."""
    if given["a"].dtype.kind == "c":
        raise Declined("complex values")
    found = unguarded(name, given)
    check_positions(given["a"], found, given.get("axis"))
    return found


def median(name: str, given: Arguments) -> Any:
    """A median. NumPy has its own warnings and rules for middle values that are infinite."""
    a = _real_numbers(given["a"])
    found = unguarded(name, given)
    # A NaN nearly always comes from gaps, but it can lie between -inf and inf.
    is_suspect = a.dtype.kind == "f" and not np.isfinite(found).all()
    if is_suspect and (np.isinf(found).any() or ours("nanmax")(a) == np.inf):
        raise Declined("an infinity")
    check_zeros(a, found)
    return found


def quantile(name: str, given: Arguments) -> Any:
    """Quantiles. With weights or a narrow `q`, NumPy's rounding can choose another element."""
    a, q = _real_numbers(given["a"]), np.asarray(given["q"])
    if "weights" in given:
        raise Declined("weights=")
    if q.dtype.kind == "f" and q.itemsize < 8:
        raise Declined(f"q of dtype {q.dtype}")
    check_interpolation(a)
    found = unguarded(name, given)
    check_zeros(a, found)
    # NumPy takes the result's dtype from the first slice, and an all-NaN one keeps the data's.
    is_widened = name.startswith("nan") and a.dtype.kind == "f" and found.itemsize > a.itemsize
    if is_widened and "out" not in given and np.isnan(found.flat[:1]).any():
        return found.astype(a.dtype)
    return found


def unique(name: str, given: Arguments) -> Any:
    """`unique`, unless it shows the order in which NumPy's unstable sort leaves equal values."""
    a = given["ar"]
    if a.dtype.kind == "c":
        raise Declined("complex values")
    if not given.get("sorted", True):
        raise Declined("sorted=False")
    # To find the first index of each value NumPy sorts stably, as we always do.
    if given.get("return_index"):
        return unguarded(name, given)
    nans_stay_apart = "axis" in given or not given.get("equal_nan", True)
    if nans_stay_apart and ("axis" in given or given.get("return_inverse")) and _values.has_nan(a):
        raise Declined("the order of NaNs")
    if a.dtype.kind == "f" and _values.has_ties_that_differ(a):
        raise Declined("zeros or NaNs whose bits differ")
    return unguarded(name, given)


def isin(name: str, given: Arguments) -> Any:
    """`isin`. NumPy's method "table" has errors of its own."""
    if given.get("kind") == "table":
        raise Declined("kind='table'")
    _check_comparison(given["element"], np.asarray(given["test_elements"]))
    return unguarded(name, given)


def searchsorted(name: str, given: Arguments) -> Any:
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
    return unguarded(name, given)


def histogram(name: str, given: Arguments) -> Any:
    """A histogram. NumPy rounds integer weights, and lets a NaN weight spoil other bins."""
    if any(np.asarray(given[x]).dtype.kind in "mM" for x in ("a", "x", "y") if x in given):
        raise Declined("times")
    if "weights" in given:
        weights = np.asarray(given["weights"])
        if weights.dtype.kind not in "fc":
            raise Declined(f"weights of dtype {weights.dtype}")
        if not np.isfinite(_values.largest_magnitude(weights, skip_nan=False)):
            raise Declined("weights that aren't finite")
    if not _are_exact_as_floats(given.get("bins", 0)):
        raise Declined("edges that float64 would round")
    return unguarded(name, given)


def check_zeros(a: np.ndarray, found: Any) -> None:
    """Decline if a zero that was picked from `a` might have the other sign with NumPy."""
    if a.dtype.kind != "f":
        return
    has_zero = np.count_nonzero(found == 0) if found.ndim else not found
    if has_zero and _values.has_negative_zero(a):
        raise Declined("zeros of both signs")


def check_positions(a: np.ndarray, found: Any, axis: int | None) -> None:
    """Decline if a winner is infinite. NumPy replaces NaNs by an infinity, so one could tie."""
    if a.dtype.kind != "f":
        return
    if axis is None:
        winners = a.flat[np.ravel(found)]
    else:
        places = found if np.ndim(found) == a.ndim else np.expand_dims(found, axis)
        winners = np.take_along_axis(a, places, axis)
    if np.isinf(winners).any():
        raise Declined("an infinity")


def check_interpolation(a: np.ndarray) -> None:
    """Decline if the sum or difference of two values might overflow or wrap around in NumPy."""
    if a.dtype.kind == "f" and _values.largest_magnitude(a) > float(np.finfo(a.dtype).max) / 2:
        raise Declined("an infinity, or values near it")
    if a.dtype.kind == "i":
        least = int(ours("min")(a))
        if least < 0 and int(ours("max")(a)) - least > np.iinfo(a.dtype).max:
            raise Declined("integers whose differences overflow")


def _check_initial(given: Arguments) -> None:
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
        return not values.size or _values.largest_magnitude(values) < _EXACT_INTEGERS
    return not isinstance(values, int | np.integer) or abs(int(values)) < _EXACT_INTEGERS
