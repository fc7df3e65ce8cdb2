"""The op table, through the public functions, on the simulator or a GPU."""

import pytest

import numbaops as nbo
from tests.cuda.holding import hold
from tests.table import LAYOUTS, ROWS, TABLE

pytestmark = pytest.mark.cuda

DEVICE_LAYOUTS = sorted(LAYOUTS.keys() - {"unaligned", "big-endian", "read-only"})
ROWS = [r for r in ROWS if r.kind != "scan"]


def check(row, x, held=None, **kwargs):
    result = row.function(nbo.to_device(x) if held is None else held, **kwargs)
    assert result.__cuda_ndarray__
    row.check(nbo.to_host(result), x, **kwargs)


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_every_function_takes_every_dtype(row):
    for turn, dtype in enumerate(row.dtypes):
        options = row.axes(2)
        check(row, row.sample((9, 16), dtype), **options[turn % len(options)])


@pytest.mark.parametrize("layout", DEVICE_LAYOUTS)
@pytest.mark.parametrize("name", ["nansum", "argmax", "signbit"])
def test_every_layout_on_every_axis(name, layout):
    row = TABLE[name]
    x = LAYOUTS[layout](row.sample((3, 5, 12), "f4"))
    for options in row.axes(3):
        check(row, x, hold(x), **options)


@pytest.mark.usefixtures("small_device")
@pytest.mark.parametrize(
    ("shape", "axis"), [((9001,), None), ((3000, 3), 0), ((300, 40), 0), ((2, 5001), 1)]
)
def test_parts(shape, axis):
    row = TABLE["nansum"]
    check(row, row.sample(shape, "f4"), axis=axis)
