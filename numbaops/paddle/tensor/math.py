"""The functions that Paddle also has in `paddle.tensor.math`."""

from numbaops.paddle._array_functions import sign
from numbaops.paddle._functions import nansum, signbit, sum

__all__ = ["nansum", "sign", "signbit", "sum"]
