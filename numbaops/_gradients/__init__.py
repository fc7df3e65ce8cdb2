"""The gradient rules of the public functions, a module per family."""
