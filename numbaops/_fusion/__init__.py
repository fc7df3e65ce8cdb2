"""Running NumPy expressions as single kernels.

`operations` turns a NumPy call into a `node`. A tree of nodes is an `expression`, which runs as one
kernel, alone or within one of the `reductions`. `replay` has NumPy explain a warning.

`function` is `fuse`: it runs a user's code on `deferred` arrays in place of its `arguments`, and
their `recording` decides when to compute. `reachability` and `effects` tell what else that code can
do to them. If it needs real arrays, `rewriting` fuses each of its expressions apart. `escapes`
puts real arrays in the place of deferred ones afterwards.
`gpu_and_dask` and `devices` do the same for dask and GPU arrays.
`scopes` runs the ops of tensors and graphs on nodes, and `statement` takes a ready tree from the
accelerator.
"""
