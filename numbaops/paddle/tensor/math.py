"""The functions that Paddle also has in `paddle.tensor.math`."""

from numbaops.paddle._functions import nansum, sign, signbit, sum

__all__ = ["nansum", "sign", "signbit", "sum"]
