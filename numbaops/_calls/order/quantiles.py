"""What medians and quantiles do around their kernels.

Their arrays are `(a, weights)`. Their parameters are `q` (float64 fractions on the host, in the
caller's shape), `axis` (a sorted tuple), `keepdims`, `method`, `dtype` (the result's) and, if it is
above 0, `min_count`.
"""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._calls.common import arguments, warning
from numbaops._calls.common.arguments import NO_VALUE
from numbaops._calls.common.backends import cpu, cuda, filled
from numbaops._calls.common.fallback import refuse_dask
from numbaops._calls.common.functions import Function, Request
from numbaops._calls.reductions.min_count import blank_below, check_picks, counter
from numbaops._calls.reductions.tasks import with_room_for_nan
from numbaops._calls.reductions.weights import ARRANGE
from numbaops._core import dtypes, formulas, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import NoKernel, apply, operand, spec_of
from numbaops._core.fold import EMPTY, FLOAT_ERROR
from numbaops._core.formulas import Formula
from numbaops._core.layout import Axes, may_equal
from numbaops._core.op import Rule, Shape, Spec
from numbaops._core.plans import planner
from numbaops._core.quantiles import MEDIAN, Method
from numbaops._core.reducers.base import missing
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.types import Argument, BackendArray

# With these methods the result jumps as q grows, so the last bit of q can matter a lot.
_DISCONTINUOUS = (
    *("inverted_cdf", "averaged_inverted_cdf", "closest_observation"),
    *("lower", "higher", "nearest", "midpoint"),
)
_WEIGHTS_MISFIT = "Shape of weights must be consistent with shape of a along specified axis."


