"""The covariance or correlation of every pair of rows, at about the speed of a matrix product.

Each row is centred on its mean, and its gaps become zeros. A pair's sum of products is then a plain
dot product. A row's other sums over the places that it shares with a second row are its totals
minus its sums at the second's gaps, which cost little where gaps are few. The pairs for which all
this cancels too much are computed again by the general fold.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._core import dtypes, formulas
from numbaops._core.dtypes import FLOAT64
from numbaops._core.fold import Fold, State
from numbaops._core.formulas import Formula
from numbaops._core.reducers.base import difference, origin_dtype
from numbaops._core.reducers.comoment_state import Moments
from numbaops._core.reducers.fits import Statistic
from numbaops._core.reducers.moments import Mean
from numbaops._core.types import Value
from numbaops._cpu.compile.intrinsics import WORD_BYTES, call_address
from numbaops._cpu.compile.pointer_intrinsics import address_of
from numbaops._cpu.elementwise.evaluate import evaluate
from numbaops._cpu.pointers.launch import Kernel, Pointer
from numbaops._cpu.reductions.reduce import results
from numbaops._cpu.simd import emitted_loops
from numbaops._cpu.simd.emitted_loops import LANES, Rows, repeat, words_at

# With fewer rows, or fewer products in all, the general fold is as quick as preparing these passes.
_FEWEST_ROWS, _FEWEST_PRODUCTS = 12, 1 << 20
# More rows than this are taken two bands at a time, which bounds the scratch at twice the work.
_MOST_ROWS = 4096
# So many columns are taken at a time, so that a panel of `LANES` rows stays in the cache.
_SLAB = 4096
# So many terms are added in sequence. Fewer would be more accurate, and slower.
_BLOCK = 128
# So many rows are multiplied with a panel at once. Their sums must fit in the registers.
_TILE = 4
# How far a sum of squares may cancel for a float64 result, and for a narrower one.
_DOUBLE_CANCELS, _SINGLE_CANCELS = 2.0**6, 2.0**20
# No step overflows or underflows if a sum of squares is within this factor of 1.
_SAFE = 2.0**500


def pair_matrix(
    statistic: Fold, array: np.ndarray, settings: Sequence[np.ndarray]
) -> np.ndarray | None:
    """The `statistic` of each pair of rows in the last two axes. None if the fold is as quick."""
    assert isinstance(statistic, Statistic)
    *lead, rows, length = array.shape
    if rows < _FEWEST_ROWS or rows * rows * length < _FEWEST_PRODUCTS or array.dtype.kind in "mM":
        return None
    out = np.empty((*lead, rows, rows), statistic.result)
    for index in np.ndindex(*lead):
        if rows <= _MOST_ROWS:
            out[index] = _matrix(statistic, array[index], settings)
            continue
        bands = np.array_split(np.arange(rows), -(-2 * rows // _MOST_ROWS))
        for both in map(np.concatenate, itertools.combinations(bands, 2)):
            out[index][np.ix_(both, both)] = _matrix(statistic, array[index][both], settings)
    return out


def _matrix(statistic: Statistic, table: np.ndarray, settings: Sequence[np.ndarray]) -> np.ndarray:
    found = _from_sums(statistic, table, settings)
    pending = np.triu(found == -np.inf)
    for row in np.flatnonzero(pending.any(axis=1)):
        others = np.flatnonzero(pending[row])
        found[row, others] = results(statistic, [table[others], table[row]], settings, (1,))[0]
    return np.where(np.tri(len(table), dtype=bool), found.T, found)


def _from_sums(
    statistic: Statistic, table: np.ndarray, settings: Sequence[np.ndarray]
) -> np.ndarray:
    """The upper triangle of results, with `-inf` for those that must be computed again."""
    (rows, length), source = table.shape, dtypes.native(table.dtype)
    (means,) = results(Mean(source, FLOAT64, True), [table], [np.array(1)], (1,), True)
    with np.errstate(all="ignore"):
        origins = means.astype(origin_dtype(source))
        found = _slab_sums(table[:, :_SLAB], origins)
        for first in range(_SLAB, length, _SLAB):
            found += _slab_sums(table[:, first : first + _SLAB], origins)
    products, count, *own = found[:, :rows, :rows]
    # So a row's correlation with itself is exactly 1.
    np.fill_diagonal(products, own[1].diagonal())
    formula = Formula(_estimate, statistic.result, (statistic,))
    return evaluate(formula, products, count, *[x.T for x in own], *own, *settings)


def _slab_sums(slab: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """Five matrices, whose entries `[i, j]` are over the columns where both rows have values.

    They are the sum of products, the count, the sum and the sum of squares of row `j`, and the
    sum of squares from which that was subtracted.
    """
    (rows, length), count = slab.shape, -(-len(slab) // LANES)
    deviations = np.zeros((count * LANES, length))
    evaluate(Formula(_deviation, FLOAT64), slab, origins, out=deviations[:rows])
    by_column = deviations.reshape(count, LANES, length).transpose(0, 2, 1)
    panels = evaluate(Formula(formulas.same, FLOAT64), by_column, order="C")

    # Each row lists its gaps or its values, whichever are fewer. One more row lists every column.
    listed = np.ones((rows + 1, length), bool)
    gaps = evaluate(Formula(_is_gap, dtypes.BOOL), deviations[:rows], out=listed[:rows])
    lists_values = 2 * np.count_nonzero(gaps, axis=1, keepdims=True) > length
    gaps ^= lists_values
    places = np.flatnonzero(listed)
    edges = np.searchsorted(places, np.arange(rows + 2) * length)

    sums = np.zeros((5, count * LANES + 1, count * LANES))
    routines = emitted_loops.address(_multiply), emitted_loops.address(_sum_listed)
    _run_panels(range(count + 1), panels, places, edges, sums, *routines, count, rows, length)
    own, totals = sums[1:4, :rows], sums[1:4, rows : rows + 1]
    sums[4, :rows] = np.where(lists_values, own[2], totals[2])
    np.subtract(totals, own, out=own, where=~lists_values)
    return sums


def _deviation(value: Value, origin: Value) -> Value:
    """A gap is -0.0, and no value is."""
    return np.where(np.isnan(value), -0.0, difference(value, origin) + 0.0)


def _is_gap(deviation: Value) -> Value:
    return deviation.view(np.uint64) == 1 << 63


@Kernel
def _run_panels(
    chunk: int,
    start: int,
    stop: int,
    panels: Pointer,
    places: Pointer,
    edges: Pointer,
    sums: Pointer,
    multiply: int,
    sum_listed: int,
    count: int,
    rows: int,
    length: int,
) -> int:
    # The last panels have the most work, so they go first.
    own = count - 1 - start
    size, pitch = length * LANES * WORD_BYTES, count * LANES * WORD_BYTES
    panel, out = address_of(panels) + own * size, address_of(sums) + own * LANES * WORD_BYTES
    for row in range(0, (own + 1) * LANES, _TILE):
        tile = address_of(panels) + row // LANES * size + row % LANES * WORD_BYTES
        call_address(multiply, panel, tile, length, out + row * pitch, pitch)
    matrix = (count * LANES + 1) * pitch
    for row in range(rows + 1):
        # A place counts from the first row's first column.
        first, listed = panel - row * size, address_of(places) + edges[row] * WORD_BYTES
        terms = edges[row + 1] - edges[row]
        call_address(sum_listed, first, listed, terms, out + matrix + row * pitch, matrix)
    return 0


def _multiply(panel: Value, tile: Value, length: Value, out: Value, pitch: Value) -> None:
    """Emit the dot products of a panel's rows with the `_TILE` rows that start at `tile`."""

    def terms(column: Value) -> list[Value]:
        factors = words_at(tile + column * (LANES * WORD_BYTES), np.float64, LANES)
        lanes = Rows(panel, FLOAT64)[column]
        return [lanes * next(factors) for _ in range(_TILE)]

    _add_up(terms, length, [Rows(out + k * pitch, FLOAT64) for k in range(_TILE)])


