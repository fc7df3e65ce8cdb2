"""The calls that NumPy answers, with our bits, where that is quicker than a kernel or its compiler.

`numpy_versions` has the ops in NumPy, and `rules` says when each takes its kernel's place.
"""
