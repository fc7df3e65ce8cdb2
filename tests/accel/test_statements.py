"""A program's own statements: which come to us, and that nothing but the time changes."""

import contextlib
import gc
import textwrap
import tracemalloc
import weakref

import numpy as np
import pytest

from numbaops._calls import rehearsal
from numbaops._core import plans
from numbaops._cpu.compile import jit
from numbaops._cpu.indexing import thresholds
from numbaops.accel import _attempts, _profile
from numbaops.accel._declining import Declined
from numbaops.accel._numpy import ties
from numbaops.accel._statements import c_functions, evaluation, sites
from tests.accel.programs import assert_same, random_program, run

pytestmark = pytest.mark.draft_kernels


@pytest.fixture(autouse=True)
def small_arrays_reach_all_kernels(monkeypatch, threads):
    threads(2)
    monkeypatch.setattr(ties, "_ELEMENTS_PER_THREAD", 10)
    monkeypatch.setattr(ties, "_ELEMENTS_PER_BLOCK", 30)
    monkeypatch.setattr(thresholds, "FEWEST_PICKS", 0)
    monkeypatch.setattr(thresholds, "FEWEST_BYTES", 0)


@pytest.mark.parametrize(
    "source",
    [
        "x = np.where(a > 1, np.exp(-a) * 2, np.clip(c, 0.6, 0.9).astype(float))",
        "a[1:-1] = 0.5 * (a[:-2] + a[2:])",
        "z = np.arange(6); z[:] = z[::-1] * 2 + 1",
        "alias = a; a += b * 2 - 1",
        "x = np.sqrt(np.nanmean((c - b) ** 2, axis=0))",
        "x = (c - c.mean(0)) / c.std(axis=0, ddof=1)",
        "x = np.roll(a, 1, 0) - 2 * a",
        "x = np.multiply(c, c, dtype=a.dtype).sum(1, **{'keepdims': True})",
        "import types; s = types.SimpleNamespace(u=[a]); s.u[0] *= s.u[0] + len(a)",
        "x = [b * k + 1 for k in (2,)]",
        "x = a[a > 1]",
        "x = a[1:, row > 0]",
        "x = a[..., n[0]]",
        "a[..., mask] = np.nan",
        "a[::2, row > 0] = b[::2, :1]",
        "x = mask.nonzero()",
        "x = np.where(mask)",
        "x = np.flatnonzero(a > 1)",
        "x = a.take(n, axis=0)",
        "x = f.argmax(0)",
        "x = n.argsort(kind='stable')",
        "a.sort(0)",
        "x = n.cumsum()",
        "x = a.cumsum(1)",
        "x = np.add.reduce(a, 1)",
        "x = np.maximum.reduce(a)",
        "x = np.add.accumulate(n)",
        "x = np.bincount(n.ravel(), minlength=9)",
        "x = np.lexsort((row, n[0]))",
    ],
)
def test_what_a_site_takes(source, profile):
    run("", rewritten=True)
    before = profile.calls[_profile.STATEMENTS]
    assert assert_same(source)["error"] is None
    assert profile.calls[_profile.STATEMENTS] == 2 * before + 1, profile.reasons


