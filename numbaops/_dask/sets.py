"""Set routines on dask arrays.

Each block is reduced to a table of its distinct values, and the tables merge in a tree, so workers
hold only tables. For the inverse, each merge's renumbering is passed back down the tree.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from numbaops._calls.sets import index_in
from numbaops._core import dtypes
from numbaops._core.dispatch import spec_of
from numbaops._core.factors import Factors, Wanted
from numbaops._core.op import Spec
from numbaops._core.types import AnyArray, Params
from numbaops._cpu import interface as cpu
from numbaops._dask.task_graph import Graph, Key, groups, key_of, require_known
from numbaops._ops.sets import UNIQUE


class _Table(NamedTuple):
    """The distinct values of some adjacent blocks. Fields that weren't requested are None."""

    values: np.ndarray
    firsts: Any
    counts: Any
    # How many elements, or slices, the blocks hold.
    size: int
    # For each table that was merged into this one, where its values went.
    moves: Sequence[np.ndarray] = ()


class _Node(NamedTuple):
    table: Key
    children: Sequence["_Node"] = ()


def unique(a: da.Array, **params: Any) -> tuple[da.Array, ...]:
    """The values, index and counts each have one block. The inverse has a block per input block."""
    specs = UNIQUE.infer(spec_of(a), **params)
    axis = params["axis"]
    a = _in_slabs(a if a.ndim else a.reshape(1), axis or 0)
    graph = Graph("unique", [a], params)
    blocks = list(np.ndindex(a.numblocks))

    tabulate, merge = (functools.partial(stage, params) for stage in (_tabulate, _merge))
    nodes = [_Node(graph.add("chunk", tabulate, key_of(a, block))) for block in blocks]
    while len(nodes) > 1 or not nodes[0].children:
        nodes = [
            _Node(graph.add("merge", merge, *[node.table for node in group]), group)
            for group in groups(nodes)
        ]

    def field(name: str, spec: Spec) -> da.Array:
        key = graph.add(name, functools.partial(_field, name, spec.dtype), nodes[0].table)
        return graph.single(f"all-{name}", key, spec)

    results = [field("values", specs[0])]
    if params["return_index"]:
        results.append(field("firsts", specs[1]))
    if params["return_inverse"]:
        invert = functools.partial(_invert, params)
        keys = {
            block if axis is None else (block[axis],): graph.add(
                "invert", invert, key_of(a, block), numbers
            )
            for block, numbers in zip(blocks, _final_numbers(graph, nodes[0], None), strict=True)
        }
        chunks = a.chunks if axis is None else (a.chunks[axis],)
        inverse = graph.array("inverse", keys, chunks, params["index_dtype"])
        results.append(inverse if specs[len(results)].shape else inverse.reshape(()))
    if params["return_counts"]:
        results.append(field("counts", specs[-1]))
    return tuple(results)


def isin(element: AnyArray, test_elements: AnyArray, *, invert: bool) -> da.Array:
    """Every block is looked up in one table of the test elements."""
    element = da.asarray(element)
    # With nothing to look up, the two need not even be comparable.
    members = da.asarray(np.empty(0) if 0 in element.shape else test_elements)
    if members.npartitions > 1:
        (members,) = unique(members, **_VALUES_ONLY)
    graph = Graph("isin", [element, members], {"invert": invert})
    tabulate = functools.partial(
        cpu.isin_table, element_dtype=element.dtype, size=_block_size(element), invert=invert
    )
    table = graph.add("table", tabulate, key_of(members, (0,) * members.ndim))
    keys = {
        block: graph.add("chunk", cpu.isin_look_up, key_of(element, block), table)
        for block in np.ndindex(element.numblocks)
    }
    return graph.array("result", keys, element.chunks, dtypes.BOOL)


def joined(op: index_in.IndexIn, *arrays: AnyArray) -> da.Array:
    """`index_in`. One task builds the table of all the keys, and every block is looked up in it."""
    dtype = op.infer(*map(spec_of, arrays)).dtype
    values, keys = index_in.halves([da.asarray(x) for x in arrays])
    leader = next((x for x in arrays[: len(values)] if isinstance(x, da.Array)), values[0])
    if len(values) > 1:
        require_known(op.name, [n for column in values for n in column.shape])
        values = [column.rechunk(leader.chunks) for column in values]
    require_known(op.name, [n for column in keys for n in column.shape])
    # With nothing to look up, the two need not even be comparable.
    keys = [x.ravel()[:0] if 0 in leader.shape else x for x in keys]
    keys = [column.rechunk(-1) for column in keys]
    graph, size = Graph(op.name, [*values, *keys], {}), _block_size(leader)
    tabulate = functools.partial(_index, [x.dtype for x in values], size)
    table = graph.add("table", tabulate, *[key_of(x, (0,) * x.ndim) for x in keys])
    blocks = {
        block: graph.add("chunk", _look_up, table, *[key_of(x, block) for x in values])
        for block in np.ndindex(leader.numblocks)
    }
    return graph.array("result", blocks, leader.chunks, dtype)


