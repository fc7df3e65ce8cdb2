"""What a new process pays before its first result."""

import re
import subprocess
import sys

from .common import function_of

_FIRST_CALL = "import numpy, numbaops; numbaops.nansum(numpy.ones((1000, 1000), 'f4'))"
_SCRIPT = """
import numpy as np, numbaops as nbo
rng = np.random.default_rng(0)
cube, ids = rng.random((200, 100, 100), "f4"), rng.integers(0, 2**40, 1_000_000)
for reduce in (nbo.nanmean, nbo.nanstd, nbo.nanmax, nbo.nanargmax, nbo.cumsum):
    reduce(cube, axis=0)
nbo.nansum(cube), nbo.nanmean(cube, axis=(1, 2)), nbo.count_nonzero(nbo.isnan(cube)), nbo.mean(ids)
nbo.unique(ids), nbo.unique(ids % 1000, return_inverse=True), nbo.isin(ids, ids[:5000])
"""
_EMPTY_CACHE = """
import os, tempfile
folder = tempfile.TemporaryDirectory()
os.environ["NUMBAOPS_CACHE_DIR"] = folder.name
import numbaops
"""


class Import:
    """Importing the package, with Numba's own import as the baseline."""

    params = ("numbaops", "numba")
    param_names = ("module",)

    def timeraw_import(self, module: str) -> str:
        return f"import {module}"


class FirstCall:
    """A first `nansum` of a million elements."""

    def setup(self) -> None:
        function_of("numbaops", "nansum")
        subprocess.run([sys.executable, "-c", _FIRST_CALL], check=True)

    def timeraw_import_and_call_with_a_warm_cache(self) -> str:
        return _FIRST_CALL

    def timeraw_call_with_a_cold_cache(self) -> tuple[str, str]:
        return _FIRST_CALL, _EMPTY_CACHE


class FirstScript:
    """Thirteen ordinary calls, none of whose kernels has been compiled."""

    repeat, rounds, timeout = (1, 3, 30.0), 1, 300

    def setup(self) -> None:
        for name in re.findall(r"nbo\.(\w+)", _SCRIPT):
            function_of("numbaops", name)

    def timeraw_with_a_cold_cache(self) -> tuple[str, str]:
        return _SCRIPT, _EMPTY_CACHE
