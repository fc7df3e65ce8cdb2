"""The op table, through the public functions, on the simulator or a GPU."""

import numpy as np
import pytest

import numbaops as nbo
from tests.cuda.support.compare import assert_same_bits, check
from tests.cuda.support.device_arrays import hold
from tests.support.op_table import LAYOUTS, ROWS, TABLE

pytestmark = pytest.mark.cuda

DEVICE_LAYOUTS = sorted(LAYOUTS.keys() - {"unaligned", "big-endian", "read-only"})


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_every_function_takes_every_dtype(row):
    options = row.axes(2)
    for turn, dtype in enumerate(row.dtypes):
        check(row, row.sample((9, 16), dtype), **options[turn % len(options)])


@pytest.mark.parametrize("layout", DEVICE_LAYOUTS)
@pytest.mark.parametrize("name", ["nansum", "argmax", "nancumsum", "signbit"])
def test_every_layout_on_every_axis(name, layout):
    row = TABLE[name]
    x = LAYOUTS[layout](row.sample((3, 5, 12), "f4"))
    for options in row.axes(3):
        check(row, x, hold(x), **options)


@pytest.mark.parametrize("name", ["nansum", "argmin", "cumsum", "signbit"])
@pytest.mark.parametrize("dtype", ["i1", "f4"])
def test_lengths_around_a_pack_a_warp_and_a_block(name, dtype):
    row = TABLE[name]
    for length in (1, 2, 3, 5, 15, 17, 31, 33, 127, 129, 255, 257, 511, 513, 1023, 1025, 4099):
        check(row, row.sample((length,), dtype, seed=length))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", ["nansum", "nanvar", "argmax"])
def test_slices_of_about_one_round(name, axis):
    for length in (*range(1, 10), 12, 16, 20, 32, 33, 36):
        shape = (length, 8) if axis == 0 else (3, length)
        check(TABLE[name], TABLE[name].sample(shape, "f4", seed=length), axis=axis)


LONG_SLICES = [
    ((9001,), None),
    ((2, 5001), 1),
    ((2500, 3), 0),
    ((2100, 4), 0),
    ((170, 44), 0),
    ((67, 2, 72), (0, 2)),
]


@pytest.mark.usefixtures("small_device")
@pytest.mark.parametrize(
    ("name", "shape", "axis"),
    [
        (name, *case)
        for k, case in enumerate(LONG_SLICES)
        for name in ("nansum", ("nanvar", "max")[k % 2])
    ],
    ids=str,
)
def test_long_slices_take_two_passes(name, shape, axis, launches):
    check(TABLE[name], TABLE[name].sample(shape, "f4"), axis=axis)
    assert launches == ["folding", "folding"]


@pytest.mark.usefixtures("small_device")
@pytest.mark.parametrize("row", [row for row in ROWS if row.kind != "elementwise"], ids=str)
def test_every_fold_merges_its_parts(row, launches):
    x = row.sample((2100,), "f8")
    check(row, x)
    assert len(launches) > 1


@pytest.mark.usefixtures("small_device")
@pytest.mark.parametrize(("shape", "axis"), LONG_SLICES[:-1], ids=str)
def test_long_scans_carry_between_parts(shape, axis, launches):
    check(TABLE["nancumsum"], TABLE["nancumsum"].sample(shape, "f4"), axis=axis)
    assert launches[0] == "folding"


@pytest.mark.usefixtures("small_device")
@pytest.mark.parametrize("layout", ["fortran", "cropped"])
@pytest.mark.parametrize("name", ["cumsum", "argmax"])
def test_flat_order_holds_across_parts(name, layout):
    x = LAYOUTS[layout](TABLE[name].sample((36, 130), "i4") % 50)
    check(TABLE[name], x, hold(x))


@pytest.mark.usefixtures("small_device")
@pytest.mark.parametrize("name", ["nansum", "nancumsum"])
@pytest.mark.parametrize(("shape", "axis"), [((1100, 3), 1), ((9, 1100), 1), ((3, 1100), 0)])
def test_many_slices_span_blocks(name, shape, axis):
    check(TABLE[name], TABLE[name].sample(shape, "f4"), axis=axis)


@pytest.mark.parametrize("name", ["sum", "var", "cumsum"])
def test_where_an_array_starts_changes_no_bit(name):
    x = TABLE[name].sample((4, 300), "f8")
    for axis in (0, 1):
        aligned = nbo.to_host(getattr(nbo, name)(hold(x), axis))
        assert_same_bits(getattr(nbo, name)(hold(x, shift=1), axis), aligned)


@pytest.mark.usefixtures("small_device")
@pytest.mark.parametrize(("name", "dtype"), [("sum", "f4"), ("argmax", "i2"), ("signbit", "i1")])
@pytest.mark.parametrize("shape", [(3, 37), (2, 5, 70), (90, 45), (1, 4501)], ids=str)
def test_a_pack_may_straddle_two_aligned_ones(name, dtype, shape):
    row = TABLE[name]
    x = row.sample(shape, dtype)
    for options in [{}] if row.kind == "elementwise" else [{"axis": 0}, {"axis": -1}]:
        check(row, x, **options)
        aligned = nbo.to_host(getattr(nbo, name)(hold(x), **options))
        for shift in (1, 16 // x.itemsize - 1):
            assert_same_bits(getattr(nbo, name)(hold(x, shift), **options), aligned)


def test_a_repeated_reduction_tells_its_arrays_and_options_apart():
    x = np.arange(600, dtype="f4").reshape(6, 100)
    for _ in range(3):
        for values in (x, x + 1, x.T, x.astype("i4")):
            held = nbo.to_device(values)
            assert_same_bits(nbo.sum(held, 1), values.sum(1))
            assert_same_bits(nbo.argmax(held, 0), values.argmax(0))
            with pytest.raises(TypeError):
                nbo.sum(held, 1.0)
        for zero in (0.0, -0.0):
            assert_same_bits(
                nbo.max(nbo.to_device(-1 - x), 0, initial=zero), np.full(100, zero, "f4")
            )
        with pytest.raises(ValueError, match="All-NaN"):
            nbo.nanargmax(nbo.to_device(x * np.nan))
