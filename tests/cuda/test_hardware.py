"""What only a GPU can show: full grids, races between blocks, and the real torch and CuPy."""

import sys

import numpy as np
import pytest

import numbaops as nbo
from tests.cuda.support.compare import assert_same_bits, check, check_unique
from tests.cuda.support.order_oracle import check_quantiles, check_ranks, check_sorted
from tests.support import bin_cases
from tests.support.op_table import TABLE, sample

if sys.modules.keys() & {"tests.cuda.plugins.warp_simulator", "tests.cuda.plugins.fake_driver"}:
    pytest.skip("needs a GPU", allow_module_level=True)

pytestmark = pytest.mark.cuda

SIZE = 3_000_017
# Long enough for the host to run ahead of a stream that is kept busy.
BUSY_CYCLES = 1 << 29


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this torch has no CUDA")
    return torch


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("name", ["nansum", "nanvar", "argmax", "nancumsum"])
@pytest.mark.parametrize(("width", "axis"), [(1, None), (4, 0), (3, 1), (1000, 0), (1001, 1)])
def test_large_arrays_are_right_and_repeat_bit_for_bit(name, width, axis):
    row = TABLE[name]
    x = row.sample((SIZE // width, width), "f4")
    held = nbo.to_device(x)
    check(row, x, held, axis=axis)
    first = nbo.to_host(row.function(held, axis=axis))
    for _ in range(5):
        assert_same_bits(row.function(held, axis=axis), first)


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "i8"])
def test_unique_of_a_large_array(dtype):
    check_unique(sample((SIZE,), dtype))


