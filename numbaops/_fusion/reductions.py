"""Our reductions, scans and reductions by label, on a program's results that are never stored."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls.common.backends import cpu
from numbaops._calls.common.functions import Entry, registered
from numbaops._calls.labels.probe import Probe
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import inputs, packed
from numbaops._calls.scans import Scan
from numbaops._core import layout
from numbaops._core.dispatch import NoKernel
from numbaops._core.fold import EMPTY, FLOAT_ERROR, Fold
from numbaops._core.layout import Layout
from numbaops._core.op import Op, Spec
from numbaops._core.programs import Producer
from numbaops._core.types import Argument, Params

_ALIASES = {"amin": "min", "amax": "max"}


class Consumer(NamedTuple):
    """An op, with all its arguments but the first array."""

    op: Any
    others: Sequence[np.ndarray | None]
    params: Params

    def on_stored(self, array: np.ndarray) -> Any:
        """Its result for an array that has been computed."""
        return self.op.cpu(array, *self.others, **self.params)


# Gives the result, and what issues the op's own warnings. The caller first issues the program's.
_Outcome = tuple[Any, Callable[[], None]] | None


@functools.cache
def entry_for(name: str) -> Entry | None:
    """Our reduction or scan with the name of this function or method of NumPy."""
    name = _ALIASES.get(name, name)
    if name not in registered(Reduction, Scan):
        # Importing a family registers its ops.
        from numbaops._ops import scans  # noqa: F401
        from numbaops._ops.reductions import extremes, logic, moments, statistics, sums  # noqa: F401
    return registered(Reduction, Scan).get(name)


def consumer_of(
    entry: Entry, array: Layout, args: Sequence[Argument], kwargs: Mapping[str, Argument]
) -> Consumer | None:
    """What `entry.function(array, *args, **kwargs)` asks of its op, if that can be fused."""
    op = entry.op
    given = dict(zip(op.names, args, strict=False)) | dict(kwargs)
    if len(given) < len(args) + len(kwargs) or not given.keys() <= set(op.names):
        return None
    given = {name: x for name, x in given.items() if x is not op.defaults[name]}
    if "out" in given or any(hasattr(x, "__array__") and not _is_plain(x) for x in given.values()):
        return None
    try:
        (_, *others), params, *_ = op.accept(Probe(Spec(array.shape, array.dtype)), **given)
    except NoKernel:
        return None
    return Consumer(op, others, params)


def is_consumer(op: Op) -> bool:
    """Whether `run` knows this kind of op."""
    if type(op) in (Reduction, Scan):
        return True
    # Importing the label code takes longer than most kernels do.
    from numbaops._calls.labels.reduce import GroupedFold

    return type(op) is GroupedFold and is_consumer(op.plain)


def run(consumer: Consumer, producer: Producer, arrays: Sequence[np.ndarray]) -> _Outcome:
    """The op on the results for `arrays`, which end with the environment.

    None if one kernel can't give the bits of the op on the stored results.
    """
    kind = type(consumer.op)
    method = _reduce if kind is Reduction else _scan if kind is Scan else _reduce_by
    return method(consumer, producer, arrays)


def _is_plain(value: object) -> bool:
    return type(value) is np.ndarray or isinstance(value, np.generic | type)


def _reduce(consumer: Consumer, producer: Producer, arrays: Sequence[np.ndarray]) -> _Outcome:
    op, (where, *others), params = consumer
    task, axes = op.task(producer.result, where, *others, **params), params["axis"]
    operands, kinds = inputs(None, where, *others), tuple([x.dtype for x in task.settings])
    layouts = tuple(map(layout.of, operands))
    plan = cpu.fused_fold_plan(producer, task.reducer, layouts, kinds, axes, params["keepdims"])
    if plan is None:
        return None
    flags, *results = plan(*arrays, *operands, *task.settings)

    def peak() -> np.ndarray:
        mask = inputs(None, where)
        shapes = tuple(map(layout.of, mask))
        find: Any = cpu.fused_fold_plan(
            producer, task.peak(), shapes, (), axes, params["keepdims"], True
        )
        return find(*arrays, *mask)[1]

    def report() -> None:
        if len(results) == 1 and flags & (EMPTY | FLOAT_ERROR):
            task.report(flags, results[0], peak)

    return packed([x if x.ndim else x[()] for x in results]), report


def _scan(consumer: Consumer, producer: Producer, arrays: Sequence[np.ndarray]) -> _Outcome:
    (shape, strides, source), axis = producer.result, consumer.params["axis"]
    task = consumer.op.task(source, consumer.params["dtype"])
    axes, dtype = tuple(range(len(shape))) if axis is None else (axis,), task.reducer.result
    order = layout.result_order("C" if axis is None else "K", shape, strides)
    out = np.ndarray(shape, dtype, None, 0, layout.dense_strides(shape, dtype.itemsize, order))
    flags = cpu.fused_accumulate(producer, task.reducer, arrays, task.settings, axes, out)
    # The plain scan has to explain an infinity or a NaN of its own making.
    if flags is None or flags & FLOAT_ERROR:
        return None
    return out.reshape(-1) if axis is None else out, lambda: None


class _Producing:
    """The CPU back end, with a program in place of the first input of a fold by label."""

    def __init__(self, producer: Producer, arrays: Sequence[np.ndarray]) -> None:
        self._producer, self._arrays = producer, arrays

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu, name)

    def results_by(self, fold: Fold, operands: Any, *rest: Any, **options: Any) -> Any:
        if operands[0] is not self._producer.result:
            return cpu.results_by(fold, operands, *rest, **options)
        return cpu.fused_results_by(self._producer, fold, self._arrays, operands[1:], *rest)


def _reduce_by(consumer: Consumer, producer: Producer, arrays: Sequence[np.ndarray]) -> _Outcome:
    op, others, params = consumer
    if not cpu.can_fuse_by(producer, params["axis"], params["coding"].length or 0):
        return None
    return op.run(_Producing(producer, arrays), producer.result, *others, **params), lambda: None
