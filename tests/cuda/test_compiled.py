"""What the public functions launch: through numba-cuda's compiler and launch path, without a GPU.

Each kernel must assemble for sm_80 and sm_90 without spills, and its LLVM IR must give the right
answer on the CPU.
"""

import contextlib
import ctypes
import functools
import importlib.metadata
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

import numbaops as nbo
from numbaops._autodiff import matmul
from numbaops._calls.common.backends import cuda as cuda_back_end
from numbaops._core import recipe_names
from numbaops._core.dispatch import apply
from numbaops._core.formulas import Formula
from numbaops._core.op import Op
from numbaops._core.reducers.extremes import ArgExtreme
from numbaops.autograd import Tensor
from tests.autodiff.test_ops import check_gpu_arithmetic_and_shaping
from tests.conftest import name_of
from tests.cuda.support.compare import assert_same_bits, check, check_unique, comparable, repeating
from tests.cuda.support.device_arrays import Exported, hold
from tests.cuda.support.order_oracle import check_quantiles, check_ranks, check_sorted
from tests.cuda.test_windows import check as check_window
from tests.reductions import test_custom_reducers as engine
from tests.reductions import test_gradients as gradients
from tests.support import bin_cases, exact_fits, robust_table, window_table
from tests.support.key_cases import check_index_in, check_lexsort
from tests.support.label_oracle import assert_close
from tests.support.op_table import BF16, ROWS, TABLE, sample

if os.environ.get("NUMBA_ENABLE_CUDASIM") == "1":
    pytest.skip("the simulator has no compiler", allow_module_level=True)
pytest.importorskip("numba_cuda")
pytest.importorskip("greenlet")

from numbaops._cuda.compile import compiler
from numbaops._cuda.compile.compiler import cuda
from numbaops._cuda.device import driver
from tests.cuda.simulated import driver as simulated
from tests.cuda.support import ir_replay

# Each way in which a value is loaded, widened or passed between threads.
CLASSES = [np.dtype(x) for x in ("?", "i1", "u8", "m8[s]", "f2", BF16, "f4", "f8", "c16")]
PACKED_LOAD = r"ld\.global(\.nc)?\.(v4\.[a-z]32|v2\.[a-z]64)"


@functools.cache
def compiled(kernel, nesting):
    with contextlib.suppress(recipe_names.Nameless):
        name_of(kernel.recipe)
    return compiler.specialise(kernel, nesting)


class HostArray:
    """Stands in for a Numba device array."""

    __cuda_ndarray__ = True

    def __init__(self, shape, strides, dtype, stream=0):
        self.host = np.ndarray(shape, dtype, strides=strides)
        self.shape, self.dtype, self.strides = shape, self.host.dtype, self.host.strides
        self.stream = stream
        self.__cuda_array_interface__ = self.host.__array_interface__ | {"stream": None}
        self.gpu_data = SimpleNamespace(size=self.host.nbytes)
        self.device_ctypes_pointer = ctypes.c_void_p(self.host.ctypes.data)


@functools.cache
def ptxas():
    """That of the package nvidia-cuda-nvcc, or else the toolkit's."""
    packages = importlib.metadata.distributions(name="nvidia-cuda-nvcc")
    packaged = [file.locate() for p in packages for file in p.files if file.stem == "ptxas"]
    return packaged[0] if packaged else shutil.which("ptxas")