def _index(kinds: Sequence[np.dtype], size: int, *keys: np.ndarray) -> index_in.Table:
    return index_in.tabulate(cpu, kinds, size, *keys)


def _look_up(table: index_in.Table, *values: np.ndarray) -> np.ndarray:
    return index_in.look_up(cpu, table, *values)


def _block_size(array: da.Array) -> int:
    """Every worker gets a copy of a table, so its size follows that of a block."""
    return int(np.nan_to_num(math.prod(array.chunksize)))


_VALUES_ONLY: Params = {
    "return_index": False,
    "return_inverse": False,
    "return_counts": False,
    "axis": None,
    "equal_nan": True,
    "sorted": False,
    "index_dtype": dtypes.INT64,
}


def _in_slabs(a: da.Array, axis: int) -> da.Array:
    """`a` chunked only along `axis`, so that the blocks are in the order of the elements."""
    if math.prod(a.numblocks) == a.numblocks[axis]:
        return a
    others = math.prod(a.numblocks) // a.numblocks[axis]
    thickness = {} if math.isnan(a.shape[axis]) else {axis: max(max(a.chunks[axis]) // others, 1)}
    return a.rechunk({k: -1 for k in range(a.ndim) if k != axis} | thickness)


def _find(params: Params, array: np.ndarray, wanted: Wanted) -> Factors:
    options = {name: params[name] for name in ("axis", "equal_nan", "sorted")}
    return cpu.factorize(array, wanted, **options)


def _tabulate(params: Params, block: np.ndarray) -> _Table:
    found = _find(params, block, Wanted(params["return_index"], counts=params["return_counts"]))
    size = block.size if params["axis"] is None else block.shape[params["axis"]]
    return _Table(found.values, found.first, found.counts, size)


def _merge(params: Params, *tables: _Table) -> _Table:
    axis, size = params["axis"] or 0, sum(table.size for table in tables)
    extras = {name: params[name] for name in ("return_index", "return_inverse", "return_counts")}
    # Where the sizes of the chunks weren't known, only now can `index_dtype` be checked.
    UNIQUE.infer(Spec((size,), dtypes.BOOL), **extras, axis=None, index_dtype=params["index_dtype"])
    # The blocks of an array of strings may differ in width.
    widest = max([table.values.dtype for table in tables], key=lambda dtype: dtype.itemsize)
    values = np.concatenate([table.values for table in tables], axis, dtype=widest)
    wanted = Wanted(params["return_index"], params["return_inverse"] or params["return_counts"])
    found = _find(params, values, wanted)
    merged = _Table(found.values, None, None, size)
    if params["return_index"]:
        starts = np.cumsum([0] + [table.size for table in tables[:-1]])
        firsts = np.concatenate(
            [table.firsts + at for table, at in zip(tables, starts, strict=True)]
        )
        merged = merged._replace(firsts=firsts[found.first])
    if params["return_counts"]:
        merged = merged._replace(counts=np.zeros(merged.values.shape[axis], np.int64))
        np.add.at(merged.counts, found.codes, np.concatenate([t.counts for t in tables]))
    if params["return_inverse"]:
        ends = np.cumsum([table.values.shape[axis] for table in tables[:-1]], dtype=np.intp)
        merged = merged._replace(moves=np.split(found.codes, ends))
    return merged


def _field(name: str, dtype: np.dtype, table: _Table) -> np.ndarray:
    field = getattr(table, name)
    is_wider = dtypes.is_text(dtype) and field.itemsize > dtype.itemsize
    return field if is_wider else field.astype(dtype, copy=False)


def _final_numbers(graph: Graph, node: _Node, numbers: Key | None) -> Iterator[Key | None]:
    """For each block below `node`, where its table's values are in the last table."""
    if not node.children:
        yield numbers
    for position, child in enumerate(node.children):
        step = graph.add("renumber", functools.partial(_renumber, position), node.table, numbers)
        yield from _final_numbers(graph, child, step)


def _renumber(position: int, table: _Table, numbers: np.ndarray | None) -> np.ndarray:
    return table.moves[position] if numbers is None else numbers[table.moves[position]]


def _invert(params: Params, block: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    codes = _find(params, block, Wanted(codes=True, values=False)).codes
    return numbers.astype(params["index_dtype"])[codes]
