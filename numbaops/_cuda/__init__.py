"""The CUDA back end. It is imported when the first GPU array arrives.

`run_op` turns the arrays of a call into `View`s, with the help of `device`, and runs the op on
them. A kernel is a `@cuda.jit` function that holds the control flow. Its steps are NumPy code,
which `compile.instructions` traces. Regular access goes through `simt`, and indexed access through
`dense`. The simulator replaces only `compile.instructions` and `device.driver`.
"""
