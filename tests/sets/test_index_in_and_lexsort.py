"""`index_in`, `lexsort`, and distinct counts by label."""

import pickle
from unittest import mock

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan

import numbaops as nbo
from numbaops._calls.sets import index_in
from numbaops._cpu import interface as cpu
from numbaops._cpu.factorize import direct_table, segmented_sort
from numbaops._cpu.hashtable import probe
from numbaops._cpu.pointers import hashing
from numbaops._cpu.sets import index_in as cpu_index_in
from numbaops._cpu.sorting import stable
from tests.support.key_cases import check_index_in, check_lexsort, first_matches, words
from tests.support.op_table import LAYOUTS
from tests.support.set_cases import (
    PATTERNS,
    SIZE,
    assert_same,
    edge_values,
    ids,
    mixed_values,
    spy,
    threads,
)

DTYPES = ["?", "i1", "u8", "i8", "f2", "f8", "c8", "M8[s]"]
T = np.dtypes.StringDType


def by_sorting(values, keys):
    """`index_in`, for arrays too large to compare every pair."""
    distinct, first = np.unique(keys, return_index=True)
    at = np.minimum(distinct.searchsorted(values), distinct.size - 1)
    return np.where(distinct[at] == values, first[at], -1)


def column(size, dtype, distinct, seed):
    make = words if dtype[0] in "SU" else mixed_values
    return make(size, dtype, distinct, seed)


TABLES = st.lists(
    st.tuples(st.sampled_from([*DTYPES, "U3"]), st.integers(1, 6), st.integers(0, 99)),
    min_size=1,
    max_size=4,
)


