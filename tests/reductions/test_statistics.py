"""`nanskew`, `nankurtosis` and `logsumexp`, beyond their rows in the op table."""

import decimal
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops.autograd import grad, gradcheck
from tests.support.strategies import given, st

pytestmark = pytest.mark.draft_kernels

SKEWED = np.random.default_rng(0).gamma(2, size=(3, 50))
SKEWED[np.random.default_rng(1).random(SKEWED.shape) < 0.2] = nan
MOMENTS = pytest.mark.parametrize("function", [nbo.nanskew, nbo.nankurtosis])


def exact_moments(x):
    """The skewness and the excess kurtosis, by rational arithmetic."""
    values = [Fraction(v) for v in x.tolist() if v == v]
    mean = sum(values) / len(values)
    m2, m3, m4 = (sum((v - mean) ** k for v in values) / len(values) for k in (2, 3, 4))
    if not m2:
        return nan, nan
    return float(m3**2 / m2**3) ** 0.5 * (1 if m3 > 0 else -1), float(m4 / m2**2 - 3)


@given(
    st.integers(0, 2**32),
    st.sampled_from([2, 5, 40, 600]),
    st.sampled_from([0, 1e6, -1e14]),
    st.sampled_from([0, 1e9]),
    st.sampled_from([-1000, -200, 0, 200, 970]),
)
def test_moments_are_accurate_at_any_offset_and_scale(seed, size, offset, outlier, exponent):
    rng = np.random.default_rng(seed)
    x = rng.gamma(2, size=size) + offset
    x[0] += outlier
    x[1:][rng.random(size - 1) < 0.1] = nan
    x = np.ldexp(x, exponent)
    assert_allclose([nbo.nanskew(x), nbo.nankurtosis(x)], exact_moments(x), 1e-13, 1e-13)


@pytest.mark.parametrize("length", [2, 3, 4, 50])
@pytest.mark.parametrize("bias", [True, False])
def test_options_are_scipys(bias, length):
    stats, x = pytest.importorskip("scipy.stats"), np.nan_to_num(SKEWED[:, :length], nan=9)
    x = x + np.arange(length)
    assert_allclose(nbo.nanskew(x, 1, bias=bias), stats.skew(x, 1, bias), 1e-12, 1e-12)
    for fisher in (True, False):
        got = nbo.nankurtosis(x, 1, fisher=fisher, bias=bias)
        assert_allclose(got, stats.kurtosis(x, 1, fisher, bias), 1e-12, 1e-12)


@MOMENTS
def test_slices_without_a_shape_are_nan_and_dont_warn(function):
    assert np.isnan(function(np.full(50, 0.7)))
    rows = [[0.7] * 4, [nan] * 4, [nan, 1, nan, nan], [1, 2, 4, inf], [1e300] * 4, [0] * 4]
    assert np.isnan(function(rows, 1)).all()
    assert np.isnan(function(np.empty(0)))
    enough = np.isfinite(function([[1, 2, 4, nan], [1, 2, 4, 9]], 1, min_count=4))
    assert enough.tolist() == [False, True]


def test_large_integers_are_subtracted_before_they_round():
    ids = 2**62 + np.array([1, 2, 4, 9])
    assert_allclose([nbo.nanskew(ids), nbo.nankurtosis(ids)], exact_moments(ids), 1e-14)


@MOMENTS
@pytest.mark.parametrize("scale", [1, 2.0**900])
def test_moments_by_label_and_in_chunks(function, scale):
    # Only some of the chunks are out of range.
    x = SKEWED * np.where(np.arange(50) < 20, 1, scale)
    want = [exact_moments(row)[function is nbo.nankurtosis] for row in x]
    assert_allclose(function(da.from_array(x, (3, 20)), 1).compute(), want, 1e-13)
    assert_allclose(nbo.reduce_by(x.ravel(), np.arange(150) // 50, function.__name__)[0], want)


@MOMENTS
def test_gradients_of_moments_with_options_and_at_any_scale(function):
    assert gradcheck(lambda x: function(x, 1, bias=False, min_count=2), SKEWED[:, :16])
    gradient = grad(function)
    assert_allclose(gradient(SKEWED[0] * 2.0**700) * 2.0**700, gradient(SKEWED[0]), 1e-10)
    assert not gradient(np.ones(50)).any()


@pytest.mark.parametrize("function", [nbo.nanskew, nbo.logsumexp])
@pytest.mark.parametrize("dtype", ["c16", "m8[s]"])
def test_only_real_numbers_are_taken(function, dtype):
    with pytest.raises(TypeError, match=f"{function.__name__} takes real numbers"):
        function(np.ones(3, dtype))


def test_without_a_kernel_a_moment_is_refused_and_logsumexp_is_numpys():
    x = np.array([1, 2, 4], np.longdouble)
    if x.itemsize == 8:
        pytest.skip("longdouble is float64 here")
    with nbo.strict(False):
        assert nbo.logsumexp(x) == np.logaddexp.reduce(x)
        with pytest.raises(TypeError, match="astype"):
            nbo.nanskew(x)


def exact_logsumexp(x):
    with decimal.localcontext(prec=30):
        *others, top = sorted(map(decimal.Decimal, x.tolist()))
        rest = sum([(v - top).exp() for v in others], decimal.Decimal(0))
        return float(top + (rest if rest < 1e-17 else (rest + 1).ln()))


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 2, 40, 600]),
    st.sampled_from([1e-9, 1, 50, 1e30]),
    st.sampled_from(["f4", "f8"]),
    st.booleans(),
)
def test_logsumexp_is_accurate(seed, size, spread, dtype, ascending):
    x = (np.random.default_rng(seed).standard_normal(size) * spread).astype(dtype)
    x = np.sort(x - x.max()) if ascending else abs(x)
    allowed = {"f4": 7e-8, "f8": 2e-15}[dtype]
    assert_allclose(float(nbo.logsumexp(x)), exact_logsumexp(x), allowed, 1e-45)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_logsumexp_at_the_ends_of_the_range(dtype):
    top, tiny = np.finfo(dtype).max, np.finfo(dtype).tiny
    cases = [
        ([0, -50], 1.9287498479639178e-22),
        ([0, np.log(tiny) - 1], tiny / np.e),
        ([0, -inf], 0),
        ([-inf, -inf], -inf),
        ([inf, inf], inf),
        ([-inf, inf], inf),
        ([inf, nan], nan),
        ([nan, -inf], nan),
        ([top, -top], top),
        ([-top, -top], -top),
    ]
    rows, want = zip(*cases, strict=True)
    assert_allclose(nbo.logsumexp(np.array(rows, dtype), 1), want, 1e-5)
    assert nbo.logsumexp(np.empty(0, dtype)) == -inf


def test_the_gradient_of_logsumexp_is_the_softmax():
    gradient = grad(nbo.logsumexp)
    assert_allclose(gradient(np.array([1000, 1000 + np.log(3), -inf])), [0.25, 0.75, 0], 1e-12)
    assert_array_equal(gradient(np.full(3, -inf)), 0)
