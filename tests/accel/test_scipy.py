"""SciPy's calls reach us, and give what they give without us."""

import functools
import itertools

import numpy as np
import pytest
from scipy import ndimage, special, stats

from numbaops import accel
from numbaops.accel import _scipy, _switch
from tests.accel.differential import LAYOUTS, answered, noise, spoiled

pytestmark = pytest.mark.draft_kernels

FILTERS = {
    "median": (ndimage.median_filter, "rank"),
    "percentile": (functools.partial(ndimage.percentile_filter, percentile=-60), "rank"),
    "minimum": (ndimage.minimum_filter, "extreme"),
    "maximum": (ndimage.maximum_filter, "extreme"),
    "uniform": (ndimage.uniform_filter, "uniform"),
}


def filters(name, image, **options):
    function, kind = FILTERS[name]
    tolerance = 1e-5 if name == "uniform" else 0
    return answered(lambda: function(image, **options), f"ndimage.{kind}_filter", tolerance)


@pytest.mark.parametrize("name", FILTERS)
def test_filters(name):
    image = noise((11, 14))
    modes = ["reflect", "mirror", "nearest", "wrap", "grid-wrap", "grid-mirror"]
    for mode, size in zip(modes * 2, [3, (4, 5), (1, 6), (11, 14)] * 3, strict=True):
        assert filters(name, image, size=size, mode=mode)
    for mode, size in zip(modes[:4], [5, 154, 6, 6], strict=True):
        filters(name, image.ravel(), size=size, mode=mode)
    for layout in LAYOUTS.values():
        assert filters(name, layout(image), size=3)
    assert filters(name, noise(), size=(3, 5), axes=(0, 2))
    assert filters(name, image.astype("u2"), size=3) == (name != "uniform")
    assert filters(name, spoiled(image, np.inf), size=3) == (name != "uniform")
    assert filters(name, image, footprint=np.ones((3, 5))) == (name != "uniform")
    filters(name, image, size=3, mode=["wrap", "nearest"])
    filters(name, spoiled(image // 52, -0.0), size=3)
    assert filters(name, image > 50, size=3, mode="constant", cval=1) == (name != "uniform")


@pytest.mark.parametrize("name", ["median", "maximum", "uniform"])
def test_origins_and_constants(name):
    image = noise((11, 14))
    for mode in "reflect", "mirror", "nearest", "wrap", "constant":
        for size, origin in ((5, 4), (2, -2)), ((1, 14), (0, 6)):
            assert filters(name, image, size=size, origin=origin, mode=mode, cval=50.1)
        assert filters(name, image[0], size=6, origin=-2, mode=mode, cval=50.1)
    filters(name, image, size=3, mode=["constant", "mirror"], origin=[1, 0], cval=49)
    for values, cval in itertools.product([image, image.astype("u2")], [np.nan, -1, 0.5, -0.0]):
        filters(name, values, size=3, mode="constant", cval=cval)
    filters(name, image[0].astype("u2"), size=3, cval=np.nan)
    filters(name, LAYOUTS["swapped"](image[0]), size=3)


@pytest.mark.parametrize("name", ["median", "maximum", "uniform"])
def test_outputs(name):
    (function, kind), image = FILTERS[name], noise((11, 14))

    def comes(choose_output):
        def call():
            output = choose_output(values := image.copy())
            assert function(values, size=3, output=output) is output
            return output, values

        return answered(call, f"ndimage.{kind}_filter", 1e-5 if name == "uniform" else 0)

    assert comes(np.zeros_like)
    assert comes(lambda values: values)
    assert not comes(lambda values: values[::-1])
    assert not comes(lambda values: np.zeros(values.shape, "u2"))
    for values, cval in (image.astype("u2"), 50), (image.astype("u2"), 50.5), (image, 50.1):
        came = filters(name, values, size=3, output=float, mode="constant", cval=cval)
        assert came == (cval == 50)


@pytest.mark.parametrize("name", ["minimum", "maximum", "uniform"])
def test_filters_along_one_axis(name):
    function, label = getattr(ndimage, f"{name}_filter1d"), f"ndimage.{FILTERS[name][1]}_1d_filter"
    assert answered(lambda: function(noise(), 4, 1, origin=1), label, 1e-5)
    assert answered(lambda: function(noise(), 3, mode="wrap"), label, 1e-5)
    assert not answered(lambda: function(noise(), [3]), label)


@pytest.mark.parametrize("name", FILTERS)
def test_filters_that_stay(name):
    image = noise((11, 14))
    assert not filters(name, spoiled(image, np.nan), size=3)
    assert not filters(name, image, footprint=np.eye(3))
    for options in {"origin": 2}, {"cval": "0"}, {"mode": "?"}, {"output": np.uint8}:
        assert not filters(name, image, size=3, **options)
    for size in 12, 0, (3, 3, 3), 2.5, None:
        assert not filters(name, image, size=size)


SUMS = ["sum_labels", "mean", "variance"]
ORDERED = ["minimum", "maximum", "median", "minimum_position", "maximum_position", "extrema"]


@pytest.mark.parametrize("name", SUMS + ORDERED)
def test_statistics_by_label(name):
    labels = np.random.default_rng(2).integers(0, 9, noise().shape, "i4")

    def comes(values, labels=labels, index=(3, 1, 3, 0)):
        label = "ndimage.sums_by_label" if name in SUMS else "ndimage.order_by_label"
        tolerance = 1e-6 if name in (*SUMS, "median") else 0
        return answered(lambda: getattr(ndimage, name)(values, labels, index), label, tolerance)

    assert comes(noise())
    assert comes(noise(), index=[2, -1, 9, 50]) == (name != "median")
    for layout in LAYOUTS.values():
        comes(layout(noise()), layout(labels))
    for value in np.nan, np.inf, -0.0:
        comes(spoiled(noise(), value))
    comes(noise(dtype="u1"), labels.astype("u1"))
    comes(noise(dtype="i8") - 2**62, LAYOUTS["swapped"](labels))
    comes(noise(dtype="i8") - 2**62, labels.astype("i8"))
    assert comes(noise() > 50) == (name in SUMS)
    comes(noise(), labels * 2, np.arange(20))
    assert not comes(noise(), labels - 1)
    assert not comes(noise(), index=2)
    assert not comes(noise(), index=None)


MOMENTS = {
    "stats.skew": [{}, {"bias": False}, {"keepdims": True}],
    "stats.kurtosis": [{}, {"bias": False, "fisher": False}],
    "stats.zscore": [{}, {"ddof": 1, "nan_policy": "omit"}],
    "special.logsumexp": [{}, {"keepdims": True}],
    "special.softmax": [{}],
}


@pytest.mark.parametrize("label", MOMENTS)
def test_moments_and_exponentials(label):
    function = getattr(stats if label.startswith("stats") else special, label.partition(".")[2])

    def comes(values, **options):
        return answered(lambda: function(values, **options), label, 2e-4)

    for options, axis in itertools.product(MOMENTS[label], [None, 0, 1, -1, (0, 1)]):
        assert comes(noise(), axis=axis, **options)
        comes(spoiled(noise(), np.nan), axis=axis, **options)
    for layout, axis in itertools.product(LAYOUTS.values(), [None, 1]):
        comes(layout(noise()), axis=axis)
    for values in noise() * 0 + 3, noise() * 1e30, noise() * 1e-30, noise()[:, :1]:
        comes(values, axis=1)
    for value in np.inf, -np.inf:
        comes(spoiled(noise(), value), axis=1)
    assert comes(noise(dtype="f8"), axis=1)
    assert comes(noise(dtype="u1"), axis=1) == label.startswith("stats")
    assert not comes(noise(), axis=3)
    comes(np.ma.masked_greater(noise(), 55), axis=1)


@pytest.mark.parametrize(("name", "policy"), [("skew", "propagate"), ("kurtosis", "omit")])
def test_slices_with_nans(name, policy):
    def comes(values, *args, **options):
        function = functools.partial(getattr(stats, name), nan_policy=policy, **options)
        return answered(lambda: function(values, *args), f"stats.{name}", 2e-4)

    values = spoiled(noise(), np.nan)
    values[:, :, 0] = np.nan
    assert comes(values, 1, bias=False)
    assert comes(values, axis=(0, 1), keepdims=True)
    assert comes(np.asfortranarray(values))
    comes(spoiled(values[::-1], np.inf), 1)
    comes(values[:2])


def test_a_changed_function_is_left_alone_with_one_warning(monkeypatch):
    monkeypatch.setattr(_scipy, "TARGETS", [_scipy.TARGETS[-1]._replace(fingerprint="0")])
    monkeypatch.setattr(_switch, "left_alone", {})
    code = special.softmax.__code__
    with pytest.warns(RuntimeWarning, match="leaves alone special.softmax"), accel.enabled():
        assert special.softmax.__code__ is code
    with accel.enabled():
        assert special.softmax.__code__ is code
