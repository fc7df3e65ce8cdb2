"""Running NumPy expressions as single kernels.

`operations` turns a NumPy call into a `node`. A tree of nodes is an `expression`, which runs as one
kernel, alone or within one of the `reductions`. `replay` has NumPy explain a warning.

There are two front ends. `function` is `fuse`: it runs a user's code on `deferred` arrays, whose
`recording` decides when to compute. `statement` takes a ready tree from the accelerator.
"""
