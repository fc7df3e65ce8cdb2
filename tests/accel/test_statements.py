"""A program's own statements: which come to us, and that nothing but the time changes."""

import ast
import contextlib
import gc
import math
import os
import textwrap
import tracemalloc
import weakref

import numpy as np
import pytest

import numbaops as nbo
from numbaops._calls import rehearsal
from numbaops._calls.routes import blocks
from numbaops._core import plans
from numbaops._cpu.compile import jit
from numbaops._cpu.indexing import thresholds
from numbaops.accel import _attempts, _profile
from numbaops.accel._declining import COMPILING, Declined
from numbaops.accel._statements import c_functions, evaluation, operands, rewriting, sites
from tests.accel.programs import assert_same, random_program, run

pytestmark = pytest.mark.draft_kernels


@pytest.fixture(autouse=True)
def small_arrays_reach_all_kernels(monkeypatch, threads):
    threads(2)
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 10)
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
        "x = np.argwhere(mask)",
        "x = a.take(n, axis=0)",
        "x = f.argmax(0)",
        "x = n.argsort(kind='stable')",
        "a.sort(0)",
        "x = np.maximum.reduce(a)",
        "x = np.fmin.reduce(a - b, 1)",
        "x = np.maximum.accumulate(n, 1)",
        "a[2, 3] = np.nan; x = np.minimum.accumulate(a)",
        "a[0] = np.nan; x = np.fmax.accumulate(a)",
        "x = np.exp(np.cumsum(n * 2 - 5, axis=1) * 0.5) + 1",
        "n += mask",
        "a /= row",
        "c -= c.mean(0)",
        "f *= row * 2",
        "x = (lambda p: p * b + 1)(a)",
        "m = a.view(np.memmap); x = (m[1:].astype('f4') - m.mean(0)) * 2",
        "m = a.view(np.memmap); m[1:] = b[1:] * 2 + 1",
        "m = a.view(np.memmap); x = m[mask]",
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
        "x = (lambda: a / (b - b) + missing)()",
        "def g():\n    h = lambda: a / (b - b) + y\n    h()\n    y = 1\ng()",
        "m = a.view(np.memmap); x, y, z = m.astype('f4'), (m * 2).astype(int), f * 2 + m",
        # Updates by NumPy's loop on threads.
        "a[0], a[5], b[:2], b[4] = 0, 1e308, 0, 0; b[5] /= 9; a /= (\n    b)",
        "a[3] = 1e300; c += a; n //= n[0] * 0",
        "c *= 1e300",
        "u = n.astype('u1'); u *= 300",
        "n *= a",
        "a -= a[0]; a += a[::-1]; a += b.T",
        "import warnings; warnings.simplefilter('error'); a /= n",
        # Calls that get a gate.
        "x = (a * 0 + 1e308\n    ).cumsum(0), np.multiply.reduce(\n    a * 1e200)",
        "x = (a\n    .cumsum(axis=9))",
        "x = np.add.accumulate(a, axis=None)",
        "x = np.add.reduce(a, keepdims=None)",
        "x = np.bincount(n.ravel() - 1, a.ravel())",
        "x = np.bincount(n[0], a[0] * 1j)",
        "class C:\n    cumsum = 3\nx = C().cumsum(print(1))",
        "x = np.ma.array(n).cumsum(), a.cumsum(*[0]), (lambda op: op.reduce(c * 2))(np.add)",
        "x = (a * 1e308 / 2).mean()",
        # Layouts.
        "x, y, z = f * 2 + a, (f + 1) * f, (f * 2).sum(0) + np.roll(f, 1, 0) * a",
        # Scopes.
        "if False:\n    def g(p): return p * 2 + p.cumsum()\nx = a * b + a",
        "class C:\n def cumsum(s): s.k -= 1; return s.k and s.cumsum()\n k = 700\nC().cumsum()",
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


@pytest.mark.parametrize("seed", range(int(os.environ.get("NUMBAOPS_TEST_PROGRAMS", "30"))))
def test_random_programs(seed, tmp_path):
    source = random_program(seed, tmp_path / "mapped")
    found = assert_same(source, min_size=50 if seed % 3 else 1, has_gates=False)
    assert found["error"] is None


@pytest.mark.parametrize(
    ("call", "twin"),
    [
        ("{}.cumsum()", "np.cumsum({})"),
        ("{}.cumprod(1)", "np.cumprod({}, 1)"),
        ("np.add.reduce({})", "np.sum({}, 0)"),
        ("np.add.accumulate({}, axis=1)", "np.cumsum({}, 1)"),
        (
            "np.bincount(n.ravel(), ({}.astype(float) / 7).ravel())",
            "nbo.bincount(n.ravel(), ({}.astype(float) / 7).ravel())",
        ),
    ],
)
def test_c_functions_round_as_their_twins_whether_or_not_a_site_is_on(call, twin, monkeypatch):
    monkeypatch.setattr("builtins.nbo", nbo, raising=False)
    source = """
        n = np.zeros((30, 30), int); c = rng.random((30, 30), "f4") + 0.5
        def total(data):
            return {} + 0
        first = total(c)
        for _ in range(99):
            n, kept = n[:1, :2], n
            total(c[:1, :2]); n = kept
        print(first.tobytes() == total(c).tobytes(), first.tobytes())
    """
    monkeypatch.setattr(sites, "_next_retry", math.inf)
    ours, numpys, twins = (
        run(source.format(x.format("(data * 1)")), rewritten=y, min_size=500)["output"]
        for x, y in ((call, True), (call, False), (twin, False))
    )
    assert ours.startswith("True")
    assert ours == twins != numpys


