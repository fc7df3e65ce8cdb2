"""The pool's and the cache's promises, in real processes."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import numbaops as nbo

PACKAGE = Path(nbo.__file__).parent
PRELUDE = """
import os, sys, threading, time
import numpy as np
import numbaops as nbo
x = np.ones(1_000_000)
"""
# Prints how many pieces of code the process had to compile.
COUNTING = """
from numbaops._cpu.compile import cache
compiled, write = [], cache.write
cache.write = lambda *args: compiled.append(1) or write(*args)
assert nbo.sum(np.arange(5.0)) == 10
print(len(compiled))
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process interfaces")


def start(code, root=PACKAGE.parent, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.endswith("NUM_THREADS")}
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)],
        cwd=root,
        env=inherited | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert (process.returncode, errors) == (0, "")
    return output.strip()


def run(code, **variables):
    return finish(start(code, **variables))


@linux
def test_default_number_of_threads():
    cores, report = len(os.sched_getaffinity(0)), "print(nbo.get_num_threads())"
    assert run(report) == str(cores)
    assert run(report, OMP_NUM_THREADS="1,4") == "1"
    assert run(report, OMP_NUM_THREADS=1, NUMBAOPS_NUM_THREADS=5) == "5"
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    command = [sys.executable, "-c", f"{pin}; import numbaops as nbo; {report}"]
    assert subprocess.check_output(command, cwd=PACKAGE.parent) == b"1\n"


def test_a_bad_number_of_threads_is_named():
    assert "NUMBAOPS_NUM_THREADS must be" in start("", NUMBAOPS_NUM_THREADS="many").communicate()[1]
    with pytest.raises(ValueError, match="threads"):
        nbo.set_num_threads(0)
    with pytest.raises(TypeError):
        nbo.set_num_threads(1.5)


@linux
def test_workers_share_the_work_and_then_sleep():
    run("""
        def switches_and_time(task):
            return open(f"/proc/self/task/{task}/schedstat").read()
        nbo.set_num_threads(1)
        nbo.sum(x)
        others = set(os.listdir("/proc/self/task"))
        nbo.set_num_threads(4)
        for _ in range(200):
            nbo.sum(x)
        workers = set(os.listdir("/proc/self/task")) - others
        assert len(workers) == 3
        def asleep(task):
            return open(f"/proc/self/task/{task}/stat").read().split()[2] == "S"
        while not all(map(asleep, workers)):
            time.sleep(0.01)
        before = list(map(switches_and_time, workers))
        time.sleep(0.3)
        assert list(map(switches_and_time, workers)) == before
    """)


def test_many_callers_and_more_threads_than_cores():
    run("""
        from concurrent.futures import ThreadPoolExecutor
        def work(k):
            mine = x * k
            for turn in range(150):
                nbo.set_num_threads(1 + (turn * 7 + k) % 32)
                assert nbo.sum(mine) == k * x.size
        with ThreadPoolExecutor(8) as callers:
            list(callers.map(work, range(8)))
    """)


@linux
def test_fork_while_other_threads_compute_and_compile(tmp_path):
    code = """
        import signal, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        nbo.set_num_threads(3)
        nbo.sum(x)
        def compute():
            while True:
                nbo.sum(x)
        threading.Thread(target=compute, daemon=True).start()
        compiling = threading.Thread(target=lambda: [nbo.max(np.ones(3, t)) for t in "bhi"])
        compiling.start()
        for _ in range(3):
            time.sleep(0.05)
            if not (child := os.fork()):
                signal.alarm(200)
                right = nbo.sum(x) == x.size and nbo.min(x[:3]) == 1
                os._exit(0 if right and len(os.listdir("/proc/self/task")) == 3 else 1)
            assert os.waitpid(child, 0)[1] == 0
        compiling.join()
    """
    run(code, NUMBAOPS_CACHE_DIR=tmp_path)


