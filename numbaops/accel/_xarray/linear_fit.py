"""The task of a first-degree `polyfit`. A worker may import it before xarray."""

import numpy as np

from numbaops._ops.reductions.fits import nanlinregress


def coefficients(rhs: np.ndarray, lhs: np.ndarray) -> np.ndarray:
    """The two coefficients of each slice along the first axis."""
    from xarray.core.nputils import least_squares

    y = rhs[:, None] if rhs.ndim == 1 else rhs
    fit = nanlinregress(lhs[:, 0].reshape(-1, *[1] * (y.ndim - 1)), y, axis=0)
    result = np.stack([fit.slope, fit.intercept / lhs[0, 1]])
    # Where a slice has values but no line, as with one point, xarray has an answer and a warning.
    if (is_degenerate := np.isnan(fit.slope) & (fit.count > 0)).any():
        result[:, is_degenerate] = least_squares(lhs, y[:, is_degenerate], skipna=True)[0]
    return result.reshape(2, *rhs.shape[1:])
