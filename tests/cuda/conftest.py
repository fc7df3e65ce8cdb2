import itertools
import os
import subprocess
import sys

import pytest

from numbaops._core import plans


@pytest.fixture
def tune(monkeypatch):
    """Sets a constant of the back end for one test: `tune("simt.teams.BUSY_THREADS", 32)`."""

    def set_constant(name, value):
        monkeypatch.setattr(f"numbaops._cuda.{name}", value)
        plans.forget()

    yield set_constant
    plans.forget()


@pytest.fixture
def small_device(tune):
    """Has small arrays planned as large ones are: in parts, and with teams cut down."""
    tune("simt.teams.BUSY_THREADS", 1024)
    tune("reductions.reduce.STEPS_PER_PART", 1)
    tune("scans.RUNS_PER_PART", 1)


@pytest.fixture(params=[0, 1], ids=["forwards", "backwards"])
def either_order(request, monkeypatch):
    """Has the simulator take all threads in one order, and then in the other."""
    if threads := sys.modules.get("tests.cuda.simulated.threads"):
        monkeypatch.setattr(threads, "_blocks_run", itertools.repeat(request.param))


@pytest.fixture
def launches(monkeypatch):
    """The name of each kernel that the test launches."""
    from numbaops._cuda.device import driver

    names, launch = [], driver.launch

    def recorded(kernel, *rest):
        names.append(kernel.__name__)
        launch(kernel, *rest)

    monkeypatch.setattr(driver, "launch", recorded)
    return names


@pytest.fixture
def python(pytestconfig):
    """Runs another interpreter in the repository, with these variables, and gives its output."""

    def run(*arguments, **variables):
        inherited = {name: x for name, x in os.environ.items() if name != "NUMBA_ENABLE_CUDASIM"}
        command, root = [sys.executable, *arguments], pytestconfig.rootpath
        return subprocess.check_output(command, cwd=root, env=inherited | variables, text=True)

    return run
