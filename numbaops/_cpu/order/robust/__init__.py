"""The median absolute deviation and sigma clipping."""
