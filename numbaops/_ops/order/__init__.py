"""Quantiles, sorts, ranks and robust statistics."""
