"""The set routines on the CPU: `unique`, `isin` and `index_in`."""
