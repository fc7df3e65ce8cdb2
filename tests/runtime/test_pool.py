"""The pool's promises, in real processes."""

import signal
import subprocess
import sys

import pytest

import numbaops as nbo
from numbaops._cpu.threads import cores
from tests.support.processes import PACKAGE, finish, linux, run, start


@linux
def test_default_number_of_threads():
    report = "print(nbo.get_num_threads())"
    assert run(report) == str(cores.affordable())
    assert run(report, OMP_NUM_THREADS="1,4") == "1"
    assert run(report, OMP_NUM_THREADS=1, NUMBAOPS_NUM_THREADS=5) == "5"
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    command = [sys.executable, "-c", f"{pin}; import numbaops as nbo; {report}"]
    assert subprocess.check_output(command, cwd=PACKAGE.parent) == b"1\n"


V1, V2 = "3:cpu,cpuacct:/pod/box\n2:memory:/\n", "0::/pod/box\n"


def v1_quota(group, quota):
    pairs = ("quota", quota), ("period", 50_000)
    return {f"cpu/{group}/cpu.cfs_{name}_us": str(x) for name, x in pairs}


@pytest.mark.parametrize(
    ("groups", "files", "want"),
    [
        (V2, {"pod/box/cpu.max": "250000 100000\n"}, 3),
        (V2, {"pod/box/cpu.max": "max 100000", "pod/cpu.max": "400000 100000"}, 4),
        (V2, {"pod/box/cpu.max": "800000 100000", "cpu.max": "1000 100000"}, 1),
        (V2, {"pod/box/cpu.max": "9000000 100000", "other/cpu.max": "1 1"}, 64),
        (V1, v1_quota("pod/box", 100_000), 2),
        (V1, v1_quota("", 250_000), 5),
        (V1, v1_quota("pod/box", -1), 64),
        (None, {}, 64),
    ],
)
def test_a_containers_quota(groups, files, want, tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "allowed", lambda: 64)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.affordable(tmp_path) == want


@pytest.mark.parametrize("first", ["numbaops", "threadpoolctl"])
def test_threadpoolctl_limits_the_pool(first):
    pytest.importorskip("threadpoolctl")
    script = f"""if True:
        import {first}, numbaops as nbo, threadpoolctl
        nbo.set_num_threads(3)
        with threadpoolctl.threadpool_limits(1):
            print(nbo.get_num_threads())
        with threadpoolctl.threadpool_limits(1, "blas"):
            print(nbo.get_num_threads())
        with threadpoolctl.threadpool_limits(2, "numbaops"):
            print(nbo.get_num_threads())
    """
    output = subprocess.check_output([sys.executable, "-c", script], cwd=PACKAGE.parent)
    assert output.split() == [b"1", b"3", b"2"]


@linux
def test_no_more_workers_start_than_a_job_can_feed_or_than_there_are_cores():
    run("""
        def started(threads, array):
            nbo.set_num_threads(threads)
            nbo.sum(array)
            return len(set(os.listdir("/proc/self/task")) - others)
        others, large = set(os.listdir("/proc/self/task")), np.ones(4_000_000)
        cores = nbo._cpu.threads.cores
        many, cores.allowed = cores.allowed, allowed
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        assert started(64, large) == 0
        cores.allowed = many
        assert 16 <= started(128, large) <= 32
    """)


@linux
def test_kernels_run_on_the_smallest_stack_that_python_allows():
    run("""
        cube = np.random.default_rng(0).random((40, 30, 500))
        def work():
            calls = nbo.nanstd, nbo.nancumsum, nbo.nanmedian, nbo.argsort
            found = [call(cube, axis=axis) for call in calls for axis in (0, 2)]
            found += nbo.reduce_by(cube, np.arange(40) % 3, "nanstd", axis=0)
            found += nbo.unique(cube, return_counts=True)
            results.append([x.tobytes() for x in (*found, nbo.nanquantile(cube, 0.3))])
        results = []
        nbo.set_num_threads(1)
        work()
        # The workers get such stacks too.
        least = (32 if sys.version_info < (3, 14) else 64) << 10
        threading.stack_size(max(least, os.sysconf("SC_THREAD_STACK_MIN")))
        nbo.set_num_threads(3)
        (thread := threading.Thread(target=work)).start()
        thread.join()
        assert results[0] == results[1]
    """)


def test_a_bad_number_of_threads_is_named():
    assert "NUMBAOPS_NUM_THREADS must be" in start("", NUMBAOPS_NUM_THREADS="many").communicate()[1]
    with pytest.raises(ValueError, match="threads"):
        nbo.set_num_threads(0)
    with pytest.raises(TypeError):
        nbo.set_num_threads(1.5)


@linux
def test_workers_share_the_work_and_then_sleep():
    run("""
        from tests.support.pool_barrier import meet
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
        assert meet(4)
        def asleep(task):
            return open(f"/proc/self/task/{task}/stat").read().split()[2] == "S"
        while not all(map(asleep, workers)):
            time.sleep(0.01)
        before = list(map(switches_and_time, workers))
        time.sleep(0.3)
        assert list(map(switches_and_time, workers)) == before
        assert meet(4)
    """)


def test_many_callers_and_more_threads_than_cores():
    run("""
        from concurrent.futures import ThreadPoolExecutor
        from tests.support.pool_barrier import meet
        def work(k):
            mine = x * k
            for turn in range(150):
                nbo.set_num_threads(1 + (turn * 7 + k) % 32)
                assert nbo.sum(mine) == k * x.size
        with ThreadPoolExecutor(8) as callers:
            list(callers.map(work, range(8)))
        nbo.set_num_threads(32)
        assert meet(32)
    """)


@linux
def test_fork_while_other_threads_compute_and_compile(tmp_path):
    code = """
        import signal, warnings
        from tests.support.pool_barrier import meet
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
                right = nbo.sum(x) == x.size and nbo.min(x[:3]) == 1 and meet(3)
                os._exit(0 if right and len(os.listdir("/proc/self/task")) == 3 else 1)
            assert os.waitpid(child, 0)[1] == 0
        compiling.join()
    """
    run(code, NUMBAOPS_CACHE_DIR=tmp_path)


@linux
def test_ctrl_c_leaves_the_pool_usable():
    process = start("""
        import signal
        from tests.support.pool_barrier import meet
        signal.signal(signal.SIGINT, signal.default_int_handler)
        nbo.set_num_threads(2)
        nbo.sum(x)
        for _ in range(5):
            try:
                print(flush=True)
                while True:
                    nbo.sum(x)
            except KeyboardInterrupt:
                assert nbo.sum(x) == x.size
        assert meet(2)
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


def test_python_tasks_run_while_the_interpreter_shuts_down():
    code = """
        import gc
        from numbaops._cpu.threads.python_tasks import run_tasks
        class Last:
            def __del__(self):
                run_tasks([lambda: time.sleep(0.01)] * 20)
                os.write(1, b"%r" % sys.is_finalizing())
        nbo.set_num_threads(2)
        run_tasks([int, int])
        gc.disable()
        last = Last()
        last.cycle = last
        del last
    """
    assert run(code) == "True"


def test_a_good_guest():
    run("""
        import multiprocessing
        errors = np.geterr()
        nbo.sum(x)
        multiprocessing.set_start_method("spawn")
        assert np.geterr() == errors
        assert not {"numba.cuda", "threadpoolctl", "torch", "dask", "ml_dtypes"} & set(sys.modules)
    """)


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