@functools.cache
def assembled(library):
    """The kernel for the CPU, once `ptxas` has accepted it."""
    for arch in (8, 9):
        report = subprocess.run(
            [ptxas(), "-v", f"-arch=sm_{arch}0", "-o", os.devnull, "-"],
            input=library.get_asm_str(cc=(arch, 0)),
            capture_output=True,
            text=True,
        )
        assert report.returncode == 0, report.stderr
        assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in re.findall(
            r"\d+ bytes stack frame.*loads", report.stderr
        ), report.stderr
    return ir_replay.Kernel(library)


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    """Replaces the driver, below numba-cuda. `ptx` collects the code of the launches."""
    if not ptxas():
        pytest.skip("needs ptxas, which the extra `dev` installs")
    state = SimpleNamespace(ptx=[], blocks=range)
    device = SimpleNamespace(compute_capability=(9, 0))

    def launch(stream, config, library, *arguments):
        state.ptx.append(library.get_asm_str(cc=(9, 0)))
        assembled(library).run(state.blocks(config.grid[0]), config.block[0], arguments)

    def copy(target, source, size):
        np.ctypeslib.ctypes.memmove(target, source, size)

    library = cuda.codegen.CUDACodeLibrary
    monkeypatch.setattr(library, "_ensure_cc", lambda _, cc: cc or device.compute_capability)
    monkeypatch.setattr(driver, "_loaded", lambda kernel, nesting, _: compiled(kernel, nesting))
    monkeypatch.setattr(cuda.dispatcher._Kernel, "bind", lambda _: None)
    monkeypatch.setattr(cuda.dispatcher, "get_current_device", lambda: device)
    monkeypatch.setattr(driver.core, "launch", launch)
    monkeypatch.setattr(driver, "numba_array", lambda device, *layout: HostArray(*layout))
    for name in ("require_gpu", "current_device", "device_of", "using", "hold"):
        monkeypatch.setattr(driver, name, getattr(simulated, name))
    monkeypatch.setattr(driver, "upload", lambda x, at, _: copy(at, x.ctypes.data, x.nbytes))
    monkeypatch.setattr(driver, "download", lambda x, at, _: copy(x.ctypes.data, at, x.nbytes))
    return state


@pytest.mark.parametrize("dtype", CLASSES, ids=str)
def test_sums_along_and_across_by_16_byte_loads(dtype, machine):
    row = TABLE["nansum"]
    for axis, shape in ((1, (2, 1040)), (0, (70, 48))):
        check(row, row.sample(shape, dtype), axis=axis)
    assert dtype.itemsize == 16 or re.search(PACKED_LOAD, machine.ptx[0])
    assert "shfl.sync.idx" in machine.ptx[0]
    assert not any(re.search(r"\b(atom|red)\.", ptx) for ptx in machine.ptx)


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "options"),
    [
        ("nansum", "f4", (3, 1001), {"axis": 1}),
        ("nansum", "f2", (70, 43), {"axis": 0}),
        ("nanvar", "f4", (1500,), {}),
        ("argmax", "i1", (2000,), {}),
        ("signbit", "f4", (5000,), {}),
    ],
)
def test_unaligned_rows_are_read_by_16_byte_loads(name, dtype, shape, options, machine):
    x = TABLE[name].sample(shape, dtype)
    check(TABLE[name], x, hold(x, shift=1), **options)
    assert re.search(PACKED_LOAD, machine.ptx[0])


@pytest.mark.parametrize("dtype", CLASSES, ids=str)
def test_scans_and_predicates(dtype):
    check(TABLE["nancumsum"], TABLE["nancumsum"].sample((2, 301), dtype), axis=1)
    row = TABLE["isnan" if dtype.kind in "cm" else "signbit"]
    check(row, row.sample((5003,), dtype))


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_weighted_means_fit_in_the_registers(dtype):
    x, weights, labels = sample((300,), dtype), abs(sample((300,), "f8", 1)), np.arange(300) % 3
    there, weighted = nbo.to_device(x), {"weights": nbo.to_device(weights)}
    want = nbo.reduce_by(x, labels, "nanmean", weights=weights).values
    found = nbo.reduce_by(there, nbo.to_device(labels), "nanmean", **weighted).values
    np.testing.assert_allclose(nbo.to_host(found), want, 1e-13)
    want = nbo.nanmean(x, weights=weights)
    np.testing.assert_allclose(nbo.to_host(nbo.nanmean(there, **weighted)), want, 1e-13)


