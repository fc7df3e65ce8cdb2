"""A scan by label of one slice, in a single pass that keeps each group's state in a table.

It runs on one thread, and is still several times as fast as gathering the groups.
"""

import itertools

import numpy as np

from numbaops._core.fold import Fold
from numbaops._core.group_codes import Coded
from numbaops._core.stages import Stepwise
from numbaops._core.types import Value
from numbaops._cpu.compile.intrinsics import WORD, call_address
from numbaops._cpu.compile.pointer_intrinsics import address_of
from numbaops._cpu.pointers.launch import Kernel, Pointer
from numbaops._cpu.simd import emitted_loops
from numbaops._cpu.simd.emitted_loops import Rows, repeat, words_at
from numbaops._cpu.simd.vectors import Access


def accumulate_by(
    fold: Fold, values: np.ndarray, coded: Coded, gap: np.ndarray | None
) -> np.ndarray | None:
    """See `Backend`. It gives None after a float error, which the general way handles."""
    (dtype,), codes, identity = fold.result_dtypes(), coded.codes, fold.identity()
    # The last entry takes the elements without a group.
    table = np.full(coded.count + 1, np.array(identity, [("", x.dtype) for x in identity]))
    out, gap = np.empty(values.shape, dtype), np.zeros((), dtype) if gap is None else gap
    places = [x for array in (values, codes) for x in (array.ctypes.data, array.strides[0])]
    places += [array.ctypes.data for array in (table, out, gap)]
    offset = (coded.offset + 2**63) % 2**64 - 2**63
    routine = emitted_loops.address(_scan, fold, values.dtype, codes.dtype)
    failed = _run((0, 1), np.array([*places, offset]), routine, values.size, coded.count)
    return None if failed else out


@Kernel
def _run(
    chunk: int, start: int, stop: int, words: Pointer, routine: int, size: int, count: int
) -> int:
    return call_address(routine, address_of(words), size, count, 0, 0)


def _scan(
    fold: Fold,
    source: np.dtype,
    code_dtype: np.dtype,
    words: Value,
    size: Value,
    count: Value,
    *unused: Value,
) -> Value:
    given, emitter = itertools.islice(words_at(words), 8), words.emitter
    values, value_stride, codes, code_stride, table, out, gap, offset = given
    (dtype,), fields = fold.result_dtypes(), [x.dtype for x in fold.identity()]
    *starts, entry_size = itertools.accumulate([x.itemsize for x in fields], initial=0)

    def load(dtype: np.dtype, address: Value) -> Value:
        return emitter.load(Access(dtype, 0), address.parts[0], WORD(0))

    def step(k: Value, failed: Value) -> tuple[Value]:
        group = load(code_dtype, codes + k * code_stride).astype(np.int64) - offset
        is_member = group.view(np.uint64) < count.view(np.uint64)
        entry = table + np.where(is_member, group, count) * entry_size
        addresses = [entry + start for start in starts]
        before = tuple(map(load, fields, addresses))
        state = Stepwise(fold).absorb(before, load(source, values + k * value_stride))
        for field, address, value in zip(fields, addresses, state, strict=True):
            Rows(address, field, 1)[emitter.lift(0)] = value
        Rows(out, dtype, 1)[k] = np.where(is_member, fold.results(state)[0], otherwise)
        return (failed | fold.warning_flags(state)[1] | fold.out_of_range(state),)

    otherwise = load(dtype, gap)
    return repeat(size, step, emitter.lift(False))[0]
