"""What a type checker makes of calls on NumPy arrays is what they return."""

import re

import numpy as np
import pytest

from tests.support.op_table import ROWS

pytestmark = pytest.mark.draft_kernels

PRELUDE = """
import numpy as np
from numpy.typing import NDArray
from typing import Any, assert_type
import numbaops as nbo
floats: NDArray[np.float32] = np.ones((2, 3), np.float32)
integers: NDArray[np.int16] = np.ones((2, 3), np.int16)
"""
INDICES = "NDArray[np.intp]"


def cases():
    for row in ROWS:
        scalar = "float32"
        if re.search("arg|count|length", row.name):
            scalar = "intp"
        elif re.match("any|all|is|sign", row.name):
            scalar = "bool"
        array = f"NDArray[np.{scalar}]"
        if row.kind in ("reduction", "position"):
            yield f"{row}(floats)", f"np.{scalar}"
            yield f"{row}(floats, axis=0)", array
            yield f"{row}(floats, keepdims=True)", array
        else:
            yield f"{row}(floats)", array
    yield "sum(integers)", "np.integer[Any]"
    yield "nanstd(integers, 0, ddof=1)", "NDArray[np.float64]"
    yield "max(integers)", "np.int16"
    yield "sum(floats, dtype=np.float64)", "np.float64"
    yield "empty_like(floats, np.int8)", "NDArray[np.int8]"
    yield "full_like(floats, 2)", "NDArray[np.float32]"
    yield "isin(integers, {1})", "NDArray[np.bool]"
    yield "index_in(integers, integers)", INDICES
    yield "index_in((integers, floats), (integers, floats))", INDICES
    yield "lexsort((integers, floats))", INDICES
    for name in ("unique", "unique_values", "unique_consecutive"):
        yield f"{name}(integers)", "NDArray[np.int16]"
    yield "unique(integers, return_counts=True)", f"tuple[NDArray[np.int16], {INDICES}]"
    yield "unique(floats, True, True, True)[3]", INDICES
    for name in ("unique_all", "unique_counts", "unique_inverse"):
        yield f"{name}(floats).values", "NDArray[np.float32]"
    for name in ("median", "nanmedian"):
        yield f"{name}(floats)", "np.float32"
        yield f"{name}(floats, axis=0)", "NDArray[np.float32]"
        yield f"{name}(integers, keepdims=True)", "NDArray[np.float64]"
    for name in ("quantile", "nanquantile", "percentile", "nanpercentile"):
        yield f"{name}(floats, 0.5)", "np.floating[Any]"
        yield f"{name}(floats, [0.5])", "NDArray[np.floating[Any]]"
        yield f"{name}(floats, 0.5, axis=0)", "NDArray[np.floating[Any]]"
    yield "quantile(integers, 1, method='lower')", "np.number[Any]"
    yield "sort(floats, axis=0, stable=True)", "NDArray[np.float32]"
    yield "partition(integers, 1)", "NDArray[np.int16]"
    yield "move_std(floats, 2, ddof=1)", "NDArray[np.float32]"
    yield "move_exp_nanmean(integers, alpha=0.5)", "NDArray[np.float64]"
    yield "ffill(integers, axis=0)", "NDArray[np.int16]"
    yield "argsort(floats)", INDICES
    yield "argpartition(floats, [0, 1], axis=0)", INDICES
    for name in ("rankdata", "nanrankdata"):
        yield f"{name}(floats, method='dense')", "NDArray[np.float64]"
    yield "bincount(integers.ravel())", INDICES
    yield "bincount(integers.ravel(), floats.ravel())", "NDArray[np.float64]"
    yield "histogram(floats, 3)[0]", INDICES
    yield "histogram(floats, density=True)[0]", "NDArray[np.float64]"
    yield "histogram(integers, weights=floats)[0]", "NDArray[np.float32]"
    yield "histogram2d(floats.ravel(), floats.ravel())[0]", "NDArray[np.float64]"
    yield "searchsorted(floats.ravel(), integers)", INDICES
    yield "searchsorted(floats.ravel(), 1.5, 'right')", "np.intp"
    yield "digitize(floats, [0, 1])", INDICES
    yield "reduce_by(floats, [0, 1], 'sum', 0).values", "NDArray[Any]"
    yield "scan_by(floats, [0, 1], 'cumsum', 0)", "NDArray[Any]"
    yield "Labels([0, 1]).expand(floats)", "NDArray[Any]"
    yield "to_host(floats)", "NDArray[Any]"


@pytest.mark.parametrize(("call", "kind"), list(cases()))
def test_the_types_are_true(call, kind):
    names = {}
    exec(PRELUDE, names)
    result = eval(f"nbo.{call}", names)
    scalars = [getattr(np, name) for name in re.findall(r"np\.(\w+)", kind)]
    for part, scalar in zip(result if "tuple" in kind else [result], scalars, strict=False):
        assert isinstance(part, np.ndarray) == ("NDArray" in kind)
        assert np.issubdtype(part.dtype, scalar)


def test_mypy_sees_them(tmp_path, pytestconfig, monkeypatch):
    api = pytest.importorskip("mypy.api")
    lines = [f"assert_type(nbo.{call}, {kind})" for call, kind in cases()]
    lines += ["nbo.sum([1], 0, None, None, True)", "nbo.sum(floats, 0, nonsense=1)  # type: ignore"]
    lines += ["nbo.sort(a=[1])", "nbo.rankdata(floats, method='first')  # type: ignore"]
    (tmp_path / "calls.py").write_text(PRELUDE + "\n".join(lines))
    monkeypatch.chdir(pytestconfig.rootpath)
    report, errors, status = api.run([str(tmp_path / "calls.py")])
    assert status == 0, report + errors
