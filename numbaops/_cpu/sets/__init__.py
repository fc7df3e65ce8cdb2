"""The set routines on the CPU: `distinct` has `unique`, and `membership` has `isin`."""
