"""All that needs a GPU, within ten minutes: `python -m tests.cuda [LOG]`, from a checkout."""

import argparse
import importlib.util
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from numbaops._calls.devices import cuda_status

LOG = logging.getLogger(__name__)
ROOT = Path(__file__).parents[2]
# Other libraries warn of their versions on import, which must not end the run.
PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "cuda"]
PYTEST += ["-p", "tests.cuda.plugins.stage", "-o", "filterwarnings=error::RuntimeWarning"]
# Each worker takes the best part of a gigabyte on the device.
MOST_WORKERS = 12
# Every kind of kernel, across warps, blocks and passes. Each entry holds words of a test's id.
SANITIZED = [
    *("two_passes nansum", "carry_between", "a_pack f4"),
    *("around_a_tile", "few_long_rows", "test_index_in_of_several_columns"),
    *("warps_and_blocks", "longest_slice", "long_rows", "runs_of_ties"),
    *("test_bins each_function", "test_bins several_blocks", "combinations_and_a_scan"),
    *("carried_cores", "long_integers", "each_way_of_gathering", "slices_are_as_on_the_cpu"),
    *("members_in_order forwards", "selection_follows forwards", "span_segments forwards"),
    "long_windows",
]


def pytest_commands():
    """The command that runs every test for the GPU, and the one that the sanitizer watches."""
    # Modules without a test for the GPU may import what this machine lacks.
    shared = re.compile(r"mark\.cuda|def test_\w+\([^)]*\bplace\b")
    modules = [path for path in ROOT.glob("tests/**/test_*.py") if shared.search(path.read_text())]
    files = [path for path in modules if path.parent.name == "cuda"]
    subset = [*sorted(map(str, files)), *(f"--select={words}" for words in SANITIZED)]
    return [*PYTEST, *sorted(map(str, modules))], [*PYTEST, *subset]


def collections():
    """Stages that import and select what the real ones would run, and need no GPU."""
    tests, subset = ([*command, "--collect-only", "-q"] for command in pytest_commands())
    benchmark = [sys.executable, "-c", "import benchmarks.gpu"]
    yield 570, {"tests": tests, "sanitizer": subset, "benchmark": benchmark}


def stages():
    """For each, the second of the run at which it is stopped, and what runs side by side in it."""
    tests, subset = pytest_commands()
    if importlib.util.find_spec("xdist"):
        tests += ["-n", "auto", f"--maxprocesses={MOST_WORKERS}"]
    yield 250, {"tests": tests}
    if sanitizer := shutil.which("compute-sanitizer"):
        # The bindings ask the driver for functions that it may lack.
        options = ["--error-exitcode", "1", "--report-api-errors", "no"]
        tools = "memcheck", "racecheck", "synccheck"
        yield 380, {tool: [sanitizer, "--tool", tool, *options, *subset] for tool in tools}
    else:
        LOG.info("compute-sanitizer is not on the PATH, and is left out")
    yield 570, {"benchmark": [sys.executable, "-m", "benchmarks.gpu"]}


def run(deadline, commands):
    """Print the output of each command, and yield its name and verdict."""
    started = []
    for name, command in commands.items():
        output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        streams = {"stdout": output, "stderr": output}
        started.append(
            (name, output, subprocess.Popen(command, cwd=ROOT, process_group=0, **streams))
        )
    for name, output, process in started:
        try:
            verdict = "FAILED" if process.wait(deadline - time.monotonic()) else "passed"
        except subprocess.TimeoutExpired:
            verdict = "STOPPED for lack of time"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        with output:
            output.seek(0)
            LOG.info("==== %s\n%s", name, output.read())
        yield name, verdict


def main(log, collect_only=False):
    start = time.monotonic()
    handlers = [logging.StreamHandler(sys.stdout), logging.FileHandler(log, "w")]
    logging.basicConfig(format="%(message)s", handlers=handlers)
    LOG.setLevel(logging.INFO)
    if (status := cuda_status()).startswith("unavailable") and not collect_only:
        return f"CUDA is {status}"
    LOG.info(status)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("NUMBAOPS_CACHE_DIR", cache)
        chosen = collections() if collect_only else stages()
        verdicts = dict(x for end, commands in chosen for x in run(start + end, commands))
    LOG.info("\n".join(f"{name}: {verdict}" for name, verdict in verdicts.items()))
    return int(set(verdicts.values()) != {"passed"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m tests.cuda", description=__doc__)
    parser.add_argument("log", nargs="?", default="cuda.log", help="where to copy the output")
    parser.add_argument("--collect-only", action="store_true", help=collections.__doc__)
    sys.exit(main(**vars(parser.parse_args())))
