"""`unique` and `isin`: by cardinality, dtype, pattern and size."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .common import LIBRARIES, _Timed, function_of, scaled

_SIZE = scaled(4_000_000)
_Maker = Callable[[np.random.Generator], np.ndarray]


def _ids(rng: np.random.Generator, kinds: int, size: int = _SIZE) -> np.ndarray:
    """`size` draws from `kinds` random 64-bit integers."""
    return rng.choice(rng.integers(-(2**63), 2**63, kinds), size)


CASES: dict[str, _Maker] = {
    "1,000 ids": lambda rng: _ids(rng, 1000),
    "300,000 ids": lambda rng: _ids(rng, 300_000),
    "random int64": lambda rng: rng.integers(-(2**63), 2**63, _SIZE),
    "normal float32": lambda rng: rng.standard_normal(_SIZE, np.float32),
    "int32 below 100,000": lambda rng: rng.integers(0, 100_000, _SIZE, np.int32),
    "uint8": lambda rng: rng.integers(0, 256, _SIZE, np.uint8),
    "sorted": lambda rng: rng.integers(0, 3, _SIZE).cumsum() << 20,
    "multiples of 2**40": lambda rng: rng.integers(0, 2**22, _SIZE) << 40,
    "timestamps": lambda rng: (17 * 10**11 + rng.integers(0, 10**8, _SIZE)).view("M8[ms]"),
    "clustered float64": lambda rng: rng.integers(-5, 5, _SIZE) + rng.random(_SIZE) * 1e-9,
    "one dominant value": lambda rng: rng.integers(0, 2**63, _SIZE) * (rng.random(_SIZE) < 0.5),
    "long tail": lambda rng: rng.zipf(1.1, _SIZE),
    "mesh vertices": lambda rng: rng.choice(rng.random((100_000, 3), np.float32), scaled(600_000)),
}


def bind(library: str, case: str, **options: Any) -> Callable[[], Any]:
    """A call of `unique` on one of `CASES`. A table is searched for rows."""
    unique, array = function_of(library, "unique"), CASES[case](np.random.default_rng(0))
    return functools.partial(unique, array, axis=0 if array.ndim > 1 else None, **options)


class Values(_Timed):
    """The distinct values alone."""

    params = (list(CASES),)
    param_names = ("case",)

    def setup(self, case: str) -> None:
        self.ready("numbaops", bind("numbaops", case))


class Inverse(_Timed):
    """With the inverse, which NumPy finds by an argsort whatever the data."""

    params = (["1,000 ids", "random int64", "mesh vertices"], LIBRARIES)
    param_names = ("case", "library")

    def setup(self, case: str, library: str) -> None:
        self.ready(library, bind(library, case, return_inverse=True))


class Size(_Timed):
    """Distinct float64, from the cost of a call to the growth of a sort."""

    params = ([100, 40_000, 400_000, 4_000_000, 40_000_000],)
    param_names = ("size",)

    def setup(self, size: int) -> None:
        unique = function_of("numbaops", "unique")
        values = np.random.default_rng(0).random(scaled(size))
        self.ready("numbaops", functools.partial(unique, values))


class Isin(_Timed):
    """Ids, looked up among some of them."""

    params = ([1000, 100_000], LIBRARIES)
    param_names = ("members", "library")

    def setup(self, members: int, library: str) -> None:
        isin, ids = function_of(library, "isin"), CASES["300,000 ids"](np.random.default_rng(0))
        self.ready(library, functools.partial(isin, ids, ids[:members]))


class Memory:
    """The process's peak, of which the input takes 32 MB."""

    params = (["1,000 ids", "random int64"], [False, True])
    param_names = ("case", "inverse")

    def setup_cache(self) -> None:
        # This runs in a process of its own, so the compiler's memory isn't counted.
        with contextlib.suppress(NotImplementedError):
            for case in self.params[0]:
                bind("numbaops", case, return_inverse=True)()

    def setup(self, case: str, inverse: bool) -> None:
        self.call = bind("numbaops", case, return_inverse=inverse)

    def peakmem_call(self, *params: Any) -> None:
        self.call()
