"""What the robust statistics do around their kernels.

Their parameters are `axis` (a sorted tuple), `keepdims`, the `statistic` and its `settings`.
"""

import math
import numbers
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._calls.common import arguments, warning
from numbaops._calls.common.backends import filled
from numbaops._calls.common.functions import Request
from numbaops._calls.common.on_backend import OnBackend
from numbaops._calls.intake import values_of
from numbaops._core import dtypes, layout, robust
from numbaops._core.backend import Backend
from numbaops._core.dispatch import spec_of
from numbaops._core.formulas import Formula
from numbaops._core.layout import Axes
from numbaops._core.op import Rule, Spec
from numbaops._core.quantiles import Method
from numbaops._core.reducers.base import difference, is_long_integer
from numbaops._core.robust import ClippedStats, Clipping, Mad, Statistic
from numbaops._core.types import Argument, BackendArray

_Values = TypeVar("_Values", covariant=True)


class SigmaClippedStatsResult(NamedTuple, Generic[_Values]):
    """What `sigma_clipped_stats` returns."""

    mean: _Values
    median: _Values
    std: _Values


class Robust(OnBackend):
    """An op that gives each result of a statistic. NumPy has no such function to fall back on."""

    def __init__(self, name: str, gradients: tuple[Rule | None, ...]) -> None:
        super().__init__(np.nanmedian, gradients)
        self.name = name

    def infer(self, a: Spec, *, axis: Axes, keepdims: bool, statistic: Statistic, **_: Any) -> Any:
        result = Spec(layout.reduced_shape(a.shape, axis, keepdims), statistic.dtype)
        return result if statistic.results == 1 else (result,) * statistic.results

    def run(
        self, backend: Backend, a: BackendArray, *, keepdims: bool, **params: Any
    ) -> BackendArray:
        shape = layout.reduced_shape(a.shape, params["axis"], keepdims)
        a, origins = _centred(backend, a, params["axis"])
        found = list(_results(backend, a, **params))
        for k in params["statistic"].locations if origins is not None else ():
            found[k] = backend.evaluate(Formula(np.add, dtypes.FLOAT64), found[k], origins)
        found = [arguments.scalar_if_0d(backend.reshape(x, shape)) for x in found]
        return found[0] if len(found) == 1 else tuple(found)

    def _read(self, a: Argument, axis: Argument) -> tuple[Any, Axes, np.dtype]:
        """The operand, its sorted axes, and the result's type."""
        a = values_of("a", a)
        shape, source = spec_of(a)
        if dtypes.kind(source) not in "biuf":
            raise TypeError(f"{self.name} needs real numbers, not {source}")
        axes = range(len(shape)) if axis is None else normalize_axis_tuple(axis, len(shape))
        dtype = dtypes.native(source) if dtypes.is_inexact(source) else dtypes.FLOAT64
        return a, tuple(sorted(axes)), dtype


class MedianDeviation(Robust):
    """The median absolute deviation."""

    def accept(
        self,
        a: Argument,
        axis: Argument = None,
        scale: Argument = 1.0,
        keepdims: Argument = False,
        min_count: Argument = 0,
    ) -> Request:
        a, axes, dtype = self._read(a, axis)
        settings = _positive("scale", scale), arguments.count_of("min_count", min_count)
        params = {"axis": axes, "keepdims": bool(keepdims), "statistic": Mad(dtype)}
        return Request((a,), params | {"settings": settings})


class SigmaClipping(Robust):
    """The least and the greatest value that sigma clipping keeps."""

    _statistic = Clipping

    def accept(
        self,
        a: Argument,
        axis: Argument = None,
        sigma: Argument = 3.0,
        sigma_lower: Argument = None,
        sigma_upper: Argument = None,
        maxiters: Argument = 5,
        cenfunc: Argument = "median",
        stdfunc: Argument = "std",
    ) -> Request:
        (a, axes, dtype), sigma = self._read(a, axis), _positive("sigma", sigma)
        below = sigma if sigma_lower is None else _positive("sigma_lower", sigma_lower)
        above = sigma if sigma_upper is None else _positive("sigma_upper", sigma_upper)
        rounds = math.inf
        if maxiters is not None:
            rounds = _positive("maxiters", arguments.count_of("maxiters", maxiters))
        statistic = self._statistic(
            dtype,
            by_mean=_is_second("cenfunc", cenfunc, ("median", "mean")),
            by_mad=_is_second("stdfunc", stdfunc, ("std", "mad_std")),
        )
        # astropy judges every value by the last bounds, except in its statistics of a whole array.
        readmits = axis is not None or self._statistic is Clipping
        params = {"axis": axes, "keepdims": False, "statistic": statistic}
        return Request((a,), params | {"settings": (below, above, rounds, readmits)})


class Clipped(SigmaClipping):
    """The array, with NaN in place of what sigma clipping doesn't keep."""

    def infer(self, a: Spec, *, statistic: Statistic, **_: Any) -> Any:
        return Spec(a.shape, statistic.dtype)

    def run(
        self, backend: Backend, a: BackendArray, *, keepdims: bool, **params: Any
    ) -> BackendArray:
        dtype = params["statistic"].dtype
        if not a.size:
            return backend.empty_like(a, dtype=dtype, order="K", shape=None)
        values, origins = _centred(backend, a, params["axis"])
        bounds = _results(backend, values, **params)
        kept = backend.evaluate(Formula(robust.kept, dtype), values, *bounds)
        if origins is None:
            return kept
        return backend.evaluate(Formula(robust.original, dtype), kept, a, out=kept)


class ClippedSummary(SigmaClipping):
    """The mean, median and standard deviation of what it keeps."""

    _statistic = ClippedStats
    differentiable = 3

    def deliver(self, result: Argument) -> Any:
        return SigmaClippedStatsResult(*result)


def _centred(backend: Backend, a: BackendArray, axes: Axes) -> tuple[Any, Any]:
    """Integers that float64 would round, less their slices' lower medians, and those medians.

    Any other array is given as it is, with None.
    """
    source = dtypes.native(a.dtype)
    if not (a.size and is_long_integer(source)):
        return a, None
    if max(map(abs, backend.extremes(a).tolist())) <= dtypes.EXACT_BELOW:
        return a, None
    _, medians = backend.quantiles(
        a, np.array([0.5]), axes=axes, method=Method("lower"), skip_nan=False, dtype=source
    )
    origins = backend.reshape(medians, layout.reduced_shape(a.shape, axes, keepdims=True))
    return backend.evaluate(Formula(difference, dtypes.FLOAT64), a, origins), origins


def _results(
    backend: Backend,
    a: BackendArray,
    *,
    axis: Axes,
    statistic: Statistic,
    settings: tuple[float, ...],
) -> BackendArray:
    """Each result, with the reduced axes kept."""
    if a.size:
        listed = np.array(settings, np.float64)
        is_empty, found = backend.robust(a, listed, axes=axis, statistic=statistic)
    else:
        shape, dtype = layout.reduced_shape(a.shape, axis, keepdims=True), statistic.dtype
        nan = np.array(np.nan)
        found = [filled(backend, a, shape, dtype, nan) for _ in range(statistic.results)]
        is_empty = 0 not in shape and not (isinstance(statistic, Mad) and settings[1])
    if is_empty:
        warning.warn(warning.ALL_NAN)
    return found


def _positive(name: str, value: Argument) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    if not float(value) > 0:
        raise ValueError(f"{name} must be positive, and is {value}")
    return float(value)


def _is_second(name: str, value: Argument, choices: tuple[str, str]) -> bool:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be {choices[0]!r} or {choices[1]!r}, not {value!r}")
    return value == choices[1]
