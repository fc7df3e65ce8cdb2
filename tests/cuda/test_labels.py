"""Functions by label on a GPU give what they do on the CPU.

Sorting is most of the simulator's time, so the tests share their labels, which have narrow keys.
"""

import numpy as np
import pytest

import numbaops as nbo
from numbaops import autograd
from tests.cuda.support.compare import assert_same_bits
from tests.cuda.support.device_arrays import hold
from tests.support.label_oracle import assert_close
from tests.support.op_table import sample

pytestmark = pytest.mark.cuda

X = sample((3, 2, 4), "f8")
X[0, 0, 0] = np.nan
# 9 is dropped, and 6 has no members.
MAP, GROUPS = np.int8([[5, 7, 5, 9], [7, 5, 5, 7], [7, 9, 5, 7]]), [7, 6, 5]
HOST = nbo.Labels(MAP, GROUPS)


@pytest.fixture(scope="module")
def labels():
    return nbo.Labels(nbo.to_device(MAP), GROUPS)


@pytest.mark.parametrize(
    ("func", "options"),
    [
        ("nansum", {"where": X[0] > 0}),
        ("nanargmin", {"fill_value": np.nan}),
        ("nunique", {}),
    ],
)
def test_reductions(func, options, labels):
    held = {k: nbo.to_device(x) if k == "where" else x for k, x in options.items()}
    got = nbo.reduce_by(nbo.to_device(X), labels, func, (0, 2), **held).values
    assert_close(got, nbo.reduce_by(X, HOST, func, (0, 2), **options).values)


@pytest.fixture(params=["grouping", "walking"])
def method(request, monkeypatch, tune, launches):
    """Either kernel, with parts and chunks so short that a few hundred values need several."""
    kernel = request.param
    monkeypatch.setattr("numbaops._cuda.labels.tables.suits", lambda *_: kernel == "grouping")
    tune("labels.tables.SHORTEST_PART", 1)
    tune("labels.lists.SHORTEST_CHUNK", 8)
    yield
    assert kernel in launches


@pytest.mark.usefixtures("method", "either_order")
@pytest.mark.parametrize("func", ["nanstd", "nanlast", "nanargmax"])
def test_each_method_keeps_the_members_in_order(func):
    # One group fills whole warps and chunks, some share them, and -1 is none.
    ids = np.random.default_rng(0).integers(-1, 4, 300).astype("i1")
    ids[100:200] = 2
    x, groups = sample((300,), "f4", gaps=0.2), {"groups": [0, 1, 2, 3]}
    got = nbo.reduce_by(hold(x[::-1]), nbo.to_device(ids), func, **groups).values
    assert_close(got, nbo.reduce_by(x[::-1], ids, func, **groups).values)


@pytest.mark.usefixtures("method")
@pytest.mark.parametrize("order", ["C", "F"])
def test_each_method_with_other_axes_a_mask_and_a_setting(order, labels):
    options = {"axis": (0, 2), "initial": 2.5}
    got = nbo.reduce_by(hold(X.copy(order)), labels, "nansum", where=hold(X[0] > 0), **options)
    assert_close(got.values, nbo.reduce_by(X, HOST, "nansum", where=X[0] > 0, **options).values)


def test_labels_that_have_been_used_make_no_call_wait(labels, monkeypatch, launches):
    from numbaops._cuda.device import driver

    narrow, wide = (nbo.to_device(np.ones((3, 4, width))) for width in (1, 40))
    nbo.reduce_by(wide, labels, "sum", (0, 1))
    launches.clear()
    monkeypatch.delattr(driver, "download")
    for x in (narrow, wide):
        nbo.reduce_by(x, labels, "sum", (0, 1))
    assert [name for name in launches if name != "mapping"] == ["grouping", "walking"]


@pytest.mark.parametrize(
    ("ids", "is_counted"),
    [
        (np.int16([7, 5, 6, 5]), True),
        (np.int16([7, -4000, 4000, 7]), True),
        (np.uint64([2**64 - 1, 2**64 - 2] * 2), True),
        (np.int16([0, 4096, 0, 1]), False),
        (np.int64([2**63 - 1, -(2**63)] * 2), False),
    ],
    ids=str,
)
def test_integers_of_a_narrow_range_are_counted(ids, is_counted, tune, launches):
    tune("counting.FEWEST", 1)
    got, want = nbo.reduce_by(hold(X[1]), hold(ids), "sum", 1), nbo.reduce_by(X[1], ids, "sum", 1)
    assert ("moving" not in launches) == is_counted
    assert_close(got.values, want.values)
    assert_same_bits(got.groups, want.groups)
    assert_same_bits(nbo.unique(hold(ids), return_counts=True)[1], np.unique_counts(ids).counts)


def test_an_error_is_waited_for(labels):
    with pytest.raises(ValueError, match="fill_value"):
        nbo.reduce_by(nbo.to_device(MAP), labels, "first")


def test_combinations_and_a_scan():
    columns = np.int8([1, 0, 1, 1]), np.int8([2, 2, 3, 2])
    got, want = nbo.Labels(tuple(map(nbo.to_device, columns))), nbo.Labels(columns)
    for pair in zip(got.groups, want.groups, strict=True):
        assert_close(*pair)
    assert_close(nbo.scan_by(nbo.to_device(X), got, "cumsum"), nbo.scan_by(X, want, "cumsum"))


def test_a_gradient(labels):
    def loss(x, labels):
        values = nbo.reduce_by(x, labels, "nanmedian", (0, 2), fill_value=0).values
        return nbo.nansum(labels.expand(values, (0, 2)))

    got = autograd.grad(lambda x: loss(x, labels))(nbo.to_device(X))
    assert_close(got, autograd.grad(lambda x: loss(x, HOST))(X))
