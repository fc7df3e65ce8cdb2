"""Running an expression whose arrays are dask's or a GPU's."""

import functools
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from numbaops._calls.common.backends import cuda
from numbaops._calls.devices import is_on_gpu
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import broadcast_with
from numbaops._core import gpu_programs, torch_tensors
from numbaops._core.dispatch import apply, handler_of
from numbaops._core.formulas import Formula
from numbaops._core.mapped_folds import Mapped
from numbaops._core.op import Op, Spec
from numbaops._core.programs import Instruction, Producer
from numbaops._core.types import AnyArray, Argument
from numbaops._fusion import chunks
from numbaops._fusion.reductions import Consumer

Arrays = Sequence[AnyArray]
Scalars = Sequence[np.generic]


class Device(Protocol):
    """What differs between the kinds of array."""

    def holds(self, value: Argument) -> bool:
        """Whether `value` is an array of this kind whose operations can be fused."""

    def constant(self, value: Argument) -> AnyArray | None:
        """A leaf for an array that isn't deferred, if later writes to it can't change the leaf."""

    def supports(self, instruction: Instruction) -> bool:
        """Whether it can compute an instruction."""

    def compute(self, producer: Producer, arrays: Arrays, scalars: Scalars) -> AnyArray:
        """The program's result."""

    def consume(
        self, consumer: Consumer, producer: Producer, arrays: Arrays, scalars: Scalars
    ) -> AnyArray | None:
        """A reduction of the program's results, or None if they have to be stored for it."""


class _Dask:
    def holds(self, value: Argument) -> bool:
        if type(value).__module__ != "dask.array.core" or not hasattr(value, "numblocks"):
            return False
        return type(value._meta) is np.ndarray and not np.isnan(value.size)

    def constant(self, value: Argument) -> AnyArray | None:
        # Assignment replaces the graph of a dask array, and leaves that of its copy alone.
        return value.copy() if type(value) is np.ndarray or self.holds(value) else None

    def supports(self, instruction: Instruction) -> bool:
        return True

    def compute(self, producer: Producer, arrays: Arrays, scalars: Scalars) -> AnyArray:
        from dask.array.core import elemwise

        task = chunks.Task(producer.program, tuple(scalars))
        return elemwise(task, *arrays, dtype=producer.result.dtype)

    def consume(self, consumer: Consumer, producer: Producer, arrays: Arrays, _: Scalars) -> None:
        # dask itself joins a chunk's task to the first step of its reduction.
        return None


class _Gpu:
    def holds(self, value: Argument) -> bool:
        if torch_tensors.is_tensor(value) and value.requires_grad:
            return False
        return bool(handler_of(value)) and is_on_gpu(value)

    def constant(self, value: Argument) -> None:
        return None

    def supports(self, instruction: Instruction) -> bool:
        return gpu_programs.rule_for(instruction) is not None

    def compute(self, producer: Producer, arrays: Arrays, scalars: Scalars) -> AnyArray:
        run = functools.partial(cuda.evaluate, _formula(producer))
        return _launch(run, arrays, scalars)

    def consume(
        self, consumer: Consumer, producer: Producer, arrays: Arrays, scalars: Scalars
    ) -> AnyArray | None:
        op, others, params = consumer
        if type(op) is not Reduction or any(x is not None for x in others):
            return None
        task = op.task(producer.result, *others, **params)
        if len(task.reducer.output_dtypes) > 1:
            return None
        fold = Mapped(task.reducer, _formula(producer), producer.program.inputs)

        def run(first: AnyArray, *rest: AnyArray) -> AnyArray:
            inputs = [broadcast_with(first, Spec(*producer.result[::2])), *rest]
            where = params["axis"], params["keepdims"]
            flags, result = cuda.reduce(fold, inputs, task.settings, *where, checked=task.may_raise)
            task.report_empty(flags)
            return result

        return _launch(run, arrays, scalars)


def _formula(producer: Producer) -> Formula:
    return Formula(gpu_programs.run, producer.result.dtype, (producer.program,))


def _launch(run: Argument, arrays: Arrays, scalars: Scalars) -> AnyArray:
    """Only a GPU's arrays get here, so the op needs no inference and no kernel for the host."""
    return apply(Op("fuse", run, run, run), (*arrays, *map(np.asarray, scalars)), {})


DEVICES: tuple[Device, ...] = _Dask(), _Gpu()
