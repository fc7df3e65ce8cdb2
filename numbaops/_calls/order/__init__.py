"""Arguments and plans of quantiles, sorts, ranks and robust statistics."""
