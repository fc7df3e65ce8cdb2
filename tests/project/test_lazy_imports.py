"""The package imports only what a program uses, and all its hooks work whatever comes first."""

import pickle
import subprocess
import sys

import pytest

import numbaops as nbo
from numbaops import _ops
from numbaops._calls.common import functions
from numbaops._cpu import interface
from tests.support.processes import PACKAGE


def modules_after(code, given=b""):
    """The modules of a new interpreter that has run `code` and nothing else."""
    program = f"import sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=PACKAGE.parent, input=given, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return set(done.stdout.decode().split())


def test_importing_the_package_loads_next_to_nothing():
    loaded = modules_after("import numbaops; assert 'nanmean' in dir(numbaops)")
    ours = {name.removeprefix("numbaops.") for name in loaded if name.startswith("numbaops.")}
    assert ours == {"_core", "_core.imports", "_version"}
    assert not loaded & {"numpy", "llvmlite", "numba"}


def test_importing_numba_loads_no_more():
    assert "numbaops._ops" not in modules_after("import numbaops, numba")


def test_every_name_is_found_and_no_other():
    everything = {}
    exec("from numbaops import *", everything)
    assert everything.keys() - {"__builtins__"} == set(nbo.__all__) <= set(dir(nbo))
    assert not hasattr(nbo, "nanmode")
    assert not hasattr(interface, "nanmode")


def test_every_op_is_unpickled_by_a_process_that_has_not_imported_its_family():
    _ops.import_all()
    ops = {name: x.op for name, x in functions._registry.items() if name in nbo.__all__}
    assert pickle.loads(pickle.dumps(ops)) == ops
    code = "import pickle; assert pickle.load(sys.stdin.buffer).name == 'move_mean'"
    assert "numbaops._ops.sets" not in modules_after(code, pickle.dumps(ops["move_mean"]))


@pytest.mark.parametrize("order", [1, -1], ids=["after", "before"])
@pytest.mark.parametrize(
    ("library", "check"),
    [
        ("numba", "numba.njit(lambda a: numbaops.nansum(a)).compile('(int8[::1],)')"),
        ("dask.array", "assert type(numbaops.nansum(dask.array.ones(3))) is dask.array.Array"),
        (
            "threadpoolctl",
            "threadpoolctl.threadpool_limits(7); assert numbaops.get_num_threads() == 7",
        ),
    ],
    ids=["numba", "dask", "threadpoolctl"],
)
def test_a_library_is_hooked_whether_it_is_imported_before_us_or_after(library, check, order):
    pytest.importorskip(library)
    modules_after(f"import {', '.join(['numbaops', library][::order])}\n{check}")


def test_a_warm_call_imports_neither_numba_nor_other_families():
    code = "import numpy, numbaops; numbaops.nansum(numpy.ones(3, 'f4'))"
    modules_after(code)
    loaded = modules_after(code)
    assert not loaded & {"numba", "ml_dtypes", "numbaops._calls.foreign.calling"}
    assert {x.split(".")[2] for x in loaded if x.startswith("numbaops._ops.")} == {
        "reductions",
        "overloads",
        "parameters",
    }
    others = {"bins", "factorize", "labels", "order", "sets", "sorting", "windows"}
    assert not loaded & {f"numbaops._cpu.{name}" for name in others}
