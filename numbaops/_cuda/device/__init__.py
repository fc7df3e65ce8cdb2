"""Device memory, streams, the driver, and each library's arrays."""
