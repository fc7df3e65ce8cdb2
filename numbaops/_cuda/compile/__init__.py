"""numba-cuda, and the instructions that traced code can use."""
