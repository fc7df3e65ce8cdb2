"""`python -m numbaops compile`."""

import os
import subprocess
import sys

import numpy as np
import pytest

import numbaops as nbo
from numbaops import _precompile
from numbaops.__main__ import main
from numbaops._calls.common import functions
from numbaops._cpu.compile import jit
from tests.support.processes import PACKAGE, run


@pytest.mark.slow
def test_common_calls_then_compile_nothing(tmp_path):
    ended = subprocess.run(
        [sys.executable, "-m", "numbaops", "compile", "nanmax", "bincount", "--dtype", "float32"],
        cwd=PACKAGE.parent,
        env=os.environ | {"NUMBAOPS_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    *_, bar, complaint = ended.stderr.splitlines()
    assert (bar, complaint) == (f"[{'#' * 30}] 2/2", "bincount: no kernel for float32")
    assert (ended.returncode, ended.stdout.split()[:2]) == (1, ["1", "function"])
    files = set(tmp_path.iterdir())
    code = """
        for shape in [(7,), (3_000_000,), (50, 20), (20_000, 50), (480, 640, 3), (365, 90, 90)]:
            for axis in [None, *range(len(shape))]:
                nbo.nanmax(np.ones(shape, "f4"), axis)
    """
    run(code, NUMBAOPS_CACHE_DIR=tmp_path)
    assert set(tmp_path.iterdir()) == files


def test_no_length_of_window_compiles_afterwards():
    """Windows choose their kernels by shapes alone, so these need be neither compiled nor run."""
    code = """
        from numbaops import _precompile
        asked = set()
        nbo._cpu.compile.jit.address = lambda build, _, *recipe: asked.add((build, recipe)) or 0
        nbo._cpu.threads.pool.launcher = lambda: lambda *arguments: 0
        shapes = [(100,), (1 << 20,), (1000, 1200), (4, 300_000), (100_000, 10)]
        _precompile._samples = lambda dtype: [np.empty(shape, dtype) for shape in shapes]
        for name in ("move_mean", "move_argmax", "move_median"):
            _precompile.compile_common_calls(name, x.dtype)
            before = len(asked)
            for shape in [(2_000_000,), (50_000, 40), (40, 50_000)]:
                for window in np.geomspace(1, max(shape), 40).astype(int):
                    getattr(nbo, name)(np.empty(shape), window, axis=np.argmax(shape))
            print(before > 0, len(asked) - before)
    """
    assert run(code).splitlines() == ["True 0"] * 3


def test_the_types_of_images_are_among_the_defaults():
    assert {np.dtype("uint8"), np.dtype("uint16")} <= set(_precompile.DTYPES)


def test_every_registered_function_is_covered():
    # The manual's examples register functions of their own.
    assert set(functions._registry) & set(nbo.__all__) <= set(_precompile.functions())


class Compiles(Exception):
    pass


@pytest.mark.parametrize("name", _precompile.functions())
def test_each_function_takes_the_calls_that_are_made_for_it(name, monkeypatch):
    """If not, `_REQUIRED` lacks one of its parameters."""

    def address(*recipe):
        raise Compiles

    def samples(dtype):
        return [np.ones(shape, dtype) for shape in [(100,), (10, 10)]]

    monkeypatch.setattr(jit, "address", address)
    monkeypatch.setattr(_precompile, "_samples", samples)
    try:
        accepted = any(
            _precompile.compile_common_calls(name, dtype) for dtype in _precompile.DTYPES
        )
    except Compiles:
        accepted = True
    assert accepted


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nansun"], "no function 'nansun'"),
        (["strict"], "no function 'strict'"),
        (["sum", "--dtype", "float33"], "'float33' is no dtype"),
    ],
)
def test_bad_arguments_are_named(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compile", *arguments])
    assert message in capsys.readouterr().err


def test_a_folder_that_cannot_be_written_is_an_error(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBAOPS_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert main(["compile"]) == 1
    assert f"can't write to the kernel cache in {tmp_path}" in capsys.readouterr().err
