"""The names of dtypes."""

from numbaops.paddle._types import convert_dtype

__all__ = ["convert_dtype"]
