"""Long integer labels, whose range is guessed from a sample and checked by the fold's own pass."""

from unittest import mock

import numpy as np
import pytest

import numbaops as nbo
from numbaops._cpu import interface as cpu
from numbaops._cpu.pointers import hashing

pytestmark = pytest.mark.draft_kernels

SIZE = 200_000
RNG = np.random.default_rng(0)
VALUES = RNG.integers(-99, 99, SIZE).astype(float)


def check_means(labels, values=VALUES):
    groups, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    got = nbo.reduce_by(values, labels, "nanmean")
    np.testing.assert_array_equal(got.groups, groups.astype(groups.dtype.type), strict=True)
    np.testing.assert_array_equal(got.values, np.bincount(codes.ravel(), values.ravel()) / counts)


LABELS = {
    "dense": RNG.integers(-3, 100, SIZE),
    "gaps": RNG.integers(0, 100, SIZE) * 7 + 10**15,
    "one": np.full(SIZE, 5),
    "sorted": np.sort(RNG.integers(0, 20_000, SIZE)),
    "long-tail": RNG.zipf(1.5, SIZE).clip(max=20_000),
    "every-int8": RNG.integers(-128, 128, SIZE).astype("i1"),
    "top-of-uint64": (2**64 - 1 - RNG.integers(0, 50, SIZE, "u8")).astype(">u8"),
}


@pytest.mark.parametrize("kind", LABELS)
def test_one_pass_finds_the_groups_and_absent_ones_cause_no_warning(kind, threads):
    with mock.patch("numbaops._calls.labels.factorization.dense", side_effect=AssertionError):
        for count in (1, 5):
            threads(count)
            check_means(LABELS[kind])


@pytest.mark.parametrize(("size", "count"), [(70_001, 100), (65_537, 8000)])
@pytest.mark.parametrize("stray", [-(2**63), -3000, 2**40])
def test_a_label_beyond_the_guess_is_found(size, count, stray, threads):
    """With many groups, each thread has only some of the groups."""
    threads(5)
    for place in (0, -1):
        labels = np.arange(size) % count
        labels[place] = stray
        assert stray not in cpu.likely_range(labels)
        check_means(labels, VALUES[:size])


def test_labels_along_axes_in_another_order():
    labels, values = LABELS["gaps"].reshape(400, 500), VALUES.reshape(400, 500)
    got, want = nbo.reduce_by(values, labels.T, "sum", (1, 0)), nbo.reduce_by(values, labels, "sum")
    np.testing.assert_array_equal(got, want)


def test_a_group_of_gaps_warns_and_an_overflow_on_the_way_is_cured():
    labels, values = np.arange(SIZE) % 3 * 2, np.resize([1e308, np.nan, 1], SIZE)
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        got = nbo.reduce_by(values, labels, "nanmean")
    np.testing.assert_array_equal(got, ([1e308, np.nan, 1], [0, 2, 4]))


def test_the_guess_is_the_same_in_every_process(monkeypatch):
    """Its length decides the parts of a fold, and so the last bits of the results."""
    guesses = set()
    for seed in range(5):
        monkeypatch.setattr(hashing, "SEED", seed << 40)
        guesses.add(cpu.likely_range(LABELS["sorted"]))
    assert len(guesses) == 1


def test_bincount_refuses_labels_beyond_int64():
    with pytest.raises((TypeError, ValueError), match=r"negative|cast"):
        nbo.bincount(LABELS["top-of-uint64"], VALUES)
