"""The methods that only many threads take. They must give the bits that one thread gives."""

import numpy as np
import pytest

import numbaops as nbo
from benchmarks import scaling
from numbaops._core.factors import Wanted
from numbaops._cpu import scans
from numbaops._cpu.factorize import cardinality
from numbaops._cpu.hashtable import build, probe
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.sorting import sampling
from numbaops._cpu.threads import prefault

_rng = np.random.default_rng(0)
X = _rng.standard_normal(1_200_000)
IDS = _rng.integers(2**62, size=300_000)[_rng.integers(300_000, size=X.size)]
CODES = _rng.integers(150_000, size=X.size)

CALLS = {
    # The last of the narrower boxes has one column.
    "columns": lambda: nbo.var(X[: 250 * 4097].reshape(250, -1), 0),
    "running sums of columns": lambda: nbo.cumsum(X.reshape(40, -1), 0),
    "running sums of integers": lambda: nbo.cumsum(IDS.reshape(6, -1), 1),
    "rows": lambda: nbo.argsort(X.reshape(-1, 1200)),
    "ranges of groups": lambda: nbo.reduce_by(X, CODES, "std").values,
    "parts of exact sums": lambda: nbo.reduce_by(IDS, CODES, "sum").values,
    "strided codes": lambda: nbo.reduce_by(X[::2], CODES[::2], "sum").values,
    "medians by label": lambda: nbo.reduce_by(X, CODES % 5000, "median").values,
    "groups": lambda: np.concatenate(nbo.unique(IDS, True, True, True)),
    "frequent keys": lambda: nbo.unique(IDS % 50 << 50),
    "index": lambda: nbo.index_in(IDS, IDS[:200_000]),
    "members": lambda: nbo.isin(IDS, IDS[:200_000]),
    "weights": lambda: nbo.bincount(CODES % 100, X),
    "ties": lambda: nbo.lexsort((X, IDS)),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_bits_are_those_of_one_thread(name, threads):
    threads(1)
    want = CALLS[name]().tobytes()
    for count in (3, 64):
        threads(count)
        assert CALLS[name]().tobytes() == want


def test_a_few_long_rows_are_summed_in_segments(monkeypatch):
    monkeypatch.setattr(scans, "_UNCACHED", 0)
    whole = np.tile((X * 1000).round(), 4).reshape(8, -1)
    np.testing.assert_array_equal(nbo.cumsum(whole, 1), whole.cumsum(1))
    assert max(len(x.chunks) for x in scaling.phases(lambda: nbo.cumsum(whole, 1), 64, 1)) >= 64


@pytest.mark.parametrize("expected", [1, 7500])
def test_threads_that_insert_the_same_keys_agree_on_their_first_places(expected, threads):
    threads(16)
    for seed in range(20):
        distinct = np.random.default_rng(seed).permutation(2**20).view("u8")[:7500]
        # Unwritten lanes hold this key.
        distinct[distinct.argmin()] = 0
        source, found = Source(np.tile(distinct, 8)), np.empty(60_000, np.int64)
        table = build.searchable(source, expected, with_positions=True)
        probe.look_up(table, source, 2**64 - 1, found)
        assert (found == np.arange(60_000) % 7500).all()


@pytest.mark.draft_kernels
@pytest.mark.parametrize("repeats", [3, 60])
def test_a_later_chunk_may_run_first(repeats, threads, monkeypatch):
    """One thread runs the end of the input, an empty chunk, and then the rest.

    With many repeats, chunks stop checking the first positions once those are settled.
    """
    threads(1)
    x = np.tile(np.arange(500, dtype="u8") * 7919, repeats)
    source, bounds, codes = Source(x), (900, x.size, 0, 900), np.empty(x.size, np.int64)
    table = build.fill(source, Wanted(first=True, codes=True), bounds, 500, codes=codes)
    assert (table.keys[codes] == x).all()
    assert (table.first[codes] == np.arange(x.size) % 500).all()
    # Some numbers were reserved and not used. They repeat keys, and have no place.
    assert len(table.keys) > np.count_nonzero(table.first >= 0) == len(set(table.keys)) == 500

    monkeypatch.setattr(build, "chunks_of", lambda size: bounds)
    probe.look_up(build.searchable(source, 500, with_positions=True), source, 2**64 - 1, codes)
    assert (codes == np.arange(x.size) % 500).all()


@pytest.mark.parametrize("distinct", [1, 40, 3000, 300_000])
def test_the_estimate_follows_from_the_sample(distinct):
    source = Source(IDS % distinct << 30)
    keys, counts = np.unique(sampling.draw(source, 3 * 1095), return_counts=True)
    once, twice = (counts == 1).sum(), (counts == 2).sum()
    estimate = cardinality.estimate_from_sample(source)
    assert estimate.distinct == keys.size + once * (once - 1) // (2 * twice + 2)
    assert (estimate.low, estimate.span) == (keys[0], int(keys[-1] - keys[0]) + 1)


def test_touching_pages_changes_no_value(threads):
    threads(8)
    raw = _rng.integers(3, size=(5 << 20) + 3, dtype="u1")
    before = raw.copy()
    prefault.populate(raw[1:])
    np.testing.assert_array_equal(raw, before)


def test_the_model_assigns_chunks_as_the_pool_does():
    assert scaling.span(np.array([4.0, 1, 1, 1]), 1) == 7
    # The second thread ends its own share, and takes what is left of the first one's.
    assert scaling.span(np.array([4.0, 1, 1, 1]), 2) == 4
    assert scaling.span(np.array([1.0, 4, 1, 1]), 2) == 5
