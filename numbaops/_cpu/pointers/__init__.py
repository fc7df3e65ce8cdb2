"""Kernels with scattered access: functions over bare pointers, and arrays read as keys."""
