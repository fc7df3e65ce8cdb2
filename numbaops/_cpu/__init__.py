"""The CPU back end: serial kernels over chunks, and the pool that runs them."""
