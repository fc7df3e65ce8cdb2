"""Gradients and graphs of the functions by label."""

import numpy as np
import pytest

import numbaops as nbo
from numbaops import autograd, graph
from tests.support.label_oracle import assert_close, scattered

pytestmark = pytest.mark.draft_kernels

RNG = np.random.default_rng(0)
X = RNG.random((2, 12)) + 0.5
IDS = np.array([5, 7, 5, np.nan, 7, 5, 9, 7, 5, 9, 9, 5])
GAPPY = np.where(np.arange(12) == 0, np.nan, X)


@pytest.mark.parametrize(
    ("func", "options"),
    [
        *[(name, {}) for name in ("nansum", "nanstd", "nanmax", "nanfirst", "nanmedian")],
        ("nanquantile", {"q": [0.3, 0.8]}),
    ],
)
def test_reductions(func, options):
    def reduced(x):
        return nbo.reduce_by(x, IDS, func, 1, groups=[9, 0, 5, 7], fill_value=0, **options).values

    assert autograd.gradcheck(reduced, GAPPY)


def test_weights_and_axes_that_are_apart():
    x, labels = X.reshape(3, 2, 4), scattered((3, 4), 2)
    assert autograd.gradcheck(
        lambda x, w: nbo.reduce_by(x, labels, "nanmean", (0, 2), weights=w).values, x, x[:1] + 1
    )
    assert autograd.gradcheck(lambda x: nbo.reduce_by(x, labels, "median", (0, 2)).values, x)


def test_scans_and_anomalies():
    labels, inside = nbo.Labels(IDS), ~np.isnan(IDS)

    def anomaly(x):
        return x - labels.expand(nbo.reduce_by(x, labels, "nanmean", 1).values, 1)

    assert autograd.gradcheck(lambda x: anomaly(x)[:, inside], X)
    assert autograd.gradcheck(lambda x: nbo.scan_by(x, labels, "nancumsum")[:, inside], GAPPY)


@pytest.mark.parametrize("func", ["nanstd", "nanmedian"])
@pytest.mark.parametrize("groups", [None, [9, 5]])
def test_a_graph_learns_its_groups_when_it_is_run(func, groups):
    def loss(x, ids):
        labels = nbo.Labels(ids, groups)
        values = nbo.reduce_by(x, labels, func, 1).values
        return values, nbo.nansum(labels.expand(values, 1))

    x, ids = graph.placeholder("x", (2, None), "f8"), graph.placeholder("ids", (None,), "f8")
    values, total = loss(x, ids)
    assert values.shape == (2, groups and 2)
    fetches = [values, graph.gradients(total, x)]
    for own in (IDS, np.where(IDS == 7, 5, IDS)):
        got = graph.run(fetches, {"x": X, "ids": own})
        assert_close(got[0], loss(X, own)[0])
        assert_close(got[1], autograd.grad(lambda x, own=own: loss(x, own)[1])(X))
    with pytest.raises(ValueError, match="labels has shape"):
        graph.run(values, {"x": X, "ids": IDS[1:]})


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    values, groups = nbo.reduce_by(torch.tensor(X), torch.tensor(IDS), "nanstd", 1)
    assert isinstance(groups, torch.Tensor)
    assert_close(values.numpy(), nbo.reduce_by(X, IDS, "nanstd", 1).values)
