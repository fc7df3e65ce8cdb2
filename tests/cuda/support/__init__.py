"""Helpers of the CUDA tests."""
