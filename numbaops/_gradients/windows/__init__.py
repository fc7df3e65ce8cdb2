"""The gradient rules of windows and fills."""
