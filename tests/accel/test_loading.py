"""Which code is rewritten, in whole processes, and what other tools see of it."""

import re
import sys
import textwrap

import pytest

from numbaops import accel
from tests.accel.test_numpy import IS_ON, python

ACCELERATED = ("-m", "numbaops.accel")
# Whether the function that holds this expression runs with sites.
HAS_SITES = "('attempt' in __import__('sys')._getframe().f_code.co_names)"
PROBE = f"import numpy as np\ndef probe(x=1):\n    return x * 2 + 1, {HAS_SITES}\n"


def write(folder, **files):
    for name, text in files.items():
        (path := folder / f"{name.replace('__', '/')}.py").parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text))


def printed(folder, *arguments):
    done = python(folder, *arguments)
    assert not done.returncode, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    ("options", "want"),
    [([], "True False"), (["--include", "lib"], "True True"), (["--no-arithmetic"], "False False")],
)
def test_what_is_rewritten(options, want, tmp_path):
    job = """
        import sys; sys.path.append("site-packages")
        import helper, lib
        print(helper.probe()[1], lib.probe()[1])
    """
    write(tmp_path, job=job, helper=PROBE, **{"site-packages__lib": PROBE})
    assert printed(tmp_path, *ACCELERATED, *options, "job.py") == want.split()


def test_a_plain_run_never_loads_our_bytecode(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.delenv("PYTHONPYCACHEPREFIX", raising=False)
    write(tmp_path, job="import helper; print(*helper.probe())", helper=PROBE)
    for _ in range(2):
        assert printed(tmp_path, *ACCELERATED, "job.py") == ["3", "True"]
    assert len([*tmp_path.glob("__pycache__/*")]) == 2
    assert printed(tmp_path, "job.py") == ["3", "False"]
    write(tmp_path, helper=PROBE.replace("+ 1", "+ 10"))
    assert printed(tmp_path, *ACCELERATED, "job.py") == ["12", "True"]


def test_finalizers_at_exit_and_signal_handlers_during_our_imports(tmp_path):
    job = """
        import signal, sys, numpy as np
        class Late:
            def __del__(self, names={0: "last"}, key=0, ones=np.ones(10**6), total=np.sum):
                print(names[key], total(ones))
        class Interrupting:
            def find_spec(self, name, *rest):
                if name == "numbaops.accel._numpy":
                    signal.raise_signal(signal.SIGINT)
        def handler(*_, seen={0: 1}, key=0):
            return seen[key]
        signal.signal(signal.SIGINT, handler)
        sys.modules.pop("numbaops.accel._numpy", None)
        sys.meta_path.insert(0, Interrupting())
        late = Late()
        print(handler())
        del sys.meta_path[0]
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    """
    write(tmp_path, job=job)
    assert printed(tmp_path, *ACCELERATED, "job.py") == ["1", "last", "1000000.0"]


def test_a_finalizer_may_pass_a_gate_after_our_modules_are_cleared(tmp_path):
    job = """
        import os, numpy as np
        class Late:
            def __del__(self, ones=np.ones(3), write=os.write):
                write(1, b"%d" % ones.cumsum(0)[-1])
        os.late = Late()
    """
    write(tmp_path, job=job)
    assert printed(tmp_path, *ACCELERATED, "job.py") == ["3"]


@pytest.mark.parametrize("first", ["a.mean()", "(a * a + 1)[0] - 1"])
def test_a_file_that_hides_a_standard_module_is_not_run(first, tmp_path):
    job = f"import numpy as np; a = np.ones(9); print({first}, a.mean()); import fractions"
    write(tmp_path, job=job, fractions="print('own')")
    assert printed(tmp_path, *ACCELERATED, "--min-size", "0", "job.py") == ["1.0", "1.0", "own"]


def test_a_program_that_has_imported_its_own_select(tmp_path):
    job = "import select, numpy as np; a = np.ones(9); print((a * a + 1)[0], a.mean())"
    write(tmp_path, job=job, select="")
    assert printed(tmp_path, *ACCELERATED, "--min-size", "0", "job.py") == ["2.0", "1.0"]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="sys.monitoring is new in Python 3.12")
