"""The thread pool: `pool` is its Python side, and `workers` its native side."""
