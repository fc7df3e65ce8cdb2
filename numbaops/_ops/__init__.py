"""The public functions: NumPy's signatures, `Op` records and gradient rules."""