@pytest.mark.parametrize("name", ["nankurtosis", "logsumexp", "nancumprod"])
def test_float64_statistics(name):
    check(TABLE[name], TABLE[name].sample((3, 300), "f8"), axis=1)


@pytest.mark.parametrize("turn", range(len(ROWS)), ids=[row.name for row in ROWS])
def test_every_function(turn):
    row = ROWS[turn]
    floats = [dtype for dtype in CLASSES[4:] if dtype in row.dtypes]
    choices = floats if "nan" in row.name else [dtype for dtype in CLASSES if dtype in row.dtypes]
    options = {} if row.kind == "elementwise" else {"axis": turn // 2 % 2}
    check(row, row.sample((36, 40), choices[turn % len(choices)]), **options)


@pytest.mark.usefixtures("small_device")
@pytest.mark.parametrize(
    ("name", "dtype"), [("nanvar", "c8"), ("nanargmax", "f4"), ("cumsum", "f4")]
)
def test_several_passes(name, dtype, machine):
    check(TABLE[name], TABLE[name].sample((4200,), dtype))
    assert len(machine.ptx) > 1


@pytest.mark.usefixtures("small_device")
def test_a_fold_that_does_not_commute(machine):
    x = sample((4203,), "u8")
    assert engine.reduced(engine.DIGEST, nbo.to_device(x), (0,)) == engine.terms(x, (0,)).sum()
    assert len(machine.ptx) > 1


@pytest.mark.usefixtures("small_device")
def test_a_scan_with_an_index_and_a_setting(machine):
    x = np.arange(700, dtype="u8") * sample((700,), "?") + 1
    got = engine.scanned(ArgExtreme(x.dtype, np.dtype("i8")), (nbo.to_device(x),), (0,), -1)
    np.testing.assert_array_equal(got, engine.running_argmax(x, 0))
    assert len(machine.ptx) > 1


@pytest.mark.usefixtures("small_device")
@pytest.mark.parametrize(("length", "axis"), [(4200, 1), (40, 0)])
def test_a_deviation_beside_its_overflow_safe_variants(length, axis):
    x, scales = sample((3, length), "f8"), 2.0 ** np.array([0, 900, -900])
    scaled = np.moveaxis(x * scales[:, None], 1, axis).copy()
    got = nbo.to_host(nbo.std(nbo.to_device(scaled), axis))
    np.testing.assert_allclose(got, x.std(1) * scales, rtol=1e-14)


@pytest.mark.usefixtures("small_device")
def test_a_scan_of_large_states():
    check(TABLE["cumsum"], TABLE["cumsum"].sample((2, 300), "c16"), axis=1)


def test_no_product_can_be_fused_into_a_sum(machine):
    x, weights = nbo.to_device(np.array([1e30, -1e30])), nbo.to_device(np.full(2, 0.1))
    assert nbo.to_host(nbo.nanmean(x, weights=weights)) == 0
    # The assembler fuses a multiplication too, unless that names its rounding.
    assert not re.search(r"\b(fma\.rn|mul)\.f(32|64)", machine.ptx[0])


def test_masks_settings_and_many_loops():
    x, mask = sample((3, 4, 5, 12), "c16", gaps=0.2)[:, ::-1, :, ::2], sample((4, 1, 6), "?")
    got = nbo.nansum(hold(x), (0, 3), initial=1 - 2j, where=nbo.to_device(mask))
    np.testing.assert_allclose(nbo.to_host(got), np.nansum(x, (0, 3), initial=1 - 2j, where=mask))
    out = nbo.to_device(np.full(x.shape, 7, "f2"))
    nbo.isnan(hold(x), out, where=nbo.to_device(mask))
    assert_same_bits(out, np.where(mask, np.isnan(x), 7).astype("f2"))


def libdevice(x, y):
    return np.exp(np.log(np.sqrt(abs(x)))) ** y


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_formula_of_libdevice_with_a_scalar(dtype):
    evaluate = functools.partial(cuda_back_end.evaluate, Formula(libdevice, np.dtype(dtype)))
    x, y = np.linspace(-3, 4, 52, dtype=dtype), np.array(1.5, dtype)
    got = apply(Op("libdevice", None, None, evaluate), (nbo.to_device(x), y), {})
    np.testing.assert_allclose(nbo.to_host(got), libdevice(x, y), rtol=1e-5)


def neighbours(size, dtype):
    """Values that differ in their lowest byte alone, so that one pass sorts them."""
    x = np.ones(size, dtype)
    x.view("u1")[:: x.itemsize] = sample((size,), "u1") % (2 if x.dtype == bool else 200)
    return x


@pytest.mark.parametrize("dtype", CLASSES, ids=str)
def test_unique_of_several_tiles(dtype, machine, tune):
    tune("counting.FEWEST", 5000)
    x = neighbours(4200, dtype)
    assert_same_bits(nbo.unique(nbo.to_device(x)), x[np.unique(comparable(x), True)[1]])
    assert any("vote.sync.ballot" in ptx for ptx in machine.ptx)


@pytest.mark.parametrize("dtype", ["i1", "f2", "c8"])
def test_isin(dtype):
    x = repeating(300, dtype)
    got = nbo.isin(nbo.to_device(x), nbo.to_device(x[:5]))
    assert_same_bits(got, np.isin(comparable(x), comparable(x[:5])))


def test_index_in_and_lexsort():
    x = repeating(60, "f2")
    check_index_in(x, x[:9], nbo.to_device)
    check_lexsort((x, x[::-1].copy()), place=nbo.to_device)


def test_unique_with_every_output():
    check_unique(neighbours(4200, "f4"), sorted=False)


def test_small_integers_are_counted(tune):
    tune("counting.FEWEST", 1)
    ids = np.uint64([2**64 - 1, 2**64 - 2] * 3)
    assert_same_bits(nbo.Labels(nbo.to_device(ids)).codes, np.int32([1, 0] * 3))
    assert_same_bits(nbo.reduce_by(*[nbo.to_device(ids)] * 2, "max").groups, ids[1::-1])


def test_wide_positions(tune):
    tune("dense.NARROW_UP_TO", 0)
    check_unique(neighbours(2100, "u8"))


def test_rows_and_runs():
    x = sample((90, 3), "i4") % 2
    check_unique(x, axis=0)
    inverse = nbo.unique_consecutive(nbo.to_device(x[:, 0]), return_inverse=True)[1]
    assert_same_bits(inverse, np.cumsum(np.diff(x[:, 0], prepend=x[0, 0]) != 0))


@pytest.mark.parametrize("dtype", CLASSES, ids=str)
def test_full_tiles_are_sorted_and_picked_from(dtype):
    x = repeating((70, 3), dtype)
    check_sorted(x, 0, [nbo.sort])
    check_quantiles(sample((70, 3), dtype, gaps=0.2), 0, None if dtype.kind in "bc" else [0.1, 0.5])


def test_a_thread_sorts_a_short_slice_without_leaving_registers(machine):
    check_quantiles(sample((25, 40), "f4", gaps=0.2), 0)
    assert len(re.findall(r"ld\.global(\.nc)?\.[ubf]32", machine.ptx[1])) == 32


@pytest.mark.parametrize("method", ["nearest", "closest_observation", "hazen"])
def test_methods_of_quantiles(method):
    check_quantiles(sample((3, 11), "i8") >> 12, 1, [0, 0.25, 0.35, 1], method=method)


def test_long_slices_by_radix():
    x = repeating((2, 8200), "f2")
    check_sorted(x, 1, [nbo.argsort])
    check_quantiles(x, 1)


@pytest.mark.parametrize(
    ("dtype", "q"), [("f4", None), ("f8", np.linspace(0, 1, 16))], ids=["2", "32"]
)
def test_selection(dtype, q):
    check_quantiles(sample((8200,), dtype, gaps=0.2), 0, q)


def test_robust_statistics_of_short_and_long_slices(monkeypatch):
    robust_table.STATS.check(robust_table.observed((9, 5), "f4"), 0, hold, stdfunc="mad_std")
    monkeypatch.setattr("numbaops._cuda.order.tiles.fits", lambda *_: False)
    robust_table.STATS.check(robust_table.observed((2, 90), "f4"), 1, hold)


@pytest.mark.parametrize("dtype", ["f4", "m8[s]"])
def test_ranks_and_weights(dtype):
    x = repeating((3, 20), dtype)
    check_ranks(x, 1, "average" if dtype == "f4" else "dense")
    check_quantiles(x, 1, [0, 0.3, 1], method="inverted_cdf", weights=sample((3, 20), "u1"))


@gradients.on_gpu_cases
def test_gradients_of_reductions_and_scans(name, dtype, options):
    gradients.check_gpu_gradient(name, dtype, options)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_gradients_of_arithmetic(dtype):
    check_gpu_arithmetic_and_shaping(dtype)


def test_integers_are_squared_and_compared_across_signs():
    signed, unsigned = np.int64([-1, 3, 3, 2**62]), np.uint64([2**64 - 1, 3, 2, 2**63])
    x, y = (Tensor(nbo.to_device(values)) for values in (signed, unsigned))
    assert_same_bits((x**2).data, signed**2)
    assert_same_bits((x < y).data, signed < unsigned)
    assert_same_bits((y <= x).data, unsigned <= signed)


def test_by_label(machine):
    x, ids = sample((700,), "f8"), np.arange(700, dtype="i4") ** 2 % 7
    got = nbo.reduce_by(nbo.to_device(x), nbo.to_device(ids), "sum").values
    assert_close(got, nbo.reduce_by(x, ids, "sum").values)
    assert not any(re.search(r"\b(atom|red)\.\S*f(32|64)", ptx) for ptx in machine.ptx)


@pytest.mark.parametrize(
    ("func", "dtype", "shape", "groups"),
    [
        ("nanstd", "f8", (2100,), 5),
        ("nanlast", "c8", (300,), 1500),
        ("nanargmax", "f4", (300, 40), 2),
        ("nanvar", "f8", (300, 40), 2),
    ],
)
def test_tables_and_lists_of_groups(func, dtype, shape, groups):
    x, ids = sample(shape, dtype, gaps=0.1), np.arange(shape[0]) ** 3 % groups
    options = {"axis": 0, "groups": np.arange(groups)}
    got = nbo.reduce_by(nbo.to_device(x), nbo.to_device(ids), func, **options).values
    assert_close(got, nbo.reduce_by(x, ids, func, **options).values)


def test_the_largest_state_of_a_fit():
    x, y, weights = (sample((2, 40), "f8", seed, gaps=0.1) for seed in (1, 2, 3))
    exact_fits.check("nanlinregress", x, y * 1e200, 1, abs(weights), place=nbo.to_device)


def test_gradient_of_unique():
    got = gradients.gradient(nbo.unique, np.float32([6, 2, 6]), [1, 2], nbo.to_device)
    assert got.tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("function", "upstream", "want"),
    [(nbo.median, 4, [2, 0, 2]), (nbo.sort, [1, 2, 4], [3, 1, 3])],
)
def test_gradients_of_order_statistics(function, upstream, want):
    got = gradients.gradient(function, np.float32([6, 2, 6]), upstream, nbo.to_device)
    assert got.tolist() == want


