"""Ids as tables hold them: text, joins, several keys and columns."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .common import LIBRARIES, _Timed, function_of, scaled

_ROWS, _STRINGS = scaled(4_000_000), scaled(1_000_000)


def _words(dtype: str, kinds: int) -> np.ndarray:
    """Draws from `kinds` strings of capitals, which fill from half of the width to all of it."""
    rng, width = np.random.default_rng(0), int(dtype[1:])
    letters = rng.integers(65, 91, (kinds, width), np.uint8)
    letters[np.arange(width) >= rng.integers(width // 2, width + 1, (kinds, 1))] = 0
    return rng.choice(letters.view(f"S{width}")[:, 0].astype(dtype), _STRINGS)


def _table() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A user out of 300,000, a shop out of 500, and a time."""
    rng = np.random.default_rng(0)
    users = rng.choice(rng.integers(-(2**63), 2**63, 300_000), _ROWS)
    return users, rng.integers(0, 500, _ROWS), rng.random(_ROWS)


def _text(name: str, dtype: str, kinds: int) -> tuple[Any, ...]:
    words = _words(dtype, kinds)
    return (name, words, words[:1000]) if name == "isin" else (name, words, False, True)


def _join(columns: int, keys: int) -> tuple[Any, ...]:
    values = _table()[:columns]
    return "index_in", values, tuple(column[:keys] for column in values)


# The function's name, and its arguments.
CASES: dict[str, Callable[[], tuple[Any, ...]]] = {
    "unique, 4,000 U6": lambda: _text("unique", "U6", 4000),
    "unique, 200,000 S24": lambda: _text("unique", "S24", 200_000),
    "unique, distinct U12": lambda: _text("unique", "U12", 4 * _STRINGS),
    "isin, S24": lambda: _text("isin", "S24", 200_000),
    "lexsort, user and time": lambda: ("lexsort", _table()[::-2]),
    "lexsort, shop and time": lambda: ("lexsort", _table()[:0:-1]),
    "index_in, 2,000 keys": lambda: _join(1, 2000),
    "index_in, 300,000 keys": lambda: _join(1, 300_000),
    "index_in, 300,000 pairs": lambda: _join(2, 300_000),
    "nunique, users by shop": lambda: ("reduce_by", *_table()[:2], "nunique"),
}


def bind(library: str, case: str) -> Callable[[], Any]:
    """The call of one of `CASES`."""
    name, *arguments = CASES[case]()
    return functools.partial(function_of(library, name), *arguments)


class Tables(_Timed):
    """NumPy is skipped where it has no such function."""

    params = (list(CASES), LIBRARIES)
    param_names = ("case", "library")

    def setup(self, case: str, library: str) -> None:
        self.ready(library, bind(library, case))


class Column(_Timed):
    """A pandas column should take no longer than its array."""

    params = (["ndarray", "Series"],)
    param_names = ("holder",)

    def setup(self, holder: str) -> None:
        hold = np.asarray if holder == "ndarray" else function_of("pandas", holder)
        unique = function_of("numbaops", "unique")
        self.ready("numbaops", functools.partial(unique, hold(_table()[0])))


class TextColumn(_Timed):
    """Keys in Arrow's buffers or as categories, which should take less time than in pandas."""

    params = (["mean by", "index_in"], ["str", "category"], [3000, 200_000], ["numbaops", "pandas"])
    param_names = ("case", "dtype", "kinds", "library")

    def setup(self, case: str, dtype: str, kinds: int, library: str) -> None:
        series = function_of("pandas", "Series")
        keys = series(_words("U16", kinds), dtype="str").astype(dtype)
        values, distinct = series(_table()[2][:_STRINGS]), keys.drop_duplicates()
        ours, index = functools.partial(function_of, "numbaops"), function_of("pandas", "Index")
        calls = {
            ("mean by", "numbaops"): lambda: ours("reduce_by")(values, keys, "nanmean"),
            ("mean by", "pandas"): lambda: values.groupby(keys).mean(),
            ("index_in", "numbaops"): lambda: ours("index_in")(keys, distinct),
            ("index_in", "pandas"): lambda: index(distinct).get_indexer(keys),
        }
        self.ready(library, calls[case, library])
