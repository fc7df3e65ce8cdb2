"""The accelerator changes only the time, and the rounding of float statistics."""

import contextlib
import functools
import signal
import warnings

import numpy as np
import pytest
from numpy import inf, nan

from numbaops import accel
from numbaops._calls.routes import blocks, rules
from numbaops._cpu.compile.jit import NotCompiled, has_alternative
from numbaops.accel._numpy import FUNCTIONS, Bits, calls, ties
from tests.accel.test_numpy import ARGUMENTS, X, python
from tests.support.route_comparison import ROUTES

pytestmark = pytest.mark.draft_kernels

RNG = np.random.default_rng(0)


@pytest.fixture
def in_blocks(monkeypatch, threads):
    """Small arrays are shared out among threads, as large ones are."""
    threads(3)
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 20)
    monkeypatch.setattr(ties, "FEWEST_SEARCHED", 0)


def form(result):
    if isinstance(result, tuple):
        return type(result), [form(x) for x in result]
    strides = [gap for gap, n in zip(result.strides, result.shape, strict=True) if n > 1]
    return type(result), result.dtype, result.shape, strides


def bits(result):
    return [bits(x) for x in result] if isinstance(result, tuple) else result.tobytes()


def outcome(call, context, action):
    with warnings.catch_warnings(record=True) as heard, context:
        warnings.simplefilter(action)
        result = call()
    return form(result), bits(result), [(str(x.message), x.filename, x.lineno) for x in heard]


def assert_unchanged(call, action="always"):
    want = outcome(call, contextlib.nullcontext(), action)
    assert outcome(call, accel.enabled(0), action) == want


@pytest.mark.parametrize("kind", [TimeoutError, ValueError, RuntimeError, KeyboardInterrupt])
def test_an_exception_from_a_signal_handler_arrives(kind, monkeypatch):
    def handler(number, frame):
        raise kind("from the handler")

    # The signal comes in the midst of our attempt, and nothing but the handler is foreign to that.
    interrupt = functools.partial(signal.raise_signal, signal.SIGINT)
    monkeypatch.setattr(calls, "raising_float_errors", interrupt)
    before = signal.signal(signal.SIGINT, handler)
    try:
        with accel.enabled(0), pytest.raises(kind, match="from the handler"):
            np.cumsum(X)
    finally:
        signal.signal(signal.SIGINT, before)


def test_running_out_of_memory_is_not_taken_for_a_refusal(monkeypatch):
    monkeypatch.setattr(calls, "raising_float_errors", functools.partial(bytearray, 1 << 62))
    with accel.enabled(0), pytest.raises(MemoryError):
        np.cumsum(X)


TIED = RNG.integers(0, 5, (7, 300, 3)).astype(float)
ZEROS = np.where(TIED == 1, -0.0, TIED)
NANS = np.where(TIED == 1, -nan, np.where(TIED == 2, nan, TIED))
DISTINCT = RNG.permutation(TIED.size).reshape(TIED.shape).astype(float)


@pytest.mark.parametrize(
    "call",
    [
        np.sort,
        np.argsort,
        functools.partial(np.argsort, kind="heapsort"),
        functools.partial(np.argsort, kind="stable"),
        functools.partial(np.partition, kth=2),
        functools.partial(np.argpartition, kth=[0, -2]),
    ],
)
@pytest.mark.parametrize("axis", [0, 1, None])
def test_ties_are_in_numpys_order(call, axis, in_blocks):
    for x in (TIED, ZEROS, NANS, DISTINCT, TIED.T, TIED.astype("i8"), ZEROS.view(np.memmap)):
        assert_unchanged(functools.partial(call, x, axis=axis))


@pytest.mark.parametrize("value", [-1, nan])
def test_a_single_late_tie_is_found(value, profile, in_blocks):
    for seed in range(10):
        x = np.random.default_rng(seed).random(500)
        assert_unchanged(functools.partial(np.argsort, x))
        x[[300, 450]] = value
        assert_unchanged(functools.partial(np.argsort, x))
    assert profile.calls["np.argsort"] == profile.reasons["np.argsort"].total() == 10