class Quantile(Function):
    """The op that computes NumPy's `reference`, whose `q` runs from 0 to `scale`."""

    converts_literals = True
    _any_q: tuple[float, ...] = (0.5,)

    def __init__(
        self,
        reference: Callable[..., Any],
        *,
        scale: int = 1,
        skip_nan: bool = False,
        gradients: tuple[Rule | None, ...] = (),
    ) -> None:
        super().__init__(reference, gradients)
        self.scale, self.skip_nan = scale, skip_nan

    def accept(
        self,
        a: Argument,
        q: Argument,
        method: Argument = "linear",
        weights: Argument = None,
        interpolation: Argument = None,
        **given: Argument,
    ) -> Request:
        a, points = operand(a), operand(arguments.on_host("q", q))
        if dtypes.kind(points.dtype) not in "biuf":
            raise NoKernel(f"q of dtype {points.dtype}")
        if interpolation is not None:
            # NumPy warns of this old name, or no longer knows it.
            self.reference(np.zeros(1), 0, method=method, interpolation=interpolation)
            method = interpolation
        weights = None if weights is None else operand(weights)
        # A Python number leaves the result's type to the data. Older NumPys count float64 as one.
        kind = type(q) if type(q) in (bool, int, float, np.float64) else points.dtype
        probe = kind, points.ndim, method, weights is not None
        request = self._request(a, self._fractions(points, method), method, probe, **given)
        if weights is not None:
            request = request._replace(arrays=(a, _aligned(weights, a, given.get("axis"))))
        return request._replace(repeatable=weights is None and interpolation is None)

    def infer(
        self,
        a: Any,
        weights: Any,
        *,
        q: np.ndarray,
        axis: Axes,
        keepdims: bool,
        method: Method,
        dtype: np.dtype,
        min_count: int = 0,
    ) -> Spec:
        if weights is not None:
            _check_weights_fit(weights.shape, a.shape, axis)
        if method != MEDIAN and not self.skip_nan and _has_empty_slices(a.shape, axis):
            self._report_empty_slices(a.dtype, ())
        return Spec(q.shape + layout.reduced_shape(a.shape, axis, keepdims), dtype)

    def plan(self, a: BackendArray, weights: BackendArray, **params: Any) -> Callable[..., Any]:
        compute = self._computation(cpu, a, weights, **params)

        def run(
            a: np.ndarray, weights: BackendArray = None, out: BackendArray = None
        ) -> BackendArray:
            result = compute(a, weights)
            if out is None:
                return result if result.ndim else result[()]
            np.copyto(out, result, casting="unsafe")
            return out

        return run

    def cuda(
        self, a: BackendArray, weights: BackendArray, *, out: BackendArray = None, **params: Any
    ) -> BackendArray:
        result = self._computation(cuda, a, weights, **params)(a, weights)
        if out is None:
            return result
        return cuda.evaluate(Formula(formulas.same, out.dtype), result, out=out)

    def by_numpy(
        self, a: Argument, *q: Argument, overwrite_input: Argument = False, **given: Argument
    ) -> Any:
        refuse_dask(self.name, a, given.get("weights"))
        return self.reference(a, *q, **given)

    def default_dtype(self, source: np.dtype) -> np.dtype:
        """The result's type for an array of `source`, and nothing but one float for `q`."""
        probe = (float, 0, "linear") if self._any_q else ()
        return _result_dtype(self.reference, source, None, *probe)

    def report(self, flags: int, min_count: int = 0) -> None:
        """Warn or raise for a kernel's flags."""
        if flags & FLOAT_ERROR:
            raise ValueError("Weights included NaN, inf or were all zero.")
        if flags & EMPTY and not min_count:
            warning.warn(warning.ALL_NAN)

    def _request(
        self,
        a: Argument,
        q: np.ndarray,
        method: str,
        probe: tuple[Any, ...],
        axis: Argument = None,
        out: Argument = None,
        overwrite_input: Argument = False,
        keepdims: Argument = False,
        min_count: int = 0,
    ) -> Request:
        out, (shape, source) = arguments.output_of(out), spec_of(a)
        everything = range(len(shape))
        axes = everything if axis is None else normalize_axis_tuple(axis, len(shape))
        target = None if out is None else dtypes.native(spec_of(out).dtype)
        dtype = _result_dtype(self.reference, dtypes.native(source), target, *probe)
        if min_count or (self.skip_nan and 0 in shape):
            dtype = with_room_for_nan(dtype)
        params: dict[str, Any] = {
            "q": q,
            "axis": tuple(sorted(axes)),
            "keepdims": keepdims is not NO_VALUE and bool(keepdims),
            "method": Method(method),
            "dtype": dtype,
        } | ({"min_count": min_count} if min_count else {})
        wanted = self.infer(spec_of(a), None, **params).shape
        # Apart from `median`, NumPy's functions broadcast their result into `out`.
        if out is not None and self.name != "median":
            arguments.check_broadcast("the result", wanted, spec_of(out).shape)
        else:
            arguments.check_output_shape(out, wanted)
        return Request((a, None), params, out)

    def _fractions(self, points: np.ndarray, method: Argument) -> np.ndarray:
        """`q` as float64 from 0 to 1, in memory of its own."""
        wide = points.astype(np.float64)
        if not ((wide >= 0) & (wide <= self.scale)).all():
            self.reference(np.zeros(1), wide.ravel())
        if dtypes.is_inexact(points.dtype) and points.itemsize < 8 and method in _DISCONTINUOUS:
            wide = np.array([_simple_fraction(point) for point in points.flat]).reshape(wide.shape)
        wide /= self.scale
        return wide

    def _computation(
        self, backend: Backend, a: BackendArray, weights: BackendArray, **params: Any
    ) -> Callable[..., Any]:
        spec: Any = self.infer(a, weights, **params)
        shape, dtype = spec
        q, axes, min_count = params["q"].ravel(), params["axis"], params.get("min_count", 0)
        options = {name: params[name] for name in ("method", "dtype")}
        options |= {"axes": axes, "skip_nan": self.skip_nan}
        is_empty = _has_empty_slices(a.shape, axes)
        kept = layout.reduced_shape(a.shape, axes, keepdims=False)

        def compute(a: BackendArray, weights: BackendArray) -> BackendArray:
            if weights is not None:
                check_signs(weights)
            flags, result = backend.quantiles(a, q, weights, **options)
            if flags:
                self.report(flags, min_count)
            if min_count:
                check_picks(backend, result, a.dtype, params["method"])
                (counts,) = backend.results(counter(a.dtype), [a], (), axes)
                blank_below(backend, result, counts, min_count)
            return backend.reshape(result, shape)

        def fill(a: BackendArray, weights: BackendArray) -> BackendArray:
            if not is_empty:
                return filled(backend, a, shape, dtype)
            if dtype.kind in "biu":
                raise ValueError(f"{self.name} of an empty slice is NaN, which {dtype} can't hold")
            if not min_count:
                self._report_empty_slices(a.dtype, kept)
            return filled(backend, a, shape, dtype, np.asarray(missing(dtype), dtype))

        return fill if is_empty or 0 in shape else compute

    def _report_empty_slices(self, source: np.dtype, kept: tuple[int, ...]) -> None:
        """Have NumPy warn or raise as it does for slices of length zero."""
        source = dtypes.FLOAT16 if dtypes.is_bfloat16(source) else dtypes.native(source)
        self.reference(np.empty((0, *kept), source), *self._any_q, axis=0)