@pytest.mark.parametrize(
    "source",
    [
        # Warnings and errors, and their order and places.
        "x = (a - a) / (\n    b - b) + np.log(\n    -a)",
        "a += 1 / (b - b) * 0",
        "x = a / (b - b) + missing",
        "def g():\n    y = a / (b - b) * y + 1\ng()",
        "x = a * 2 + b.T",
        "x = 1 if a * b > 2 else 3",
        "x = [1 for _ in row if not (a * b > 2 and 1)]",
        "n += a * 2",
        "x = n.astype('u1') * 2 + 300",
        "a.flags.writeable = False; a[:] = b * 2 + 1",
        "held = (a,); held[0] += b * 2",
        "with np.errstate(all='raise'): a[:] = 1 / (b - b) + 1",
        "import warnings; warnings.simplefilter('error'); a[:] = 1 / (b - b) + 1",
        "x = np.nanmean(a * np.nan + 1, axis=0) * 2",
        "x = (a[:0] * 2).mean() + a",
        "x = (a * 1j + 1).astype(float) * 2",
        "x = np.max(-(a - a) * row)",
        "x = a.sort() + a * 2",
        "x = a[n + 3]",
        "x = a[mask.T]",
        "n[mask] = np.nan",
        "x = a[1, row > 0], a[None, mask], a[n[0], 1:], a[..., row > 0, ...]",
        "x = np.add(a, b, a) * 2 + (b * 2).sum(0, None, row)",
        # The original runs after a warning, and reads the target by way of a computed operand.
        "b[0] = 0; a[:] = np.roll(a, 1, 0) / b + 1",
        "b[0] = 0; a[:] = (c - a.max()) / b",
        "b[0] = 0; a[:] = c * a[1, 1] / b + 1",
        "b[0] = 0; a[:] = c * a[1, 1, ...] / b + 1",
        "b[0] = np.nan\nwith np.errstate(all='ignore'): n[:] = b * n[1, 1] + 9",
        "k = 0; x = (a * 2, a / (b - b))[k] + a * 2",
        "x = a * b + len([a[n + 99]])",
        "p = np.broadcast_arrays(row, a[:1])[0]; p[:] = row * 2 + 1; p += p * 2; p.sort()",
        # Side effects, and objects that aren't plain arrays.
        "def g(): a[:] = 0; return 1\nx = a * 2 + g() + a * 3",
        "class P:\n    @property\n    def u(self): print(1); return a\np = P(); x = p.u * 2 + p.u",
        "class S:\n    u = a\n    def __setattr__(self, *x): print(1)\ns = S(); s.u += b * 2",
        "class D(dict):\n    def __missing__(self, k): print(k); return a\nd = D(); x = d[1] * 2",
        "m = np.ma.array(a, mask=mask); x = (m * 2 + b).sum(0); y = a.view(np.memmap) * 2 + 1",
        "exp = np.frompyfunc(print, 1, 1); x = len(exp(row) == row * 2)",
        "def sqrt(x): print(1); return x\nx = sqrt(a * 2) + 1",
        "class C:\n    def __init__(s): s.__u = a; s.v = s.__u * 2 + 1\nx = C().v",
        "cells = np.empty(2, object); cells[0] = c; k = 0; cells[k] = a * 2 + 1; x = cells[0]",
        "x = (a.astype(np.dtype(float, metadata={1: 2}))); x = (x * 2 + 1).dtype.metadata",
        "import sys, unittest.mock as m\nwith m.patch.dict(sys.modules, numpy=None): x = a * 2",
        "import unittest.mock as m\nwith m.patch('time.perf_counter', None): x = a * 2 + 1",
        # Layouts.
        "x, y, z = f * 2 + a, (f + 1) * f, (f * 2).sum(0) + np.roll(f, 1, 0) * a",
        # Scopes.
        "def g(p):\n    'Doc.'\n    q = p * 2; r = 1\n    return [*locals()]\nx = g(a), g.__doc__",
        "def g():\n    for k in range(2):\n        yield a * k + 1\nx = [*g()]",
        "x = [(y := a * 2 + 1), y * 2 + 1]",
        "for k in range(3):\n    if (a * k > 1).any(): break\n    def g(): return k",
    ],
)
def test_what_must_not_change(source):
    assert_same(source)


@pytest.mark.parametrize(
    ("statement", "arrays"),
    [
        ("big *= scale * 2", 0),
        ("big -= big[0] * 2", 0),
        ("big.sort()", 0),
        ("x = " + " + ".join(f"np.roll(big, {k}, 0)" for k in range(8)), 3),
    ],
)
def test_peak_memory_is_numpys(statement, arrays, monkeypatch):
    monkeypatch.setattr(evaluation, "SPARE_BYTES", 0)
    monkeypatch.setattr(c_functions, "SPARE_BYTES", 0)
    source = f"big, scale = np.ones((1000, 500)), 1.0\n{statement}\nx = big = None"
    run(source, rewritten=True)
    tracemalloc.start()
    try:
        run(source, rewritten=True)
        assert tracemalloc.get_traced_memory()[1] < (arrays + 1.5) * 4e6
    finally:
        tracemalloc.stop()


