"""The CUDA back end. It is imported when the first GPU array arrives.

`calls` turns the arrays of a call into `arrays.View`s, with the help of `libraries`, and runs the
op on them. A kernel is a `@cuda.jit` function that holds the control flow. Its steps are NumPy
code, which `instructions` traces. That module and `driver` are all that the simulator replaces.
"""
