"""What every back end shares: ops, dtypes, layouts and the maths."""
