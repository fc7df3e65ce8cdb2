"""A gate's plans: a call that repeats skips the checks, and nothing else about it changes."""

import contextlib
import functools
import signal
import warnings

import numpy as np
import pytest
from numpy import inf, nan

from numbaops import accel
from numbaops._calls import rehearsal
from numbaops._calls.routes import rules
from numbaops._cpu.compile import jit
from numbaops.accel import _declining, _gates
from numbaops.accel._numpy import calls, guards
from tests.accel.differential import assert_same, outcome
from tests.accel.test_numpy import X
from tests.support.route_comparison import ROUTES

pytestmark = pytest.mark.draft_kernels


@pytest.fixture
def checked(monkeypatch):
    """The names of the calls that were checked in full."""
    names, evaluate = [], calls.evaluate
    monkeypatch.setattr(calls, "evaluate", lambda *x: names.append(x[0]) or evaluate(*x))
    return names


def with_rows(value):
    x = X.copy("K")
    x[1:3] = value
    return x


@pytest.mark.parametrize(
    ("function", "value"),
    [
        (np.sum, 1e308),
        (np.sum, [inf, -inf] * 20),
        (np.ndarray.mean, 1e308),
        (np.nanmean, nan),
        (np.nanmedian, nan),
        (np.max, [-0.0, 0.0] * 20),
        (np.max, -nan),
        (np.nanargmax, nan),
        (np.argsort, 0),
        (np.cumsum, 1e308),
    ],
)
def test_a_repeat_still_looks_at_the_values(function, value, checked):
    options = {"kind": "stable"} if function is np.argsort else {}
    call = functools.partial(function, with_rows(value), 1, **options)
    want, wanted = outcome(call, contextlib.nullcontext())
    with accel.enabled(0):
        function(with_rows(1), 1, **options)
        got, found = outcome(call, contextlib.nullcontext())
    assert checked.count(function.__name__) == 1
    assert_same(got, want, 0 if function is np.max else 1e-12)
    assert found == wanted


@pytest.mark.parametrize(
    ("planned", "other"),
    [
        ({"axis": 1}, {"axis": True}),
        ({"axis": (0, 1)}, {"axis": (0, True)}),
        ({"axis": 1, "keepdims": 1}, {"axis": 1, "keepdims": 1.0}),
        ({"axis": 1}, {"axis": ([1],)}),
    ],
)
def test_equal_options_of_other_types_have_no_plan(planned, other):
    with accel.enabled(0):
        np.sum(X, **planned)
        with pytest.raises(TypeError):
            np.sum(X, **other)


def test_a_repeat_heeds_errstate_and_leaves_it_as_it_was(monkeypatch):
    answered, total, before = [], guards.total, np.geterr()
    monkeypatch.setattr(guards, "total", lambda *x: answered.append(1) or total(*x))
    with accel.enabled(0):
        X.sum(1), X.sum(1)
        assert (len(answered), np.geterr()) == (2, before)
        with np.errstate(under="warn"):
            X.sum(1)
        assert len(answered) == 2
        with np.errstate(all="ignore"), warnings.catch_warnings(action="error"):
            assert with_rows(1e308).sum(1)[1] == inf
        assert len(answered) == 3


def test_only_exact_answers_pause_after_they_are_declined(monkeypatch):
    attempts = []

    def declining(name, given):
        attempts.append(name)
        raise _declining.Declined("no")

    monkeypatch.setattr(guards, "extreme", declining)
    monkeypatch.setattr(guards, "total", declining)
    monkeypatch.setattr(_declining, "perf_counter", functools.partial(next, iter(range(1, 999))))
    monkeypatch.setattr(_gates, "perf_counter", float)
    with accel.enabled(0):
        for _ in range(100):
            X.max(1), X.sum(1)
    assert attempts.count("sum") == 100
    assert 5 < attempts.count("max") < 30


def test_a_quick_exact_call_waits_for_its_layout_to_recur(checked, monkeypatch):
    with accel.enabled(X.size // _declining.LEAST_PASSES):
        X.max(1), X.sum(1)
        assert checked == ["sum"]
        X.max(1)
        assert checked == ["sum", "max"]
        monkeypatch.setattr(_gates, "_PASSES_TO_PLAN", _declining.LEAST_PASSES)
        np.max(X, 1)
        assert checked == ["sum", "max", "max"]


@pytest.mark.parametrize("function", [np.argmax, np.sort, np.unique, np.zeros_like])
def test_a_call_that_would_be_routed_back_stays(function, profile):
    with accel.enabled(0), rules.only(ROUTES):
        function(X)
        np.unique(np.arange(9))
    assert list(profile.reasons[f"np.{function.__name__}"]) == [_declining.AS_QUICK]
    assert profile.calls == {"np.unique": 1}


def test_a_repeat_passes_on_a_signal_but_not_a_missing_kernel(monkeypatch):
    def handler(number, frame):
        raise ValueError("from the handler")

    def missing(*arguments, **options):
        raise jit.NotCompiled

    posted, want = [], X.max(1)
    monkeypatch.setattr(rehearsal, "post", lambda *call: posted.append(call[1]))
    before = signal.signal(signal.SIGINT, handler)
    try:
        with accel.enabled(0):
            X.max(1)
            monkeypatch.setattr(guards, "call_kernel", missing)
            assert_same(X.max(1), want, 0)
            assert posted == [["max"]]
            X.sum(1)
            monkeypatch.setattr(guards, "public_function", lambda name: signal.raise_signal(2))
            with pytest.raises(ValueError, match="from the handler"):
                X.sum(1)
    finally:
        signal.signal(signal.SIGINT, before)
