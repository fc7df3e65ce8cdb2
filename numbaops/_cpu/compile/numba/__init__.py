"""Numba as the front end of optimised kernels. Only this folder uses its private API."""
