"""The operands of a fold by label, as the host and the kernels see them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._core.fold import Fold, State
from numbaops._core.layout import Axes, Strides
from numbaops._core.stages import Partial
from numbaops._core.types import Value
from numbaops._cuda.compile.compiler import Words
from numbaops._cuda.dense import Column
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.simt import operands
from numbaops._cuda.simt.operands import Access, Accesses, Cursor


class Steps(NamedTuple):
    """What a kernel is compiled for. Its methods are traced."""

    fold: Fold
    inputs: Accesses
    settings: tuple[np.dtype, ...]

    def element(self, cursor: Cursor) -> tuple[Value, ...]:
        """The value of each input, which are the cursor's first operands."""
        return operands.load_all(self.inputs, cursor, (0,) * len(cursor), 1)[0]

    def write(self, state: State, settings: Words, outputs: Words, position: Value) -> None:
        """Write the results of a state to the dense outputs."""
        pairs = zip(self.settings, settings, strict=True)
        scalars = [operands.load(Access(dtype, "scalar"), bits, 0, 1)[0] for dtype, bits in pairs]
        kinds = self.fold.result_dtypes(*self.settings)
        for at, dtype, result in zip(
            outputs, kinds, self.fold.results(state, *scalars), strict=True
        ):
            Column(at, dtype).put(position, result)


class Job(NamedTuple):
    """A fold of inputs that broadcast to the first, by labels that lie along `axes`."""

    fold: Fold
    inputs: Sequence[Operand]
    settings: Sequence[np.ndarray]
    axes: Axes

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the first input."""
        return self.inputs[0].shape

    def grouped(self, count: int) -> tuple[int, ...]:
        """The shape with `count` in place of the first labelled axis, and 1 for the others."""
        lengths = dict.fromkeys(self.axes, 1) | {self.axes[0]: count}
        return tuple([lengths.get(axis, n) for axis, n in enumerate(self.shape)])

    def strides(self) -> list[Strides]:
        """Those of each input, and then of any index."""
        own = [layout.broadcast_strides(layout.of(x), len(self.shape)) for x in self.inputs]
        return own + [layout.index_strides(self.shape, self.axes)] * self.fold.indexed

    def steps(self) -> Steps:
        """The part of the job that decides its kernel."""
        inputs = [
            Access(dtypes.native(x.dtype), "strided" if isinstance(x, View) else "scalar")
            for x in self.inputs
        ]
        inputs += [Access(dtypes.INT64, "index")] * self.fold.indexed
        return Steps(self.fold, tuple(inputs), tuple([x.dtype for x in self.settings]))

    def partial(self) -> "Job":
        """The job whose results are this one's states."""
        return self._replace(fold=Partial(self.fold), settings=())

    def outputs(self, count: int, *before: int) -> list[View]:
        """Room for each result of `count` groups, after any axes of the lengths `before`."""
        shape = [n for axis, n in enumerate(self.grouped(count)) if axis not in self.axes[1:]]
        kinds = self.fold.result_dtypes(*[x.dtype for x in self.settings])
        return [arrays.empty([*before, *shape], dtype) for dtype in kinds]

    def addresses(self, outputs: Sequence[View], *others: View | int) -> Words:
        """The cursor of the inputs, any index and the `others`; the settings; and the outputs."""
        cursor = operands.origin([*self.inputs, *[0] * self.fold.indexed, *others])
        return cursor, operands.origin(self.settings), operands.origin(outputs)
