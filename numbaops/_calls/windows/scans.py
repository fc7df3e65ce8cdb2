"""The ops that are made of scans: fills, and exponential windows.

Each is written against a `Scanner`, so that dask runs the same steps as the back ends.
"""

import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._calls.common.arguments import count_of
from numbaops._calls.common.functions import Request
from numbaops._calls.scans import Scanner, scanner
from numbaops._calls.windows import arguments
from numbaops._calls.windows.moving import REAL, Along
from numbaops._core import dtypes, formulas, keys
from numbaops._core.backend import Backend
from numbaops._core.dispatch import spec_of
from numbaops._core.fold import Fold
from numbaops._core.formulas import Formula
from numbaops._core.op import Rule, Spec
from numbaops._core.reducers.ewm import MIN_DECAY, Ewm
from numbaops._core.reducers.ewm_options import TOTAL_WEIGHT, Counted, Unadjusted
from numbaops._core.reducers.fills import LastValue, LastValueDistance, LinearFill, RecentValue
from numbaops._core.types import AnyArray, Argument, Params, Value
from numbaops._core.window_bounds import comparable

_FILLABLE = "biufcmM"


class Running(Along):
    """An op whose result comes from `scanned`. Its `axis` isn't negative."""

    @abstractmethod
    def scanned(self, scan: Scanner, *arrays: AnyArray, **params: Argument) -> AnyArray:
        """The result, or the first array itself if that has the right values."""

    def infer(self, a: AnyArray, *others: AnyArray, **params: Argument) -> Spec:
        return Spec(a.shape, dtypes.native(a.dtype))

    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        a = arrays[0]
        found = self.scanned(scanner(backend, params["axis"]), *arrays, **params)
        if found is not a:
            return found
        return backend.evaluate(Formula(formulas.same, dtypes.native(a.dtype)), a)


class Filling(Running):
    """Fills gaps from the value before them or, if `backwards`, after. The parameter is `limit`."""

    def __init__(self, name: str, *gradients: Rule, backwards: bool = False) -> None:
        super().__init__(name, gradients)
        self.backwards = backwards

    def accept(self, a: AnyArray, axis: Argument = -1, **given: Argument) -> Request:
        a, limit = arguments.operand_of(self.name, "a", a, _FILLABLE), None
        for name, value in given.items():
            if (limit := arguments.integer(name, value)) < 0:
                raise ValueError(f"{name} must not be negative, and is {limit}")
        axis = arguments.axis_of(self.name, axis, len(spec_of(a).shape))
        return Request((a,), {"axis": axis, "limit": limit})

    def scanned(self, scan: Scanner, *arrays: AnyArray, **params: Argument) -> AnyArray:
        (a,), limit = arrays, params["limit"]
        if not keys.has_nan(dtype := dtypes.native(a.dtype)):
            return a
        fold, settings = (LastValue, ()) if limit is None else (RecentValue, (limit,))
        return scan(fold(dtype, dtype), a, settings=settings, backwards=self.backwards)[0]


class Interpolation(Running):
    """Its arrays are the values and `x`, which is None or has as many axes."""

    def accept(
        self, a: AnyArray, x: AnyArray = None, max_gap: Argument = None, axis: Argument = -1
    ) -> Request:
        a = arguments.operand_of(self.name, "a", a, _FILLABLE)
        ndim = len(spec_of(a).shape)
        axis, unit = arguments.axis_of(self.name, axis, ndim), dtypes.INT64
        if x is not None:
            x = arguments.coordinate(self.name, x, axis, ndim)
            unit = spec_of(x).dtype
            self.infer(spec_of(a), spec_of(x), axis=axis)
        return Request((a, x), {"axis": axis, "max_gap": _width(max_gap, unit)})

    def infer(self, a: AnyArray, *others: AnyArray, **params: Argument) -> Spec:
        for x in [x for x in others if x is not None]:
            arguments.check_coordinate_shape(x.shape, a.shape, params["axis"])
        return super().infer(a)

    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        for x in [x for x in arrays[1:] if x is not None]:
            check_monotonic(backend, x, params["axis"])
        return super().run(backend, *arrays, **params)

    def scanned(
        self, scan: Scanner, *arrays: AnyArray, shares: bool = False, **params: Argument
    ) -> AnyArray:
        a, *x = (array for array in arrays if array is not None)
        if not keys.has_nan(dtype := dtypes.native(a.dtype)):
            return a
        coordinate = dtypes.native(x[0].dtype) if x else None
        ahead = scan(LastValueDistance(dtype, dtype, coordinate=coordinate), a, *x, backwards=True)
        fold = LinearFill(dtype, dtype, coordinate=coordinate, shares=shares)
        return scan(fold, a, *ahead, *x, settings=(params["max_gap"],))[0]


