"""The accelerator: which calls come to us, and that NumPy stays NumPy."""

import inspect
import os
import pickle
import subprocess
import sys
import traceback
import warnings

import numba
import numpy as np
import pytest
from numpy import nan, nanmean
from numpy.testing import assert_allclose

import numbaops as nbo
from numbaops import accel
from numbaops._calls import rehearsal
from numbaops._core import plans
from numbaops._core.imports import ImportWatch
from numbaops._cpu.compile import jit
from numbaops.accel import _declining, _numpy, _switch
from tests.support.op_table import BF16, sample
from tests.support.processes import PACKAGE, run

pytestmark = pytest.mark.draft_kernels

# NumPy's float32 sum of this drifts, and ours doesn't.
TENTHS = np.full((200_000, 2), 0.1, np.float32)
IS_ON = "np.full((200_000, 2), 0.1, 'f4').sum(0)[0] == 20_000"
# Adding 0 makes each zero positive, since zeros of both signs would keep some calls with NumPy.
X = np.asfortranarray(sample((6, 40), "f8") + 0.0)
ARGUMENTS = {
    **dict.fromkeys(("quantile", "nanquantile", "percentile", "nanpercentile"), (X, [0.2, 1], 1)),
    **dict.fromkeys(("partition", "argpartition"), (sample((600, 500), "f8"), 1)),
    **dict.fromkeys(("full_like", "histogram"), (X, 3)),
    **dict.fromkeys(("histogram2d", "isin"), (X[0], X[1])),
    **dict.fromkeys(("unique", "zeros_like", "ones_like"), (X,)),
    "argsort": (X, 1, "stable"),
    "searchsorted": (np.arange(-1.0, 2), X),
}


def is_on():
    return eval(IS_ON)


@pytest.mark.parametrize(
    "label", [target.label for target in _numpy.TARGETS if not target.is_arithmetic]
)
def test_each_target_comes_to_us_and_gives_numpys_answer(label, profile, threads):
    threads(2)
    owner, name = label.split(".")
    function, given = (
        getattr(np if owner == "np" else np.ndarray, name),
        ARGUMENTS.get(name, (X, 1)),
    )
    want = function(*given)
    with accel.enabled(min_size=0):
        got = function(*given)
    assert profile.calls == {label: 1}
    assert type(got).__name__ == type(want).__name__
    for ours, theirs in zip(
        *[x if isinstance(x, tuple) else [x] for x in (got, want)], strict=True
    ):
        assert_allclose(ours, theirs, rtol=1e-12, strict=True)
        assert ours.flags.c_contiguous or not theirs.flags.c_contiguous
        assert ours.flags.owndata or not theirs.flags.owndata


@pytest.mark.parametrize("call", [np.argmax, lambda x, axis: np.quantile(x, 0.5, axis)])
def test_results_in_c_order(call):
    x = sample((3, 4, 5), "f8").T
    want = call(x, 0)
    with accel.enabled(0):
        assert call(x, 0).strides == want.strides


def test_switching_and_sizes():
    assert not is_on()
    with accel.enabled():
        assert is_on()
        assert nanmean(TENTHS, 0)[0] == TENTHS[0, 0]
        with accel.enabled(min_size=TENTHS.size + 1):
            assert not is_on()
        assert is_on()
    assert not is_on()
    accel.install()
    accel.install(TENTHS.size)
    assert is_on()
    accel.uninstall()
    assert not is_on()
    with pytest.raises(ValueError, match="min_size must not be negative"):
        accel.install(-1)


def test_numpy_stays_numpy():
    class Duck:
        def __array_function__(self, function, *rest):
            return function

    def facts():
        with pytest.raises(np.exceptions.AxisError) as error:
            np.nanmean(X, 2)
        with pytest.warns(RuntimeWarning, match="Mean of empty slice") as caught:
            np.nanmean(np.full(3, nan))
        lines = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.tb)]
        warned = [(x.filename, x.lineno) for x in caught]
        same = pickle.loads(pickle.dumps(np.median)), np.median(Duck()), np.median.__doc__
        return inspect.signature(np.median), inspect.getsource(np.median), same, lines, warned

    before = facts()
    for size in (0, 1000):
        with accel.enabled(size):
            assert facts() == before
    with accel.enabled(0):
        assert numba.njit(lambda x: np.sum(x))(np.arange(3)) == 3


def _watched(**modes):
    with np.errstate(**modes):
        return np.prod(np.ones(2))


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: np.sum(np.ones(1)), "under min_size"),
        (lambda: np.sum([1, 2]), "a list"),
        (lambda: np.median(np.ma.array([1, 2], mask=[0, 0]).view(np.matrix)), "a matrix"),
        (lambda: np.sum(np.ones(2, object)), "dtype object"),
        (lambda: np.nansum(np.array([1, 2], BF16)), "dtype bfloat16"),
        (lambda: np.isin(np.arange(2), {1}), "a set as test_elements"),
        (lambda: np.unique(np.array([2j, 1])), "complex values"),
        (lambda: np.cumsum(y := np.ones(2), out=y), "out overlaps the input"),
        (lambda: np.var(np.arange(2), dtype=int), "a statistic in integers or times"),
        (lambda: np.histogram(np.ones(2), [0, 1, nan]), "no kernel for edges with a NaN"),
        (lambda: np.ones(10).any(dtype=bool), "dtype="),
        (lambda: _watched(under="warn"), "np.errstate watches NumPy's own steps"),
        (lambda: _watched(over="raise"), "np.errstate watches NumPy's own steps"),
    ],
)
def test_what_stays_with_numpy(call, reason, profile):
    want = call()
    with accel.enabled(min_size=2):
        got = call()
    assert repr(got) == repr(want)
    assert reason in [why for reasons in profile.reasons.values() for why in reasons]


