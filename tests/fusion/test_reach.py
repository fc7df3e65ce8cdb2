"""Which arrays a fused function defers, which code gets real ones, and what it keeps in memory."""

import contextlib
import dataclasses
import io
import itertools
import logging
import operator
import pathlib
import sys
import tracemalloc
import warnings

import numpy as np
import pytest

import numbaops as nbo
from numbaops._fusion import running
from numbaops._fusion.reachability import Survey
from tests.fusion.comparison import assert_unchanged_by_fuse, described, kernels

pytestmark = [pytest.mark.draft_kernels, pytest.mark.usefixtures("default_filters")]

WEIGHTS = np.arange(24.0).reshape(4, 6)
LOGGER = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Model:
    path: pathlib.Path
    rng: np.random.Generator

    def loss(self, x):
        return (x * self.rng.random(x.shape)).sum()


def table():
    return np.arange(24.0).reshape(4, 6) - 3


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * WEIGHTS).sum(),
        Model(pathlib.Path(), np.random.default_rng(0)).loss,
        lambda x: np.sum(x * np.clip(np.eye(4, 6), 0, 1), axis=None),
        lambda x: (LOGGER.debug("called"), np.sum(x * WEIGHTS))[1],
        lambda x: (np.asarray(np.asarray(x) * np.random.default_rng(0).random(x.shape))).sum(),
    ],
)
def test_plain_operands_wait_if_nothing_can_write_to_them(function):
    assert kernels(function, table()) == ["kernel: sum of multiply(a0, a1) on float64[4, 6]"]


@pytest.mark.parametrize(
    "write", [np.negative, operator.iadd, np.copyto, np.ndarray.__iadd__, lambda a, b: a.sort(0)]
)
def test_a_function_that_is_passed_in_may_write(write):
    def function(x):
        plain = table()[::-1]
        product = x * plain
        write(plain, plain * 2 if write is np.copyto else plain)
        return product

    assert np.array_equal(nbo.fuse(function)(table()), table() * table()[::-1])


@pytest.mark.parametrize(
    "use", [memoryview, bytes, b"".join, io.BytesIO().write, np.frombuffer, np.random.default_rng]
)
def test_a_function_that_is_passed_in_may_need_a_real_array(use):
    function = nbo.fuse(lambda x, use: use([x] if use.__name__ == "join" else x))
    assert type(function(np.arange(3), use)) is type(function.__wrapped__(np.arange(3), use))


def test_every_function_of_numpy_takes_a_deferred_array_or_is_known_not_to():
    left_out = ("test", "info", "show_", "set", "save", "load", "memmap", "fromfile", "seed")
    names = [
        f"{module.__name__}.{name}"
        for module in (np, np.random, np.lib.array_utils, np.lib.stride_tricks)
        for name, value in vars(module).items()
        if callable(value) and not name.startswith(("_", *left_out))
        if type(value) not in (np.ufunc, type(np.sum))
    ]
    tried = 0
    for name, arguments in itertools.product(names, ("x", "x, x")):
        function = eval(f"lambda x: {name}({arguments})", {"numpy": np})
        with warnings.catch_warnings(action="ignore"):
            with contextlib.suppress(Exception):
                function(np.array([1, 2]))
                tried += 1
                function = nbo.fuse(function)
            if hasattr(function, "explain"):
                function(np.array([1, 2]))
    assert tried > 100


def test_arrays_in_lists_and_dicts_are_fused_and_the_containers_keep_their_meaning():
    def function(terms, options):
        options["last"] = total = terms[0] * options["scale"][0] + terms[1]
        terms.append(total * 2)
        return terms, total

    terms, options = [table(), table()], {"scale": [table()]}
    assert len(kernels(function, terms.copy(), options.copy())) == 2
    assert_unchanged_by_fuse(function, terms, options)
    assert nbo.fuse(function)(terms, options)[0] is terms
    assert nbo.fuse(lambda a, b: a is b is not None)(terms, terms)
    assert nbo.fuse(lambda own: (own.append(1), len(terms))[1])(terms) == 4
    terms.append(terms)
    assert nbo.fuse(lambda own: own[-1] is own)(terms)


def test_memory_maps_are_fused_and_two_of_one_file_overlap(tmp_path):
    def shifted(first, second):
        doubled = first * 2
        second[1:] = first[:-1] + 1
        return doubled, first.astype(np.float32), first[1:], isinstance(first, np.memmap)

    def maps():
        table().tofile(tmp_path / "table")
        return [np.memmap(tmp_path / "table", float, shape=(4, 6)) for _ in range(2)]

    assert len(kernels(shifted, *maps())) == 3
    doubled, narrow, part, is_map = nbo.fuse(shifted)(*maps())
    assert described(doubled) == described(table() * 2)
    assert (type(narrow), type(part), is_map) == (np.memmap, np.memmap, True)
    assert np.array_equal(part, table()[:-1] + 1)
    assert nbo.fuse(lambda x: x.filename)(maps()[0]) == tmp_path / "table"


def update(u, v):
    u += 0.5 * u * v


def assignment(u, v):
    u[1:] = u[1:] * v[1:] + 1


def difference(u, v):
    flux = u * v
    return (flux[1:] > flux[:-1]).sum()


def into_a_new_array(u, v):
    new = np.zeros(u.shape)
    new[1:] = u[1:] * v[1:]
    return new


def into_a_plain_array(u, v):
    total = np.eye(*u.shape)
    total += u * v
    return total


@pytest.mark.parametrize(
    ("function", "results"),
    [(update, 0), (assignment, 0), (difference, 0), (into_a_new_array, 1), (into_a_plain_array, 1)],
)
def test_no_temporary_is_made(function, results, monkeypatch):
    monkeypatch.setattr(running, "_BYTES_PER_THREAD", 1 << 13)
    u, v = np.random.default_rng(0).random((2, 300, 1000))
    assert_unchanged_by_fuse(function, u, v)
    tracemalloc.start()
    try:
        nbo.fuse(function)(u, v)
        assert tracemalloc.get_traced_memory()[1] < u.nbytes * (results + 0.5)
    finally:
        tracemalloc.stop()


def test_a_function_that_converts_arrays_still_has_its_globals():
    def counting(x):
        global calls
        calls = np.asarray(x).size

    nbo.fuse(counting)(table())
    assert globals().pop("calls") == 24
    assert nbo.fuse(lambda x: (np.asarray(x), np))(table())[1] is np
    assert nbo.fuse(lambda x: (np.asarray(x), np.ones))(table())[1] is np.ones
    assert nbo.fuse(lambda x: (np.asarray(x), lambda: np))(table())[1].__globals__ is globals()


def test_a_level_of_recursion_takes_one_more_frame_as_with_any_decorator():
    @nbo.fuse
    def count_down(x, depth):
        return count_down(np.require(x), depth - 1) if depth else x

    x = table()
    assert count_down(x, sys.getrecursionlimit() * 2 // 5) is x


def test_the_code_near_a_long_list_is_still_searched():
    def helper(x):
        return memoryview(x)

    history = [[k] for k in range(5000)]
    assert Survey(lambda x: (history, helper(x), history), ()).obstacle == "memoryview"
