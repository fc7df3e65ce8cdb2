"""Streams, devices and allocation, by what the simulated driver is asked to do."""

import dataclasses
import gc
import os
import sys
import types
import weakref

import numpy as np
import pytest

import numbaops as nbo
from tests.cuda.support.compare import assert_same_bits
from tests.cuda.support.device_arrays import Exported, hold
from tests.support.op_table import BF16, NUMBERS, ROWS, sample

if "tests.cuda.plugins.warp_simulator" not in sys.modules:
    pytest.skip("needs the plugin tests.cuda.plugins.warp_simulator", allow_module_level=True)

from numba import cuda

from numbaops._core.group_codes import Coded
from numbaops._core.reducers.sums import Sum
from numbaops._cuda import run_op
from numbaops._cuda.device import dlpack, libraries
from numbaops._cuda.labels.lists import members_by_group
from numbaops._cuda.reductions import kernel
from numbaops._cuda.sorting import radix
from tests.cuda.simulated import driver
from tests.cuda.support import fake_libraries
from tests.cuda.support.fake_libraries import Packed

pytestmark = pytest.mark.cuda

X = np.arange(-6, 6, dtype="f4").reshape(3, 4)
# The current stream of each device.
STREAMS = [0x50, 0x51]


class Stream(int):
    """Numba's."""

    handle = property(int)


@pytest.fixture
def log():
    """What the driver was asked since the last call: each action, device and stream or two."""

    def drain():
        entries = [entry[: 4 if entry[0] == "order" else 3] for entry in driver.log]
        driver.log.clear()
        return entries

    drain()
    return drain


@pytest.fixture
def cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", fake_libraries.cupy_module(STREAMS))
    return sys.modules["cupy"]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def to_gpu(torch, monkeypatch):
    return fake_libraries.patch_torch(torch, monkeypatch, STREAMS)


def test_simulator_arrays_go_in_and_come_out_and_lack_what_real_ones_lack():
    held = cuda.to_device(np.asfortranarray(X))
    result = nbo.nansum(held[:, 1:], axis=0)
    assert type(result) is type(held)
    assert result.copy_to_host().tolist() == X[:, 1:].sum(0).tolist()
    assert nbo.max(held).copy_to_host() == 5
    with pytest.raises(TypeError):
        held + 1
    assert not hasattr(held, "sum")


def test_cupy_arrays_stay_with_cupy_on_their_device_and_its_current_stream(cupy, log):
    x = sample((2, 3, 4), "f4").transpose(1, 2, 0)
    result = nbo.signbit(cupy.ndarray(x, 1))
    assert (type(result), result.device.id) == (cupy.ndarray, 1)
    assert result.strides == np.signbit(x).strides
    np.testing.assert_array_equal(result.host, np.signbit(x))
    assert log() == [("launch", 1, STREAMS[1])]


@pytest.mark.parametrize("dtype", ["bool", "int16", "bfloat16", "float32", "complex64"])
def test_tensors_stay_with_torch_on_their_device_and_its_current_stream(dtype, torch, to_gpu, log):
    tensor = torch.from_numpy(X).to(getattr(torch, dtype)).T[1:]
    result = nbo.sum(to_gpu(tensor, 1), axis=1)
    assert (result.device, result.dtype) == (torch.device("cuda", 1), tensor.sum(1).dtype)
    assert result.tolist() == tensor.sum(1).tolist()
    assert log() == [("launch", 1, STREAMS[1])]


def test_a_gpu_tensor_that_requires_grad_gets_it_from_our_kernels(torch, to_gpu, log):
    x = to_gpu(torch.tensor([1, np.nan, 3]), 1).requires_grad_()
    nbo.nansum(x).backward(torch.tensor(2.0))
    assert x.grad.tolist() == [2, 0, 2]
    assert log() == [("launch", 1, STREAMS[1])] * 2


def test_torch_learns_that_out_was_written(torch, to_gpu):
    out = to_gpu(torch.zeros(4), 0)
    version = out._version
    assert nbo.sum(to_gpu(torch.from_numpy(X), 0), axis=0, out=out) is out
    assert out.tolist() == X.sum(0).tolist()
    assert out._version > version


def test_numba_arrays_keep_their_stream_and_device(log, monkeypatch):
    held = cuda.to_device(X)
    held.stream = Stream(0x70)
    monkeypatch.setitem(driver.placement, held.__cuda_array_interface__["data"][0], 1)
    assert nbo.cumsum(held).stream is held.stream
    assert log() == [("launch", 1, 0x70)]


