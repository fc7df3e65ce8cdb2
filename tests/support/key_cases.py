"""Inputs and oracles for the tests of text, joins and orders by several keys, on any back end."""

import numpy as np

import numbaops as nbo
from tests.support.set_cases import assert_same, comparable


def words(size, dtype, distinct, seed=0):
    """Strings of every length, which share prefixes and hold zeros and the highest characters."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    unit, top = ("u4", 0x10FFFF) if dtype.kind == "U" else ("u1", 0xFF)
    width = dtype.itemsize // np.dtype(unit).itemsize
    letters = rng.choice(np.array([0, 32, 97, 97, 98, 0x80, top], unit), (distinct, width))
    letters[np.arange(width) >= rng.integers(0, width + 1, (distinct, 1))] = 0
    return rng.choice(letters.view(f"{dtype.kind}{width}")[:, 0], size).astype(dtype)


def first_matches(values, keys):
    """`index_in` of two tuples of columns, by comparing every pair of rows with `==`."""
    with np.errstate(invalid="ignore"):
        pairs = zip(values, keys, strict=True)
        equal = np.all([comparable(x)[..., None] == comparable(y).ravel() for x, y in pairs], 0)
    if not keys[0].size:
        return np.full(values[0].shape, -1)
    return np.where(equal.any(-1), equal.argmax(-1), -1)


def check_index_in(values, keys, place=np.asarray):
    several = isinstance(keys, tuple)
    held = [tuple(map(place, x)) if several else place(x) for x in (values, keys)]
    want = first_matches(values, keys) if several else first_matches((values,), (keys,))
    assert_same(nbo.to_host(nbo.index_in(*held)), want)


def check_lexsort(keys, axis=-1, place=np.asarray):
    held = tuple(map(place, keys)) if isinstance(keys, tuple) else place(keys)
    want = np.lexsort([comparable(key) for key in keys], axis)
    assert_same(nbo.to_host(nbo.lexsort(held, axis)), want)
