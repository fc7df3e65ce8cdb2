"""Kernels for fused programs.

`emit` turns a program into SIMD code, which calls `numpy_loops` for what it can't compute itself.
`elementwise` stores the program's results, and `folds` feeds them to a reduction or a scan, if
need be in `slabs`.
"""
