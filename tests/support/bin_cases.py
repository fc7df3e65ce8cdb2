"""Values on and next to edges, and comparing the functions of bins with NumPy's."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo


def around(edges, dtype=None):
    """Each edge, its neighbours in `dtype`, and that type's extremes and special values."""
    with np.errstate(all="ignore"):
        on = np.asarray(edges).astype(dtype or edges.dtype)
        if on.dtype.kind == "f":
            ends = np.array([-np.inf, np.inf], on.dtype)
            special = np.array([np.nan, -np.nan, 0.0, -0.0], on.dtype)
            return np.concatenate([on, *np.nextafter(on, ends[:, None]), ends, special])
        if on.dtype.kind in "mM":
            return around(on.view("i8")).view(on.dtype)
        ends = np.array([np.iinfo(on.dtype).min, np.iinfo(on.dtype).max], on.dtype)
        return np.concatenate([on, on - 1, on + 1, ends])


def check(name, *args, place=None, rtol=0, **options):
    """Arrays among the arguments go through `place`, unless they are in a tuple."""

    def placed(x):
        return place(x) if place and isinstance(x, np.ndarray) else x

    want = getattr(np, name)(*args, **options)
    got = getattr(nbo, name)(*map(placed, args), **{key: placed(x) for key, x in options.items()})
    assert place or type(got) is type(want)
    pairs = zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]
    for ours, theirs in pairs:
        if rtol:
            assert_allclose(nbo.to_host(ours), theirs, rtol=rtol, strict=True)
        else:
            assert_array_equal(nbo.to_host(ours), theirs, strict=True)


def check_each_function(place, size=70):
    """A call or two of each, with every kind of argument that can be an array."""
    rng = np.random.default_rng(0)
    edges = np.array([-2.5, -1, 0, 0, 0.1, 3])
    x, y = (rng.choice(around(edges), size) for _ in range(2))
    finite, codes = rng.standard_normal(size), rng.integers(0, 9, size)
    check("bincount", codes, minlength=11, place=place)
    check("histogram", x, edges, place=place)
    check("histogram", x.reshape(2, -1).T, 7, (-2.5, 3), True, place=place, rtol=1e-15)
    check("histogram2d", x, y, (edges, 4), [None, (-1, 3)], place=place)
    check("searchsorted", edges, x.reshape(2, -1), "right", place=place)
    check("searchsorted", finite, x, sorter=np.argsort(finite), place=place)
    check("digitize", x, edges[::-1], True, place=place)
    check("digitize", x, list(edges), place=place)


def check_weights(place, size=70):
    rng = np.random.default_rng(1)
    (x, y), weights = rng.standard_normal((2, size)), rng.integers(-9, 99, size).astype(float)
    check("bincount", rng.integers(0, 9, size), weights, 11, place=place)
    check("histogram", x, 5, (-1, 1), weights=weights, place=place)
    check("histogram2d", x, y, [-1, 0, 0.5, 2], None, True, weights, place=place, rtol=1e-15)
