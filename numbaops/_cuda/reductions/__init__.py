"""Reductions of GPU arrays, with any reducer."""
