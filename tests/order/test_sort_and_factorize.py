"""Sorting and factorising, by the same tests on both back ends."""

import itertools

import numpy as np
import pytest
from numpy import nan

import numbaops as nbo
from numbaops._calls.common.backends import cpu, on_both
from numbaops._core.dispatch import apply
from numbaops._core.factors import Factors, Wanted
from numbaops._core.op import Op
from numbaops._cpu.pointers import gather
from numbaops._cpu.sorting import bucket_scatter
from numbaops._cpu.threads import pool
from tests.cuda.support.device_arrays import hold
from tests.support.op_table import BF16, EVERY, LAYOUTS
from tests.support.set_cases import (
    PATTERNS,
    arrays,
    assert_same,
    comparable,
    expected_unique,
    forced,
    mixed_values,
    spy,
    threads,
)
from tests.support.strategies import given, st


def served(function, *held):
    """The results of `function(backend, *arrays)` where those arrays live, brought to the host."""
    op = Op("service", None, *on_both(lambda *arguments: tuple(function(*arguments))))
    return tuple(map(nbo.to_host, apply(op, held, {})))


def stable_order(x):
    with np.errstate(invalid="ignore"):
        return np.argsort(comparable(x), kind="stable")


def check_sort(x, held):
    order = stable_order(x)
    assert_same(served(lambda backend, a: backend.sort(a), held), x[order])
    assert_same(served(lambda backend, a: [backend.argsort(a)], held), order)
    assert_same(served(lambda backend, a: backend.sort(a, a), held), (x[order], x[order]))
    assert_same(nbo.to_host(held), x)


def check_factorize(x, held, wanted, **options):
    def present(backend, array):
        found = backend.factorize(array, wanted, **options)
        assert type(found) is Factors
        assert [field is not None for field in found] == asked
        return [field for field in found if field is not None]

    asked = [getattr(wanted, name) for name in Factors._fields]
    values, *others = expected_unique(x, **options)
    every = values, *[field.astype(wanted.index_dtype) for field in others]
    assert_same(served(present, held), tuple(itertools.compress(every, asked)))


# The simulator takes its time over each byte of a key, and `unique` has it sort every dtype.
@pytest.mark.parametrize("dtype", ["?", "i2", "f2", BF16, "c8"], ids=str)
def test_sort_is_stable_and_keeps_bits(dtype, place):
    x = mixed_values(60, dtype, 12)
    check_sort(x, place(x.copy()))


@pytest.mark.parametrize("size", [0, 1])
@pytest.mark.parametrize("dtype", ["f2", "c8"])
def test_sort_of_next_to_nothing(size, dtype, place):
    x = np.ones(size, dtype)
    check_sort(x, place(x))


def test_payloads_of_any_dtype_and_stride(place):
    shapes = [("f2", -2), ("c16", 3), ("?", 1)]
    given = [mixed_values(40 * abs(step), dtype, 9)[::step] for dtype, step in shapes]
    held = given if place is nbo.to_host else map(hold, given)
    order = stable_order(given[0])
    got = served(lambda backend, *arrays: backend.sort(*arrays), *held)
    assert_same(got, tuple([array[order] for array in given]))


@pytest.mark.parametrize("sorted", [True, False])
def test_factorize_gives_what_is_wanted_and_no_more(sorted, place):
    x = mixed_values((5, 8), "f2", 6)
    for first, codes, counts, values in [*np.eye(4, dtype=bool).tolist(), [True] * 4]:
        wanted = Wanted(first, codes, counts, np.dtype("i4"), values)
        check_factorize(x, place(x), wanted, sorted=sorted, equal_nan=not counts)


@pytest.mark.parametrize("values", [True, False])
@pytest.mark.parametrize(("shape", "axis"), [((2, 20), 1), ((0, 2), 0), ((0,), None), ((), None)])
def test_factorize_slices_and_next_to_nothing(shape, axis, values, place):
    x = np.asarray(mixed_values(shape, "i1", 2))
    check_factorize(x, place(x), Wanted(True, True, True, values=values), axis=axis)


@pytest.mark.parametrize("sorted", [True, False])
def test_the_first_complex_nan_stands_for_all(sorted, place):
    x = np.array([complex(5, nan), 2, complex(nan, 3), complex(1, nan)], "c8")
    index = np.array([1, 0] if sorted else [0, 1])
    got = nbo.unique(place(x), return_index=True, sorted=sorted)
    assert_same(tuple(map(nbo.to_host, got)), (x[index], index))
    if sorted:
        assert_same(nbo.to_host(nbo.unique(place(x))), x[index])


class TestOnTheCpu:
    @pytest.mark.parametrize("dtype", EVERY, ids=str)
    @pytest.mark.parametrize("size", [300, 50_000])
    def test_every_dtype(self, dtype, size):
        x = mixed_values(size, dtype, 100)
        check_sort(x, x.copy())

    @given(arrays(st.integers(1, 700)))
    def test_buckets_of_a_few_keys(self, x):
        with forced("partition"), threads(3):
            check_sort(x, x.copy())

    @pytest.mark.parametrize("layout", LAYOUTS)
    @pytest.mark.parametrize("dtype", ["i2", "f8", "c8"])
    def test_layouts(self, layout, dtype):
        x = LAYOUTS[layout](mixed_values((60_000, 2), dtype, 3000))[:, 1]
        check_sort(x, x)

    @pytest.mark.parametrize("pattern", PATTERNS)
    def test_every_thread_gets_buckets_that_fit_in_cache(self, pattern):
        x = PATTERNS[pattern](np.random.default_rng(0))
        with threads(3), spy(bucket_scatter, "distribute") as scatters:
            check_sort(x, x.copy())
            assert scatters.call_count == 3
            _, _, sizes, tasks, _ = bucket_scatter.distribute(*scatters.call_args.args[:2])[0]
            assert len(tasks) > pool.width() or not sizes.any()
        assert sizes.max() < x.size // 3

    def test_strided_payloads_move_in_a_kernel(self):
        x = np.arange(40_000)[::-2]
        with spy(gather, "take_into") as kernel:
            assert_same(cpu.sort(x, x)[1], x[::-1].copy())
        assert kernel.called
