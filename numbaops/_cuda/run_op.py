"""Running one op on GPU arrays: from each library's arrays to views on one queue, and back."""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from numbaops._core import dtypes, layout, torch_tensors
from numbaops._core.op import Op
from numbaops._core.types import AnyArray
from numbaops._cuda import counting
from numbaops._cuda.device import arrays, driver, libraries
from numbaops._cuda.device.arrays import Queue, View
from numbaops._cuda.device.libraries import Export
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.simt.operands import PACK_BYTES


def apply(
    op: Op, operands: Sequence[AnyArray], params: dict[str, object], out: AnyArray
) -> AnyArray:
    """Run `op` on the queue of its first GPU array. An operand may also be None, or a 0-d array."""
    given = [*operands, out]
    exports = [None if x is None or isinstance(x, np.ndarray) else _export(x) for x in given]
    *views, target = [x if e is None else e.view for x, e in zip(given, exports, strict=True)]
    if exports[-1] is not None:
        _check_output(exports[-1])
        params = params | {"out": target}
    present = [export for export in exports if export is not None]
    with _on_queue(*[export.queue for export in present]):
        found = op.cuda(*views, **params)
        several = isinstance(found, tuple)
        results = [out] if out is not None else list(map(_own_array, found if several else [found]))
        _keep_alive(present)
    return tuple(results) if several else results[0]


def key_and_export(array: AnyArray) -> tuple[Hashable, Export] | None:
    """A plan's key and the export, if the array is a plain one of torch, CuPy or Numba."""
    if torch_tensors.is_tensor(array):
        if array.requires_grad or not array.is_cuda:
            return None
        torch_tensors.spec(array)
    elif not libraries.is_known(array):
        return None
    export = libraries.export(array)
    view = export.view
    place = view.address % PACK_BYTES if view.address else None
    return (type(view.dtype), view.dtype, view.shape, view.strides, place), export


def replay(plan: Callable[[View], View], export: Export) -> AnyArray:
    """Run an op's cached plan on one array, which is like one that `apply` has checked."""
    token = arrays.queue.set(export.queue)
    try:
        with driver.using(export.queue.device):
            return plan(export.view).owner
    finally:
        arrays.queue.reset(token)


def _keep_alive(exports: Sequence[Export]) -> None:
    """Hold an unknown library's arrays until the kernels end, since it may free them at once."""
    device, stream, *_ = exports[0].queue
    if exports[0].foreign and stream:
        driver.order(stream, libraries.DEFAULT_STREAM)
    if owners := [export.view.owner for export in exports if export.foreign]:
        driver.hold(owners, device, stream)


def to_device(host: np.ndarray, device: int | None) -> AnyArray:
    """A Numba device array with the values of `host`."""
    driver.require_gpu()
    if device is not None and device not in range(count := len(driver.device_names())):
        raise ValueError(f"there is no GPU {device}: they are numbered from 0 to {count - 1}")
    order = layout.memory_order(host.shape, host.strides)
    strides = layout.dense_strides(host.shape, host.itemsize, order)
    if host.strides != strides or not host.dtype.isnative:
        values, host = host, np.ndarray(host.shape, dtypes.native(host.dtype), strides=strides)
        host[...] = values
    with _on_queue(libraries.numba_queue(driver.current_device() if device is None else device)):
        view = arrays.empty(host.shape, host.dtype, strides)
        if view.size:
            driver.upload(host, view.address, arrays.queue.get().stream)
    return view.owner


def to_host(array: AnyArray) -> np.ndarray:
    """A NumPy array with the values of a GPU array."""
    view, queue, *_ = _export(array)
    order = layout.memory_order(view.shape, view.strides)
    dense = view.strides == layout.dense_strides(view.shape, view.dtype.itemsize, order)
    with _on_queue(queue):
        return arrays.download(view if dense else evaluate.copy(view))


def dense_range(labels: AnyArray) -> tuple[int, AnyArray] | None:
    """If integers fill a narrow range: the least, and an array of the range. This waits."""
    export = _export(labels)
    with _on_queue(export.queue):
        found = counting.dense_range(export.view)
        _keep_alive([export])
    return found and (found[0], found[1].owner)


@contextlib.contextmanager
def _on_queue(queue: Queue, *others: Queue) -> Iterator[None]:
    """Work on `queue`, after the work already on the `others` and before their later work."""
    if devices := {other.device for other in others} - {queue.device}:
        raise ValueError(
            f"the arrays are on different devices, GPU {queue.device} and GPU {min(devices)}: "
            "move them to one"
        )
    streams = sorted({other.stream for other in others} - {queue.stream})
    with driver.using(queue.device):
        token, sent = arrays.queue.set(queue), arrays.sent.set({})
        try:
            for stream in streams:
                driver.order(stream, queue.stream)
            yield
        finally:
            arrays.queue.reset(token)
            arrays.sent.reset(sent)
            for stream in streams:
                driver.order(queue.stream, stream)


def _export(array: AnyArray) -> Export:
    export = libraries.export(array)
    view = export.view
    if not (dtypes.has_kernel(view.dtype) and view.dtype.isnative):
        raise TypeError(f"no GPU kernel takes dtype {view.dtype}: convert the array first")
    # A null or misaligned access would make the GPU unusable for the rest of the process.
    steps = [stride for n, stride in zip(view.shape, view.strides, strict=True) if n > 1]
    if view.size and not view.address:
        raise TypeError(f"this {type(array).__name__} has no memory of its own: pass a plain array")
    if view.size and any(x % dtypes.real(view.dtype).itemsize for x in (view.address, *steps)):
        raise ValueError(f"a GPU can't read unaligned {view.dtype} values: copy the array first")
    return export


def _check_output(export: Export) -> None:
    view = export.view
    repeats = any(n > 1 and not step for n, step in zip(view.shape, view.strides, strict=True))
    if not export.writable or (repeats and view.size):
        raise ValueError("output array is read-only")


def _own_array(result: View) -> AnyArray:
    return (evaluate.copy(result) if isinstance(result.owner, View) else result).owner
