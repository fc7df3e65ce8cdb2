"""Formulas on NumPy arrays, and as the loops of ufuncs."""
