"""Searches and histograms on a GPU. Counts are added by integer atomics, so results repeat."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._core import bins, dtypes, keys, times
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.types import Value
from numbaops._cuda import dense
from numbaops._cuda.binary_search import counting_before
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import BLOCK, Kernel, Words, cuda, factory
from numbaops._cuda.dense import Column
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.reductions import reduce
from numbaops._cuda.simt import operands
from numbaops._cuda.simt.operands import Launch

# Up to this many bins, a block counts in shared memory, where contention costs less.
SHARED_BINS = 4096
# The codes of one thread: more of them spread the cost of clearing and adding up a block's counts.
_CODES_PER_THREAD = 64


def fetch(array: Operand, /) -> np.ndarray:
    """A small array on the host. This waits for the queue."""
    if not isinstance(array, View):
        return array
    return arrays.download(dense.items(array)).reshape(array.shape)


def send(host: np.ndarray, /) -> View:
    """A small 1-d host array on the device."""
    dtype, words = dtypes.native(host.dtype), np.zeros(-(-host.nbytes // 8), np.int64)
    words.view(dtype)[: host.size] = host
    return dense.listed(words).part(host.shape, [dtype.itemsize], dtype=dtype)


def extremes(array: Operand, /) -> np.ndarray:
    """The least and the greatest of some real values, on the host. Both are NaN if any is."""
    axes = tuple(range(len(array.shape)))
    folds = [Extreme(array.dtype, array.dtype, largest=largest) for largest in (False, True)]
    found = [reduce.results(fold, [array], (), axes)[0] for fold in folds]
    return np.array([fetch(each) for each in found])


def search(
    table: View, values: Operand, /, *, right: bool, sorter: View | None = None, back: bool = False
) -> View:
    """How many entries of the sorted `table` precede each value or, if `back`, follow it."""
    table, values_in_order = _comparable(table, values)
    if sorter is not None and sorter.size and values.size:
        # The copy ensures that the indices that are read are the ones that were checked.
        sorter = evaluate.copy(sorter, order="C")
        bins.require_places(extremes(sorter), table.size)
        table = dense.take(table, dense.items(sorter))
    out = arrays.empty(values.shape, np.intp)
    counts = values.size, table.size, table.size * right, int(back)
    kernel = _search_kernel(table.dtype, values_in_order.dtype)
    Launch(kernel, values.size, counts)(table, values_in_order, out)
    return out


def bin_codes(samples: Sequence[Operand], edges: Sequence[np.ndarray], /) -> View:
    """Each element's bin, numbered in C order. Where it has none, the number of bins."""
    shape = bins.shape_of(edges)
    codes = arrays.empty(samples[0].shape, bins.code_dtype(math.prod(shape)))
    for axis, (sample, cuts) in enumerate(zip(samples, edges, strict=True)):
        if sample.dtype.kind in "mM":
            cuts = times.converted("bins", cuts, times.common(cuts.dtype, sample.dtype))
        table, values = _comparable(send(cuts), sample)
        counts = codes.size, table.size, axis, math.prod(shape[: axis + 1])
        kernel = _bin_code_kernel(table.dtype, values.dtype, codes.dtype)
        Launch(kernel, codes.size, counts)(table, values, codes)
    return codes


def bin_counts(samples: Sequence[Operand], edges: Sequence[np.ndarray], /) -> View:
    """How many elements each bin has, with an axis per sample."""
    return _counts(bin_codes(samples, edges), bins.shape_of(edges))


def code_span(codes: View, /) -> int:
    """One more than the greatest of some integers. Raises if any is negative."""
    view = codes.part(codes.shape, codes.strides, dtype=bins.unsigned(codes.dtype))
    (greatest,) = reduce.results(Extreme(view.dtype, view.dtype), [view], (), (0,))
    return bins.span_of(fetch(greatest), codes.dtype)


def code_counts(codes: View, least: int, /) -> View:
    """How often each of the integers from 0 up occurs, for at `least` so many of them."""
    return _counts(codes, (max(code_span(codes), least) if codes.size else least,))


