"""Kernels with regular access, for any reducer or formula: SIMD lanes over strided boxes."""
