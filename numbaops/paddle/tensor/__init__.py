"""Paddle's longer names for the functions."""

from numbaops.paddle.tensor import math

__all__ = ["math"]
