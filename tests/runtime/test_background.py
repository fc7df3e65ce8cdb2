"""The background compiler: programs don't wait for it, and it changes nothing but their speed."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from tests.support.processes import PACKAGE, finish, linux, run, start

pytestmark = linux

HELP = """
from numbaops._cpu.compile import background
from tests.runtime.test_background import compilers, until
folder = os.environ["NUMBAOPS_CACHE_DIR"]
"""


def compilers(folder):
    """The ids of the processes that are compiling for `folder`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_bytes().split(b"\0")
            if words[1] == b"-P" and (process / "cwd").readlink() == Path(folder):
                found.append(int(process.name))
        except (OSError, IndexError):
            continue
    return found


def until(condition):
    """Waits for a true result, and gives it. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + 240
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@pytest.fixture
def launch(tmp_path):
    """Starts a program with an empty cache and the background compiler, which must end after it."""
    settings = {"NUMBAOPS_CACHE_DIR": tmp_path, "NUMBAOPS_BACKGROUND_COMPILE": 1}
    yield lambda code, **others: start(HELP + textwrap.dedent(code), **settings | others)
    until(lambda: not compilers(tmp_path))


def test_a_draft_answers_and_then_passes_its_calls_to_the_optimised_kernel(launch):
    code = """
        import ctypes
        from numbaops._cpu.compile import jit
        places, load = [], jit._load
        jit._load = lambda *code: places.append((found := load(*code))[1]) or found
        first = nbo.nanstd(x := np.random.default_rng(0).random(1000))
        assert threading.active_count() == 1
        slots = [ctypes.c_int64.from_address(place) for place in places if place]
        until(lambda: all(slot.value for slot in slots))
        assert nbo.nanstd(x) == first and "numba" not in sys.modules
        until(lambda: not background._is_watching)
        # The draft asks its slot, so another kernel's address there shows in the result.
        spy = ctypes.CFUNCTYPE(ctypes.c_int64)(lambda: print("passed on") or 0)
        slots[-1].value = ctypes.cast(spy, ctypes.c_void_p).value
        nbo.nanstd(x)
    """
    assert finish(launch(code)) == "passed on"


def test_one_quiet_low_priority_compiler_serves_all_workers(launch, tmp_path):
    code = """
        nbo.sum(x.astype({!r}))
        until(lambda: not background._awaited)
        print(background.enabled)
    """
    workers, counts, niceness = [launch(code.format(t)) for t in "fdq"], set(), set()
    while any(worker.poll() is None for worker in workers):
        counts.add(len(running := compilers(tmp_path)))
        for pid in running:
            with contextlib.suppress(ProcessLookupError):
                niceness.add(os.getpriority(os.PRIO_PROCESS, pid))
        time.sleep(0.05)
    assert [*map(finish, workers)] == ["True"] * 3
    assert max(counts) == 1
    assert niceness == {min(os.nice(0) + 10, 19)}


def test_exit_does_not_wait_and_the_next_run_takes_up_the_requests(launch, tmp_path):
    code = """
        import signal
        nbo.max(x), nbo.nanvar(x)
        os.kill(pid := until(lambda: compilers(folder))[0], signal.SIGSTOP)
        print(pid)
    """
    os.kill(int(finish(launch(code))), signal.SIGCONT)
    until(lambda: not compilers(tmp_path))
    assert [*tmp_path.glob("*.request")]
    waiting = "until(lambda: not any(name.endswith('request') for name in os.listdir(folder)))"
    finish(launch(f"nbo.min(x); {waiting}; until(lambda: not background._awaited)"))
    warm = "nbo.max(x), nbo.nanvar(x); print('numba' in sys.modules)"
    assert run(warm, NUMBAOPS_CACHE_DIR=tmp_path) == "False"


def test_the_draft_that_runs_longest_is_first_in_the_queue(launch):
    """The test holds the compiler's lock, so nothing is served."""
    code = """
        from numbaops._cpu.compile import spawning
        from pathlib import Path
        with spawning.vacancy(Path(folder)):
            nbo.prod(x[:9])
            shared = {*background._drafts}
            nbo.sum(x[:9])
            (rare,) = [x for x in background._drafts if x not in shared]
            nbo.nanvar(x[:9])
            (busy,) = [x for x in background._drafts if x not in {rare, *shared}]
            age = lambda file: -file.with_suffix(".request").stat().st_mtime
            until(lambda: nbo.nanvar(x[:9]) == 0 and age(busy) > age(rare) + 1000)
            print("overtaken", flush=True)
            os._exit(0)
    """
    assert finish(launch(code)) == "overtaken"