def test_gradient_of_a_vector_in_a_product():
    given = np.float32([0, 2]), np.float32([[np.nan, 1], [3, 4]]), np.float32([1, 1])
    got = apply(matmul._OF_VECTOR, tuple(map(nbo.to_device, given)), {"position": 1})
    assert nbo.to_host(got).tolist() == [6, 8]


def test_positions_and_addresses_have_64_bits(machine):
    # Nothing touches most of this memory, so it takes no room.
    x = np.zeros(2**32 + 40, np.int8)
    x[[2**32 + 1, -1]] = -1
    held = Exported(HostArray((), (), "i1"), **x.__array_interface__)
    machine.blocks = lambda count: [count - 1]
    got = nbo.signbit(held, out=held)
    assert np.flatnonzero(x[-100:]).tolist() == [61, 99]
    assert (got, x[2**32 + 1]) == (held, 1)

    spaced = Exported(held, shape=(2,), strides=(2**32 + 1,))
    assert nbo.to_host(nbo.argmax(spaced)) == 1


def test_bins(machine):
    bin_cases.check_each_function(nbo.to_device)
    bin_cases.check("bincount", np.array([9000, 3, 9000]), place=nbo.to_device)
    for count in (256, 4096):
        bin_cases.check("histogram", sample((300,), "f4"), count, place=nbo.to_device)
    x = sample((300,), "f2")
    bin_cases.check("histogram", x, [-1, 0, 2], weights=np.ones(300), place=nbo.to_device)
    atomics = re.findall(r"\b(?:atom|red)\.\S+", "".join(machine.ptx))
    assert atomics
    assert all(re.search(r"\.[us](32|64)$", atomic) for atomic in atomics)


