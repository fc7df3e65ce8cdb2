"""The gradient rules of `bincount` and the histograms: a weight gets the gradient of its bin."""

from numbaops._calls.bins import histograms
from numbaops._calls.bins.histograms import Divisions, Histogram
from numbaops._calls.common.backends import on_both
from numbaops._core import bins, dtypes
from numbaops._core.backend import Backend
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Spec, Step
from numbaops._core.types import AnyArray, BackendArray
from numbaops._gradients import backward


def _infer(
    upstream: Spec, sample: Spec, *others: object, density: bool = False, **how: object
) -> Spec:
    return Spec(sample.shape, dtypes.FLOAT64 if density else dtypes.native(upstream.dtype))


def _spread(
    backend: Backend,
    upstream: BackendArray,
    *arrays: BackendArray,
    of: Histogram,
    divisions: Divisions,
    density: bool,
) -> BackendArray:
    samples, cuts, every = of.resolved(backend, arrays, divisions)
    coded, wide = histograms.coded_by(backend, samples, cuts), dtypes.FLOAT64
    if density:
        amounts = backend.reshape(histograms.sums(backend, arrays[1], coded, wide), upstream.shape)
        scales = histograms.total_of(backend, amounts), *histograms.widths_of(backend, every)
        terms = backend.evaluate(Formula(bins.weighted_density, wide), upstream, amounts, *scales)
        shared = histograms.total_of(backend, terms)
        upstream = backend.evaluate(Formula(bins.density_slope, wide), upstream, shared, *scales)
    return backend.bin_values(upstream, coded.codes)


def _pick(backend: Backend, upstream: BackendArray, codes: BackendArray) -> BackendArray:
    return backend.bin_values(upstream, codes)


def _of_histogram(step: Step) -> AnyArray:
    return backward.call(SPREAD, step.upstream, *step.arrays, of=step.op, **step.params)


PICK = Op("pick", _infer, *on_both(_pick), backward.final(1))
SPREAD = Op("spread", _infer, *on_both(_spread), backward.final(3))

OF_COUNTS = None, lambda step: backward.call(PICK, step.upstream, step.arrays[0])
OF_HISTOGRAM = None, _of_histogram
