"""The SIMD engine: `drivers` loop over `boxes`, with `steps` that are emitted on `vectors`.

Kernels with loops of their own are written with `emitted_loops`.
"""
