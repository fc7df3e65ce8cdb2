"""Backpropagation. On tensors it computes gradients, and on graph symbols it builds them."""

from collections.abc import Sequence

from numbaops._autodiff.expression import Expression, is_differentiable
from numbaops._core import dtypes
from numbaops._core.op import Step
from numbaops._core.types import AnyArray
from numbaops._fusion import scopes
from numbaops._gradients import backward
from numbaops._ops.elementwise.creation import ones_like, zeros_like


def ancestry(output: Expression) -> list[AnyArray]:
    """`output` and all to which it passes gradients, with every call after its inputs."""
    seen, found = {output}, [output]
    for node in found:
        for _, source in node._call.sources if node._call else ():
            if source not in seen:
                seen.add(source)
                found.append(source)
    return sorted(found, key=lambda node: node._call.serial if node._call else -1)


def require_real(what: str, expression: Expression) -> None:
    """Raise unless `expression` has a dtype that has gradients."""
    if not is_differentiable(expression.dtype):
        raise TypeError(f"{what} must hold real floats to have a gradient, not {expression.dtype}")


def unit_seed(output: Expression) -> AnyArray:
    """The gradient of a scalar `output` in itself."""
    if any(length != 1 for length in output._spec.shape):
        raise ValueError(
            f"a gradient needs a scalar output, not one of shape {output._spec.shape}: "
            "reduce it, or give the upstream gradient"
        )
    return ones_like(output._value, dtypes.native(output.dtype))


@scopes.fusing()
def backpropagate(
    nodes: Sequence[AnyArray], seed: AnyArray, targets: Sequence[Expression]
) -> list[AnyArray]:
    """The gradient in each target, given the `ancestry` of an output and its gradient, `seed`."""
    wanted = set(targets)
    affected, steps = set(wanted), []
    for node in nodes:
        if node._call and (inputs := [pair for pair in node._call.sources if pair[1] in affected]):
            if node.dtype.kind == "c":
                raise TypeError(f"gradients can't pass through a complex {node._call.op.name}")
            affected.add(node)
            steps.append((node, inputs))

    gradients = {nodes[-1]: seed}
    for node, inputs in reversed(steps):
        upstream = gradients.get(node) if node in wanted else gradients.pop(node, None)
        if upstream is None:
            continue
        call, upstream = node._call, scopes.adopted(upstream)
        arrays, result = tuple(map(scopes.adopted, call.arrays)), scopes.adopted(node._value)
        for position, source in inputs:
            step = Step(call.op, arrays, call.params, result, upstream, position, node._number)
            gradient = call.op.gradients[position](step)
            if gradient is not None:
                gradient = backward.conform(gradient, arrays[position], source._spec)
                earlier = gradients.get(source)
                gradients[source] = gradient if earlier is None else backward.add(earlier, gradient)
    results: list[AnyArray] = []
    for target in targets:
        dtype = dtypes.native(target.dtype)
        if target not in gradients:
            results.append(zeros_like(target._value, dtype))
        else:
            # An addition hands one array to both operands, and callers write to their gradients.
            results.append(
                backward.copy(gradients[target], dtype) if results else gradients[target]
            )
    return [*map(scopes.computed, results)]
