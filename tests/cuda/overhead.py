"""The host's time for a repeated call, over a driver that does nothing. It needs no GPU.

    python -m tests.cuda.overhead [CALLS]

Each result is dropped at once, so the time includes Numba's allocating and freeing it.
"""

import functools
import sys
import timeit

from tests.cuda.plugins import fake_driver  # isort: split

import numbaops as nbo
from numbaops._cuda.compile.compiler import cuda


def main(calls=2000):
    fake_driver.do_nothing()
    table = cuda.device_array((4096, 4096), "f4")
    allocate = functools.partial(cuda.device_array, 4096, "f4")
    _report("Numba's device_array, for comparison", allocate, calls)
    for name, axis in [("sum", 1), ("sum", 0), ("nansum", None), ("nanstd", 0), ("argmax", None)]:
        call = functools.partial(getattr(nbo, name), table, axis)
        _report(f"{name}, {axis=}", call, calls)


def _report(name, call, calls):
    call()
    seconds = min(timeit.repeat(call, number=calls, repeat=9)) / calls
    print(f"{name}: {seconds * 1e6:.1f} microseconds")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
