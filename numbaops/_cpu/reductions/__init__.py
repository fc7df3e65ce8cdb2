"""Reductions of NumPy arrays, with any reducer."""
