"""What a short program pays for numbaops, in whole processes, with the background compiler on."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from .common import function_of

_DATA = """
import numpy as np, numbaops as nbo
rng = np.random.default_rng(0)
cube, ids = rng.random((200, 100, 100), "f4"), rng.integers(0, 2**40, 1_000_000)
"""
_ONE_CALL = _DATA + "nbo.nansum(cube)"
_SIXTEEN_CALLS = (
    _DATA
    + """
for function in (nbo.nanmean, nbo.nanstd, nbo.nanmax, nbo.nanargmax, nbo.cumsum, nbo.nanmedian):
    function(cube, axis=0)
nbo.nansum(cube), nbo.nanmean(cube, axis=(1, 2)), nbo.count_nonzero(nbo.isnan(cube)), nbo.mean(ids)
nbo.unique(ids), nbo.unique(ids % 1000, return_inverse=True), nbo.isin(ids, ids[:5000])
nbo.sort(ids), nbo.histogram(cube, 100)
"""
)


class _Process:
    """Each sample is one process, which has a folder and an empty cache of its own."""

    number, repeat, rounds, warmup_time, timeout = 1, 5, 1, 0, 300

    def setup(self) -> None:
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.script = Path(self._folder.name, "idle.py")
        self.script.write_text("import numpy")

    def teardown(self) -> None:
        self._folder.cleanup()

    def python(self, *words: object, background: bool = True) -> None:
        settings = {
            "NUMBAOPS_CACHE_DIR": os.path.join(self._folder.name, "kernels"),
            "NUMBAOPS_BACKGROUND_COMPILE": str(int(background)),
        }
        subprocess.run([sys.executable, *map(str, words)], env=os.environ | settings, check=True)


class Idle(_Process):
    """A script that only imports NumPy, which is the baseline of the others."""

    def time_plain(self) -> None:
        self.python(self.script)

    def time_under_the_accelerator(self) -> None:
        self.python("-m", "numbaops.accel", self.script)


class WarmCache(_Process):
    """Importing the package, and one `nansum` whose kernel is in the cache."""

    def setup(self) -> None:
        function_of("numbaops", "nansum")
        super().setup()
        self.python("-c", _ONE_CALL, background=False)

    def time_import_and_one_call(self) -> None:
        self.python("-c", _ONE_CALL)


class EmptyCache(_Process):
    """Sixteen ordinary calls, none of whose kernels has been compiled."""

    def setup(self) -> None:
        for name in re.findall(r"nbo\.(\w+)", _SIXTEEN_CALLS):
            function_of("numbaops", name)
        super().setup()

    def time_sixteen_calls(self) -> None:
        self.python("-c", _SIXTEEN_CALLS)
