"""Moving windows: any fold by `tiles`, and the statistics of `order`."""