def bin_values(table: View, codes: View, /) -> View:
    """The elements of `table` at `codes` in C order, and zero for a code beyond them."""
    out = arrays.empty(codes.shape, table.dtype)
    if not table.size:
        return evaluate.copy(np.zeros((), table.dtype), out)
    dense.for_each(_pick, out.size, dense.items(table), dense.items(codes), out, table.size)
    return out


def _pick(position: Value, table: Column, codes: Column, out: Column, length: Value) -> None:
    code = codes.get(position).astype(np.int64)
    inside = (code >= 0) & (code < length)
    entry = table.get(np.where(inside, code, 0))
    out.put(position, np.where(inside, entry, np.zeros((), table.dtype)[()]))


def _comparable(table: View, values: Operand) -> tuple[View, View]:
    """Both as dense arrays, in one unit if they are times. Kernels convert numbers as they read."""
    dtype, _ = keys.common(table.dtype, values.dtype)
    unit = dtype if dtype.kind in "mM" else None
    return dense.items(table, dtype=unit), dense.items(values, dtype=unit)


def _counts(codes: View, shape: tuple[int, ...]) -> View:
    counts = evaluate.copy(np.zeros((), np.intp), arrays.empty(shape, np.intp))
    if counts.size:
        contiguous, blocks = dense.items(codes), -(-codes.size // (BLOCK * _CODES_PER_THREAD))
        kernel = _count_kernel(codes.dtype, counts.size <= SHARED_BINS)
        operands.run(
            kernel, blocks, BLOCK, contiguous.address, counts.address, codes.size, counts.size
        )
    return counts


def _reading(dtype: np.dtype) -> Callable[..., Value]:
    return instructions.step(lambda values, at: Column(values, dtype).get(at))


@factory
def _search_kernel(entries: np.dtype, sought: np.dtype) -> Kernel:
    read, count_before = _reading(sought), counting_before(entries)
    write = instructions.step(lambda out, at, found: Column(out, dtypes.INT64).put(at, found))

    @cuda.jit
    def searching(addresses: Words, size: int, length: int, ties: int, back: int) -> None:
        table, values, out = addresses
        at = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if at < size:
            found = count_before(table, length, read(values, at), ties)
            write(out, at, length - found if back else found)

    return searching


@factory
def _bin_code_kernel(entries: np.dtype, sought: np.dtype, code: np.dtype) -> Kernel:
    """Each axis refines the codes of the earlier ones. `total` is the number of bins so far."""
    read, count_before = _reading(sought), counting_before(entries)
    earlier = instructions.step(lambda codes, at: Column(codes, code).get(at).astype(np.int64))
    write = instructions.step(lambda codes, at, found: Column(codes, code).put(at, found))

    @cuda.jit
    def coding(addresses: Words, size: int, length: int, axis: int, total: int) -> None:
        table, values, codes = addresses
        at = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if at < size:
            count = length - 1
            found = count_before(table, length, read(values, at), count) - 1
            outer = earlier(codes, at) if axis else 0
            write(codes, at, min(outer * count + found, total) if 0 <= found < count else total)

    return coding


@factory
def _count_kernel(dtype: np.dtype, in_shared: bool) -> Kernel:
    read = instructions.step(lambda codes, at: Column(codes, dtype).get(at).astype(np.int64))
    add = instructions.step(lambda counts, code, n: instructions.add_to(counts + 8 * code, n))
    room, each = SHARED_BINS if in_shared else 1, BLOCK * _CODES_PER_THREAD

    @cuda.jit
    def tallying(codes: int, counts: int, size: int, total: int) -> None:
        seen = cuda.shared.array(room, np.int32)
        thread, top = cuda.threadIdx.x, cuda.blockIdx.x * each
        private = total if in_shared else 0
        for code in range(thread, private, BLOCK):
            seen[code] = 0
        cuda.syncthreads()
        for at in range(top + thread, min(top + each, size), BLOCK):
            code = read(codes, at)
            if 0 <= code < private:
                cuda.atomic.add(seen, code, 1)
            elif 0 <= code < total:
                add(counts, code, 1)
        cuda.syncthreads()
        for code in range(thread, private, BLOCK):
            if seen[code]:
                add(counts, code, seen[code])

    return tallying