def test_a_coverage_tool_that_uses_monitoring_sees_the_original(tmp_path):
    job = "import sys; sys.monitoring.use_tool_id(1, 'x'); import helper; print(helper.probe()[1])"
    write(tmp_path, job=job, helper=PROBE)
    assert printed(tmp_path, *ACCELERATED, "job.py") == ["False"]


def test_other_tools_see_the_original(tmp_path):
    job = f"""{PROBE}
import hashlib, inspect, marshal, sys, numba
def damped(x):
    return np.exp(-x) * 2 + 1
print(inspect.signature(probe), probe()[1], file=sys.stderr)
print(numba.njit(damped)(0.0), hashlib.md5(probe.__code__.co_code).hexdigest(), probe())
marshal.dumps(probe.__code__), 1 is 1
print(list(globals()))
import broken
"""
    write(tmp_path, job=job, broken="import numpy\n1 +")
    alone, ours = python(tmp_path, "job.py"), python(tmp_path, *ACCELERATED, "job.py")
    assert "SyntaxError" in alone.stderr
    assert ours.stdout == alone.stdout
    assert ours.stderr == alone.stderr.replace("(x=1) False", "(x=1) True")


def test_other_tools_see_a_lambdas_original_and_no_gates(tmp_path):
    job = f"""
        import marshal, numba, numpy as np
        probe = lambda x=1: (x * 2 + 1, {HAS_SITES})
        running = lambda x: x.cumsum()
        pair = lambda x: x.cumsum() * 2 + 1, lambda x: x * 3 + 1
        print(probe()[1], marshal.dumps([f.__code__ for f in (probe, running, *pair)]) and "")
        print(probe()[1], pair[0](np.ones(1))[0], pair[1](1), numba.njit(running)(np.ones(2))[1])
    """
    write(tmp_path, job=job)
    assert printed(tmp_path, *ACCELERATED, "job.py") == ["True", "False", "3.0", "4", "2.0"]


def test_a_traced_program_is_not_rewritten(tmp_path):
    write(tmp_path, job="import helper; print(*helper.probe())", helper=PROBE)
    script = "import sys; sys.settrace(lambda *event: None); import job"
    assert printed(tmp_path, *ACCELERATED, "-m", "job") == ["3", "True"]
    write(tmp_path, traced=script)
    assert printed(tmp_path, *ACCELERATED, "traced.py") == ["3", "False"]


LOOPS = """
    import numpy as np
    def smooth(a, turns):
        for turn in range(turns):
            a[1:-1] = 0.5 * (
                a[:-2] + a[2:]
            )
            if turn < 9:
                a = a * a + 1
        while a.size > 2:
            a = (lambda x: x[1:] * x[:-1])(a)
        if turns > 9:
            return a - a
"""


@pytest.mark.parametrize("is_late", [False, True])
def test_coverage_reports_the_same_lines_and_branches(is_late, tmp_path):
    pytest.importorskip("coverage")
    job = "import helper; helper.smooth(helper.np.ones(4), 2)"
    late = """
        import coverage, helper
        (tool := coverage.Coverage(branch=True, include="helper.py")).start()
        import job
        tool.stop(), tool.save()
    """
    write(tmp_path, helper=LOOPS, job=job, late=late)
    early = ["-m", "coverage", "run", "--branch", "--include", "helper.py", "job.py"]
    reports = []
    for runner in ((), ACCELERATED):
        printed(tmp_path, *runner, *(["late.py"] if is_late else early))
        reports.append(printed(tmp_path, "-m", "coverage", "report", "--show-missing"))
    assert reports[0] == reports[1]
    assert "8->4," in reports[0]


def test_pdb_steps_through_a_module_that_was_rewritten_before_it_started(tmp_path):
    job = """
        import io, pdb, helper
        commands = io.StringIO("step\\np sorted(locals())\\n" * 22 + "continue")
        debugger = pdb.Pdb(stdin=commands, nosigint=True, readrc=False)
        debugger.use_rawinput = False
        debugger.runcall(helper.smooth, helper.np.ones(4), 2)
    """
    write(tmp_path, helper=LOOPS, job=job)
    alone = printed(tmp_path, "job.py")
    assert printed(tmp_path, *ACCELERATED, "job.py") == alone
    assert "--Call--" in alone