def test_tied_slices_are_shared_out(in_blocks, profile):
    assert_unchanged(lambda: (np.argsort(TIED, 1), np.argpartition(TIED, 5, 1)))
    assert profile.calls == {"np.argsort": 1, "np.argpartition": 1}
    with accel.enabled(0), pytest.raises(ValueError, match=r"kth\(=300\) out of bounds"):
        np.partition(TIED, 300, 1)


def test_nearest_neighbours_on_survey_data(in_blocks, profile):
    impute, neighbors = (pytest.importorskip(f"sklearn.{x}") for x in ("impute", "neighbors"))
    rng = np.random.default_rng(1)
    answers, labels = rng.integers(1, 6, (300, 4)).astype(float), rng.integers(0, 3, 300)
    gapped = np.where(rng.random(answers.shape) < 0.1, nan, answers)
    classifier = neighbors.KNeighborsClassifier(metric="nan_euclidean", algorithm="brute")

    def run():
        return impute.KNNImputer().fit_transform(gapped), classifier.predict(gapped)

    classifier.fit(gapped, labels)
    want = run()
    with accel.enabled(0):
        got = run()
    assert profile.calls["np.argpartition"] >= 2
    np.testing.assert_allclose(got[0], want[0], rtol=1e-12)
    np.testing.assert_array_equal(got[1], want[1])


def _overwritten():
    np.median(x := DISTINCT.copy(), 1, overwrite_input=True)
    return x


IDS = 2**53 + np.arange(40)
LINE = np.linspace(-1, 6, 50)


@pytest.mark.parametrize(
    "call",
    [
        lambda: np.mean(np.full(4, 2**62, "m8[ns]")),
        lambda: np.mean(np.full(4, 2**62), dtype=int),
        lambda: np.nanargmax(np.array([nan, -inf])),
        lambda: np.nanargmin(np.array([[1, nan], [2, inf]]), 0),
        lambda: (np.min(np.array([0.0, -0.0])), np.min(np.array([-0.0, 0.0]))),
        lambda: (np.min(ZEROS, 1), np.nanmax(-ZEROS, 0)),
        lambda: np.quantile(np.array([-0.0, -0.0]), 0.5, method="lower"),
        lambda: np.quantile(np.array([2, inf, 7]), 0.5),
        lambda: np.quantile(np.int8([-100, 100]), 0.25),
        lambda: np.quantile(np.arange(11.0) * 1e9, np.float32(0.3), method="higher"),
        lambda: np.median(np.array([-inf, inf])),
        lambda: np.nanquantile(np.empty((0, 3)), [0.2, 0.5], 0),
        lambda: np.nanquantile(np.float32([[nan, nan], [1, 2]]), [0.5], 1),
        _overwritten,
        lambda: (np.unique(ZEROS), np.unique(-ZEROS), np.unique(NANS), np.unique(-NANS)),
        lambda: np.unique_inverse(np.abs(NANS)),
        lambda: np.unique_all(NANS),
        lambda: np.unique(np.abs(NANS[0]), return_inverse=True, axis=0),
        lambda: np.isin(IDS.astype("u8") * 1024, [2**63 + 1, 1]),
        lambda: np.isin(2**60 + np.arange(3), np.arange(40.0)),
        lambda: np.isin(np.arange(3.0) + 2**60, 2**60 + np.arange(1, 40)),
        lambda: (np.max(NANS, 1), np.nanmax(np.array([[-nan, 1], [-nan, nan]]), 0)),
        lambda: np.isin(np.zeros(50), np.arange(1.0, 99), assume_unique=True),
        lambda: np.searchsorted(IDS, IDS.astype("u8")),
        lambda: np.searchsorted(np.array(["9999"], "M8[us]"), np.array(["2025"], "M8[ns]")),
        lambda: np.searchsorted(TIED[0, :, 0], LINE),
        lambda: np.searchsorted(np.array([0, nan, 2, 3, 4]), LINE),
        lambda: np.searchsorted(np.arange(7.0), LINE, sorter=[3, 6, 0, 1, 5, 2, 4]),
        lambda: (np.digitize(LINE, [nan, 3, 1]), np.digitize(LINE, [4, nan, 2, 0])),
        lambda: np.histogram(np.arange(3.0), [0, 1, 2], weights=[nan, 1, 1]),
        lambda: np.histogram(np.arange(3.0), 2, weights=IDS[1:4]),
        lambda: np.histogram(IDS.astype("u8"), IDS[::7]),
        lambda: np.max(np.array([1], "m8[s]"), initial=np.timedelta64(2500, "ms")),
        lambda: np.var(np.array([1, inf])),
        lambda: np.var(np.ones(2), ddof=2),
    ],
)
def test_where_our_own_functions_differ(call):
    assert_unchanged(call, "default")


