"""The oracle for functions by label: the plain function on each group's members."""

import numpy as np

import numbaops as nbo
from tests.support.op_table import ROWS

FOLDS = [row for row in ROWS if row.kind in ("reduction", "position")]


def _end(at, skips):
    def end(line):
        line = line[~np.isnan(line)] if skips else line
        return line[at] if line.size else np.nan

    return end


# Of one slice.
EXTRAS = {
    "first": _end(0, False),
    "last": _end(-1, False),
    "nanfirst": _end(0, True),
    "nanlast": _end(-1, True),
    "size": len,
    "nunique": lambda line: len(np.unique(line[~np.isnan(line)])),
}


def scattered(shape, count=4, seed=0, strays=True):
    """Float labels in groups of unequal size, and some in none."""
    rng = np.random.default_rng(seed)
    labels = np.floor(rng.random(shape) ** 1.5 * count) * 10 - 10
    return np.where(strays & (rng.random(shape) < 0.15), np.nan, labels)


def members(x, labels, axes):
    """For each group its flat positions, and `x` at those, along a last axis."""
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    flat = moved.reshape(*moved.shape[: x.ndim - len(axes)], -1)
    for group in np.unique(labels[labels == labels]):
        places = np.flatnonzero(labels == group)
        yield places, flat[..., places]


def expected(x, labels, func, axes, **options):
    """Options that are arrays of the shape of `x` are cut as it is."""
    cut = {k: members(v, labels, axes) for k, v in options.items() if np.shape(v) == x.shape}
    found = []
    for places, own in members(x, labels, axes):
        if func in EXTRAS:
            found.append(np.apply_along_axis(EXTRAS[func], -1, own))
            continue
        value = getattr(nbo, func)(own, axis=-1, **options | {k: next(cut[k])[1] for k in cut})
        found.append(np.where(value < 0, value, places[value]) if "arg" in func else value)
    return np.stack(found, np.ndim(options.get("q", 0)) + min(axes))


def assert_close(got, want):
    got = nbo.to_host(got)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if want.dtype.kind in "fc":
        tolerance = 64 * np.finfo(want.dtype).eps
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, want)


def check(x, labels, func, axes, **options):
    values, groups = nbo.reduce_by(x, labels, func, axes, **options)
    assert_close(groups, np.unique(labels[labels == labels]))
    assert_close(values, expected(x, labels, func, axes, **options))
