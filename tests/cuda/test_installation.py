"""What happens where a part of the CUDA stack is missing. Each case needs a new process."""

import pytest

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


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"CUDA_VISIBLE_DEVICES": ""}, "RuntimeError no usable GPU: install NVIDIA's driver"),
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
        from numbaops._cuda.compile.compiler import cuda
        print(cuda.compile_ptx(lambda x: x + 1, "int64(int64)", device=True, cc=(9, 0))[0])
        assert not hasattr(np, "row_stack")
    """
    assert "add.s64" in python("-c", script)
