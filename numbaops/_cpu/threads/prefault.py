"""Faults in a new array's pages on many threads at once.

Otherwise, if all chunks of a job write all over the array, each thread would wait for each page.
"""

import numpy as np

from numbaops._cpu.compile.intrinsics import WORD_BYTES, atomic_replace, data_of, load
from numbaops._cpu.threads import pool, workers

# Fewer threads seldom wait for each other, and a page is better cleared just before it is written.
_FEWEST_THREADS = 8
# NumPy asks for huge pages from 4 MiB on.
_FEWEST_BYTES, _CHUNK_BYTES, _PAGE_BYTES = 4 << 20, 1 << 19, 4 << 10


def populate(array: np.ndarray) -> None:
    """Touch each page of a writable array, if that pays. Its values stay as they are."""
    if array.nbytes >= _FEWEST_BYTES and pool.width() >= _FEWEST_THREADS and array.flags.forc:
        words = pool.header(array.nbytes // _CHUNK_BYTES, array.nbytes, _touching)
        pool.launcher()(np.array(words, np.int64), array)


def _touching() -> workers.Kernel:
    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        start = data_of(load(arguments + WORD_BYTES)) + chunk * _CHUNK_BYTES
        for address in range(start + WORD_BYTES, start + _CHUNK_BYTES, _PAGE_BYTES):
            # The compiler would drop a plain store of what was loaded.
            atomic_replace(address & -WORD_BYTES, 0, 0)
        return 0

    return kernel
