"""`index_in` and `lexsort` on the simulator or a GPU."""

import numpy as np
import pytest

import numbaops as nbo
from tests.cuda.support.compare import assert_same_bits, repeating
from tests.cuda.support.device_arrays import hold
from tests.support.key_cases import check_index_in, check_lexsort

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("dtype", ["i1", "f2"])
def test_index_in(dtype):
    check_index_in(repeating((9, 8), dtype).T, repeating(11, dtype), nbo.to_device)


def test_index_in_of_mixed_dtypes_scalars_and_nothing():
    signed, halves = np.int8([-1, 5, 7]), np.float16([255, 7, 5, 5])
    check_index_in(signed, halves, nbo.to_device)
    check_index_in(signed, signed[:0], nbo.to_device)
    check_index_in(signed[:0], signed, nbo.to_device)
    assert_same_bits(nbo.index_in(np.int8(7), nbo.to_device(signed)), np.array(2))
    assert_same_bits(nbo.index_in(nbo.to_device(signed), np.int8(5)), np.array([-1, 0, -1]))


def test_index_in_of_several_columns():
    values = repeating(30, "i1") % 3, repeating(30, "f2", seed=1)
    check_index_in(values, tuple(x[5:20] for x in values), nbo.to_device)


def test_lexsort():
    x = repeating((3, 4, 9), "i1") % 3
    check_lexsort((repeating(40, "f2"), repeating(40, "i1") % 3), place=nbo.to_device)
    check_lexsort(x[::-1], 0, hold)
    check_lexsort(x[:, :0], place=nbo.to_device)


def test_the_host_and_its_strings_are_refused():
    held = nbo.to_device(np.int8([1]))
    with pytest.raises(ValueError, match="different devices"):
        nbo.index_in((held, ["a"]), (held, ["a"]))
    with pytest.raises(TypeError, match="GPU"):
        nbo.index_in(held, [1, None])