@pytest.mark.parametrize(
    "change",
    [
        "",
        "p = b",
        "q = a",
        "p = c",
        "p = p[::-1]",
        "k = 1j",
        "k = row",
        "op = np.sqrt",
        "op = print",
        "p = p.astype(np.dtype(float, metadata={1: 2}))",
        "t = p",
        "t = q[::-1]",
        "q = q * 0",
    ],
)
def test_a_statement_in_a_loop_notices_other_operands(change):
    source = f"""
        p, q, t, k, op, found = a, a, b.copy(), 2, np.negative, []
        for turn in range(3):
            x = op(p) * k / q
            found += [x, x.dtype.metadata]
            t[:] = op(p) * k / q
            t += op(p) * k / q
            {change}
    """
    assert_same(source)


def test_a_statement_in_a_loop_is_read_only_once(monkeypatch):
    source = """
        for turn in range(5):
            x = a * a + np.exp(b)
            x[1:] = a[1:] * turn
            x += a[0] * b
    """
    read, reads = operands.read, []
    monkeypatch.setattr(operands, "read", lambda *x: reads.append(x[0][0]) or read(*x))
    assert_same(source)
    assert reads[-3:] == ["operator", "assign", "update"]
    assert reads.count("assign") == 1


@pytest.mark.parametrize(
    ("body", "has_sites"),
    [
        ("s = 0\n for i in range(p): s += i * i; p[i] = s % len(p)", False),
        ("s = 0.0\n for k, x in enumerate(p): s += x; p[k + 1] = 0", False),
        ("return [i * i + 1 for i in range(p)]", False),
        ("s = 0\n for x in p: s = s * 2 + 1; s = x", True),
        ("i = 0\n return [i * i + 1 for i in p]", True),
        ("p = p * 2 + 1", True),
    ],
)
def test_arithmetic_on_known_numbers_gets_no_site(body, has_sites):
    rewriter = rewriting.Rewriter()
    rewriter.scope(ast.parse(f"def f(p):\n {body}"))
    assert bool(rewriter.table) == has_sites


@pytest.mark.parametrize("is_costly", [False, True])
def test_results_are_the_same_while_kernels_compile(is_costly, profile, monkeypatch):
    source = "x = np.exp(c - c.mean(0)) * 2; y = (c * c + 1).sum(0); a += b * 2; z = n.argmax(0)"
    want, address = run(source, rewritten=True), jit.address

    def only_if_waited_for(*kernel):
        if jit.has_alternative.get():
            raise jit.NotCompiled
        return address(*kernel)

    plans.forget()
    monkeypatch.setattr(jit, "address", only_if_waited_for)
    monkeypatch.setattr(sites, "_PASSES_TO_DRAFT", 0 if is_costly else math.inf)
    assert run(source, rewritten=True) == want
    assert (COMPILING in profile.reasons[_profile.STATEMENTS]) != is_costly


@pytest.mark.parametrize(
    "call",
    ["isclose(a, b)", "diff(a)", "average(a, 0, b)", "nan_to_num(a)"],
)
def test_numpys_own_python_functions(call, profile):
    source = f"first = np.{call}; second = np.{call}"
    run("", rewritten=True)
    before = profile.calls[_profile.STATEMENTS]
    assert_same(source)
    assert profile.calls[_profile.STATEMENTS] > 2 * before or profile.calls["np.nan_to_num"]


@pytest.mark.parametrize(
    ("call", "is_ours"),
    [
        ("cov(a[:3])", True),
        ("corrcoef(c[0], n[1])", True),
        ("cov(a.T[:, :2], n[0], rowvar=False, bias=True)", True),
        ("cov(row, ddof=3)", True),
        ("linalg.norm(a, axis=1)", True),
        ("linalg.norm(a - b, 1, 0, keepdims=True)", True),
        ("cov(a.T)", True),
        ("corrcoef(c, rowvar=False)", True),
        ("cov(mask, ddof=0)", True),
        ("cov(a, b)", False),
        ("cov(row, ddof=20)", False),
        ("cov(row * 1e200)", False),
        ("cov(np.where(mask, a, np.nan)[:2])", False),
        ("cov(a, aweights=b[0])", False),
        ("corrcoef(row, row * 0)", True),
        ("linalg.norm(a * 1e200, axis=0)", False),
        ("linalg.norm(f, 3, axis=0)", False),
    ],
)
def test_covariances_and_norms(call, is_ours, profile, monkeypatch):
    monkeypatch.setattr("builtins.found", found := [], raising=False)
    assert_same(f"found.append(np.{call})")
    want, got = found
    assert (type(got), got.shape, got.strides) == (type(want), want.shape, want.strides)
    np.testing.assert_allclose(got, want, 1e-12, strict=True)
    assert profile.calls["np.cov"] + profile.calls["np.linalg.norm"] == is_ours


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


def test_an_update_is_not_repeated_if_showing_its_warning_raises():
    assert_same("""
        import contextlib, warnings
        def show(*_): raise RecursionError
        warnings.showwarning, big, one = show, np.array([1e308, 1.0] * 20), np.full(40, 2.0)
        with contextlib.suppress(RecursionError):
            big *= one
    """)
