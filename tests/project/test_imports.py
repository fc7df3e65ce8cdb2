"""What the package imports, where import-linter can't see it."""

import ast
import graphlib
import re
import sys
import tomllib

import pytest

from tests.support.processes import PACKAGE


def test_no_module_is_in_a_circle_even_with_its_own_package():
    graph = pytest.importorskip("grimp").build_graph("numbaops", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["project"]
    required = project["dependencies"] + project["optional-dependencies"]["dask"]
    # numba-cuda brings `cuda`. The others are imported only once the caller has done so.
    known = {re.match(r"\w+", line)[0] for line in required} | {"numbaops", "cuda", "numba_cuda"}
    known |= {"astropy", "cupy", "pandas", "scipy", "threadpoolctl", "torch", "xarray"}
    imported = set()
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names <= known
