"""A quick front end for kernels, which needs no Numba: from Python's syntax tree straight to LLVM.

A *draft* is a kernel compiled this way. It gives the same bits as the one that Numba compiles from
the same source, is ready several times sooner, and runs until that one replaces it.
"""
