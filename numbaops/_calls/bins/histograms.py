"""What `bincount` and the histograms do around their kernels. Weights are their second array."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numbaops._calls.bins import edges
from numbaops._calls.bins.edges import AxisBins
from numbaops._calls.common import arguments, warning
from numbaops._calls.common.arguments import one_element, specs_of
from numbaops._calls.common.backends import cpu
from numbaops._calls.common.functions import Request
from numbaops._calls.common.guessed_codes import guessed
from numbaops._calls.common.on_backend import OnBackend
from numbaops._core import bins, dtypes, formulas, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import NoKernel, handler_of, operand, spec_of
from numbaops._core.dtypes import INTP
from numbaops._core.factors import Wanted
from numbaops._core.fold import Fold
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import PRESENT, Coded, WrongGuess
from numbaops._core.layout import may_equal
from numbaops._core.op import Spec
from numbaops._core.plans import planner
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import Argument, BackendArray

Divisions = tuple[AxisBins, ...]


def by_bin(
    backend: Backend, fold: Fold, weights: BackendArray, settings: Any, coded: Coded
) -> BackendArray:
    """The flags, and then the results of `fold` for each bin, in a row."""
    if not weights.shape:
        weights = backend.reshape(weights, (1,))
        coded = Coded(backend.reshape(coded.codes, (1,)), coded.count)
    return backend.results_by(fold, [weights], settings, tuple(range(len(weights.shape))), coded)


@functools.cache
def summing(weights: np.dtype, result: np.dtype) -> tuple[Sum, tuple[np.ndarray]]:
    """The fold of the weights, and its settings: without them an empty bin would hold -0.0."""
    return Sum(dtypes.native(weights), result), (np.zeros((), result),)


def sums(backend: Backend, weights: BackendArray, coded: Coded, dtype: np.dtype) -> BackendArray:
    """The total weight of each bin, in a row."""
    fold, settings = summing(weights.dtype, dtype)
    return by_bin(backend, fold, weights, settings, coded)[1]


def coded_by(
    backend: Backend, samples: Sequence[BackendArray], cuts: Sequence[np.ndarray]
) -> Coded:
    """The bins of a histogram as groups."""
    return Coded(backend.bin_codes(samples, cuts), math.prod(bins.shape_of(cuts)))


def total_of(backend: Backend, amounts: BackendArray) -> BackendArray:
    """The sum over all bins."""
    fold = Sum(amounts.dtype, dtypes.widest(amounts.dtype))
    return backend.results(fold, [amounts], (), tuple(range(len(amounts.shape))), True)[0]


def widths_of(backend: Backend, every: Sequence[np.ndarray]) -> list[Any]:
    """The widths of the bins along each axis, which broadcast against each other."""
    widths = [backend.send(np.diff(each).astype(np.float64)) for each in every]
    return [backend.reshape(widths[0], (widths[0].size,) + (1,) * len(widths[1:])), *widths[1:]]


def _placed(totals: np.ndarray, present: np.ndarray, length: int) -> np.ndarray:
    every = np.zeros(length)
    every[present] = totals
    return every


class Bincount(OnBackend):
    """The op that counts, or sums the weights of, each of the integers from 0 up."""

    array_names = ("weights",)

    def accept(self, x: Argument, weights: Argument = None, minlength: Argument = 0) -> Request:
        is_listed = not isinstance(x, np.ndarray) and not handler_of(x)
        x, weights = operand(x), weights if weights is None else operand(weights)
        if is_listed and x.dtype.kind not in "biu":
            # NumPy converts a list's items one by one, or warns that it will stop doing so.
            if x.size:
                raise NoKernel(f"a list of {x.dtype}")
            x = x.astype(np.intp)
        specs = specs_of((x, weights))
        is_plain = type(minlength) is int and minlength >= 0
        self.reference(
            *[spec and one_element(spec) for spec in specs], 0 if is_plain else minlength
        )
        self.infer(*specs, least=0)
        params = {"least": operator.index(minlength or 0)}
        return Request((x, weights), params, repeatable=is_plain)

    def infer(self, x: Spec, weights: Spec | None, *, least: int) -> Spec:
        if weights is not None and not may_equal(x.shape, weights.shape):
            raise ValueError("The weights and list don't have the same length.")
        # NumPy ignores the weights of an empty array.
        is_weighted = weights is not None and x.shape != (0,)
        return Spec((least if x.shape == (0,) else None,), dtypes.FLOAT64 if is_weighted else INTP)

    def plan(
        self, x: BackendArray, weights: BackendArray = None, **params: Any
    ) -> Callable[..., Any]:
        general, least = super().plan(**params), params["least"]
        if weights is None or self.infer(x, weights, least=least).dtype == INTP:
            return general

        fold, settings = summing(weights.dtype, dtypes.FLOAT64)
        described = fold, (layout.of(weights),), (dtypes.FLOAT64,), (0,), layout.of(x)
        # A small call would spend a third of its time on looking up the fold's plan.
        plan_for = planner(lambda count: cpu.plan_by(*described, count, 0))

        def run(x: np.ndarray, weights: np.ndarray) -> BackendArray:
            if (guess := guessed(x, within=range(1 << 63))) is not None:
                with contextlib.suppress(WrongGuess):
                    found = sums(cpu, weights, guess, dtypes.FLOAT64)
                    present = guess.memo[PRESENT] + guess.offset
                    return _placed(found, present, max(present.item(-1) + 1, least))
            coded = self.coded(cpu, x, least)
            if coded.codes is x and not bins.is_sparse(coded.count, x.size):
                return plan_for(coded.count)((weights,), settings, coded)[1]
            present, _, codes, _ = cpu.factorize(coded.codes, Wanted(codes=True))
            found = sums(cpu, weights, Coded(codes, len(present)), dtypes.FLOAT64)
            return _placed(found, present, coded.count)

        return run

    def run(
        self, backend: Backend, x: BackendArray, weights: BackendArray = None, *, least: int
    ) -> BackendArray:
        if weights is None or self.infer(x, weights, least=least).dtype == INTP:
            return backend.code_counts(x, least)
        return sums(backend, weights, self.coded(backend, x, least), dtypes.FLOAT64)

    def coded(self, backend: Backend, x: BackendArray, least: int) -> Coded:
        """The bins as groups."""
        length = max(backend.code_span(x), least) if x.size else least
        if x.dtype.kind == "b":
            x = backend.evaluate(Formula(formulas.same, np.dtype(np.uint8)), x)
        return Coded(x, length)


class Histogram(OnBackend):
    """The op that gives the amount in each bin, and then the edges along each axis.

    Its arrays are the sample, the weights and the edges; with two axes, the second sample and its
    edges follow. Edges are None unless they are another kind of array than NumPy's.
    """

    array_names = "y", "weights"
    converts_literals = True

    def accept(
        self,
        a: Argument,
        bins: Argument = 10,
        range: Argument = None,
        density: Argument = None,
        weights: Argument = None,
    ) -> Request:
        a, weights = _real(a), weights if weights is None else operand(weights)
        dtype = dtypes.native(spec_of(a).dtype)
        if weights is not None and spec_of(weights).dtype.kind in "mM":
            raise NoKernel("weights that are times")
        if is_bool := dtype.kind == "b":
            warning.warn(f"Converting input from bool to {np.uint8} for compatibility.")
            dtype = np.dtype(np.uint8)
        division, given = edges.read(bins, range, dtype, joint=False)
        if weights is not None and isinstance(bins, str):
            self.reference(np.zeros(1), bins, weights=np.zeros(1))
        return self._request((a, weights, given), (division,), density, not is_bool)

    def infer(self, *arrays: Any, divisions: Divisions, density: bool) -> tuple[Spec, ...]:
        self.check_shapes(*arrays)
        every = [each.spec(given) for each, given in zip(divisions, arrays[2::2], strict=True)]
        shape = tuple(spec.shape[0] and spec.shape[0] - 1 for spec in every)
        dtype = self.amount_dtype(arrays[1])
        return Spec(shape, dtypes.widest(dtype) if density else dtype), *every

    def check_shapes(self, a: Any, weights: Any, *others: Any) -> None:
        """Raise unless the samples and weights pair up."""
        if weights is not None and not may_equal(a.shape, weights.shape):
            raise ValueError("weights should have the same shape as a.")

    def amount_dtype(self, weights: BackendArray) -> np.dtype:
        """The type of a bin's count or total weight."""
        return INTP if weights is None else dtypes.native(weights.dtype)

    def run(
        self, backend: Backend, *arrays: BackendArray, divisions: Divisions, density: bool
    ) -> BackendArray:
        # A plan passes the sample alone.
        arrays += (None,) * (3 - len(arrays))
        self.check_shapes(*arrays)
        samples, cuts, every = self.resolved(backend, arrays, divisions)
        if (weights := arrays[1]) is None:
            amounts = backend.bin_counts(samples, cuts)
        else:
            coded = coded_by(backend, samples, cuts)
            amounts = sums(backend, weights, coded, self.amount_dtype(weights))
            amounts = backend.reshape(amounts, bins.shape_of(cuts))
        result = self.finished(backend, amounts, every, self.amount_dtype(weights), density)
        return result, *[backend.send(each.copy()) for each in every]

    def resolved(
        self, backend: Backend, arrays: Sequence[BackendArray], divisions: Divisions
    ) -> tuple[list[Any], list[np.ndarray], list[np.ndarray]]:
        """For each axis: the sample, what it is compared with, and the edges."""
        samples = [arrays[0], *arrays[3::2]]
        axes = zip(divisions, samples, arrays[2::2], strict=True)
        every = [division.resolved(backend, sample, given) for division, sample, given in axes]
        return samples, [*map(AxisBins.cuts, divisions, every)], every

    def finished(
        self, backend: Backend, amounts: BackendArray, every: Any, dtype: np.dtype, density: bool
    ) -> BackendArray:
        """The result for these amounts. On the host NumPy divides, and so gives its warnings."""
        if isinstance(amounts, np.ndarray):
            if not density:
                return amounts.astype(dtype, copy=False)
            total = np.add.reduce(amounts, None, dtypes.widest(dtype))
            return bins.density(amounts, total, *widths_of(backend, every))
        if density:
            formula = Formula(bins.density, dtypes.widest(dtype))
            scales = total_of(backend, amounts), *widths_of(backend, every)
            return backend.evaluate(formula, amounts, *scales)
        is_ready = amounts.dtype == dtype
        return amounts if is_ready else backend.evaluate(Formula(formulas.same, dtype), amounts)

    def _request(
        self, arrays: Argument, divisions: Divisions, density: Argument, is_quiet: bool
    ) -> Request:
        self.check_shapes(*specs_of(arrays))
        params = {"divisions": divisions, "density": bool(density)}
        return Request(arrays, params, repeatable=is_quiet)


