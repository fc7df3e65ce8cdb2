"""The methods that only many threads take. They must give the bits that one thread gives."""

import numpy as np
import pytest

import numbaops as nbo
from benchmarks import scaling
from numbaops._cpu import scans
from numbaops._cpu.hashtable import parallel_build, probe
from numbaops._cpu.pointers.key_source import Source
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


def test_keys_that_overflow_a_range_of_lines_are_found_at_their_first_places(threads, monkeypatch):
    monkeypatch.setattr(parallel_build, "_FEWEST_KEYS", 0)
    threads(16)
    for seed in range(20):
        distinct = np.random.default_rng(seed).permutation(2**20)[:7500]
        source, found = Source(np.tile(distinct, 2)), np.empty(15_000, np.int64)
        keys = parallel_build.build(source, 5000)
        probe.look_up(keys, source, 2**64 - 1, found)
        assert (found == np.arange(15_000) % 7500).all()
    assert parallel_build.build(Source(np.arange(18_000)), 5000) is None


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
