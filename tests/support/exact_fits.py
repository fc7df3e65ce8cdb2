"""The statistics of pairs and of weighted values, computed exactly, slice by slice."""

from decimal import Context, Decimal
from fractions import Fraction

import ml_dtypes
import numpy as np

import numbaops as nbo

_DIGITS = Context(prec=40)


def _exact(value):
    return Fraction(float(value) if value.dtype.kind in "fV" else int(value.astype("i8")))


def _rounded(number, root=False):
    wide = _DIGITS.divide(Decimal(number.numerator), Decimal(number.denominator))
    return float(_DIGITS.sqrt(wide) if root else wide)


def _of_slice(x, y, weights, ddof):
    """Each statistic that is defined, with the size to which its error is relative."""
    kept = ~(np.isnan(x) | np.isnan(y) | np.isnan(weights)) & (weights != 0)
    x, y, w = (np.array([*map(_exact, column[kept])]) for column in (x, y, weights))
    n, found = len(w), {}
    if w.sum() == 0:
        return {"count": (n, 0)}
    w = w * n / w.sum()
    mx, my = (w * x).sum() / n, (w * y).sum() / n
    xx, xy, yy = ((w * a * b).sum() for a, b in [[x - mx] * 2, [x - mx, y - my], [y - my] * 2])
    if n > ddof:
        found["nanvar"] = (_rounded(xx / (n - ddof)),) * 2
        found["nanstd"] = (_rounded(xx / (n - ddof), True),) * 2
        found["nancov"] = _rounded(xy / (n - ddof)), _rounded(xx * yy / (n - ddof) ** 2, True)
    if xx and yy:
        size = _rounded(xy * xy / xx / yy, True)
        found["nancorr"] = found["rvalue"] = size if xy > 0 else -size, 1
    if xx:
        found["slope"] = _rounded(xy / xx), _rounded(yy / xx, True)
        size = _rounded(my * my + mx * mx * yy / xx + yy / n, True)
        found["intercept"] = _rounded(my - xy / xx * mx), size
        error = _rounded((yy - xy * xy / xx) / xx / max(n - 2, 1), True)
        # Its square is what cancels.
        steep = found["slope"][1]
        found["stderr"] = error, steep * min(steep / error, 1e8) if error else steep * 1e8
    return found | {"count": (n, 0)}


def check(name, x, y, axis=None, weights=None, ddof=1, place=np.asarray):
    """Call `name` on the arrays that `place` gives. A variance is that of `x`."""
    options = {"axis": axis, "weights": weights if weights is None else place(weights)}
    options |= {} if name in ("nancorr", "nanlinregress") else {"ddof": ddof}
    arrays = [x] if name in ("nanvar", "nanstd") else [x, y]
    got = getattr(nbo, name)(*map(place, arrays), **options)
    columns = np.broadcast_arrays(x, arrays[-1], 1 if weights is None else weights)
    axes = range(columns[0].ndim) if axis is None else np.atleast_1d(axis)
    columns = [np.moveaxis(column, axes, range(-len(axes), 0)) for column in columns]
    shape = columns[0].shape[: columns[0].ndim - len(axes)]
    exact = [_of_slice(*[x[at].ravel() for x in columns], ddof) for at in np.ndindex(shape)]
    for field, result in got._asdict().items() if name == "nanlinregress" else [(name, got)]:
        result = nbo.to_host(result)
        assert result.shape == shape
        want, size = np.reshape([x.get(field, (np.nan, 0)) for x in exact], (-1, 2)).T
        if field == "count":
            np.testing.assert_array_equal(result.ravel(), want)
            continue
        info, result = ml_dtypes.finfo(result.dtype), result.ravel().astype("f8")
        with np.errstate(all="ignore"):
            is_same = result == want.astype(info.dtype).astype("f8")
            allowed = float(info.eps) * abs(want) + 2e-14 * size + float(info.smallest_subnormal)
            is_close = abs(result - want) <= allowed
        assert (is_same | is_close | np.isnan(result) & np.isnan(want)).all(), (field, result, want)
    return got
