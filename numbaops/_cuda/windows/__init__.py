"""Moving windows on a GPU. `driver` runs any reducer, and `order` has quantiles and ranks."""
