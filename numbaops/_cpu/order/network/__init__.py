"""Sorting networks, which take short slices side by side in SIMD lanes."""
