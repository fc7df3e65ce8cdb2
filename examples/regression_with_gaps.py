"""Fit a linear model by gradient descent, on data with NaNs in both the features and the target.

Nothing is dropped or imputed: a row with a gap gives a NaN residual, `nanmean` skips it, and the
gradient is that of the complete rows. Run it with `python examples/regression_with_gaps.py`.
"""

import numpy as np

import numbaops as nbo
from numbaops.autograd import Tensor, grad

TRUE_WEIGHTS = np.array([2.0, -1.0, 0.5, 3.0])


def observations(rows: int = 2000) -> tuple[np.ndarray, np.ndarray]:
    """Noisy features and targets, with one value in ten missing."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, TRUE_WEIGHTS.size))
    y = X @ TRUE_WEIGHTS + 0.1 * rng.standard_normal(rows)
    for values in (X, y):
        values[rng.random(values.shape) < 0.1] = np.nan
    return X, y


def loss(w: Tensor, X: np.ndarray, y: np.ndarray) -> Tensor:
    """The mean squared error."""
    return nbo.nanmean((X @ w - y) ** 2)


def fit(X: np.ndarray, y: np.ndarray, steps: int = 100, rate: float = 0.1) -> np.ndarray:
    """The weights that minimise the loss."""
    w = np.zeros(X.shape[1])
    for _ in range(steps):
        w -= rate * grad(loss)(w, X, y)
    return w


if __name__ == "__main__":
    print("true weights:  ", TRUE_WEIGHTS)
    print("fitted weights:", fit(*observations()).round(1))
