"""Data as users really hold it, and the arrays that are left to NumPy."""

import array
import ctypes
import mmap
import sys
import threading
import tracemalloc
from decimal import Decimal

import numpy as np
import pytest
from numpy import nan
from numpy.lib.stride_tricks import sliding_window_view

import numbaops as nbo
from numbaops._cpu.compile import jit
from tests.support.op_table import BF16, LAYOUTS, sample


def peak_bytes(function, *args, **kwargs):
    function(*args, **kwargs)
    tracemalloc.start()
    function(*args, **kwargs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(
    "data",
    [[1.5, nan, 4], (1.5, 4), [[5.5]], 5.5, np.float64(5.5), array.array("d", [5.5])],
    ids=repr,
)
def test_sequences_and_scalars(data):
    result = nbo.nansum(data)
    assert (type(result), result) == (np.float64, 5.5)


def test_big_endian_as_from_fits():
    np.testing.assert_array_equal(
        nbo.nansum(np.array([1.5, nan, 4], ">f4")), np.float32(5.5), strict=True
    )


def test_a_read_only_array_compiles_nothing_new():
    x = sample((50, 40), "f8", gaps=0.1)
    want, kernels = nbo.nansum(x), len(jit._addresses)
    assert nbo.nansum(LAYOUTS["read-only"](x)) == want
    assert len(jit._addresses) == kernels


def test_fields_of_packed_records():
    records = np.zeros(1000, [("normal", "3f4"), ("v", "(3,3)f4"), ("attribute", "u2")])
    records["v"] = sample((1000, 3, 3), "f4", gaps=0.1)
    for axis in (None, 0, (1, 2)):
        np.testing.assert_allclose(
            nbo.nansum(records["v"], axis), nbo.nansum(records["v"].copy(), axis), rtol=2e-7
        )


def test_sliding_windows():
    np.testing.assert_array_equal(
        nbo.nanmean(sliding_window_view([1, nan, 3, 4], 2), axis=-1), [1, 3, 3.5]
    )
    windows = sliding_window_view(np.ones(20_000), 500)
    assert peak_bytes(nbo.nanmean, windows, axis=-1) < 2 * 20_000 * 8


def test_memory_maps(tmp_path):
    x = sample((50, 40), "f8", gaps=0.1)
    x.tofile(tmp_path / "x")
    mapped = np.memmap(tmp_path / "x", "f8", "r", shape=x.shape)
    out = np.memmap(tmp_path / "out", "f8", "w+", shape=40)
    assert nbo.nansum(mapped, axis=0, out=out) is out
    np.testing.assert_array_equal(out, nbo.nansum(x, axis=0))


@pytest.mark.parametrize("layout", ["c", "fortran", "every-other", "big-endian"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_no_temporary_is_near_the_size_of_the_input(layout, axis):
    x = LAYOUTS[layout](np.ones((2000, 1500), "f4"))
    assert peak_bytes(nbo.nansum, x, axis) < x.nbytes / 50


def test_more_elements_than_int32_counts():
    # Pages that are only read cost no memory.
    x = np.zeros(2**31 + 77, "i1")
    x[[5, -2]] = 1, 100
    assert (nbo.sum(x), nbo.argmax(x)) == (101, 2**31 + 75)
    assert nbo.sum(np.broadcast_to(np.int8(1), x.shape)) == x.size


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("step", [1, -1, 2, 3, 7])
def test_nothing_is_read_past_either_end(step):
    page = mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, 3 * page), "f4")
    protect = ctypes.CDLL(None).mprotect
    for guard in (0, 2 * page):
        assert protect(ctypes.c_void_p(pages.ctypes.data + guard), ctypes.c_size_t(page), 0) == 0
    middle = pages[page // 4 : page // 2]
    middle[:] = 1
    for count in range(1, 70):
        span = abs(step) * (count - 1) + 1
        for x in (middle[:span][::step], middle[-span:][::step]):
            assert nbo.nansum(x) == count
            assert not nbo.signbit(x).any()


class MaskedSubclass(np.ma.MaskedArray):
    pass


class Subclass(np.ndarray):
    pass


@pytest.mark.parametrize(
    ("make", "want", "cause"),
    [
        (lambda: np.ma.array([2, -9999.0, 5], mask=[0, 1, 0]).view(MaskedSubclass), 7, "Masked"),
        (lambda: np.array([2.0, 5]).view(Subclass), 7, "Subclass"),
        (lambda: np.array([2, nan, 5], np.longdouble), 7, str(np.dtype(np.longdouble))),
        (lambda: [Decimal(2), Decimal(5)], 7, "object"),
    ],
)
def test_what_no_kernel_takes_goes_to_numpy(make, want, cause):
    with pytest.raises(nbo.FallbackError, match=f"nansum .*{cause}"):
        nbo.nansum(make())
    with nbo.strict(False):
        assert nbo.nansum(make()) == want
        assert nbo.nancount(make()) == 2
        assert nbo.nancumsum(make())[-1] == want
        if isinstance(make(), MaskedSubclass | Subclass):
            assert nbo.nansum(make(), min_count=1) == want
        else:
            with pytest.raises(TypeError, match="min_count"):
                nbo.nansum(make(), min_count=1)


def test_predicates_and_creation_fall_back_too():
    masked = np.ma.array([-1.0, 2], mask=[0, 1])
    for function in (nbo.signbit, nbo.ones_like):
        with pytest.raises(nbo.FallbackError):
            function(masked)
        with nbo.strict(False):
            assert function(masked).tolist() == [1, None]


def test_strict_stays_in_its_own_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(nbo.sum([Decimal(1)])))
    thread.start()
    thread.join()
    assert results == [1]


def test_each_byte_order_of_bfloat16_has_its_own_kernels():
    x = np.array([1, -2, 3.5], BF16)
    for values in (x, LAYOUTS["big-endian"](x)):
        assert nbo.sum(values) == 2.5
        assert nbo.signbit(values).tolist() == [False, True, False]
