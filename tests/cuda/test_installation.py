"""What happens where a part of the CUDA stack is missing. Each case needs a new process."""

import pytest

from tests.support.processes import INTERRUPTING

ATTEMPT = """
import sys
import numbaops as nbo

assert not [name for name in sys.modules if "cuda" in name and not name.startswith("_")]
{prepare}

class Array:
    __cuda_array_interface__ = dict(shape=(1,), typestr="<f4", data=(256, False), version=3)

for call in (lambda: nbo.to_device([1.0]), lambda: nbo.nansum(Array())):
    try:
        call()
    except Exception as error:
        print(type(error).__name__, error)
"""


def test_without_the_extra(python):
    output = python("-c", ATTEMPT.format(prepare="sys.modules['numba_cuda'] = None"))
    assert output.count("ImportError GPU arrays need numba-cuda") == 2
    assert "pip install 'numbaops[cuda]'" in output


def test_a_broken_install_shows_its_cause(python):
    pytest.importorskip("numba_cuda")
    output = python("-c", ATTEMPT.format(prepare="sys.modules['cuda.core'] = None"))
    assert output.count("ImportError numba-cuda is installed, but importing it raises") == 2
    assert "cuda.core" in output


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"CUDA_VISIBLE_DEVICES": ""}, "lists one. The cause: Error at driver init"),
        ({"NUMBA_ENABLE_CUDASIM": "1"}, "RuntimeError Numba's simulator has no warps"),
    ],
    ids=["driver", "plugin"],
)
def test_without_the(variables, message, python):
    pytest.importorskip("numba_cuda")
    assert python("-c", ATTEMPT.format(prepare=""), **variables).count(message) == 2


def test_the_first_compilation_needs_no_row_stack(python):
    pytest.importorskip("numba_cuda")
    script = """if True:
        import numpy as np
        vars(np).pop("row_stack", None)
        # SciPy, which the compiler imports if it is there, takes every name in this list.
        np.__all__ = [name for name in np.__all__ if name != "row_stack"]
        from numbaops._cuda.compile.compiler import cuda
        print(cuda.compile_ptx(lambda x: x + 1, "int64(int64)", device=True, cc=(9, 0))[0])
        assert not hasattr(np, "row_stack")
    """
    assert "add.s64" in python("-c", script)


def test_ctrl_c_in_the_first_compilation_spares_the_later_ones(python):
    pytest.importorskip("numba_cuda")
    script = """if True:
        import sys, types
        import numbaops

        def attempt():
            from numbaops._cuda.compile.compiler import cuda, specialise
            device = types.SimpleNamespace(compute_capability=(9, 0))
            cuda.dispatcher.get_current_device = lambda: device
            cuda.dispatcher._Kernel.bind = lambda kernel: None
            cuda.codegen.CUDACodeLibrary._ensure_cc = lambda library, cc: (9, 0)
            print(specialise(cuda.jit(lambda x: cuda.nanosleep(x + 1)), (None,)).get_asm_str())
    """
    assert "nanosleep" in python("-c", script + INTERRUPTING)
