"""What moving windows, exponential windows and fills do around their kernels."""
