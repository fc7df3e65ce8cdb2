"""Inputs, oracles and forced methods for the tests of the set routines, on any back end."""

import contextlib
from fractions import Fraction
from unittest import mock

import numpy as np

import numbaops as nbo
from numbaops._core import plans
from numbaops._cpu.factorize import (
    by_hash,
    by_sort,
    direct_table,
    dispatch,
    few_keys,
    in_cache,
    runs,
)
from numbaops._cpu.pointers import launch
from numbaops._cpu.sorting import bucket_scatter
from tests.support.op_table import BF16, EVERY
from tests.support.strategies import st

EVERYTHING = {"return_index": True, "return_inverse": True, "return_counts": True}
# Enough elements for every method and several threads.
SIZE = 150_000
_NEVER = 1 << 62


def _decline(*arguments):
    return None


# Per method: its entry point, and the settings of `dispatch` that send even a few keys there.
METHODS = {
    "runs": ((runs, "group_if_sorted"), {"SAMPLE_ABOVE": 0}),
    "table": (
        (direct_table, "group"),
        {"SAMPLE_ABOVE": 0, "try_runs": _decline, "_ENTRIES_PER_ELEMENT": 1 << 16},
    ),
    "hash": (
        (by_hash, "group"),
        {
            "SAMPLE_ABOVE": 0,
            "try_runs": _decline,
            "try_table": _decline,
            "try_repeat_filter": _decline,
            "_HASH_REDUCTION": Fraction(1, 1000),
            "_PER_COUNT": Fraction(1, 1000),
        },
    ),
    "sort": ((in_cache, "group"), {"SAMPLE_ABOVE": _NEVER}),
    "partition": ((by_sort, "group"), {"SAMPLE_ABOVE": _NEVER}),
}


def ids(rng, distinct, size=SIZE):
    return rng.choice(rng.integers(-(2**63), 2**63, distinct), size)


