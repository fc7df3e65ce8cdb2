"""A second pass over a dask array that computes its chunks again, so that none need be held.

`dask.graph_manipulation.bind` promises this, but leaves tasks such as those of `rechunk`, slicing
and `delayed` shared between the passes. This is the one module that uses dask's private API.
"""

from collections.abc import Hashable
from typing import Any

import dask.array as da
from dask._task_spec import Alias, DataNode, Task, TaskRef, convert_legacy_graph
from dask.base import tokenize
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.utils import key_split


def repeated(a: da.Array, after: da.Array) -> da.Array:
    """The values of `a`, from copies of its tasks that wait for the only chunk of `after`."""
    token, blocks = tokenize(a, after), list(flatten(a.__dask_keys__()))
    (signal,), layers = flatten(after.__dask_keys__()), a.dask.layers
    nodes = convert_legacy_graph(a.dask.cull(set(blocks)).to_dict())
    annotated = {key for x in layers.values() if x.annotations for key in x.get_output_keys()}

    def is_copied(key: Hashable) -> bool:
        """Literal data needs no copy, and annotated tasks and shuffles must keep their keys."""
        node = nodes.get(key)
        if node is None or isinstance(node, DataNode) or key in annotated:
            return False
        makers = [type(nodes.get(other)).__module__ for other in node.dependencies]
        return not any(maker.startswith("distributed.") for maker in makers)

    copies: dict[Any, Any] = {}
    shared, pending = set(), list(blocks)
    while pending:
        if (key := pending.pop()) in copies or key in shared:
            continue
        if is_copied(key):
            copies[key] = f"{key_split(key)}-again-{token}", repr(key)
            pending += nodes[key].dependencies
        else:
            shared.add(key)

    name, tasks = f"again-{token}", {}
    for key, copy in copies.items():
        if inputs := {x: copies[x] for x in nodes[key].dependencies if x in copies}:
            tasks[copy] = nodes[key].substitute(inputs, key=copy)
        else:
            tasks[copy] = Task(copy, _first, nodes[key], TaskRef(signal))
    for key in blocks:
        tasks[name, *key[1:]] = Alias((name, *key[1:]), copies.get(key, key))
    needs = {label for label, x in layers.items() if not shared.isdisjoint(x.get_output_keys())}
    needs |= {after.name} if copies else set()
    graph = HighLevelGraph(
        {**layers, **after.dask.layers, name: tasks},
        {**a.dask.dependencies, **after.dask.dependencies, name: needs},
    )
    return da.Array(graph, name, a.chunks, meta=a._meta)


def _first(value: object, signal: object) -> object:
    return value