@pytest.mark.parametrize("dtype", ["f4", "i8"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("length", [25, 365, 4096, 4097, 8192, 8193, SIZE])
def test_many_slices_are_sorted_and_picked_from(length, axis, dtype):
    x = np.moveaxis(sample((SIZE // length, length), dtype), 1, axis).copy()
    x = x >> 12 if dtype == "i8" else x
    check_sorted(x, axis)
    assert_same_bits(nbo.nanmedian(nbo.to_device(x), axis), np.median(x, axis) + 0)


@pytest.mark.parametrize("length", [365, SIZE // 3])
def test_gaps_ranks_and_weights_of_a_large_array(length):
    x = sample((length, SIZE // length), "f4", gaps=0.2)
    check_quantiles(x, 0, [0.1, 0.9], method="nearest")
    check_quantiles(x, 0, [0.1, 0.9], weights=sample(x.shape, "u1"), method="inverted_cdf")
    check_ranks(x, 0, "average")


FAMILIES = {
    "move_std": lambda x, ids: nbo.move_std(x, 300, min_count=2, axis=0),
    "move_median": lambda x, ids: nbo.move_median(x, 9, min_count=2, axis=0),
    "move_exp_nanmean": lambda x, ids: nbo.move_exp_nanmean(x, alpha=0.1, axis=0),
    "interpolate": lambda x, ids: nbo.interpolate(x, axis=0),
    "reduce_by": lambda x, ids: nbo.reduce_by(x, ids, "nanstd", axis=(0, 1)).values,
    "histogram": lambda x, ids: nbo.histogram(x, 100, (-2, 2))[0],
    "nancov": lambda x, ids: nbo.nancov(x, ids, axis=0),
    "nanmad": lambda x, ids: nbo.nanmad(x, axis=0),
    "index_in": lambda x, ids: nbo.index_in(ids, ids),
    "unique rows": lambda x, ids: nbo.unique(ids, axis=0),
}


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("width", [1, 61])
def test_each_family_on_a_large_array_is_as_on_the_cpu_and_repeats(name, width):
    x = sample((SIZE // width, width), "f8", gaps=0.1)
    given = x, np.random.default_rng(0).integers(5000, size=x.shape)
    held = tuple(map(nbo.to_device, given))
    first = nbo.to_host(FAMILIES[name](*held))
    np.testing.assert_allclose(first, FAMILIES[name](*given), rtol=1e-9, atol=1e-12, strict=True)
    assert_same_bits(FAMILIES[name](*held), first)


@pytest.mark.parametrize("func", ["nansum", "nanvar", "nanlast", "nanargmax"])
@pytest.mark.parametrize(("width", "groups"), [(1, 300), (1, 50_000), (3, 300), (100, 300)])
def test_skewed_groups_are_as_on_the_cpu_and_repeat(func, width, groups):
    x = sample((SIZE // 4 // width, width), "f8", gaps=0.1) + 1e6
    ids = (np.random.default_rng(0).random(len(x)) ** 8 * groups).astype("i4")
    x[np.unique(ids, return_index=True)[1]] = 1e6
    held = nbo.to_device(x), nbo.to_device(ids)
    first = nbo.to_host(nbo.reduce_by(*held, func, 0).values)
    np.testing.assert_allclose(first, nbo.reduce_by(x, ids, func, 0).values, 1e-14, strict=True)
    assert_same_bits(nbo.reduce_by(*held, func, 0).values, first)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("q", [None, [0, 0.01, 0.5, 0.5, 1]], ids=["median", "five"])
@pytest.mark.parametrize("rows", [1, 7])
def test_selection_from_a_large_array(rows, q, dtype):
    check_quantiles(sample((rows, SIZE // 4 // rows), dtype, gaps=0.1), 1, q)


@pytest.mark.parametrize("bins", [1, 256, 4096, 100_000])
def test_no_count_of_a_large_histogram_is_lost(bins):
    x = sample((SIZE,), "f4", gaps=0.1)
    x[::2] = 0.5
    bin_cases.check("histogram", x, bins, (-2, 2), place=nbo.to_device)


@pytest.mark.parametrize("name", ["move_median", "move_rank"])
@pytest.mark.parametrize(("window", "axis"), [(7, 0), (32, 1), (33, 1)])
def test_moving_order_statistics_of_a_large_array(name, window, axis):
    x, function = sample((365, 1001), "f4", gaps=0.1), getattr(nbo, name)
    got = nbo.to_host(function(nbo.to_device(x), window, 2, axis))
    np.testing.assert_array_equal(got, function(x, window, 2, axis), strict=True)


def test_more_elements_than_32_bits_count():
    size = 2**32 + 5
    ones = nbo.ones_like(nbo.to_device(np.int8(0)), shape=size)
    nbo.signbit(ones[-2:-1], out=ones[-2:-1])
    assert nbo.to_host(nbo.sum(ones)) == size - 1
    assert nbo.to_host(nbo.argmin(ones)) == size - 2


@pytest.mark.parametrize("dtype", ["int32", "float16", "bfloat16", "float32", "complex64"])
def test_tensors(dtype, torch):
    tensor = (torch.arange(600, device="cuda").reshape(20, 30) % 7).to(getattr(torch, dtype)).T
    assert torch.equal(nbo.sum(tensor, axis=1), tensor.sum(1))
    assert nbo.empty_like(tensor).stride() == tensor.stride()
    assert nbo.unique(tensor).tolist() == list(range(7))


def test_torchs_stream_is_followed_and_not_waited_for(torch):
    tensor, stream = torch.zeros(SIZE, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        # Loading a kernel and growing the pool both wait for the device.
        nbo.nansum(tensor.add_(1))
        torch.cuda._sleep(BUSY_CYCLES)
        result = nbo.nansum(tensor.add_(1))
        assert not stream.query()
        assert result.item() == 2 * SIZE


@pytest.mark.parametrize(("function", "want"), [(nbo.nansum, 2 * SIZE), (nbo.nanmedian, 2)])
def test_a_cuda_graph_can_capture_a_call(function, want, torch):
    tensor, graph = torch.ones(SIZE, device="cuda"), torch.cuda.CUDAGraph()
    function(tensor)
    with torch.cuda.graph(graph):
        result = function(tensor)
    tensor.fill_(2)
    graph.replay()
    assert result.item() == want


def test_cupy_arrays_on_a_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        array = (cupy.arange(SIZE - SIZE % 6) % 5 - 2).reshape(-1, 2, 3).transpose(1, 2, 0)
        for ours, theirs in [
            (nbo.sum(array, axis=2), array.sum(axis=2)),
            (nbo.signbit(array), array < 0),
            (nbo.unique(array), cupy.arange(-2, 3)),
        ]:
            assert type(ours) is cupy.ndarray
            np.testing.assert_array_equal(ours.get(), theirs.get(), strict=True)


def test_dlpack_of_another_library(cupy):
    class Wrapped:
        def __dlpack_device__(self):
            return array.__dlpack_device__()

        def __dlpack__(self, **options):
            return array.__dlpack__(**options)

    with cupy.cuda.Stream(non_blocking=True):
        array = cupy.arange(SIZE)[::2]
        assert nbo.to_host(nbo.sum(Wrapped())) == np.arange(SIZE)[::2].sum()