@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [
        ("move_std", "f8", {"window": 40, "min_count": 2}),
        ("move_corr", "f2", {"window": 5}),
        ("move_argmax", "i8", {"window": 3}),
        ("move_quantile", "f4", {"window": 7, "min_count": 2}),
        ("move_rank", "i2", {"window": 7, "min_count": 2}),
        ("move_median", "f8", {"window": 32, "mode": "reflect"}),
        ("move_quantile", "f4", {"window": 33, "min_count": 2}),
        ("move_rank", "f4", {"window": 33, "min_count": 2}),
        ("move_std", "f4", {"window": 30, "x": np.arange(70) ** 2 // 70}),
        ("move_argmax", "f4", {"window": 2.5, "x": np.arange(70) / 9, "center": True}),
        ("move_mean", "f4", {"window": 5, "min_count": 1, "mode": "reflect"}),
        ("move_kurt", "f8", {"window": 6, "min_count": 2}),
        ("move_exp_nanstd", "f8", {}),
        ("move_exp_nanvar", "f4", {"adjust": False, "min_count": 3}),
        ("interpolate", "f4", {}),
    ],
)
def test_windows_and_fills(name, dtype, options):
    row = window_table.TABLE[name]
    check_window(row, *[sample((70,), dtype, k, gaps=0.1) for k in range(row.arrays)], **options)


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [
        ("nanmean", np.full(3000, 0.1 + 10.01j), {"weights": 0.3}),
        ("move_mean", np.full(70, 10.01), {"window": 40}),
        ("move_exp_nanmean", np.full(70, 10.01), {"alpha": 0.1}),
        ("move_std", np.full(70, 2**63 + 1, "u8"), {"window": 40}),
    ],
)
def test_flat_data(name, values, options):
    found = nbo.to_host(getattr(nbo, name)(nbo.to_device(values), **options))
    assert found.flat[-1] == (0 if name == "move_std" else values[0])


def test_fused_expressions():
    def function(a, b):
        wave = np.where(a > 0.5, np.arctan2(a, b) * np.exp(-a * a), np.clip(b, 0.1, 0.6))
        return wave, np.nanmean((a - b) ** 2, axis=0), ((a * 9).astype(np.int8) << 2) + 1

    a, b = np.random.default_rng(0).random((2, 40, 12), np.float32)
    found = nbo.fuse(function)(nbo.to_device(a), nbo.to_device(b[0]))
    for result, expected in zip(found, function(a, b[0]), strict=True):
        np.testing.assert_allclose(nbo.to_host(result), expected, 1e-6, strict=True)
