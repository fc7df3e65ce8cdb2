"""Changing the unit of times on the host, without rounding or wrapping any.

NumPy's own conversion does both in silence: the year 9999 in nanoseconds is 1816.
"""

from fractions import Fraction

import numpy as np

from numbaops._core import dtypes

_MAX_TICKS = int(np.iinfo(np.int64).max)
_DAYS = np.dtype("M8[D]")
_SECONDS = {"W": 604_800, "D": 86_400, "h": 3_600, "m": 60, "s": 1}
_FRACTIONS = "ms", "us", "ns", "ps", "fs", "as"
# Years and months have no length in seconds, so they are only ever compared with each other.
_MONTHS = {"Y": 12, "M": 1}
_LENGTHS = {unit: Fraction(n) for unit, n in (_SECONDS | _MONTHS).items()} | {
    unit: Fraction(1, 1000**k) for k, unit in enumerate(_FRACTIONS, 1)
}


def common(first: np.dtype, second: np.dtype) -> np.dtype:
    """The coarsest type whose unit divides those of both. NumPy would round months to weeks."""
    if first.kind == second.kind == "M" and _is_calendar(first) != _is_calendar(second):
        first, second = (_DAYS if _is_calendar(x) else x for x in (first, second))
    return dtypes.native(np.result_type(first, second))


def as_duration(dtype: np.dtype) -> np.dtype:
    """The timedelta type in the unit of a datetime type. Any other type is returned as it is."""
    return np.dtype(dtype.str.replace("M8", "m8")) if dtype.kind == "M" else dtype


def ticks_in(duration: np.dtype, dtype: np.dtype) -> Fraction:
    """How many ticks of the times of `dtype` one tick of a `duration` lasts."""
    if "generic" in (np.datetime_data(duration)[0], np.datetime_data(dtype)[0]):
        return Fraction(1)
    if _is_calendar(duration) != _is_calendar(dtype):
        raise TypeError(
            f"{duration} has no equal in {dtype}, since months differ in length: give both in "
            "months, or both in days"
        )
    return _tick(duration) / _tick(dtype)


def or_nat(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`array` as times of `dtype`, with NaT for each that is beyond its range or between ticks."""
    if not _changes_unit(array.dtype, dtype):
        return array.astype(dtype, copy=False)
    if _is_calendar(array.dtype) != _is_calendar(dtype):
        if dtype.kind == "m":
            raise TypeError(f"{array.dtype} has no equal in {dtype}: months differ in length")
        if _is_calendar(array.dtype):
            return or_nat(array.astype(_DAYS), dtype)
        days = or_nat(array, _DAYS)
        months = days.astype(dtype)
        return np.where(months.astype(_DAYS) == days, months, np.array("NaT", dtype))
    ratio = _tick(array.dtype) / _tick(dtype)
    ticks, limit = _ticks(array), _MAX_TICKS // ratio.numerator
    fits = ticks != dtypes.NAT
    if ratio.denominator > _MAX_TICKS:
        fits &= ticks == 0
    elif ratio.denominator > 1:
        ticks, remainder = np.divmod(ticks, ratio.denominator)
        fits &= remainder == 0
    fits &= (-limit <= ticks) & (ticks <= limit)
    result = np.full(array.shape, dtypes.NAT)
    return np.multiply(ticks, min(ratio.numerator, _MAX_TICKS), result, where=fits).view(dtype)


def converted(name: str, array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`array` as times of `dtype`. Raises `ValueError` unless each stays the time that it is."""
    result = or_nat(array, dtype)
    if (lost := _lost(array, result)).any():
        raise ValueError(
            f"{array[lost][0]} in {name} has no equal in {dtype}: "
            "give all the times one unit that holds them, with astype"
        )
    return result


def comparable(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both in their `common` type, such that each time keeps its order against the other array's.

    A time beyond that type's range becomes its first or its last tick. This raises `ValueError`
    only if the other array has a time there too.
    """
    dtype = common(first.dtype, second.dtype)
    (one, clamped), (other, also_clamped) = _clamped(first, dtype), _clamped(second, dtype)
    for ends, opposite in (clamped, other), (also_clamped, one):
        if any((_ticks(opposite) == end).any() for end in ends):
            raise ValueError(
                f"times of {first.dtype} and {second.dtype} can't be ordered, since both reach "
                f"the end of what {dtype} holds: give them one unit that holds all, with astype"
            )
    return one, other


def _clamped(array: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, list[int]]:
    """`array` in a finer unit, and those ends of its range at which some time was clamped."""
    result = or_nat(array, dtype)
    if not (_changes_unit(array.dtype, dtype) and (lost := _lost(array, result)).any()):
        return result, []
    ends = np.sign(_ticks(array)[lost]) * _MAX_TICKS
    _ticks(result)[lost] = ends
    return result, [int(ends.min()), int(ends.max())]


def _lost(array: np.ndarray, result: np.ndarray) -> np.ndarray:
    return np.asarray(np.isnat(result) & (array == array))


def _changes_unit(source: np.dtype, target: np.dtype) -> bool:
    if source.kind != target.kind:
        return False
    units = np.datetime_data(source), np.datetime_data(target)
    return units[0] != units[1] and all(unit != "generic" for unit, _ in units)


def _is_calendar(dtype: np.dtype) -> bool:
    return np.datetime_data(dtype)[0] in _MONTHS


def _tick(dtype: np.dtype) -> Fraction:
    unit, count = np.datetime_data(dtype)
    return _LENGTHS[unit] * count


def _ticks(array: np.ndarray) -> np.ndarray:
    return array.view(dtypes.INT64.newbyteorder(array.dtype.byteorder))
