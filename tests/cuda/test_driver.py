"""The launch path that a GPU takes, down to a stand-in for the driver's library."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import numbaops as nbo
from numbaops._calls.devices import cuda_status
from tests.cuda.support.compare import assert_same_bits
from tests.cuda.support.device_arrays import Exported
from tests.support.op_table import BF16, sample

if "tests.cuda.plugins.fake_driver" not in sys.modules:
    pytest.skip("needs the plugin tests.cuda.plugins.fake_driver", allow_module_level=True)

from numbaops._cuda.compile import compiler
from numbaops._cuda.compile.compiler import cuda
from numbaops._cuda.device import driver
from tests.cuda.plugins import fake_driver
from tests.cuda.plugins.fake_driver import log

X = np.arange(-20, 20, dtype="f4").reshape(5, 8)


@pytest.fixture(autouse=True)
def fresh_thread():
    fake_driver.thread.contexts.clear()
    log.clear()


def test_the_callers_context_is_left_as_it_was():
    assert cuda_status() == "stand-in, stand-in"
    held = nbo.to_device(X)
    assert fake_driver.thread.contexts == []
    with cuda.gpus[0]:
        before = list(fake_driver.thread.contexts)
        assert_same_bits(nbo.sum(nbo.to_device(X, device=1), axis=0), X.sum(0))
        assert fake_driver.thread.contexts == before
    assert [entry for entry in log if entry[0] == "launch"] == [("launch", 1, 0)]
    with cuda.gpus[1]:
        log.clear()
        nbo.to_device(X)
        nbo.sum(held, axis=0)
    assert list(log) == [("upload", 1, 0, X.nbytes), ("wait", 1, 0), ("launch", 0, 0)]


def test_a_numba_stream_carries_the_launch_and_the_result():
    stream = cuda.stream()
    held, out = cuda.to_device(X, stream), cuda.to_device(np.zeros(8, "f4"))
    log.clear()
    assert nbo.sum(held, axis=0).stream is stream
    assert list(log) == [("launch", 0, int(stream))]
    log.clear()
    nbo.sum(held, axis=0, out=out)
    assert (log[0], log[-1]) == (("order", 0, 0, int(stream)), ("order", 0, int(stream), 0))
    assert out.copy_to_host().tolist() == X.sum(0).tolist()


def test_numbas_views_negative_strides_and_scalars_reach_the_kernel():
    result = nbo.sum(cuda.to_device(X)[::-2, 1:], initial=-0.5)
    assert (result.shape, result.copy_to_host()) == ((), X[::-2, 1:].sum() - 0.5)


@pytest.mark.parametrize("dtype", ["?", BF16, "c16", "M8[s]"], ids=str)
def test_numba_allocates_every_dtype_and_layout(dtype):
    x = sample((2, 3, 4), dtype)
    for view in (x, x.transpose(1, 2, 0), x[0, 0, 0, ...], x[:0]):
        held = nbo.to_device(view)
        assert_same_bits(held, view)
        assert held.copy_to_host().tobytes() == view.tobytes()
        assert nbo.empty_like(held).strides == held.strides


def test_an_unknown_librarys_array_lives_until_the_device_is_done():
    array = Exported(cuda.to_device(X), stream=0x70)
    alive = weakref.ref(array)
    fake_driver.device_runs.clear()
    try:
        result = nbo.sum(array, axis=0)
        del array
        gc.collect()
        assert alive() is not None
    finally:
        fake_driver.device_runs.set()
    driver._held().join()
    gc.collect()
    assert alive() is None
    assert_same_bits(result, X.sum(0))


def test_a_thread_that_outlives_the_main_one_can_hold_an_array(python):
    script = """if True:
        import threading
        from tests.cuda.plugins import fake_driver
        from tests.cuda.support.device_arrays import hold, nbo, np

        def late():
            threading.main_thread().join()
            print(nbo.to_host(nbo.sum(array, axis=0)))

        array = hold(np.ones((2, 2)))
        threading.Thread(target=late).start()
    """
    assert python("-c", script) == "[2. 2.]\n"


def test_a_kernel_is_kept_on_disk_for_its_kind_of_device(monkeypatch):
    held = nbo.to_device(X)
    nbo.max(held, axis=0)

    def as_in_a_new_process():
        driver._loaded.cache_clear()
        driver._prepared.cache_clear()
        return nbo.max(held, axis=0)

    monkeypatch.setattr(compiler, "specialise", None)
    assert_same_bits(as_in_a_new_process(), X.max(0))
    monkeypatch.setitem(fake_driver.COMPUTE_CAPABILITY, 75, 8)
    with pytest.raises(TypeError, match="not callable"):
        as_in_a_new_process()


def test_a_missing_compiler_is_told_from_a_missing_gpu(monkeypatch):
    monkeypatch.setattr(cuda.cudadrv.nvvm, "_nvvm", None)
    driver.require_gpu.cache_clear()
    assert "a GPU, but no compiler" in cuda_status()
    assert "libNVVM" in cuda_status()


@pytest.mark.usefixtures("small_device")
def test_numbas_scratch_is_kept_until_its_context_is_reset():
    def allocations():
        held, before = nbo.to_device(np.ones(4200, "f4")), len(fake_driver._allocations)
        assert nbo.to_host(nbo.sum(held)) == 4200
        return len(fake_driver._allocations) - before

    allocations()
    assert allocations() == 1
    cuda.current_context().reset()
    assert allocations() == 2


def test_the_most_values_that_go_as_arguments_arrive_without_a_wait():
    held, edges = nbo.to_device(X), np.linspace(-30, 30, 500)
    log.clear()
    got = nbo.histogram(held, edges)
    assert {entry[0] for entry in log} == {"launch"}
    for pair in zip(got, np.histogram(X, edges), strict=True):
        assert_same_bits(*pair)


def test_the_hosts_time_can_be_measured(python):
    assert "sum, axis=0" in python("-m", "tests.cuda.overhead", "1")


def test_a_thread_needs_no_context_of_its_own():
    with ThreadPoolExecutor(1) as pool:
        assert_same_bits(pool.submit(nbo.sum, nbo.to_device(X, 1), 0).result(), X.sum(0))


def test_the_comparison_with_peers_runs(capsys, monkeypatch):
    from benchmarks import gpu

    monkeypatch.setattr(gpu, "CALLS", 1)
    gpu.compare(["signbit"], size=64)
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[-2:]] == [
        "copy",
        "signbit",
    ]
