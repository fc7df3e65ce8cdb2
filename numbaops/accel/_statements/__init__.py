"""Reaching a program's own arithmetic and indexing, which are C and so have no gate.

The program's source is rewritten as it is loaded. Before an expression is evaluated, its *site* may
attempt it. An attempt only reads plain objects and computes with plain arrays, so it can be given
up at any point. The original expression then runs, with its side effects, warnings and errors.

- `patterns` and `scalars` say which expressions have a site, and `rewriting` puts the sites into a
  syntax tree. `call_gates` adds gates to the calls of C functions that sum floats.
- `loading` rewrites scripts, modules and cells. `originals` hides that from readers of bytecode.
- `sites` decides when an attempt is worth making. `operands` reads an expression into `steps`,
  with `callees`.
- `evaluation` computes the steps, with `reductions`, `c_functions`, `indexing` and `updates`, and
  `repeats` runs the same kernel again. They import the kernels, as does `numpy_functions`, which
  answers `np.cov` and has `np.isclose` and the like rewritten.
"""
