"""The size from which a call gains under the accelerator, which decides the default `min_size`.

    python -m benchmarks.threshold

That prints a Markdown table of the gains. asv tracks the fixed cost of diverting a call.
"""

import functools
import timeit

import numpy as np

from .common import _Timed, function_of, readings

_FUNCTIONS = "sum", "max", "nanmean", "std", "median", "sort", "unique"


class Diverted(_Timed):
    """A NumPy call on a thousand values, with the accelerator on."""

    params = (["sum", "nanmean", "median"],)
    param_names = ("function",)

    def setup(self, name: str) -> None:
        function_of("numbaops.accel", "install")(0)
        self.ready("numbaops", functools.partial(getattr(np, name), readings((1000,), "f8", 0)))

    def teardown(self, name: str) -> None:
        function_of("numbaops.accel", "uninstall")()


def _gain(name: str, size: int) -> float:
    call = functools.partial(getattr(np, name), readings((size,), "f8", gaps=0))
    plain = min(timeit.repeat(call, number=1, repeat=30))
    with function_of("numbaops.accel", "enabled")(0):
        return plain / min(timeit.repeat(call, number=1, repeat=30))


def main() -> None:
    """Print the table."""
    print(f"| float64 values | {' | '.join(_FUNCTIONS)} |\n|--:|{'--:|' * len(_FUNCTIONS)}")
    for size in (1000, 10_000, 100_000, 1_000_000):
        print(f"| {size:,} | {' | '.join(f'{_gain(name, size):.1f}x' for name in _FUNCTIONS)} |")


if __name__ == "__main__":
    main()