def _direction(later: Value, earlier: Value) -> Value:
    """1 for a rise, -1 for a fall, and 0 for a tie, a gap or an infinity."""
    rises, falls = comparable(later) > comparable(earlier), comparable(later) < comparable(earlier)
    is_finite = np.isfinite(later) & np.isfinite(earlier)
    return np.where(is_finite, rises.astype(np.int8) - falls.astype(np.int8), 0)


def check_monotonic(backend: Backend, x: AnyArray, axis: int) -> AnyArray:
    """Return `x`, if each of its slices is finite and rises or falls strictly. A GPU waits."""
    if x.size and (length := x.shape[axis]) > 1:
        pairs = backend.narrow(x, axis, 1, length), backend.narrow(x, axis, 0, length - 1)
        steps = backend.evaluate(Formula(_direction, np.dtype(np.int8)), *pairs)
        agree = Formula(np.multiply, steps.dtype)
        if (
            backend.extremes(backend.evaluate(agree, steps, backend.narrow(steps, axis, 0, 1)))[0]
            < 1
        ):
            raise ValueError("x must rise or fall strictly along the axis, and be finite")
    return x


def _width(max_gap: Argument, unit: np.dtype) -> float:
    """`max_gap` in the units of the coordinate."""
    if max_gap is None:
        return math.inf
    if unit.kind not in "mM":
        width = arguments.number("max_gap", max_gap)
    elif isinstance(max_gap, int | float | np.floating) or np.asarray(max_gap).dtype.kind in "iu":
        raise TypeError(f"max_gap must be a timedelta, since x has dtype {unit}")
    else:
        # pandas' own type would lose its nanoseconds, and a common unit could overflow.
        gap = np.timedelta64(getattr(max_gap, "asm8", max_gap))
        own, tick = np.ones((), gap.dtype), np.ones((), unit.str.replace("M8", "m8"))
        count = float(gap / own)
        width = count * float(own / tick) if own >= tick else count / float(tick / own)
    if not width >= 0:
        raise ValueError(f"max_gap must not be negative, and is {max_gap}")
    return width


class Exponential(Running):
    """The scan `make(source, result, **flags)`. Its parameters are the function's own."""

    def __init__(self, name: str, make: Callable[..., Ewm], *gradients: Rule) -> None:
        super().__init__(name, gradients)
        self._make = make

    def accept(self, a: AnyArray, alpha: Argument, **given: Argument) -> Request:
        a = arguments.operand_of(self.name, "a", a, REAL)
        if not 0 < (alpha := arguments.number("alpha", alpha)) <= 1:
            raise ValueError(f"alpha must be above 0 and at most 1, and is {alpha}")
        if not (min_weight := arguments.number("min_weight", given.get("min_weight", 0))) >= 0:
            raise ValueError(f"min_weight must not be negative, and is {min_weight}")
        if not (adjust := bool(given.get("adjust", True))) and min_weight:
            raise ValueError(
                "with adjust=False the weights add up to 1: pass min_count, not min_weight"
            )
        params = {
            "axis": arguments.axis_of(self.name, given.get("axis", -1), len(spec_of(a).shape)),
            "alpha": alpha,
            "min_weight": min_weight,
            "min_count": count_of("min_count", given.get("min_count", 0)),
            # If only the last value counts, there is nothing to adjust.
            "adjust": adjust or alpha == 1,
        }
        return Request((a,), params)

    def infer(self, a: AnyArray, *others: AnyArray, **params: Argument) -> Spec:
        return Spec(a.shape, arguments.floating(a.dtype))

    def scanned(self, scan: Scanner, *arrays: AnyArray, **params: Argument) -> AnyArray:
        (a,) = arrays
        make = functools.partial(self._make, dtypes.native(a.dtype), self.infer(a).dtype)
        return ewm_scan(scan, make, a, params)[0]


def weight_for(alpha: float) -> float:
    """A new value's weight: a power of two, with which all the weights add up to less than 1."""
    # No array is long enough for a weight of 2**-64 to add up to 1.
    return 2.0 ** max(math.frexp(alpha)[1] - 2, -64)


def ewm_scan(
    scan: Scanner, make: Callable[..., Ewm], a: AnyArray, params: Params
) -> Sequence[AnyArray]:
    """The results of the scan `make(**flags)`, with the parameters of an `Exponential`."""
    alpha, least = params["alpha"], params["min_weight"]
    window = make(forgets=alpha == 1, limited=least > 0)
    fold: Fold = window if params["adjust"] else Unadjusted(window)
    weight = weight_for(alpha) if params["adjust"] else TOTAL_WEIGHT
    third = weight if params["adjust"] else min((1 - alpha) / alpha, 1 / MIN_DECAY)
    settings: tuple[float, ...] = weight, least / alpha * weight
    if params["min_count"] > 1:
        fold, settings = Counted(fold), (*settings, params["min_count"])
    return scan(fold, a, np.array(1 - alpha), np.array(third), settings=settings)