@pytest.mark.usefixtures("small_device")
def test_scratch_memory_comes_from_the_library_too(cupy, monkeypatch, log):
    monkeypatch.delattr(driver, "numba_array")
    assert nbo.sum(cupy.ndarray(np.ones(2100), 1)).host == 2100
    assert nbo.unique(cupy.ndarray(X, 1), True, True, True)[0].host.tolist() == X.ravel().tolist()
    assert {entry[1:] for entry in log()} == {(1, STREAMS[1])}


def test_only_a_size_or_an_error_that_depends_on_the_data_waits(cupy, log):
    x = cupy.ndarray(X, 0)

    def waits(function, *arguments, **options):
        function(x, *arguments, **options)
        return any(action != "launch" for action, *_ in log())

    assert {row.name for row in ROWS if waits(row.function)} == {"nanargmin", "nanargmax"}
    assert not waits(nbo.nanargmax, default=-1)
    assert not waits(nbo.isin, cupy.ndarray(np.arange(2, dtype="f2"), 0))
    assert waits(nbo.unique_consecutive)
    nbo.empty_like(x)
    assert log() == []


def test_other_streams_are_ordered_before_and_after(cupy, log):
    out = cuda.to_device(np.zeros(4, "f4"))
    out.stream = Stream(0x70)
    nbo.sum(cupy.ndarray(X, 0), axis=0, out=out)
    actions = log()
    assert actions[0] == ("order", 0, 0x70, STREAMS[0])
    assert set(actions[1:-1]) == {("launch", 0, STREAMS[0])}
    assert actions[-1] == ("order", 0, STREAMS[0], 0x70)


@pytest.mark.parametrize("stream", [1, 2, 0x70])
def test_the_interfaces_stream_is_used_and_the_array_held_until_it_has_run(stream, log):
    held = Exported(cuda.to_device(X), stream=stream)
    result = nbo.sum(held)
    assert log() == [("launch", 0, stream), ("order", 0, stream, 0), ("hold", 0, stream)]
    assert (result.copy_to_host(), result.stream) == (X.sum(), 0)


def test_an_interface_without_a_stream_or_strides(log):
    held = Exported(cuda.to_device(X), version=2)
    del held.__cuda_array_interface__["stream"], held.__cuda_array_interface__["strides"]
    assert_same_bits(nbo.sum(held, axis=1), X.sum(1))
    assert log()[0] == ("launch", 0, 0)


@pytest.mark.parametrize("kind", [Packed, fake_libraries.Unversioned, fake_libraries.Terse])
@pytest.mark.parametrize("memory", [fake_libraries.CUDA, fake_libraries.MANAGED])
def test_dlpack_is_asked_to_order_the_default_stream(kind, memory, log):
    array = kind(X, 1, memory)
    result = nbo.sum(array, axis=0)
    assert log() == [("launch", 1, 0), ("hold", 1, 0)]
    assert set(array.streams) == {1}
    assert_same_bits(result, X.sum(0))


def test_dlpack_names_every_number_and_any_strides(torch):
    for dtype in NUMBERS:
        x = sample((3, 4), dtype)
        if dtype == BF16:
            assert_same_bits(Packed(torch.from_numpy(x.view("i2")).view(torch.bfloat16)), x)
        else:
            assert_same_bits(Packed(x[::-1, ::2]), x[::-1, ::2])
    with pytest.raises(TypeError, match="no GPU kernel takes DLPack's type"):
        nbo.sum(Packed(torch.zeros(3, dtype=torch.float8_e5m2)))
    with pytest.raises(BufferError, match=r"DLPack 2\."):
        nbo.sum(fake_libraries.Future(X))


def test_a_capsule_is_released():
    host = X.copy()
    alive, result = weakref.ref(host), nbo.sum(Packed(host))
    del host
    gc.collect()
    assert alive() is None
    assert result.copy_to_host() == X.sum()


@pytest.mark.parametrize(
    ("version", "name"), [(None, b"used_dltensor"), ((1, 0), b"used_dltensor_versioned")]
)
def test_a_capsule_is_marked_as_used_and_freed_with_its_view(version, name):
    host = X.copy()
    alive, capsule = weakref.ref(host), host.__dlpack__(max_version=version)
    producer = types.SimpleNamespace(__dlpack__=lambda **options: capsule)
    view, _ = dlpack.read(producer)
    del host
    assert dlpack._capsule_name(capsule) == name
    assert alive() is not None
    del view
    assert alive() is None
    with pytest.raises(BufferError, match="unused DLPack capsule"):
        dlpack.read(producer)


def test_a_sort_waits_once_and_labels_are_complete_before_they_are_shared(log):
    held = cuda.to_device(np.int8([2, 0, 2, 1]))
    export = libraries.export(held)
    with run_op._on_queue(export.queue):
        radix.sort(export.view)
        assert [entry[0] for entry in log()].count("download") == 1
        members_by_group(Coded(export.view, 2))
        assert log()[-1][0] == "download"