def test_a_target_may_be_another_mapping_of_an_operands_file(tmp_path):
    source = f"""
        np.arange(5000.0).tofile(path := {str(tmp_path / "data")!r})
        x, y = (np.asarray(np.memmap(path, float, "r+")) for _ in "xy")
        x[:] = y[::-1] * 2 + 1
        x = y = x.copy()
    """
    assert_same(source)


def test_out_may_be_one_of_a_list_of_arrays():
    source = "p, q = np.array([[np.nan, 1], [np.nan, 3]]); print(np.nanmean([p, q], 0, out=p)[1])"
    assert run(source, rewritten=False)["output"] == "2.0\n"


@pytest.mark.parametrize("is_rehearsed", [False, True])
def test_an_abandoned_attempt_frees_its_callers_arrays(is_rehearsed, monkeypatch):
    def abandon(array):
        with (
            contextlib.suppress(Declined),
            rehearsal.without_waiting(np.sort, [], {})
            if is_rehearsed
            else _attempts.attempt("label", is_exact=True),
        ):
            raise jit.NotCompiled
        return weakref.ref(array)

    monkeypatch.setattr(rehearsal, "post", lambda *_: None)
    gc.disable()
    try:
        reference = abandon(np.ones(3))
        assert reference() is None
    finally:
        gc.enable()


def test_gates_keep_metadata_and_read_broadcast_arrays_without_a_warning():
    source = """
        m = np.ones((50, 50), np.dtype(float, metadata={1: 2}))
        print(m.max(0).dtype.metadata, np.sum(a, where=np.broadcast_arrays(a[0] > 9, a)[0]))
    """
    got = run(source, rewritten=False)
    assert (got["output"], got["warnings"]) == ("{1: 2} 0.0\n", [])


@pytest.mark.parametrize("seed", range(30))
def test_random_programs(seed):
    assert_same(random_program(seed), min_size=50 if seed % 3 else 1)


def test_results_are_the_same_while_kernels_compile(monkeypatch):
    source = "x = np.exp(c - c.mean(0)) * 2; y = (c * c + 1).sum(0); a += b * 2; z = n.argmax(0)"
    want, address = run(source, rewritten=True), jit.address

    def only_if_waited_for(*kernel):
        if jit.has_alternative.get():
            raise jit.NotCompiled
        return address(*kernel)

    plans.forget()
    monkeypatch.setattr(jit, "address", only_if_waited_for)
    assert run(source, rewritten=True) == want


@pytest.mark.parametrize(
    "call",
    ["isclose(a, b)", "diff(a)", "average(a, 0, b)", "cov(a, aweights=b[0])", "nan_to_num(a)"],
)
def test_numpys_own_python_functions(call, profile):
    source = f"first = np.{call}; second = np.{call}"
    run("", rewritten=True)
    before = profile.calls[_profile.STATEMENTS]
    assert_same(source)
    assert profile.calls[_profile.STATEMENTS] > 2 * before or profile.calls["np.nan_to_num"]


def test_scalar_code_stops_asking_until_a_large_array_is_about(monkeypatch):
    source = """
        def twice(x):
            return 2 * x + 1
        for k in range(500):
            twice(k)
        print(len(asked))
        np.sum(a), twice(a)
    """
    attempt, asked = sites.Site.attempt, []
    monkeypatch.setattr(sites.Site, "attempt", lambda *x: asked.append(x[1:]) or attempt(*x))
    monkeypatch.setattr("builtins.asked", asked, raising=False)
    monkeypatch.setattr(sites, "_SECONDS_BETWEEN_RETRIES", 0)
    monkeypatch.setattr(sites, "_next_retry", 0)
    assert int(run(source, rewritten=True)["output"]) < 50
    assert type(asked[-1][0]) is np.ndarray


def test_no_array_is_kept_alive(monkeypatch):
    monkeypatch.setattr("builtins.ref", weakref.ref, raising=False)
    source = """
        x = a + 0; kept = ref(x)
        y = (x * 2 + 1).sum(0), x / (x - x) + 1, x[x > 1], x.argmax()
        del x
        print(kept() is None)
    """
    gc.disable()
    try:
        assert run(textwrap.dedent(source), rewritten=True)["output"] == "True\n"
    finally:
        gc.enable()
