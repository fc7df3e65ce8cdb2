"""Running an expression's kernel, or NumPy in its place, and finding what would have warned."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from numbaops._core import layout
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.programs import Producer, Program
from numbaops._cpu.compile import jit
from numbaops._cpu.threads import pool
from numbaops._fusion import expression, replay
from numbaops._fusion.expression import Expression, Plan
from numbaops._fusion.replay import Witnesses

# Each thread's share of a slab. Less would be spent mostly in Python, between the launches.
_BYTES_PER_THREAD = 2 << 20


class Run:
    """One computation of an expression."""

    # Whether NumPy computed some of it, while its kernel was being compiled.
    is_by_numpy = False

    def __init__(self, whole: Expression) -> None:
        self.plan, (self.arrays, self.scalars) = whole.plan, whole.values()
        self.is_quiet = not any([node.site for node in whole.nodes])  # noqa: C419
        self.found: Witnesses = {}

    @property
    def needs_operands(self) -> bool:
        """Whether NumPy may have to read the operands after the kernel has."""
        return self.plan.truncates or not self.is_quiet

    def into(self, out: np.ndarray) -> None:
        """Write the result to `out`."""
        self._run(self.plan, self.arrays, out)

    def in_slabs(self, target: np.ndarray | None) -> None:
        """Compute a slab at a time in a buffer, and copy that to any `target`.

        A slab's operands are intact until its warnings are known, even if the target is one.
        """
        result, buffer = self.plan.producer.result, np.empty(0)
        shape, dtype = result.shape, result.dtype
        order = layout.memory_order(shape, (result if target is None else target).strides)
        arrays = [np.broadcast_to(array, shape) for array in self.arrays]
        for key in _slabs(shape, order, _BYTES_PER_THREAD * pool.width() // dtype.itemsize):
            parts = [array[key] for array in arrays]
            buffer = buffer if buffer.size else np.empty(parts[0].size, dtype)
            strides = layout.dense_strides(parts[0].shape, dtype.itemsize, order)
            slab = np.ndarray(parts[0].shape, dtype, buffer, 0, strides)
            plan = _plan(self.plan.program, tuple(map(layout.of, parts)), layout.of(slab))
            self._run(plan, parts, slab)
            if target is not None:
                expression.copy(slab, target[key])

    def _run(self, plan: Plan, arrays: Sequence[np.ndarray], out: np.ndarray) -> None:
        try:
            kernel = expression.kernel_if_compiled(plan, layout.of(out))
        except jit.NotCompiled:
            self.is_by_numpy = True
            return replay.search(self.found, plan.program, arrays, self.scalars, out)
        kernel(*arrays, environment := plan.environment(self.scalars, self.is_quiet), out)
        if plan.needs_numpy(environment, self.is_quiet):
            written = out if plan.truncates else None
            replay.search(self.found, plan.program, arrays, self.scalars, written)


@planner
def _plan(program: Program, inputs: tuple[Layout, ...], result: Layout) -> Plan:
    return Plan(Producer(program, inputs, result))


def _slabs(shape: tuple[int, ...], order: Sequence[int], size: int) -> Iterator[tuple[slice, ...]]:
    """Keys that cut an array into parts of at most `size`. `order` starts at the innermost axis."""
    steps = [1] * len(shape)
    for axis in order:
        steps[axis] = max(min(shape[axis], size), 1)
        size //= shape[axis]
    pairs = zip(shape, steps, strict=True)
    return itertools.product(*[[slice(k, k + n) for k in range(0, end, n)] for end, n in pairs])
