"""Functions by label on a GPU give what they do on the CPU.

Sorting is most of the simulator's time, so the tests share their labels, which have narrow keys.
"""

import numpy as np
import pytest

import numbaops as nbo
from numbaops import autograd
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