@linux
def test_ctrl_c_leaves_the_pool_usable():
    process = start("""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        nbo.sum(x)
        for _ in range(5):
            try:
                print(flush=True)
                while True:
                    nbo.sum(x)
            except KeyboardInterrupt:
                assert nbo.sum(x) == x.size
        print("done")
    """)
    for _ in range(5):
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
    assert finish(process) == "done"


def test_exit_with_work_in_flight_and_in_exit_handlers():
    code = """
        import atexit
        atexit.register(lambda: (nbo.set_num_threads(6), print(nbo.sum(x))))
        nbo.sum(x)
        def compute():
            while True:
                nbo.sum(x)
        threading.Thread(target=compute, daemon=True).start()
    """
    assert run(code) == "1000000.0"


def test_a_good_guest():
    run("""
        import multiprocessing
        errors = np.geterr()
        nbo.sum(x)
        multiprocessing.set_start_method("spawn")
        assert np.geterr() == errors
        assert not {"numba.cuda", "torch", "dask", "ml_dtypes"} & set(sys.modules)
    """)


@pytest.mark.parametrize("setting", ["NUMBA_CPU_NAME=generic", "NUMBA_DISABLE_JIT=1"])
def test_numba_settings_of_users(setting):
    code = """
        every = np.arange(1 << 16, dtype="u2").view("f2").reshape(1, -1)
        np.testing.assert_array_equal(nbo.max(every, axis=0), every[0])
    """
    run(code, **dict([setting.split("=")]))


def test_the_cache_is_used_and_damage_costs_a_recompile(tmp_path):
    cold = run(COUNTING, NUMBAOPS_CACHE_DIR=tmp_path)
    assert run(COUNTING, NUMBAOPS_CACHE_DIR=tmp_path) == "0"
    truncated, zeroed, replaced, emptied = sorted(tmp_path.iterdir())
    emptied.write_bytes(b"")
    replaced.write_bytes(zeroed.read_bytes())
    truncated.write_bytes(truncated.read_bytes()[:100])
    zeroed.write_bytes(zeroed.read_bytes()[:200].ljust(zeroed.stat().st_size, b"\0"))
    assert run(COUNTING, NUMBAOPS_CACHE_DIR=tmp_path) == cold == "4"
    assert run(COUNTING, NUMBAOPS_CACHE_DIR=tmp_path) == "0"


def test_an_unwritable_cache_costs_a_recompile(tmp_path):
    # Permissions don't stop root, but a file in the folder's place does.
    (tmp_path / "file").touch()
    assert run(COUNTING, NUMBAOPS_CACHE_DIR=tmp_path / "file" / "cache") == "4"


def test_a_checkout_runs_uninstalled_and_an_edit_makes_its_cache_stale(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "numbaops")
    run(COUNTING, root=tmp_path)
    with (tmp_path / "numbaops/_core/fold.py").open("a") as source:
        source.write(f"# {tmp_path}\n")
    assert run(COUNTING, root=tmp_path) == "4"


def test_processes_may_fill_one_cache_at_once(tmp_path):
    code = "print([int(nbo.sum(np.full(4, 3, t))) for t in {!r}])"
    racers = [start(code.format(order), NUMBAOPS_CACHE_DIR=tmp_path) for order in ("ld", "dl")]
    outputs = [*map(finish, racers), run(code.format("ld"), NUMBAOPS_CACHE_DIR=tmp_path)]
    assert outputs == ["[12, 12]"] * 3


def test_the_main_module_checks_its_answers():
    output = run("import runpy; runpy.run_module('numbaops', run_name='__main__')")
    assert f"numbaops {nbo.__version__}" in output
    assert output.count("checked") == 5


def test_the_main_module_fails_on_a_wrong_answer(monkeypatch, capsys):
    from numbaops import __main__ as main

    monkeypatch.setattr(main, "_SECONDS_PER_CONTENDER", 1e-3)
    monkeypatch.setattr(nbo, "sum", lambda x: x.flat[0])
    assert main.main() == 1
    assert "WRONG" in capsys.readouterr().out
