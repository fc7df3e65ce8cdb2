"""Automatic differentiation: the ops of tensors and graph symbols, and backpropagation."""
