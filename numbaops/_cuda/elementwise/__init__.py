"""Formulas on GPU arrays, and new arrays."""
