"""The gradient rules of order statistics."""
