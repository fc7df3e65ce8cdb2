"""Backpropagation. On a tensor's nodes it computes gradients, and on a graph's it builds them."""

import operator
from collections.abc import Sequence

import numpy as np

from numbaops._autodiff.expression import Expression, is_differentiable
from numbaops._core import dtypes
from numbaops._core.op import Step
from numbaops._core.types import AnyArray
from numbaops._fusion import scopes
from numbaops._fusion.node import Node, Scalar
from numbaops._gradients import backward
from numbaops._ops.elementwise.creation import ones_like, zeros_like


def ancestry(output: Node) -> list[Node]:
    """`output` and all to which it passes gradients, with every node after its sources."""
    seen, found = {output}, [output]
    for node in found:
        for _, source in node.sources:
            if source not in seen:
                seen.add(source)
                found.append(source)
    return sorted(found, key=operator.attrgetter("serial"))


def require_real(what: str, expression: Expression) -> None:
    """Raise unless `expression` has a dtype that has gradients."""
    if not is_differentiable(expression.dtype):
        raise TypeError(f"{what} must hold real floats to have a gradient, not {expression.dtype}")


def unit_seed(output: Node) -> AnyArray:
    """The gradient of a scalar `output` in itself."""
    shape, dtype = output.spec
    if any(length != 1 for length in shape):
        raise ValueError(
            f"a gradient needs a scalar output, not one of shape {shape}: "
            "reduce it, or give the upstream gradient"
        )
    return ones_like(scopes.computed(output), dtypes.native(dtype))


@scopes.fusing()
def backpropagate(nodes: Sequence[Node], seed: AnyArray, targets: Sequence[Node]) -> list[AnyArray]:
    """The gradient in each target, given the `ancestry` of an output and its gradient, `seed`."""
    wanted = set(targets)
    affected, steps = set(wanted), []
    for node in nodes:
        if node.op and (sources := [pair for pair in node.sources if pair[1] in affected]):
            if node.spec.dtype.kind == "c":
                raise TypeError(f"gradients can't pass through a complex {node.op.name}")
            affected.add(node)
            steps.append((node, node.op, sources))

    gradients = {nodes[-1]: scopes.adopted(seed)}
    for node, op, sources in reversed(steps):
        upstream = gradients.get(node) if node in wanted else gradients.pop(node, None)
        if upstream is None:
            continue
        arrays = tuple([np.asarray(x.value) if type(x) is Scalar else x for x in node.operands])
        if len(sources) > 1:
            scopes.share(upstream)
        for position, source in sources:
            step = Step(op, arrays, node.params, node, upstream, position, node.number)
            if (rule := op.gradients[position]) and (gradient := rule(step)) is not None:
                gradient = scopes.adopted(backward.conform(gradient, source, source.spec))
                earlier = gradients.get(source)
                gradients[source] = gradient if earlier is None else backward.add(earlier, gradient)
    results: list[AnyArray] = []
    for target in targets:
        dtype = dtypes.native(target.spec.dtype)
        if target not in gradients:
            results.append(zeros_like(scopes.computed(target), dtype))
        else:
            # An addition hands one array to both operands, and callers write to their gradients.
            results.append(
                backward.copy(gradients[target], dtype) if results else gradients[target]
            )
    return [*map(scopes.computed, results)]
