"""Running a piece of code in a new interpreter."""

import os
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
import numbaops._calls.routes.rules, numbaops._cpu.threads.pool
nbo._calls.routes.rules.active.clear()
nbo._cpu.threads.cores.allowed, allowed = lambda: 1024, nbo._cpu.threads.cores.allowed
x = np.ones(1_000_000)
"""
# Runs `attempt` until it gets through. Each part of Numba that it imports meets one Ctrl-C, at the
# worst moment: Python drops the module, and what it has registered stays.
INTERRUPTING = """
import signal
from importlib.machinery import SourceFileLoader
signal.signal(signal.SIGINT, signal.default_int_handler)
seen, execute = set(), SourceFileLoader.exec_module
def execute_and_interrupt(loader, module):
    execute(loader, module)
    if module.__name__.startswith("numba.") and module.__name__ not in seen:
        seen.add(module.__name__)
        signal.raise_signal(signal.SIGINT)
SourceFileLoader.exec_module = execute_and_interrupt
interrupted = 0
while True:
    try:
        attempt()
        break
    except KeyboardInterrupt:
        interrupted += 1
assert interrupted and signal.getsignal(signal.SIGINT) is signal.default_int_handler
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
    assert (process.returncode, errors) == (0, ""), errors
    return output.strip()


def run(code, **variables):
    return finish(start(code, **variables))
