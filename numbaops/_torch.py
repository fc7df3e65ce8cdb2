"""Our place in torch: as steps of its graph, and as calls that `torch.compile` leaves alone."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from numbaops import _ops
from numbaops._core import saved_for_backward, torch_tensors
from numbaops._core.dispatch import Handler, apply, register, spec_of
from numbaops._core.imports import when_imported
from numbaops._core.op import Op, Spec, Step


def _requires_grad(value: Any) -> bool:
    return torch_tensors.is_tensor(value) and value.requires_grad


def _detached(values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(x.detach() if _requires_grad(x) else x for x in values)


def _spec(tensor: Any) -> Spec:
    torch_tensors.refuse_tangent(tensor)
    return torch_tensors.spec(tensor.detach())


def _apply(op: Op, arrays: tuple[Any, ...], params: dict[str, Any], out: Any) -> Any:
    is_recording = sys.modules["torch"].is_grad_enabled()
    pairs = zip(op.gradients, arrays, strict=False)
    sources = [
        k for k, (rule, x) in enumerate(pairs) if is_recording and rule and _requires_grad(x)
    ]
    if out is not None and (sources or (is_recording and _requires_grad(out))):
        raise RuntimeError(
            f"{op.name} can't take out= beside a tensor that requires grad, outside torch.no_grad()"
        )
    *constants, target = _detached((*arrays, out))
    if not sources:
        result = apply(op, tuple(constants), params, target)
        return result if out is None else out
    operands = [x if k in sources else constants[k] for k, x in enumerate(arrays)]
    return _step().apply(op, params, *operands)


def _listed(result: Any) -> Sequence[Any]:
    return result if isinstance(result, tuple) else (result,)


def _forward(record: Any, op: Op, params: dict[str, Any], *arrays: Any) -> Any:
    result = apply(op, _detached(arrays), params)
    results = _listed(result)
    if any(x.is_complex() for x in (*filter(_requires_grad, arrays), results[0])):
        raise TypeError(f"gradients can't pass through a complex {op.name}: detach() the tensor")
    record.set_materialize_grads(False)
    record.mark_non_differentiable(*results[op.differentiable :])
    record.save_for_backward(*[x if torch_tensors.is_tensor(x) else None for x in arrays])
    # torch notices a change to a saved tensor, but not to a NumPy array.
    record.call = (
        op,
        *saved_for_backward.of(
            (params, [None if torch_tensors.is_tensor(x) else x for x in arrays])
        ),
    )
    # Saved as the inputs are, a result could not be added to in place, as losses often are.
    record.results = [(x.detach(), x._version) for x in results[: op.differentiable]]
    return result


def _backward(record: Any, *upstreams: Any) -> tuple[Any, ...]:
    from numbaops._gradients import backward

    op, params, others = record.call
    if sys.modules["torch"].is_grad_enabled():
        # The gradient would pass for a constant.
        raise NotImplementedError(
            f"gradients of gradients are not supported: {op.name} can't take create_graph=True"
        )
    pairs = zip(_detached(record.saved_tensors), others, strict=True)
    arrays = tuple(other if tensor is None else tensor for tensor, other in pairs)
    kept, record.results = record.results, None
    if kept and all(x._version == version for x, version in kept):
        results: Sequence[Any] = [x for x, _ in kept]
    else:
        results = _listed(apply(op, arrays, params))

    def gradient(position: int) -> Any:
        total, array = None, arrays[position]
        for number, upstream in enumerate(_detached(upstreams[: op.differentiable])):
            step = Step(op, arrays, params, results[number], upstream, position, number)
            if upstream is not None and (part := op.gradients[position](step)) is not None:
                part = backward.conform(part, array, spec_of(array))
                total = part if total is None else backward.add(total, part)
        # A scalar on the host may have met arrays on a GPU.
        return total if total is None else total.to(array.device)

    wanted = record.needs_input_grad[2:]
    return None, None, *[gradient(k) if is_wanted else None for k, is_wanted in enumerate(wanted)]


@functools.cache
def _step() -> Any:
    """The `torch.autograd.Function` of every op. It waits for torch, which we never import."""

    class Numbaops(sys.modules["torch"].autograd.Function):  # type: ignore[misc]
        forward = staticmethod(_forward)
        backward = staticmethod(_backward)

    return Numbaops


def _entry_points() -> Iterator[Callable[..., Any]]:
    """The functions through which a program reaches our kernels."""
    yield from (apply, _backward)
    for module in _ops.import_all():
        for value in vars(module).values():
            for member in vars(value).values() if inspect.isclass(value) else [value]:
                function = member.func if isinstance(member, functools.cached_property) else member
                if inspect.isfunction(function) and function.__module__ == module.__name__:
                    yield function


def _hide_from_dynamo() -> None:
    """Have `torch.compile` break its graph at our calls, and trace nothing beneath them.

    The public `torch.compiler.disable` gives a wrapper, which would slow every tiny call and miss
    the names that a program has imported already. So this marks the code itself, as torch does its
    own. Versions before 2.7 can't skip what lies beneath a frame.
    """
    dynamo = sys.modules["torch._dynamo"]
    dynamo.trace_rules.add("numbaops")
    if strategy := getattr(dynamo.types, "FrameExecStrategy", None):
        skip = dynamo.types.FrameAction.SKIP
        for function in _entry_points():
            dynamo.eval_frame.set_code_exec_strategy(function.__code__, strategy(skip, skip))


when_imported("torch._dynamo", _hide_from_dynamo)

register(
    Handler(
        25,
        _requires_grad,
        _spec,
        _apply,
        no_fallback="with a torch tensor that requires grad, which NumPy would cut off",
    )
)
