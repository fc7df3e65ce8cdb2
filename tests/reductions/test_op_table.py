"""The op table on the CPU. Compiling dominates, so two rows meet everything, the rest a sample."""

import inspect

import numpy as np
import pytest

import numbaops as nbo
from tests.support import order_table, robust_table, window_table
from tests.support.op_table import BF16, EVERY, LAYOUTS, ROWS, TABLE

# Slices of these tests may be all NaN; test_alerts.py is about the warnings.
pytestmark = pytest.mark.filterwarnings("ignore:(All-NaN|Mean of empty|Degrees of freedom)")

THOROUGH = [TABLE["nansum"], TABLE["signbit"]]
TESTED_ELSEWHERE = {
    *("FallbackError", "strict", "get_num_threads", "set_num_threads", "to_device", "to_host"),
    *("empty_like", "full_like", "isin", "index_in", "lexsort"),
    *("bincount", "digitize", "histogram", "histogram2d", "searchsorted"),
    *(name for name in nbo.__all__ if name.startswith("unique")),
    *("Labels", "reduce_by", "scan_by", "fuse"),
    *("nancov", "nancorr", "nanlinregress", "nancovmatrix", "nancorrmatrix"),
    *order_table.TABLE,
    *window_table.TABLE,
    *robust_table.TABLE,
}


def check(row, x, **kwargs):
    before = x.tobytes()
    got = row.function(x, **kwargs)
    assert x.tobytes() == before
    row.check(got, x, **kwargs)
    if row.kind != "elementwise" or "like" not in row.name:
        assert isinstance(got, np.ndarray) == bool(got.ndim)


def sampled_dtypes():
    """Each row meets float64 and a rotating share of its other dtypes."""
    for number, row in enumerate(ROWS):
        others = [dtype for dtype in row.dtypes if dtype != "f8"]
        chosen = others if row in THOROUGH else others[number % 4 :: 4]
        yield from (pytest.param(row, dtype, id=f"{row}-{dtype}") for dtype in chosen)


def test_every_public_function_has_a_row():
    assert set(nbo.__all__) - TESTED_ELSEWHERE == set(TABLE)


@pytest.mark.parametrize("name", [name for name in nbo.__all__ if hasattr(np, name)])
def test_signature_is_numpys_with_keyword_only_extras(name):
    try:
        theirs = inspect.signature(getattr(np, name)).parameters
    except ValueError:
        pytest.skip("this NumPy doesn't tell")
    ours = inspect.signature(getattr(nbo, name)).parameters
    assert [(p.name, p.kind, p.default) for p in theirs.values()] == [
        (p.name, p.kind, p.default) for p in ours.values() if p.name in theirs
    ]
    assert all(p.kind is p.KEYWORD_ONLY for p in ours.values() if p.name not in theirs)


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_float64_on_each_axis(row):
    x = row.sample((21, 37), "f8")
    for kwargs in row.axes(2)[:3]:
        check(row, x, **kwargs)


@pytest.mark.parametrize(("row", "dtype"), list(sampled_dtypes()))
def test_dtypes(row, dtype):
    x = row.sample((40, 37), dtype)
    check(row, x, **row.axes(2)[EVERY.index(dtype) % 2 * (row.kind != "elementwise")])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["nansum", "argmax", "cumsum", "signbit"])
def test_layouts(name, layout):
    row = TABLE[name]
    x = LAYOUTS[layout](row.sample((5, 19, 35), "f4"))
    for kwargs in row.axes(3):
        if name != "nansum" or kwargs["axis"] != ():
            check(row, x, **kwargs)


@pytest.mark.parametrize("layout", ["reversed", "every-other", "unaligned", "big-endian"])
@pytest.mark.parametrize("dtype", ["?", "i2", "f2", "c16", "m8[s]"])
def test_layouts_of_other_dtypes(dtype, layout):
    row = TABLE["nansum"]
    check(row, LAYOUTS[layout](row.sample((33, 35), dtype)), axis=0)


def test_big_endian_bfloat16():
    x = TABLE["nansum"].sample((50,), BF16)
    assert nbo.nansum(x.view("u2").byteswap().view(BF16.newbyteorder(">"))) == nbo.nansum(x)


@pytest.mark.parametrize(
    "shape", [(600_001,), (70_001, 3), (3, 70_001), (1500, 401), (9, 70, 1100)], ids=str
)
@pytest.mark.parametrize("name", ["nansum", "nanvar", "nanargmax", "nancumsum", "isnan"])
def test_large_shapes_give_the_same_bits_on_any_number_of_threads(name, shape, threads):
    row = TABLE[name]
    x = row.sample(shape, "f8")
    x[np.isnan(x) & (np.indices(shape).sum(0) % 3 == 0)] = 1
    for kwargs in row.axes(len(shape))[: len(shape) + 2]:
        if kwargs.get("axis") == ():
            continue
        results = []
        for count in (1, 2, 5):
            threads(count)
            results.append(row.function(x, **kwargs))
        row.check(results[0], x, **kwargs)
        assert len({result.tobytes() for result in results}) == 1


@pytest.mark.parametrize("layout", ["c", "every-other"])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("argmax", "u1"), ("argmin", "i2"), ("max", "i1"), ("var", "f8"), ("cumsum", "f8")],
)
def test_states_of_any_size_fill_the_widest_box(name, dtype, layout):
    row = TABLE[name]
    # The driver keeps a box's states on the stack, so one too many would crash the process.
    x = LAYOUTS[layout](row.sample((17, 1 << 15), dtype))
    for width in np.geomspace(1 << 14, 1 << 15, 5).astype(int):
        check(row, x[:, :width], axis=0)


@pytest.mark.parametrize("name", ["prod", "nanmean", "min", "count_nonzero"])
def test_other_states_merge_between_chunks(name):
    row = TABLE[name]
    check(row, row.sample((200_003,), "f8"))


@pytest.mark.parametrize("name", ["any", "anynan"])
@pytest.mark.parametrize("place", [0, 299_999, 999_999])
def test_stopping_early_loses_nothing(name, place):
    row, x = TABLE[name], np.zeros((1000, 1000), "f4")
    x.flat[place] = np.nan
    x[0, 1:] = np.nan if place == 999_999 else 0
    for kwargs in row.axes(2)[:3]:
        check(row, x, **kwargs)


@pytest.mark.parametrize("name", ["nansum", "cumsum", "signbit", "ones_like"])
@pytest.mark.parametrize("shape", [(), (1,), (0,), (0, 3), (3, 0), (2, 0, 20), (1,) * 30], ids=str)
def test_degenerate_shapes(name, shape):
    row = TABLE[name]
    x = row.sample(shape, "f4")
    for kwargs in row.axes(min(len(shape), 3)):
        check(row, x, **kwargs)


@pytest.mark.parametrize("name", ["nansum", "cumsum", "signbit"])
def test_result_is_laid_out_as_numpys(name):
    row = TABLE[name]
    x = row.sample((18, 19, 20), "f4").transpose(1, 2, 0)
    kwargs = row.axes(3)[row.kind != "elementwise"]
    assert row.function(x, **kwargs).strides == row.reference(x, **kwargs).strides