def test_kernels_are_compiled_here_if_the_compiler_dies(launch):
    code = """
        nbo.sum(x)
        while background.enabled:
            for pid in compilers(folder):
                os.kill(pid, 9)
            time.sleep(0.01)
        until(lambda: background.orphans)
        print(nbo.sum(x), nbo.max(x), "numba" in sys.modules, background.orphans)
    """
    assert finish(launch(code)) == "1000000.0 1.0 True []"


@pytest.mark.parametrize(
    "obstacle",
    [
        "sys.executable = '/nowhere/python'",
        "sys.frozen = True",
        "open(folder + '/file', 'w').close(); os.environ['NUMBAOPS_CACHE_DIR'] += '/file/cache'",
    ],
    ids=["no interpreter", "frozen", "unwritable"],
)
def test_kernels_are_compiled_here_if_no_compiler_can_start(launch, obstacle):
    code = f"{obstacle}; print(nbo.isnan(x).any(), background.enabled, 'numba' in sys.modules)"
    assert finish(launch(code)) == "False False True"


def test_the_compiler_is_no_child_and_runs_none_of_the_programs_modules(tmp_path):
    (tmp_path / "numba.py").write_text("raise SystemExit('a module of the program')")
    (script := tmp_path / "script.py").write_text(
        textwrap.dedent("""
            import os, numpy as np, numbaops as nbo, pytest
            from numbaops._cpu.compile import background
            from tests.runtime.test_background import until
            open(__file__ + ".runs", "a").write("run")
            nbo.sum(np.ones(9))
            with pytest.raises(ChildProcessError):
                os.wait()
            until(lambda: not background._awaited)
            assert background.enabled
        """)
    )
    settings = {"NUMBAOPS_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(PACKAGE.parent)}
    environment = os.environ | settings | {"NUMBAOPS_BACKGROUND_COMPILE": "1"}
    subprocess.run([sys.executable, script], env=environment, check=True)
    assert (tmp_path / "script.py.runs").read_text() == "run"


def test_a_forked_child_gets_the_optimised_kernels_too(launch):
    code = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        nbo.sum(x)
        if not (pid := os.fork()):
            until(lambda: not background._awaited)
            os._exit(0 if nbo.sum(x) == x.size and background.enabled else 1)
        print(os.waitpid(pid, 0)[1])
    """
    assert finish(launch(code)) == "0"


def test_threads_with_small_stacks_get_no_drafts(launch):
    code = "threading.stack_size(1 << 17); nbo.isnan(x); print('numba' in sys.modules)"
    assert finish(launch(code)) == "True"


def test_an_exception_from_a_signal_handler_gets_through_a_request(launch):
    code = """
        import pytest, subprocess
        from unittest import mock
        with mock.patch.object(subprocess, "Popen", side_effect=TimeoutError):
            pytest.raises(TimeoutError, nbo.sum, x)
        until(lambda: not background._awaited)
        print(nbo.sum(x), background.enabled)
    """
    assert finish(launch(code)) == "1000000.0 True"


def test_the_compiler_runs_the_programs_own_copy_of_the_package(launch, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "checkout/numbaops")
    with (tmp_path / "checkout/numbaops/_version.py").open("a") as source:
        source.write("# edited\n")
    code = """
        sys.path.remove("")
        nbo.sum(x)
        until(lambda: not background._awaited)
        print(background.enabled)
    """
    assert finish(launch(code, root=tmp_path / "checkout", PYTHONPATH=PACKAGE.parent)) == "True"
