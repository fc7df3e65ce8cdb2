"""A first run, in which NumPy and drafts answer, has the bits of every later one."""

import hashlib
import pickle
import sys
from unittest import mock

import numpy as np
import pytest

import numbaops as nbo
from numbaops._calls import rehearsal
from numbaops._calls.routes import rules
from numbaops._core import plans
from numbaops._cpu.compile import background, jit
from tests.runtime.test_background import compilers, until
from tests.support.processes import finish, linux, start
from tests.support.route_comparison import ROUTES, bits

RNG = np.random.default_rng(0)
NANS = np.array([0x7FF8 << 48, 0xFFF8 << 48, (0x7FF8 << 48) + 9], np.uint64).view(np.float64)
# Ties, and zeros and NaNs of several bit patterns.
TIED = RNG.choice([*NANS, -0.0, 0.0, *np.arange(-20.0, 20)], (3000, 7))
IDS = RNG.integers(2**40, size=50)[RNG.integers(50, size=5000)]

# Each is beyond the limit of its route, but for the sort, whose route has a kernel of its own.
CALLS = [
    lambda: nbo.sort(TIED, axis=0),
    lambda: nbo.unique(TIED[:700], return_inverse=True, return_counts=True),
    lambda: nbo.isin(IDS, IDS[:20]),
    lambda: nbo.nanargmax(TIED, axis=0),
    lambda: nbo.nanmax(TIED, axis=0),
    lambda: nbo.nancount(TIED, axis=0),
    # NumPy can't answer these two: the first for its zeros, and the second for its rounding.
    lambda: nbo.nanmax(np.where(TIED > 0, -1, TIED), axis=0),
    lambda: nbo.nanstd(TIED, axis=0),
]


def report():
    """Make the calls, and print a digest of each result, and whether any kernel was missing."""
    with (
        rules.only(ROUTES),
        mock.patch.object(background, "request", wraps=background.request) as m,
    ):
        print(*[hashlib.sha256(repr(bits(call())).encode()).hexdigest() for call in CALLS])
    print(m.called)


@linux
def test_a_cold_a_half_filled_and_a_warm_run_agree(tmp_path):
    def run(then=""):
        code = f"""
            import importlib; importlib.reload(nbo._calls.routes.rules)
            from tests.calls.test_first_run import *
            report()
            {then}
        """
        process = start(code, NUMBAOPS_CACHE_DIR=tmp_path, NUMBAOPS_BACKGROUND_COMPILE=1)
        return finish(process).splitlines()

    # The compiler serves requests in order, so the rehearsals are over when this one is.
    wait = "nbo.prod(np.ones(3, 'u2')); until(lambda: not background._awaited)"
    cold, was_missing = run(wait)
    assert was_missing == "True"
    until(lambda: not compilers(tmp_path))
    assert run("assert 'numba' not in sys.modules") == [cold, "False"]
    for file in sorted(tmp_path.glob("*.kernel"))[::2]:
        file.unlink()
    assert run() == [cold, "True"]
    until(lambda: not compilers(tmp_path))


@pytest.fixture
def compiling(monkeypatch):
    """No kernel is ready, and asking for a draft fails. Gives the rehearsals that are posted."""

    def address(*recipe):
        raise jit.NotCompiled if jit.has_alternative.get() else TimeoutError("waits for a draft")

    posted = []
    monkeypatch.setattr(jit, "address", address)
    monkeypatch.setattr(rehearsal, "_posted", set())
    monkeypatch.setattr(background, "suggest", lambda *request: posted.append(request))
    with rules.only(ROUTES):
        yield posted


def test_numpy_stands_in_under_strict_and_leaves_no_plan(compiling):
    for _ in range(2):
        np.testing.assert_array_equal(nbo.argsort(IDS), np.argsort(IDS, stable=True))
    assert len(compiling) == 1
    assert not any(key[0] is nbo.argsort.__globals__["ARGSORT"] for key in plans.table)


def test_a_sort_restores_zeros_and_nans_without_its_kernel(compiling):
    for a, axis in [(TIED, 0), (TIED.T, None), (TIED.T[:, :2000].astype("f4"), 1)]:
        assert nbo.sort(a, axis).tobytes() == np.sort(a, axis, stable=True).tobytes()


@pytest.mark.parametrize(
    "call",
    [
        lambda: nbo.isnan(x := np.zeros(1 << 18), out=x.view(bool)[::8]),
        lambda: nbo.argmax(TIED, 1, out=np.empty(len(TIED), np.intp)),
        lambda: nbo.argsort(np.broadcast_to(IDS, (10_000, IDS.size))),
        lambda: nbo.nansum(TIED),
    ],
    ids=["in place", "out", "too slow", "rounds"],
)
def test_otherwise_a_call_waits_for_a_draft(call, compiling):
    with pytest.raises(TimeoutError):
        call()


def test_a_caller_with_its_own_alternative_hears_of_the_miss(compiling):
    with rehearsal.without_waiting(np.argsort, [IDS], {}):
        nbo.argsort(IDS)
        pytest.fail("the block went on")
    assert [request[1] for request in compiling] == [np.argsort]


def record(*arguments, **keywords):
    record.seen = arguments, keywords


def test_a_rehearsal_has_the_kind_of_each_array_and_none_of_its_values(compiling, threads):
    table = np.broadcast_to(TIED[:, :1], (3000, 3000)).copy("F")
    edges, keys = [1234.5, 2345.5, 3456.5], (IDS, np.sort(IDS)[::-1])
    rehearsal.post(record, [table, edges], {"keys": keys, "axis": 1})
    ((rehearse, *description),) = compiling
    content = pickle.dumps(description)
    assert len(content) < 1000
    assert not any(pickle.dumps(x)[-9:-2] in content for x in [*edges, *IDS[:50].tolist()])

    rehearse(*pickle.loads(content))
    (own, own_edges), options = record.seen
    assert own.flags.f_contiguous
    assert np.isnan(own).any()
    assert 1 << 21 < own.size <= 1 << 22
    assert (np.diff(own_edges) > 0).tolist() == [True, True]
    ids, falling = options["keys"]
    assert (options["axis"], ids.dtype, ids.shape) == (1, IDS.dtype, IDS.shape)
    assert (len({*ids}), int(np.ptp(ids)).bit_length()) == (64, 40)
    assert (np.diff(falling) <= 0).all()


def test_what_cannot_be_described_is_not_rehearsed(compiling):
    for argument in (np.array([None]), {"a": 1}, sys):
        rehearsal.post(record, [argument], {})
    assert not compiling
