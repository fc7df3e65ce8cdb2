"""What a new process pays before its first result."""

import subprocess
import sys

from .common import function_of

_FIRST_CALL = "import numpy, numbaops; numbaops.nansum(numpy.ones((1000, 1000), 'f4'))"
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