PATTERNS = {
    "few": lambda rng: ids(rng, 100),
    "some": lambda rng: ids(rng, 10_000),
    "distinct": lambda rng: ids(rng, 2 * SIZE),
    "small range": lambda rng: rng.integers(-500, 500, SIZE),
    "permutation": lambda rng: rng.permutation(SIZE),
    "sorted": lambda rng: np.sort(ids(rng, SIZE)),
    "descending": lambda rng: np.sort(ids(rng, SIZE))[::-1],
    "constant": lambda rng: np.full(SIZE, -0.0),
    "multiples": lambda rng: rng.integers(0, 2**20, SIZE) << 40,
    "timestamps": lambda rng: np.where(
        rng.random(SIZE) < 0.01, -(2**63), 17 * 10**17 + rng.integers(0, 10**7, SIZE) * 10**6
    ).view("M8[ns]"),
    "clusters": lambda rng: rng.integers(-5, 5, SIZE) + rng.random(SIZE) * 1e-11,
    "dominant": lambda rng: np.where(rng.random(SIZE) < 0.4, 7, ids(rng, SIZE)),
    "extremes dominate": lambda rng: np.choose(
        rng.integers(0, 4, SIZE), [-(2**63), 2**63 - 1, ids(rng, SIZE), ids(rng, SIZE)]
    ),
    "every magnitude": lambda rng: rng.integers(0, 2**63, SIZE) >> rng.integers(0, 63, SIZE),
    "near twins": lambda rng: ids(rng, SIZE // 4) ^ rng.integers(0, 64, SIZE),
    "long tail": lambda rng: rng.zipf(1.1, SIZE),
    "normal": lambda rng: rng.standard_normal(SIZE),
    "gaps": lambda rng: np.where(rng.random(SIZE) < 0.3, -np.nan, rng.standard_normal(SIZE)),
}


def spy(module, name):
    return mock.patch.object(module, name, wraps=getattr(module, name))


@contextlib.contextmanager
def threads(count):
    before = nbo.get_num_threads()
    nbo.set_num_threads(count)
    try:
        yield
    finally:
        nbo.set_num_threads(before)


@contextlib.contextmanager
def forced(method):
    """Try `method` first, with chunks and buckets of a few keys. Yields a spy on it."""
    entry, settings = METHODS[method]
    scatter_above = {"sort": _NEVER, "partition": 0}.get(method, bucket_scatter.PAYS_ABOVE)
    with (
        mock.patch.multiple(dispatch, **settings),
        mock.patch.object(bucket_scatter, "PAYS_ABOVE", scatter_above),
        mock.patch("numbaops._cpu.sets.unique.TINY", 0),
        mock.patch.object(few_keys, "MOST_EXPECTED", 0),
        mock.patch.object(launch, "_MIN_CHUNK", 4),
        mock.patch.object(bucket_scatter, "_BUCKET_SIZE", 4),
        mock.patch.object(direct_table, "_BYTES_PER_ELEMENT", 1 << 22),
        spy(*entry) as calls,
    ):
        # Plans remember whether an array is tiny.
        plans.forget()
        try:
            yield calls
        finally:
            plans.forget()


def edge_values(dtype):
    """The extremes of `dtype`, its zeros, and NaNs with either sign and several payloads."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "c":
        parts = edge_values(np.dtype(f"f{dtype.itemsize // 2}"))
        return np.stack(np.meshgrid(parts, parts), axis=-1).reshape(-1).view(dtype)
    unsigned = np.dtype(f"u{dtype.itemsize}")
    sign = 1 << (8 * dtype.itemsize - 1)
    bits = [0, 1, 2, sign - 2, sign - 1]
    if dtype.kind == "f" or dtype == BF16:
        one, infinity = np.array([1, np.inf], dtype).view(unsigned).tolist()
        bits += [one, infinity - 1, infinity, infinity + 1]
    return np.array(bits + [sign + b for b in bits], unsigned).view(dtype)


def mixed_values(shape, dtype, distinct, seed=0):
    """Values drawn from `distinct` arbitrary bit patterns and as many edge values."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    pool = rng.choice(edge_values(dtype), distinct)
    if dtype.kind != "b":
        pool = np.concatenate([pool, np.frombuffer(rng.bytes(distinct * dtype.itemsize), dtype)])
    return rng.choice(pool, shape)


def arrays(shapes, dtypes=EVERY):
    parts = shapes, st.sampled_from(dtypes), st.integers(1, 60), st.integers(0, 2**32)
    return st.builds(mixed_values, *parts)


def comparable(x):
    """The same values in a dtype that NumPy orders correctly, which half floats in rows aren't."""
    with np.errstate(invalid="ignore"):
        return x.astype("f4") if x.dtype.type in (np.float16, BF16.type) else x


def expected_unique(x, axis=None, equal_nan=True, sorted=True):
    """NumPy's four results, with the bits of the first occurrences."""
    x = np.asarray(x)
    axis = None if x.ndim == 1 else axis
    with np.errstate(invalid="ignore"):
        _, index, inverse, counts = np.unique(
            comparable(x), **EVERYTHING, axis=axis, equal_nan=equal_nan
        )
    inverse = inverse.reshape(x.shape if axis is None else -1)
    # Of several complex NaNs, NumPy's own index is that of the one which sorts first.
    index = np.unique(inverse, return_index=True)[1]
    if not sorted:
        order = np.argsort(index)
        index, inverse, counts = index[order], np.argsort(order)[inverse], counts[order]
    return np.take(x, index, axis), index, np.asarray(inverse), counts


def assert_same(got, want):
    """Assert that arrays, or tuples of them, agree in type, shape and every bit."""
    got, want = (r if isinstance(r, tuple) else (r,) for r in (got, want))
    for got_part, want_part in zip(got, want, strict=True):
        assert type(got_part) is np.ndarray
        assert (got_part.dtype, got_part.shape) == (want_part.dtype, want_part.shape)
        assert got_part.tobytes() == want_part.tobytes(), (got_part, want_part)


def check_unique(x, flags=(True, True, True), **options):
    """Assert that `unique` gives the results that `flags` ask for, and leaves `x` alone."""
    before = x.tobytes()
    values, *extras = expected_unique(x, **options)
    wanted = [extra for extra, flag in zip(extras, flags, strict=True) if flag]
    assert_same(nbo.unique(x, *flags, **options), (values, *wanted))
    assert x.tobytes() == before
