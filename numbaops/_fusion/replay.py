"""Running a program in NumPy, a block at a time, to learn which of its operations warn."""

from collections.abc import Sequence

import numpy as np

from numbaops._core import programs
from numbaops._core.programs import Program
from numbaops._core.types import Value

# The temporaries of a block stay in the cache.
_BLOCK = 1 << 13

# By instruction and kind of error, operands on which NumPy reports that error.
Witnesses = dict[int, dict[str, list[Value]]]


def search(
    found: Witnesses,
    program: Program,
    arrays: Sequence[np.ndarray],
    scalars: Sequence[np.generic],
    out: np.ndarray | None = None,
) -> None:
    """Add to `found` a block of operands for each new error. The results go to any `out`."""
    errors: list[str] = []
    functions = [programs.numpy_function(instruction) for instruction, _ in program.body]
    operands = [*arrays] if out is None else [*arrays, out]
    modes = [["readonly"]] * len(arrays) + [["writeonly"]] * (out is not None)
    blocks = np.nditer(operands, ["external_loop", "buffered"], modes, buffersize=_BLOCK)  # type: ignore[arg-type]
    with blocks, np.errstate(all="call", under="ignore", call=lambda kind, _: errors.append(kind)):
        for block in blocks:
            pieces = block if isinstance(block, tuple) else (block,)
            values = [*pieces[: len(arrays)], *scalars]
            for k, (instruction, numbers) in enumerate(program.body):
                inputs = programs.converted(instruction, [values[n] for n in numbers])
                errors.clear()
                result = functions[k](*inputs)
                values.append(result[instruction.output] if isinstance(result, tuple) else result)
                for kind in errors:
                    if kind not in found.setdefault(k, {}):
                        found[k][kind] = [x.copy() for x in inputs]
            if out is not None:
                pieces[-1][...] = values[-1]


def joined(by_kind: dict[str, list[Value]]) -> list[Value]:
    """Operands on which an instruction reports all the errors that were found for it."""
    columns = zip(*by_kind.values(), strict=True)
    return [np.concatenate(column) if column[0].ndim else column[0] for column in columns]