class TestIndexIn:
    @pytest.mark.parametrize("dtype", DTYPES)
    def test_dtypes(self, dtype):
        x = mixed_values((20, 30), dtype, 100)
        check_index_in(x, x[:3])
        edges = edge_values(np.dtype(dtype))
        for start in range(min(len(edges), 20)):
            check_index_in(edges, edges[start : start + 2].repeat(2))

    @pytest.mark.parametrize(
        ("values", "keys", "want"),
        [
            ([-1, 5, 2**62 + 1], np.uint64([2**64 - 1, 5, 2**62]), [-1, 1, -1]),
            ([-1, -2], np.uint64([2**64 - 1, 2**64 - 2]), [-1, -1]),
            ([2**63 + 11, 7], [2**63 + 10, 2**63 + 11, 7], [1, 2]),
            ([1, 2, 3], [2.5, 3, 3], [-1, -1, 1]),
            ([0.0, nan], [nan, -0.0], [1, -1]),
            (np.array([1, 60], "M8[s]"), np.array([0, 1], "M8[m]"), [-1, 1]),
            ([7, 5], dict.fromkeys([5, 7]), [1, 0]),
            ((7, 5), (5, 7), [1, 0]),
            (5, [4, 5], 1),
            (["a"], [], [-1]),
            ([], ["a"], []),
        ],
    )
    def test_equality_is_that_of_isin(self, values, keys, want):
        assert_same(nbo.index_in(values, keys), np.array(want, np.intp))
        assert_same(nbo.isin(values, keys), np.asarray(np.array(want) >= 0))

    @pytest.mark.parametrize("layout", LAYOUTS)
    def test_layouts(self, layout):
        x = ids(np.random.default_rng(0), 50, (6, 7, 5))
        check_index_in(LAYOUTS[layout](x), LAYOUTS[layout](x[:2, :3]))

    @pytest.mark.parametrize("pattern", PATTERNS)
    def test_patterns(self, pattern):
        x = PATTERNS[pattern](np.random.default_rng(0))
        with threads(3):
            assert_same(nbo.index_in(x, x[SIZE // 2 :]), by_sorting(x, x[SIZE // 2 :]))

    @pytest.mark.parametrize(("step", "method"), [(3, direct_table), (1 << 40, probe)])
    def test_the_range_picks_the_table(self, step, method):
        with spy(method, "look_up") as used:
            check_index_in(np.arange(-9, 99) * step, np.arange(90)[::-1] * step)
        used.assert_called_once()

    def test_few_values_need_no_table_of_all_keys(self):
        keys = ids(np.random.default_rng(0), SIZE)
        values = np.append(keys[[-1, 9, -1]], 0).reshape(2, 2)
        with spy(cpu_index_in, "index_of") as built:
            check_index_in(values, keys)
            check_index_in(np.array(0), keys)
        assert max(call.args[0].size for call in built.call_args_list) < 50

    @given(TABLES, st.integers(0, 30))
    def test_several_columns(self, columns, count):
        values = tuple(column((5, 12), *recipe) for recipe in columns)
        check_index_in(values, tuple(x.ravel()[:count] for x in values))

    def test_each_column_is_compared_in_its_own_type(self):
        big, price = np.array([2**60, 2**60 + 1, 2**60 + 1]), np.array([0.5, 0.5, nan])
        assert nbo.index_in((big, price), (big[::-1], price[::-1])).tolist() == [2, 1, -1]
        assert nbo.index_in((2**60 + 1, 0.5), (big, price)) == 1
        assert nbo.Labels((big, price)).codes.tolist() == [0, 1, -1]

    @pytest.mark.parametrize(
        ("values", "keys", "want"),
        [
            (np.array(["b", "c", "a"], T()), np.array(["a", "b", "b"], T()), [1, -1, 0]),
            (np.array(["b", nan], T(na_object=nan)), np.array([nan, "b"], object), [1, -1]),
            (["b", "c"], np.array(["a", "b"], T()), [1, -1]),
            ([1, 2], np.array(["1", 2.0, 2], object), [-1, 1]),
            ([None, "a", nan, pd.NA], [pd.NA, nan, None], [2, -1, -1, -1]),
            (np.array(["NaT"], "M8[s]"), [None], [-1]),
            ([2**64, -1], [-1, 2**64 + 1, 2**64], [2, 0]),
            (np.longdouble([2, nan]), [nan, 2], [1, -1]),
            (([1, 1, 2], np.array([*"aba"], object)), ([2, 1], ["a", "b"]), [-1, 1, 0]),
        ],
    )
    def test_keys_without_a_kernel(self, values, keys, want):
        with pytest.raises(nbo.FallbackError):
            nbo.index_in(values, keys)
        with nbo.strict(False):
            assert_same(nbo.index_in(values, keys), np.array(want))

    @pytest.mark.parametrize(
        ("values", "keys", "error", "message"),
        [
            (([1, 2], [1, 2, 3]), ([1], [1]), ValueError, r"values differ.*\(2,\) and \(3,\)"),
            (([1], [1]), ([1, 2], [1, 2, 3]), ValueError, r"keys differ.*\(2,\) and \(3,\)"),
            (([1], [1]), ([1], [1], [1]), ValueError, "a tuple of 2 and a tuple of 3"),
            ([1], ([1], [1]), ValueError, "one array and a tuple of 2"),
            (["1"], [1], TypeError, "<U1 can't be compared with keys of int64"),
            (["1"], [b"1"], TypeError, "can't be compared"),
            (np.array(["1"], T()), [1], TypeError, "can't be compared"),
            (np.array([1], "M8[s]"), [1], TypeError, "can't be compared"),
        ],
    )
    def test_errors(self, values, keys, error, message):
        with pytest.raises(error, match=message):
            nbo.index_in(values, keys)


class TestIndexInOnDask:
    NUMBERS, NAMES = np.arange(60).reshape(10, 6) % 7 << 40, words((10, 6), "U4", 5)

    @pytest.mark.parametrize("values", [(NUMBERS,), (NAMES,), (NUMBERS, NAMES, NUMBERS % 3)])
    def test_the_table_is_built_once(self, values):
        keys = tuple(x[:2] for x in values)
        lazy = [da.from_array(x, (3 + k, 4)) for k, x in enumerate(values[:2])]
        found = nbo.index_in((*lazy, *values[2:]), keys)
        assert found.chunks == lazy[0].chunks
        with spy(index_in, "tabulate") as built:
            assert_same(found.compute(), first_matches(values, keys))
        built.assert_called_once()

    def test_odd_arrays(self):
        x = da.arange(12, chunks=5)
        assert nbo.index_in(x[x > 8], [11, 9]).compute().tolist() == [1, -1, 0]
        assert nbo.index_in([11, 20], x[::-1]).compute().tolist() == [0, -1]
        assert nbo.index_in(x[3], [4, 3]).compute() == 1
        assert nbo.index_in(x[:0], ["a"]).compute().shape == (0,)
        assert nbo.index_in(x[:2], []).compute().tolist() == [-1, -1]
        with pytest.raises(ValueError, match=r"\(12,\) and \(11,\)"):
            nbo.index_in((x, x[1:]), ([1], [1]))
        with nbo.strict(False), pytest.raises(TypeError, match="compute"):
            nbo.index_in(x, [1, None])

    def test_blocks_of_strings_may_be_wider_than_declared(self):
        x = da.arange(7, 12, chunks=3).map_blocks(lambda n: np.array([*map(str, n)]), dtype="U1")
        assert nbo.unique(x).compute().tolist() == ["10", "11", "7", "8", "9"]
        assert nbo.index_in(x, ["1", "11", "8"]).compute().tolist() == [-1, 2, -1, -1, 1]
        assert nbo.isin(x, ["1", "11"]).compute().tolist() == [False] * 4 + [True]

    def test_a_table_serves_a_process_with_another_seed(self):
        values = self.NUMBERS, self.NAMES
        built = index_in.tabulate(cpu, [x.dtype for x in values], 60, *values)
        with mock.patch.object(hashing, "SEED", hashing.SEED ^ 12345):
            got = index_in.look_up(cpu, pickle.loads(pickle.dumps(built)), *values)
        assert_same(got, first_matches(values, values))


class TestLexsort:
    @given(TABLES, st.integers(0, 200), st.sampled_from([3, segmented_sort.LONG]))
    def test_any_columns(self, columns, size, long):
        with mock.patch.object(segmented_sort, "LONG", long):
            check_lexsort(tuple(column(size, *recipe) for recipe in columns))

    @pytest.mark.parametrize("pattern", PATTERNS)
    def test_patterns(self, pattern):
        rng = np.random.default_rng(0)
        keys = rng.integers(0, 3, SIZE), ids(rng, 40), PATTERNS[pattern](rng)
        with threads(3):
            check_lexsort(keys)

    def test_a_leading_key_in_order_is_not_sorted_again(self):
        rng = np.random.default_rng(0)
        leading, other = np.sort(ids(rng, 3000, 30_000)), rng.random(30_000)
        with spy(stable, "sort_keys") as sorts:
            check_lexsort((other, leading))
            sorts.assert_not_called()
        leading[-1] = leading[0]
        check_lexsort((other, leading))

    def test_columns_with_small_ranges_share_one_sort(self):
        rng = np.random.default_rng(0)
        keys = tuple(rng.choice([low, low + 2**16 - 1], 500) for low in (-9, 0, 2**40, -(2**63)))
        with spy(segmented_sort, "share_out") as ties:
            check_lexsort(keys)
            ties.assert_not_called()
            check_lexsort((rng.integers(0, 2, 500), *keys))
            ties.assert_called_once()

    @pytest.mark.parametrize("layout", LAYOUTS)
    def test_layouts(self, layout):
        check_lexsort(LAYOUTS[layout](ids(np.random.default_rng(0), 4, (3, 90))))

    @pytest.mark.parametrize("axis", [0, 1, -1])
    def test_along_an_axis(self, axis):
        x = np.random.default_rng(0).integers(0, 3, (2, 9, 70))
        check_lexsort(x, axis)
        check_lexsort((x[0] / 2, x[1].astype("U1")), axis)
        check_lexsort(x[:, :0], axis)

    def test_lists(self):
        assert nbo.lexsort([[1, 0, 0], [2**63 + 1, 2**63 + 1, 2**63]]).tolist() == [2, 1, 0]

    @pytest.mark.parametrize("dtype", [object, T(), np.longdouble], ids=str)
    def test_keys_without_a_kernel(self, dtype):
        keys = [5, 4, 3], np.array(["1", "2", "1"]).astype(dtype)
        with pytest.raises(nbo.FallbackError):
            nbo.lexsort(keys)
        with nbo.strict(False):
            assert nbo.lexsort(keys).tolist() == [2, 0, 1]

    @pytest.mark.parametrize(
        ("keys", "axis", "message"),
        [
            ((), -1, "need sequence"),
            (np.zeros((0, 3)), -1, "need sequence"),
            (5, -1, "need sequence"),
            (([1, 2], [1, 2, 3]), -1, r"same shape.*\(2,\) and \(3,\)"),
            (([1],), 1, "out of bounds"),
            (([1],), None, "integer"),
            (pd.DataFrame({"a": [1]}), -1, "tuple of its columns"),
        ],
    )
    def test_errors_are_numpys(self, keys, axis, message):
        with pytest.raises((TypeError, ValueError, KeyError)) as theirs:
            np.lexsort(keys, axis)
        with pytest.raises(TypeError if theirs.type is KeyError else theirs.type, match=message):
            nbo.lexsort(keys, axis)

    def test_dask_is_refused(self):
        with pytest.raises(TypeError, match="doesn't take dask arrays"):
            nbo.lexsort((da.arange(3), np.arange(3)))


@pytest.mark.parametrize("long", [40, segmented_sort.LONG])
@pytest.mark.parametrize("dtype", ["i8", "f8", "M8[s]"])
def test_distinct_counts_of_one_slice(dtype, long):
    x, labels = mixed_values(40_000, dtype, 30), np.random.default_rng(0).zipf(1.5, 40_000)
    groups = [0, *range(2, 99), -1]
    with mock.patch.object(segmented_sort, "LONG", long), threads(3):
        got = nbo.reduce_by(x, labels, "nunique", groups=groups).values
    assert_same(got, np.array([np.unique(x[(labels == k) & (x == x)]).size for k in groups]))