@pytest.mark.parametrize(
    ("library", "result"),
    [
        ("multiprocessing", "multiprocessing.get_context('spawn').Pool(1).apply(task)"),
        ("multiprocessing", "multiprocessing.get_context('fork').Pool(1).apply(task)"),
        ("multiprocessing", "multiprocessing.get_context('forkserver').Pool(1).apply(task)"),
        ("concurrent.futures", "concurrent.futures.ProcessPoolExecutor(1).submit(task).result()"),
        ("joblib", "joblib.Parallel(2)([joblib.delayed(task)()])[0]"),
        ("dask", "dask.delayed(task)().compute(scheduler='processes', num_workers=1)"),
    ],
)
def test_workers_inherit_it(library, result, tmp_path):
    pytest.importorskip(library)
    if "'fork" in result and sys.platform == "win32":
        pytest.skip("Windows can't fork")
    job = f"""{PROBE}
import sys, {library}
def task():
    return probe()[1], sys.modules["numbaops.accel._switch"].min_size
if __name__ == "__main__":
    print(*{result})
"""
    write(tmp_path, job=job)
    assert printed(tmp_path, *ACCELERATED, "--min-size", "77", "job.py") == ["True", "77"]


def test_a_worker_rounds_as_its_parent_does(tmp_path):
    job = f"""
        import multiprocessing, numpy as np, numbaops._cpu.compile.jit as jit
        jit.drafting = True
        def task():
            return bool({IS_ON}), np.full(10**6, 0.1, "f4").cumsum()[-1] == 100_000
        if __name__ == "__main__":
            print(*task(), *multiprocessing.get_context("spawn").Pool(1).apply(task))
    """
    write(tmp_path, job=job)
    assert printed(tmp_path, *ACCELERATED, "job.py") == ["True"] * 4


def test_pytest_keeps_its_assertions(tmp_path):
    write(tmp_path, test_it="import numpy\ndef test_it(x=2):\n    assert x * 2 + 1 == 6")
    done = python(tmp_path, *ACCELERATED, "-m", "pytest", "--disable-plugin-autoload", "test_it.py")
    assert "assert ((2 * 2) + 1) == 6" in done.stdout


def test_ipython_cells(tmp_path):
    pytest.importorskip("IPython")
    cells = ["%load_ext numbaops.accel", PROBE, "k = 2\nk * 2 + 1", "print(probe()[1])"]
    cells += ["%unload_ext numbaops.accel", PROBE, "print(probe()[1])"]
    job = f"""
        from IPython import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in {cells}:
            shell.run_cell(cell).raise_error()
    """
    write(tmp_path, job=job)
    assert printed(tmp_path, "job.py")[1:] == ["5", "True", "False"]


@pytest.mark.parametrize(
    ("library", "call", "label"),
    [
        ("scipy.stats", "scipy.stats.skew(np.arange(9.0))", "stats.skew"),
        ("astropy.stats", "astropy.stats.mad_std(np.arange(9.0))", "astropy.mad_std"),
        ("pandas", "pandas.Series(np.arange(9.0)).rank()", "pandas.rank"),
        ("numpy.ma", "np.ma.median(np.ma.arange(9.0))", "np.ma.median"),
    ],
)
def test_the_profile_explains_other_libraries_calls(library, call, label, profile):
    pytest.importorskip(library)
    program = compile(f"import numpy as np, {library}; {call}", "job.py", "exec")
    with accel.enabled():
        exec(program, {})
    for key in profile.declined_at:
        profile.elsewhere[key] = 1000
    assert f"Declined ({label}): under min_size." in profile.report({})


def test_the_profile_says_where_the_time_went(tmp_path):
    job = f"""
        import subprocess, sys, numpy as np
        {IS_ON}
        for _ in range(100_000): np.median(np.ones(9)) if _ % 10 == 0 else 0
        subprocess.run([sys.executable, "-c", "import time; time.sleep(0.5)"])
    """
    write(tmp_path, job=job)
    report = python(tmp_path, *ACCELERATED, "--profile", "job.py").stderr
    assert re.match(r"The program took [\d.]+ s, [\d.]+ s \(\d+%\) of it in numbaops", report)
    assert "ndarray.sum, 1 times" in report
    assert re.search(r"job.py:4 .*\n.*np.median.*under min_size.*\n.*Replace the loop", report)
    assert re.search(r"job.py:5 .*\n.*It is in subprocess.run", report)
