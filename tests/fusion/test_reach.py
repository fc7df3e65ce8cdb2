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
import weakref

import numpy as np
import pytest
from numpy import ndarray as Array

import numbaops as nbo
from numbaops._fusion import calls, running
from numbaops._fusion import function as fusing
from numbaops._fusion.reachability import Survey
from numbaops._fusion.recording import Recording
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


def test_captured_arrays_are_fused_like_arguments_even_where_the_function_writes():
    def step(u):
        u += 2 * WEIGHTS * u
        held[1:] = held[1:] * u[1:] + 1

    held, u = table(), table()
    assert [line.partition(", stored ")[2] for line in kernels(step, u)] == ["(assigned)"] * 2
    assert np.array_equal(u, table() + 2 * WEIGHTS * table())
    assert np.array_equal(held[1:], (table() * u + 1)[1:])
    assert nbo.fuse(lambda: (WEIGHTS * 2, WEIGHTS))()[1] is WEIGHTS


def test_a_captured_array_that_other_code_has_too_is_read_at_once():
    def clear():
        held[...] = 0

    def replace():
        nonlocal held
        held = table() + 1

    def assigning():
        nonlocal held
        held = held * 2

    @nbo.fuse
    def recursive(depth):
        doubled = held * 2
        if depth:
            recursive(depth - 1)
        else:
            held[...] = 0
        return doubled

    clearing = nbo.fuse(lambda _: (held * 2, clear())[0])
    for function in (clearing, recursive):
        held = table()
        assert np.array_equal(function(1), table() * 2)
    assert np.array_equal(nbo.fuse(lambda: (replace(), held * 2)[1])(), table() * 2 + 2)
    nbo.fuse(assigning)()
    assert described(held) == described(table() * 2 + 2)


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

    def reopening(x):
        doubled = x * 2
        np.memmap(x.filename, float)[:] = 0
        return doubled

    assert np.array_equal(nbo.fuse(reopening)(maps()[0]), table() * 2)
    update = nbo.fuse(lambda x: operator.iadd(x.astype(int).astype(float), x * 2))
    assert type(update(maps()[0])) is np.memmap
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
        global counted
        counted = np.asarray(x).size

    nbo.fuse(counting)(table())
    assert globals().pop("counted") == 24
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


def test_the_class_of_arrays_needs_real_ones_under_any_name_unless_it_is_used_as_a_type():
    def checking(x):
        def doubled(y: Array | np.ndarray) -> np.ndarray:
            return y * 2

        is_array = isinstance(x, (Array, np.ndarray)) and getattr(x, "ndim", 0)
        return doubled(x.view(np.ndarray)) * is_array

    assert kernels(checking, table())
    assert_unchanged_by_fuse(lambda x: Array(3, float, x * 2), table())
    assert_unchanged_by_fuse(lambda x, make: make.copy(x * 2), table(), Array)


@pytest.mark.parametrize("smallest_size", [1, 1000])
def test_an_argument_keeps_its_identity_for_code_that_asks(smallest_size, monkeypatch):
    monkeypatch.setattr(calls, "smallest_size", smallest_size)
    is_weights, key_of = nbo.fuse(lambda x: x is WEIGHTS), nbo.fuse(lambda x: id(x))
    assert [is_weights(x) for x in (table(), WEIGHTS, WEIGHTS)] == [False, True, True]
    assert key_of(WEIGHTS) == id(WEIGHTS)


def test_a_module_that_is_imported_during_the_call_gets_real_arrays(tmp_path, monkeypatch):
    def importing(x):
        import late_helper

        return late_helper.size(x * 2)

    (tmp_path / "late_helper.py").write_text("def size(x): return memoryview(x).nbytes")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        assert nbo.fuse(importing)(table()) == table().nbytes
    finally:
        sys.modules.pop("late_helper", None)


def test_what_another_thread_adds_to_a_list_or_a_dict_is_kept():
    named, listed = {"a": table(), "b": 1, "c": 2}, [table(), 1]
    call = nbo.fuse(lambda named, listed: (named.update(b=3, d=named.pop("c")), listed.append(4)))

    def meanwhile(frame, event, _):
        if event == "return" and frame.f_code is call.__wrapped__.__code__:
            named.update(a=5, e=6)
            listed[1:] = 7, 8

    sys.setprofile(meanwhile)
    try:
        call(named, listed)
    finally:
        sys.setprofile(None)
    assert (named, listed[1:]) == ({"a": 5, "b": 3, "d": 2, "e": 6}, [7, 8, 4])
    nbo.fuse(lambda d: d.update(a=d.pop("a")))(named := {"a": table(), "b": 1})
    assert [*named] == ["b", "a"]


def activate(x):
    return x + 1


class Layer:
    def __init__(self):
        self.weights, self.steps, self.hooks = table(), 0, []

    def finish(self, x):
        return x

    @nbo.fuse
    def forward(self, x, terms):
        self.steps += 1
        self.weights = self.weights * 0.5
        return [hook(x) for hook in self.hooks], self.finish(activate(x * self.weights + terms[0]))


def test_small_calls_get_real_arrays_once_it_is_plain_that_nothing_is_fused(monkeypatch):
    monkeypatch.setattr(calls, "smallest_size", 64)
    recordings = []
    monkeypatch.setattr(fusing, "Recording", lambda *x: recordings.append(1) or Recording(*x))

    def is_deferred(function, size):
        for _ in range(4):
            recordings.clear()
            function(np.ones(size))
        return bool(recordings)

    outer = nbo.fuse(lambda x: x[:, None] * x)
    assert [is_deferred(outer, size) for size in (3, 10, 3)] == [False, True, False]
    assert is_deferred(nbo.fuse(lambda x: x.sum() if x[0] < 0 else x), 3)
    assert is_deferred(nbo.fuse(lambda x, total=np.sum: total(x)), 3)


def test_a_function_can_be_sent_to_another_process_after_small_calls(monkeypatch):
    cloudpickle = pytest.importorskip("cloudpickle")
    monkeypatch.setattr(calls, "smallest_size", 64)
    fused = nbo.fuse(eval("lambda x: x * k", {"k": 2, "unpicklable": sys._getframe()}))
    assert np.array_equal(fused(table()), cloudpickle.loads(cloudpickle.dumps(fused))(table()))


def test_a_search_finds_an_array_by_its_identity():
    listed = [WEIGHTS]
    assert nbo.fuse(lambda x: x in listed)(WEIGHTS)
    assert nbo.fuse(lambda: listed.index(WEIGHTS))() == 0


def test_an_array_can_be_formatted_as_bytes():
    assert_unchanged_by_fuse(lambda x: b"%b" % (x * 2), table())


def test_small_calls_are_surveyed_only_if_they_reach_new_code(monkeypatch):
    monkeypatch.setattr(calls, "smallest_size", 1000)
    surveys = []
    monkeypatch.setattr(fusing, "Survey", lambda *args: surveys.append(1) or Survey(*args))

    def is_settled():
        for _ in range(8):
            surveys.clear()
            Layer().forward(table(), [table()])
        return not surveys

    for owner, name in [(sys.modules[__name__], "activate"), (Layer, "finish")]:
        assert is_settled()
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, staticmethod(memoryview))
            assert type(Layer().forward(table(), [table()])[1]) is memoryview
    assert is_settled()
    layer = Layer()
    layer.forward(table(), [table()])
    watched, layer = weakref.ref(layer), Layer()
    assert watched() is None
    layer.hooks.append(memoryview)
    assert type(layer.forward(table(), [table()])[0][0]) is memoryview
