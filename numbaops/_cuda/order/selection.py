"""A few quantiles of long slices by radix selection, which reads the values but never moves them.

Each quantile has two *targets*, the ranks that it lies between. Their keys are found a digit at a
time, from the highest down. A pass counts the next digit of the keys that start as a target's
does. The counts then tell which digit the target has, and its rank among the keys with that digit.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.quantiles import Method
from numbaops._core.reducers.base import missing
from numbaops._core.types import Value
from numbaops._cuda import dense, tally
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import BLOCK, Kernel, Words, cuda, factory
from numbaops._cuda.dense import Column
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View
from numbaops._cuda.elementwise.creation import filled
from numbaops._cuda.simt import operands

# The bits of a digit for each number of targets, whose counters together must fit in shared memory.
DIGIT_BITS = {2: 12, 8: 10, 32: 8}
# Several slices that are shorter than this are sorted, since their counters would outweigh them.
SHORTEST = 1 << 16


def suits(rows: View, count: int) -> bool:
    """Whether to select `count` quantiles of each slice along the last axis."""
    is_long = rows.shape[-1] >= min(SHORTEST, rows.size) > 0
    return is_long and rows.dtype.kind != "c" and 0 < 2 * count <= max(DIGIT_BITS)


def select(rows: View, q: np.ndarray, method: Method, skip_nan: bool, out: View) -> None:
    """Write the quantiles of the slices to the dense `out`, which has an axis for `q` first."""
    length, key = rows.shape[-1], keys.key_dtype(rows.dtype)
    targets = min(most for most in DIGIT_BITS if most >= 2 * q.size)
    count, width, bits = rows.size // length, 8 * key.itemsize, DIGIT_BITS[targets]
    values = dense.items(rows) if count > 1 else rows
    points = dense.listed(np.resize(q, targets // 2))
    # The last digit may overlap the one before, whose bits it then finds again.
    shifts = [max(top - bits, 0) for top in range(width, 0, -bits)]
    size = count * targets << bits
    counts = filled([len(shifts), size], np.int64(0))
    # The bits of each target's key that are known so far, and zeros for the others.
    prefixes = filled([count, targets], key.type(0))
    ranks, present = (arrays.empty([count, targets], np.int64) for _ in range(2))
    binner, kernel = _NextDigit(targets, bits), _narrowing_kernel(key, targets, bits, method)
    for turn, shift in enumerate(shifts):
        own = counts.part([size], [8], turn * size * 8)
        known = -1 << shifts[turn - 1] if turn else 0
        tally.add_counts(own, binner, [values], [prefixes], (known, shift), count)
        # Blocks read each other's prefixes, so the longer ones must go to another array.
        longer = arrays.empty(prefixes.shape, key)
        addresses = operands.origin([own, prefixes, longer, ranks, present, points])
        operands.run(kernel, prefixes.size, BLOCK, addresses, turn, shift)
        prefixes = longer
    finish = _Interpolate(method, rows.dtype, targets, skip_nan)
    dense.for_each(finish, out.size, prefixes, present, points, out, count, length)


def _first_with(prefix: Value, prefixes: Column, targets: int) -> Value:
    """The first target with this prefix, whose counters serve all that have it, or else -1."""
    found: Value = np.int32(-1)
    for target in reversed(range(targets)):
        is_same = prefixes.get(instructions.constant(np.int64(target))) == prefix
        found = np.where(is_same, np.int32(target), found)
    return found.astype(np.int64)


@dataclass(frozen=True)
class _NextDigit(tally.Binner):
    """The numbers are a mask of the known bits, and the digit's shift. NaNs are left out."""

    targets: int
    bits: int

    def bin_of(self, values: Sequence[Value], tables: Sequence[Column], numbers: Words) -> Value:
        (key,) = keys.encode(values[0])
        known, shift = (number.astype(key.dtype) for number in numbers)
        digit = (key >> shift).astype(np.int64) & ((1 << self.bits) - 1)
        code = (_first_with(key & known, tables[0], self.targets) << self.bits) + digit
        return np.where(key <= keys.ceiling(values[0].dtype), code, -1)


@factory
def _narrowing_kernel(key: np.dtype, targets: int, bits: int, method: Method) -> Kernel:
    """A block for each target. Each thread adds up a run of counters, and the first searches."""
    run = (1 << bits) // BLOCK

    @instructions.step
    def counters_of(addresses: Words, target: Value) -> Value:
        first, prefixes = target & -targets, Column(addresses[1], key)
        own_row = Column(prefixes.start + first * key.itemsize, key)
        shared_with = first + _first_with(prefixes.get(target), own_row, targets)
        return addresses[0] + (shared_with << bits) * 8

    def total_of(length: int, counters: Value, first: Value) -> Value:
        return sum(Column(counters, dtypes.INT64).get(first + k) for k in range(length))

    total_of_run, count_of = (instructions.step(functools.partial(total_of, n)) for n in (run, 1))

    @instructions.step
    def first_rank(addresses: Words, target: Value, present: Value) -> Value:
        Column(addresses[4], dtypes.INT64).put(target, present)
        q = Column(addresses[5], dtypes.FLOAT64).get((target & (targets - 1)) >> 1)
        lower, upper, _ = method.locate(present.astype(np.float64), q)
        return np.where(target & 1 != 0, upper, lower)

    last_rank = instructions.step(lambda words, target: Column(words[3], dtypes.INT64).get(target))

    @instructions.step
    def write(addresses: Words, target: Value, found: Value, rank: Value) -> None:
        prefixes, longer = (Column(address, key) for address in addresses[1:3])
        longer.put(target, prefixes.get(target) | found.astype(key))
        Column(addresses[3], dtypes.INT64).put(target, rank)

    @cuda.jit
    def narrowing(addresses: Words, turn: int, shift: int) -> None:
        totals = cuda.shared.array(BLOCK, np.int64)
        target, thread = cuda.blockIdx.x, cuda.threadIdx.x
        counters = counters_of(addresses, target)
        totals[thread] = total_of_run(counters, thread * run)
        cuda.syncthreads()
        if thread == 0:
            if turn:
                rank = last_rank(addresses, target)
            else:
                present = 0
                for k in range(BLOCK):
                    present += totals[k]
                rank = first_rank(addresses, target, present)
            # The limits matter if no value is present, or if the array changed between passes.
            passed = 0
            while passed < BLOCK - 1 and rank >= totals[passed]:
                rank -= totals[passed]
                passed += 1
            digit = passed * run
            while digit < (passed + 1) * run - 1 and rank >= count_of(counters, digit):
                rank -= count_of(counters, digit)
                digit += 1
            write(addresses, target, digit << shift, rank)

    return narrowing


@dataclass(frozen=True)
class _Interpolate:
    method: Method
    source: np.dtype
    targets: int
    skip_nan: bool

    def __call__(
        self, at: Value, found: Column, counts: Column, points: Column, out: Column, *shape: Value
    ) -> None:
        rows, length = shape
        point, row = instructions.divide(at, rows)
        lower = row * self.targets + 2 * point
        present = counts.get(lower)
        low, high = (keys.decode(found.get(lower + k), self.source) for k in range(2))
        share = self.method.locate(present.astype(np.float64), points.get(point))[2]
        result = self.method.between(low, high, share, out.dtype)
        if keys.has_nan(self.source):
            result = np.where(
                present < (1 if self.skip_nan else length), missing(out.dtype), result
            )
        out.put(at, result)
