"""The ops of `moving` windows, and of the fills and exponential windows, which are `scans`."""
