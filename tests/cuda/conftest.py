import os
import subprocess
import sys
from importlib import import_module

import pytest


@pytest.fixture
def tune(monkeypatch):
    """Sets constants of the back end for one test, by names such as `teams__BUSY_THREADS`."""
    from numbaops._cuda import reduce, scan

    def forget_plans():
        reduce._plan.cache_clear()
        scan._plan.cache_clear()

    def set_constants(**constants):
        for name, value in constants.items():
            module, constant = name.split("__", 1)
            monkeypatch.setattr(import_module(f"numbaops._cuda.{module}"), constant, value)
        forget_plans()

    yield set_constants
    forget_plans()


@pytest.fixture
def small_device(tune):
    """Has small arrays planned as large ones are: in parts, and with teams cut down."""
    tune(teams__BUSY_THREADS=1024, reduce__STEPS_PER_PART=1, scan__RUNS_PER_PART=1)


@pytest.fixture
def launches(monkeypatch):
    """The name of each kernel that the test launches."""
    from numbaops._cuda import driver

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
