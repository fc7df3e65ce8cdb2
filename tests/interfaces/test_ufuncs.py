import pickle

import numpy as np
import pytest
import xarray as xr

from numbaops import ufuncs
from tests.support import order_table
from tests.support.op_table import ROWS, TABLE, sample

pytestmark = pytest.mark.draft_kernels

WRAPPED = [row for row in ROWS if not row.name.endswith("_like")]


def test_every_row_has_a_ufunc():
    rows = WRAPPED + [row for row in order_table.ROWS if "kth" not in row.required]
    assert sorted(map(str, rows)) == ufuncs.__all__


# Before NumPy 2.2, pickle looks for any ufunc in every module, NumPy's deprecated ones included.
@pytest.mark.filterwarnings("ignore:The numpy.linalg.linalg has been made private")
@pytest.mark.parametrize("row", WRAPPED, ids=str)
def test_real_ufuncs_that_pickle(row):
    ufunc = getattr(ufuncs, row.name)
    signature = {"elementwise": None, "scan": "(n)->(n)"}.get(row.kind, "(n)->()")
    assert (type(ufunc), ufunc.signature) == (np.ufunc, signature)
    assert any(loop.startswith("e->") for loop in ufunc.types)
    assert pickle.loads(pickle.dumps(ufunc)) is ufunc
    x = row.sample((21, 37), "f8")
    row.check(ufunc(x), x, **({"axis": -1} if signature else {}))


@pytest.mark.parametrize("dtype", ["f2", "u1", "c16", ">f4"])
def test_gufuncs_keep_numpys_types(dtype):
    x = TABLE["nansum"].sample((40, 37), dtype)
    TABLE["nansum"].check(ufuncs.nansum(x, axis=0), x, axis=0)


def test_gufunc_axis_keepdims_and_out():
    x = sample((6, 19, 35), "f4", gaps=0.1)[::2, ::2]
    out = np.empty((3, 1, 35), "f4")
    assert ufuncs.nansum(x, axis=1, keepdims=True, out=out) is out
    TABLE["nansum"].check(out, x, axis=1, keepdims=True)
    TABLE["nancumsum"].check(ufuncs.nancumsum(x, axis=0), x, axis=0)
    assert ufuncs.nansum(np.empty((2, 0), "f4")).tolist() == [0, 0]


@pytest.mark.parametrize("dtype", ["f2", "i4"])
def test_elementwise_where_and_out(dtype):
    x, mask = sample((500,), dtype, gaps=0.1), sample((500,), bool, seed=1)
    got, want = np.ones((2, 500), bool)
    ufuncs.signbit(x[::-1], out=got, where=mask)
    np.testing.assert_array_equal(got, np.signbit(x[::-1], out=want, where=mask))


def test_errors_and_warnings_reach_the_caller():
    with pytest.raises(ValueError, match="All-NaN"):
        ufuncs.nanargmax(np.full((50, 4, 600), np.nan)[::2, :3])
    with pytest.raises(ValueError, match="zero-size"):
        ufuncs.min(np.empty((3, 0)))
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        ufuncs.nanmean([np.nan])
    with pytest.raises(TypeError):
        ufuncs.signbit(1j)
    assert ufuncs.sum([np.inf, 1.0]) == np.inf


def test_array_ufunc_protocol():
    class Spy:
        def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
            return ufunc, method, kwargs

    assert ufuncs.nansum(Spy(), axis=0) == (ufuncs.nansum, "__call__", {"axis": 0})


@pytest.mark.parametrize("chunked", [False, True])
def test_xarray_apply_ufunc(chunked):
    data = xr.DataArray(sample((21, 37), "f8", gaps=0.1), dims=["time", "x"])
    held = data.chunk(x=20) if chunked else data
    got = xr.apply_ufunc(ufuncs.nanmean, held, input_core_dims=[["time"]], dask="allowed")
    xr.testing.assert_allclose(got.compute(), data.mean("time"))
    xr.testing.assert_equal(ufuncs.isnan(held).compute(), data.isnull())