class JointHistogram(Histogram):
    """As `Histogram`, with two axes."""

    def accept(  # type: ignore[override]
        self,
        x: Argument,
        y: Argument,
        bins: Argument = 10,
        range: Argument = None,
        density: Argument = None,
        weights: Argument = None,
    ) -> Request:
        x, y, weights = _real(x), _real(y), weights if weights is None else operand(weights)
        specs = spec_of(x), spec_of(y)
        if any(len(spec.shape) != 1 for spec in specs):
            self.reference(*map(one_element, specs))
        if weights is not None:
            self.reference([0], [0], 1, weights=one_element(spec_of(weights)))
        try:
            dtype = dtypes.native(dtypes.promote(specs[0].dtype, specs[1].dtype))
        except TypeError:
            raise NoKernel(f"samples of {specs[0].dtype} and {specs[1].dtype}") from None
        if range is not None and len(range) != 2:
            raise ValueError("range argument must have one entry per dimension")
        (x_division, x_edges), (y_division, y_edges) = (
            edges.read(*pair, dtype, joint=True)
            for pair in zip(_per_axis(bins), (None, None) if range is None else range, strict=True)
        )
        arrays = x, weights, x_edges, y, y_edges
        return self._request(arrays, (x_division, y_division), density, True)

    def check_shapes(self, x: Any, weights: Any, *others: Any) -> None:
        if not may_equal(x.shape, others[1].shape):
            raise ValueError("x and y must have the same length.")
        if weights is not None and not may_equal(x.shape, weights.shape):
            raise ValueError("The weights and list don't have the same length.")

    def amount_dtype(self, weights: BackendArray) -> np.dtype:
        return dtypes.FLOAT64


def _real(sample: Argument) -> Any:
    sample = operand(sample)
    if spec_of(sample).dtype.kind == "c":
        raise NoKernel("complex samples")
    return sample


def _per_axis(bins: Argument) -> Sequence[Any]:
    """`bins` is for both axes, unless it has two items."""
    if not isinstance(bins, list | tuple | int):
        bins = operand(bins)
        if not (shape := spec_of(bins).shape) or shape[0] not in (1, 2):
            return bins, bins
        bins = list(arguments.on_host("a pair of bins", bins))
    if isinstance(bins, int) or len(bins) not in (1, 2):
        return bins, bins
    if len(bins) == 1:
        raise ValueError("The dimension of bins must be equal to the dimension of the sample x.")
    return bins
