"""Running a public function on device arrays, and comparing what comes back with NumPy's answer."""

import numpy as np

import numbaops as nbo
from tests.support.op_table import BF16, sample


def is_on_gpu(result):
    return result.__cuda_ndarray__


def check(row, x, held=None, **kwargs):
    """`row` of the op table on `x`, which is on the device as `held` if that is given."""
    result = row.function(nbo.to_device(x) if held is None else held, **kwargs)
    assert is_on_gpu(result)
    row.check(nbo.to_host(result), x, **kwargs)


def assert_same_bits(got, want):
    got = nbo.to_host(got)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    assert got.tobytes() == want.tobytes(), (got, want)


def repeating(shape, dtype, distinct=12, seed=0):
    """Few values, many times over, among them both zeros and NaNs of both signs."""
    pool = sample((distinct,), dtype, seed, gaps=0.2)
    if pool.dtype.kind in "fcV":
        pool[:4] = [-0.0, 0.0, -np.nan, -np.inf]
    if pool.dtype.kind == "c":
        pool[4:7] = [complex(2, np.nan), complex(np.nan, 1), complex(1, np.nan)]
    return pool[np.random.default_rng(seed).integers(distinct, size=shape)]


def comparable(x):
    """NumPy misses the NaNs of bfloat16, and compares float16 rows by a rule of its own."""
    return x.astype("f4") if x.dtype in (BF16, np.float16) else x


def check_unique(x, held=None, axis=None, equal_nan=True, sorted=True):
    """All outputs together, where each value must have the bits of its first occurrence."""
    options = {"axis": axis, "equal_nan": equal_nan}
    _, _, inverse, counts = np.unique(comparable(x), True, True, True, **options)
    # Of several complex NaNs, NumPy's own index is that of the one which sorts first.
    index = np.unique(inverse, return_index=True)[1]
    if not sorted:
        order = np.argsort(index)
        index, inverse, counts = index[order], np.argsort(order)[inverse], counts[order]
    held = nbo.to_device(x) if held is None else held
    got = nbo.unique(held, True, True, True, sorted=sorted, **options)
    for pair in zip(got, (np.take(x, index, axis), index, inverse, counts), strict=True):
        assert_same_bits(*pair)
