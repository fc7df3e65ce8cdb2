"""Moving windows, exponential windows and fills."""
