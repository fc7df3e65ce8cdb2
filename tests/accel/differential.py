"""Comparing a library's call with and without the accelerator."""

import contextlib
import warnings

import numpy as np

from numbaops import accel
from numbaops.accel import _profile, _switch

LAYOUTS = {
    "C": lambda x: x,
    "F": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, -1)[..., ::2],
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
}


@contextlib.contextmanager
def counted(profile, min_size=0):
    _profile.active = profile
    try:
        with accel.enabled(min_size):
            yield
    finally:
        _profile.active = None


def outcome(call, context):
    """The result or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as heard, context:
        warnings.simplefilter("always")
        try:
            result = call()
        except Exception as error:
            result = error
    return result, [(x.category, str(x.message), x.filename, x.lineno) for x in heard]


def steps(array):
    return [step for step, n in zip(array.strides, array.shape, strict=True) if n > 1]


def assert_same(got, want, tolerance):
    assert type(got) is type(want), (got, want)
    if isinstance(want, Exception):
        assert str(got) == str(want)
    elif isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(want, np.ma.MaskedArray) and want is not np.ma.masked:
        assert_same(got.mask, want.mask, 0)
        assert_same(got.data, want.data, tolerance)
        assert (got.fill_value, got.hardmask) == (want.fill_value, want.hardmask)
    elif want is not np.ma.masked:
        assert getattr(got, "unit", None) == getattr(want, "unit", None)
        got, want = np.asarray(got), np.asarray(want)
        assert (got.dtype, got.shape, steps(got)) == (want.dtype, want.shape, steps(want))
        if tolerance and want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, tolerance, tolerance)
        else:
            assert got.tobytes() == want.tobytes()


def answered(call, label, tolerance=0):
    """Assert that the outcome is the library's own, and tell whether `label` came to us."""
    profile = _profile.Profile()
    want, wanted = outcome(call, contextlib.nullcontext())
    got, found = outcome(call, counted(profile))
    assert not _switch.left_alone
    assert_same(got, want, tolerance)
    assert found == wanted
    return bool(profile.calls[label])


def noise(shape=(6, 21, 5), dtype="f4", seed=0):
    """Values around 50 with a few outliers."""
    rng = np.random.default_rng(seed)
    return (rng.normal(50, 4, shape) + 60 * (rng.random(shape) < 0.05)).astype(dtype)


def spoiled(values, special):
    """A copy with a few special values."""
    values = values.copy()
    values.flat[3::41] = special
    return values