@pytest.mark.parametrize(
    "call",
    [np.nanmean, np.nanstd, np.nanmax, np.nanmedian, functools.partial(np.nanquantile, q=0.5)],
)
@pytest.mark.parametrize("length", [5, 700])
def test_warnings_have_numpys_words_place_and_count(call, length, profile):
    x = np.tile([[1], [nan], [nan]], length)

    def gaps():
        return np.isnan(call(x, axis=1))

    assert_unchanged(gaps, "default")
    assert list(profile.calls.values()) == [1]
    assert_unchanged(gaps, "always")
    with accel.enabled(0), warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        call(x, axis=1)


CUBE = RNG.random((4, 5, 6))


@pytest.mark.parametrize(
    "x",
    [
        CUBE.T,
        CUBE.transpose(2, 0, 1)[::-2],
        np.broadcast_to(CUBE[0].T[:, None], (6, 3, 5)),
        RNG.random((3, 610, 2)).T,
        CUBE.T.view(np.memmap),
    ],
    ids=["fortran", "strided", "broadcast", "long", "memmap"],
)
def test_results_have_numpys_class_and_strides(x, profile):
    along = np.sum, np.argmax, np.median, np.nanmedian, np.cumsum, np.sort, np.argsort, np.unique
    cases = [functools.partial(function, x, axis=axis) for function in along for axis in (0, 1)]
    cases += [
        functools.partial(np.quantile, x, [0.1, 0.5], 1),
        functools.partial(np.nanquantile, x, [0.1, 0.5], 1, keepdims=True),
        functools.partial(np.zeros_like, x),
        functools.partial(np.isin, x, [1.0]),
        functools.partial(np.digitize, x, [0.5, 0.2]),
    ]
    want = [form(call()) for call in cases]
    with accel.enabled(0):
        assert [form(call()) for call in cases] == want
    assert profile.calls.total() >= len(cases) - 2


@pytest.mark.parametrize("name", [x for x, row in FUNCTIONS.items() if row.bits is not Bits.NONE])
def test_the_table_of_exact_functions(name):
    given = ARGUMENTS.get(name, (X, 1))
    if FUNCTIONS[name].bits is Bits.INTEGERS:
        given = np.arange(1, 13).reshape(3, 4) << 40, 1
    assert_unchanged(lambda: getattr(np, name)(*given))


def test_a_warning_aimed_above_the_program_is_not_blamed_on_us(tmp_path):
    (tmp_path / "job.py").write_text(
        "import warnings\nfor level in range(1, 8): warnings.warn(str(level), stacklevel=level)"
    )
    alone, ours = python(tmp_path, "job.py"), python(tmp_path, "-m", "numbaops.accel", "job.py")
    assert ours.stderr == alone.stderr
    assert "UserWarning: 7" in ours.stderr


@pytest.mark.parametrize(
    ("name", "options"), [("argsort", {"kind": "stable"}), ("unique", {"return_inverse": True})]
)
def test_only_a_long_argsort_waits_for_drafts(name, options, monkeypatch):
    may_stand_in = []

    def guarded(*arguments, **given):
        may_stand_in.append(has_alternative.get())
        raise NotCompiled

    monkeypatch.setattr(calls, "_guarded", guarded)
    monkeypatch.setattr(rules, "_DRAFTING_NANOSECONDS", 99 * ROUTES[name].nanoseconds)
    with accel.enabled(0):
        for size in (99, 100):
            may_stand_in.clear()
            getattr(np, name)(np.arange(size), **options)
            assert may_stand_in[0] == (size < 100)
