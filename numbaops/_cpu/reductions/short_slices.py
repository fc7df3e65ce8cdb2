"""The driver for many slices of a few elements each, such as the pixels of three colour planes."""

from numbaops._core.fold import Fold
from numbaops._cpu.compile.intrinsics import CACHE_LINE
from numbaops._cpu.compile.templates import Completed, step
from numbaops._cpu.simd.boxes import KEPT, REDUCED, ROWS, sizes_memory, walker
from numbaops._cpu.simd.drivers import rows_folder
from numbaops._cpu.simd.steps import Accesses, FoldSteps, registers
from numbaops._cpu.threads import workers

# Fewer slices don't repay compiling another driver.
_FEWEST_SLICES = 1024

_lanes, _start = map(step, ("lanes", "start"))
_reset, _include, _finish = map(step, ("reset", "include", "finish"))


def suits(width: int, depths: list[int]) -> bool:
    """Whether it takes `width` neighbouring slices, whose reduced loops have these lengths."""
    return width >= _FEWEST_SLICES and len(depths) <= 1 and sum(depths) <= ROWS


def across(fold: Fold, operands: tuple[Accesses, ...], lanes: int) -> Completed:
    """`drivers.across`, for slices that fit in one block. Their states stay in the registers."""
    widest = max(x.dtype.itemsize for x in operands[0] if x.dtype is not None)
    steps = FoldSteps(fold, operands, min(lanes, max(CACHE_LINE // widest, 8)), collapse=False)
    return Completed(_across, (tuple(x.dtype is not None for x in steps.accesses),), steps)


def _across(is_array: tuple[bool, ...]) -> workers.Kernel:
    enter, measure, seek, advance = walker(is_array)
    fold_rows = rows_folder(len(is_array))

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        box, corner, ahead = enter(arguments, chunk, sizes_memory())
        width, lane, groups = measure(box, KEPT)
        depth, next_row, _ = measure(box, REDUCED)
        block, state, lanes = registers(), registers(), _lanes()
        for group in range(groups):
            top, left = seek(box, KEPT, corner, group), width
            while left > 0:
                _start(block)
                fold_rows(block, top, lane, left, next_row, depth, ahead)
                _reset(state)
                _include(state, block)
                flags |= _finish(state, top, lane, left)
                top, left = advance(top, lane, lanes), left - lanes
        return flags

    return kernel