@pytest.mark.skipif(np.__version__ < "2.3", reason="it has no such argument")
def test_an_unsorted_unique_is_numpys():
    x = np.array([30, 10, 20, 10])
    want = np.unique(x, return_counts=True, sorted=False)
    with accel.enabled(0):
        assert repr(np.unique(x, return_counts=True, sorted=False)) == repr(want)


def test_our_own_calls_never_come_back(profile):
    with accel.enabled(0), nbo.strict(False):
        nbo.nanmedian(np.arange(5, dtype="u2"), axis=0)
        nbo.sum(np.ones(3, "g"))
    assert not profile.calls
    assert not profile.reasons


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"path": "gone"}, "there is no numpy.gone"),
        ({"path": "isnan"}, "it isn't written in Python"),
        ({"subject": "b"}, "it has no parameter b"),
        ({"module": "os", "path": "makedirs", "subject": "name"}, "its source isn't installed"),
        # pytest has rewritten this one's assertion.
        ({"module": __name__, "path": "_asserting"}, "its code isn't that of its source"),
    ],
)
def test_a_target_that_has_changed_is_left_alone(change, reason, monkeypatch):
    usual = _numpy.TARGETS
    odd = next(x for x in usual if x.label == "np.median")._replace(**change, label="odd")
    monkeypatch.setattr(_numpy, "TARGETS", [odd, *usual])
    monkeypatch.setattr(_switch, "left_alone", {})
    with pytest.warns(RuntimeWarning, match=f"leaves alone odd, as {reason}"), accel.enabled():
        assert is_on()
    with warnings.catch_warnings(action="error"), accel.enabled():
        assert list(_switch.left_alone) == ["odd"]


def _asserting(a):
    assert a


def test_a_watched_import(tmp_path, monkeypatch):
    (tmp_path / "watched.py").write_text("value = 7")
    seen = []
    watch = ImportWatch("watched", lambda: seen.append(sys.modules["watched"].value))
    monkeypatch.setattr(sys, "meta_path", [watch, *sys.meta_path])
    monkeypatch.syspath_prepend(tmp_path)
    assert type(__import__("watched").__loader__).__name__ == "SourceFileLoader"
    assert seen == [7]


def test_nothing_heavy_is_imported_until_it_pays(tmp_path):
    script = """
import sys
from numbaops import accel
accel.install()
print("numpy" in sys.modules)
import numpy as np
np.ones(5).mean(), np.ones(accel._switch.MIN_SIZE).max()
print({"llvmlite", "numbaops._calls", "argparse", "multiprocessing"} & {*sys.modules})
"""
    assert python(tmp_path, "-c", f"{script}print({IS_ON})").stdout.split() == [
        "False",
        "set()",
        "True",
    ]


def test_numpy_stands_in_for_exact_answers_while_kernels_compile(monkeypatch, profile):
    def never_ready(*kernel):
        assert jit.has_alternative.get()
        raise jit.NotCompiled

    plans.forget()
    monkeypatch.setattr(jit, "address", never_ready)
    monkeypatch.setattr(rehearsal, "post", lambda *call: posted.append(call[1]))
    x, posted = np.array([5, 3, 9]), []
    with accel.enabled(0):
        assert (np.cumsum(x).tolist(), x.max()) == ([5, 8, 17], 9)
        with pytest.raises(AssertionError):
            x.mean()
    assert posted == [["cumsum"], ["max"]]
    assert list(profile.reasons["np.cumsum"]) == [_declining.COMPILING]


def test_a_list_of_arrays_as_the_data(profile):
    frames = list(sample((3, 4, 5), "f8") + 0.0)
    masked = [frames[0], np.ma.masked_less(frames[1], 0)]
    want = np.median(frames, axis=0), np.sum(masked)
    with accel.enabled(40):
        assert_allclose(np.median(frames, axis=0), want[0], strict=True)
        assert np.sum(masked) == want[1]
    assert profile.calls == {"np.median": 1}


def test_importing_changes_nothing():
    assert run(f"import numbaops.accel; print({IS_ON})") == "False"


def python(folder, *arguments):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(PACKAGE.parent), "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("program", "ending"), [(["tools/job.py"], "1 / 0"), (["-m", "tools.job"], "sys.exit(7)")]
)
def test_a_program_runs_as_it_would_alone(program, ending, tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/job.py").write_text(f"""
import atexit, sys
print(__name__, __file__, __package__, sys.argv, sys.path[0])
atexit.register(lambda: print("atexit" in vars(sys.modules["__main__"])))
{ending}
""")
    alone, ours = (
        python(tmp_path, *before, *program, "--profile", "-m", "--", "x")
        for before in ([], ["-m", "numbaops.accel"])
    )
    assert alone.returncode
    assert (ours.returncode, ours.stdout, ours.stderr) == (
        alone.returncode,
        alone.stdout,
        alone.stderr,
    )