def _sum_listed(panel: Value, places: Value, count: Value, out: Value, pitch: Value) -> None:
    """Emit the count, the sum and the sum of squares of a panel's rows at the listed columns."""

    def terms(k: Value) -> list[Value]:
        lanes = Rows(panel, FLOAT64)[next(words_at(places + k * WORD_BYTES))]
        return [np.where(_is_gap(lanes), 0.0, np.float64(1)), lanes, lanes * lanes]

    _add_up(terms, count, [Rows(out + k * pitch, FLOAT64) for k in range(3)])


def _add_up(terms: Callable[[Value], list[Value]], count: Value, totals: Sequence[Rows]) -> None:
    """Emit the addition of `terms(k)`, for each `k` below `count`, to the first row of `totals`."""
    zeros, first = [totals[0].emitter.lift(0.0)] * len(totals), count.emitter.lift(0)

    def add_block(block: Value) -> None:
        def add(k: Value, *sums: Value) -> State:
            return tuple(x + y for x, y in zip(sums, terms(block * _BLOCK + k), strict=True))

        sums = repeat(np.minimum(count - block * _BLOCK, _BLOCK), add, *zeros)
        for total, value in zip(totals, sums, strict=True):
            total[first] = total[first] + value

    repeat((count + _BLOCK - 1) >> (_BLOCK.bit_length() - 1), add_block)


def _estimate(*operands: Value) -> Value:
    """A pair's result from its sums, or `-inf` if they aren't accurate enough."""
    xy, count, x, xx, x_whole, y, yy, y_whole, ddof, min_count, statistic = operands
    products = xx - x * (x / count), xy - x * (y / count), yy - y * (y / count)
    (estimate,) = statistic.estimates(
        Moments(count, (0.0, 0.0), (x / count, y / count), products), ddof
    )
    limit = _DOUBLE_CANCELS if statistic.result.itemsize == 8 else _SINGLE_CANCELS
    is_accurate = np.True_
    for left, whole in ((products[0], x_whole), (products[2], y_whole)):
        is_accurate = is_accurate & (left * limit > whole) & (whole > 1 / _SAFE) & (whole < _SAFE)
    has_enough = (count >= min_count) & (count > ddof) & (count > 0)
    return np.where(has_enough, np.where(is_accurate, estimate.value, -np.inf), np.nan)
