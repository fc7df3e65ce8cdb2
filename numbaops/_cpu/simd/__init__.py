"""The engine for kernels with regular access: any reducer or formula, in SIMD lanes."""
