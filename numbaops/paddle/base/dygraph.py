"""Eager mode for one block."""

from numbaops.paddle._context import guard

__all__ = ["guard"]