class Median(Quantile):
    """As `Quantile`, for the mean of the two middle values."""

    _any_q = ()

    def accept(self, a: Argument, **given: Argument) -> Request:  # type: ignore[override]
        return self._request(operand(a), np.array(0.5), MEDIAN.name, (), **given)


def _has_empty_slices(shape: Shape, axes: Axes) -> bool:
    return any(shape[axis] == 0 for axis in axes)


@planner
def _result_dtype(
    reference: Callable[..., Any],
    source: np.dtype,
    out: np.dtype | None,
    q_kind: Argument = None,
    q_ndim: int = 0,
    method: Argument = None,
    weighted: bool = False,
) -> np.dtype:
    """Ask NumPy about one element, so that types and errors are those of the installed version."""

    def rule(source: np.dtype, out: np.dtype | None, q_kind: Argument) -> np.dtype:
        call = functools.partial(reference, np.zeros(1, source))
        if q_kind is not None:
            q = q_kind(0) if isinstance(q_kind, type) else np.zeros((1,) * q_ndim, q_kind)
            call = functools.partial(call, q, method=method, weights=[1] if weighted else None)
        natural = np.asarray(call())
        if out is None:
            return natural.dtype
        if source.kind != "c" or out.kind == "c":
            call(out=np.empty_like(natural, out))
        # Straight to the output's type, so that the result is still rounded only once.
        return out if out.kind == natural.dtype.kind == "f" else natural.dtype

    return dtypes.by_numpy_rule(rule, source, out, q_kind)


def _simple_fraction(point: np.generic) -> float:
    """The simple fraction that a narrow float stands for.

    NumPy's narrow arithmetic makes `float32(0.4)` of 5 values exactly 2. In float64 it is more.
    """
    exact = Fraction(float(point))
    candidates = (float(exact.limit_denominator(1 << bits)) for bits in range(25))
    return next((x for x in candidates if point.dtype.type(x) == point), float(exact))


def _aligned(weights: Argument, a: Argument, axis: Argument) -> Any:
    """`weights` with as many axes as `a`. They have its shape, or lie along `axis`."""
    (own, dtype), shape = spec_of(weights), spec_of(a).shape
    if dtypes.kind(dtype) not in "biuf":
        raise NoKernel(f"weights of dtype {dtype}")
    # An op on other kinds of array may run much later.
    if type(weights) is np.ndarray and type(a) is not np.ndarray:
        check_signs(weights)
    if may_equal(own, shape):
        return weights
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = normalize_axis_tuple(axis, len(shape))
    if not may_equal(own, tuple(shape[k] for k in axes)):
        raise ValueError(_WEIGHTS_MISFIT)
    sources = tuple(axes.index(k) if k in axes else None for k in range(len(shape)))
    return apply(ARRANGE, (weights,), {"sources": sources})


def _check_weights_fit(own: Shape, shape: Shape, axes: Axes) -> None:
    """A graph learns some lengths only when it is run."""
    along = tuple(n if k in axes else 1 for k, n in enumerate(shape))
    if not (may_equal(own, shape) or may_equal(own, along)):
        raise ValueError(_WEIGHTS_MISFIT)


def check_signs(weights: BackendArray) -> None:
    """On a GPU this waits for the device. NaNs are passed over, since they may lie at gaps."""
    if dtypes.kind(weights.dtype) in "bu" or not weights.size:
        return
    if isinstance(weights, np.ndarray):
        with np.errstate(invalid="ignore"):
            least = np.fmin.reduce(weights, axis=None)
    else:
        skip_nan = dtypes.is_inexact(weights.dtype)
        fold = Extreme(weights.dtype, weights.dtype, skip_nan, largest=False)
        (found,) = cuda.results(fold, [weights], (), tuple(range(len(weights.shape))))
        least = cuda.to_host(found.owner)
    if float(least) < 0:
        raise ValueError("Weights must be non-negative.")