def test_a_state_too_large_for_shared_memory_is_refused():
    @dataclasses.dataclass(frozen=True)
    class Wide(Sum):
        def identity(self):
            return (np.float64(0),) * 49

    with pytest.raises(ValueError, match=r"392 bytes.* allows 384"):
        kernel.kernel(Wide(X.dtype, X.dtype), (), (), (), False, 1, 1, False, False)


def test_only_what_is_exported_as_writable_can_be_out():
    held, host = cuda.to_device(X), np.zeros(4, "f4")
    nbo.sum(held, axis=0, out=Packed(host))
    assert host.tolist() == X.sum(0).tolist()
    frozen = host.view()
    frozen.flags.writeable = False
    address = held.__cuda_array_interface__["data"][0]
    interfaces = [{"data": (address, True)}, {"strides": (0,)}]
    refused = [Exported(held, shape=(4,), **interface) for interface in interfaces]
    for out in (*refused, Packed(frozen), fake_libraries.Unversioned(host)):
        with pytest.raises(ValueError, match="read-only"):
            nbo.sum(held, axis=0, out=out)


def test_mixed_devices(cupy, log):
    first, second = cupy.ndarray(X, 0), cupy.ndarray(X > 0, 1)
    with pytest.raises(ValueError, match="GPU 0 and GPU 1: move them"):
        nbo.sum(first, where=second)
    for call in (
        lambda: nbo.sum(first, where=X > 0),
        lambda: nbo.sum(X, where=second),
        lambda: nbo.sum(first, out=np.zeros((), "f4")),
        lambda: nbo.isin(first, [1, 2]),
    ):
        with pytest.raises(ValueError, match=r"is on the host.*to_device"):
            call()
    assert log() == []


@pytest.mark.parametrize(
    ("interface", "error", "message"),
    [
        ({"typestr": "|S4"}, TypeError, r"no kernel for dtype \|S4 on a GPU: convert"),
        ({"typestr": ">f4"}, TypeError, "no GPU kernel takes dtype >f4: convert"),
        ({"strides": (14, 4)}, ValueError, "unaligned"),
        ({"data": (0, False)}, TypeError, "no memory of its own"),
        ({"mask": object()}, TypeError, "masked"),
    ],
)
def test_what_no_kernel_can_read_is_refused_and_never_moved(interface, error, message, log):
    with nbo.strict(False), pytest.raises(error, match=message):
        nbo.nansum(Exported(cuda.to_device(X), **interface))
    assert log() == []


@pytest.mark.parametrize(
    "call",
    [
        lambda x: nbo.nanmean([x, x], axis=0),
        lambda x: nbo.unique([(x,)]),
        lambda x: nbo.sum(x, initial=nbo.max(x)),
    ],
)
def test_numpy_is_not_left_to_download_a_numba_array(call):
    with pytest.raises(TypeError, match="would copy it to the host"):
        call(nbo.to_device(np.ones(2)))


def test_a_new_array_is_on_the_device_that_is_named_or_refused(torch, to_gpu):
    for x in (nbo.to_device(np.ones(2)), to_gpu(torch.ones(2), 1)):
        assert nbo.to_host(nbo.zeros_like(x, device="cuda")).tolist() == [0, 0]
        with pytest.raises(ValueError, match="the array is on cuda"):
            nbo.empty_like(x, device="cpu")


def test_moving_data(log):
    held = nbo.to_device(X, device=1)
    assert log() == [("upload", 1, 0)]
    assert nbo.to_device(held) is held
    assert nbo.to_host(X) is X
    with pytest.raises(ValueError, match="there is no GPU 2"):
        nbo.to_device(X, device=2)
    with pytest.raises(ValueError, match="on a GPU already"):
        nbo.to_device(held, device=0)
    with pytest.raises(TypeError, match="no GPU kernel takes dtype <U1"):
        nbo.to_device(["a"])
    with pytest.raises(TypeError, match="no mask"):
        nbo.to_device(np.ma.array(X))
    with pytest.raises(TypeError, match="no GPU kernel takes dtype object"):
        nbo.empty_like(held, object)
    with pytest.raises(TypeError, match="same unit"):
        nbo.isin(hold(np.array([1], "m8[s]")), hold(np.array([1], "m8[ms]")))


def test_the_plugin_serves_a_test_outside_the_repository(tmp_path, python):
    (tmp_path / "test_outside.py").write_text(
        "import numba.cuda, numbaops\n"
        "def test():\n"
        "    assert numbaops.sum(numba.cuda.to_device([1, 2])).copy_to_host() == 3\n"
    )
    arguments = "-p", "tests.cuda.plugins.warp_simulator", os.fspath(tmp_path)
    assert "1 passed" in python("-m", "pytest", *arguments, NUMBA_ENABLE_CUDASIM="1")
