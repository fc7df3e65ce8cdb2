"""Matrix products and indexing on a GPU, in CuPy's and torch's arrays or in their stand-ins."""

import sys

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose

import numbaops as nbo
from numbaops.autograd import Tensor
from tests.autodiff.test_ops import positive

pytestmark = pytest.mark.cuda


def simulated_cupy(monkeypatch):
    from tests.cuda.support.fake_libraries import cupy_module

    cupy = cupy_module([0])

    def on_host(value):
        if isinstance(value, tuple):
            return tuple(map(on_host, value))
        assert not isinstance(value, np.ndarray)
        return getattr(value, "host", value)

    def like(function):
        def call(*arguments, **options):
            return cupy.ndarray(np.asarray(function(*on_host(arguments), **options)), 0)

        return call

    for name in ("__getitem__", "__matmul__", "astype", "reshape", "swapaxes"):
        setattr(cupy.ndarray, name, like(getattr(np.ndarray, name)))
    cupy.ndarray.ndim = property(lambda array: array.host.ndim)
    cupy.ndarray.size = property(lambda array: array.host.size)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return lambda x: cupy.ndarray(np.array(x), 0)


def simulated_torch(monkeypatch):
    from tests.cuda.support.fake_libraries import patch_torch

    torch = pytest.importorskip("torch")
    move = patch_torch(torch, monkeypatch, [0])

    def stay_on_gpu(kind, function, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            result = function(*args, **kwargs or {})
        return move(result, 0) if type(result) is torch.Tensor else result

    type(move(torch.empty(0), 0)).__torch_function__ = classmethod(stay_on_gpu)
    return lambda x: move(torch.tensor(x), 0)


@pytest.fixture(params=["cupy", "torch"])
def hold(request, monkeypatch):
    """Makes a NumPy array one of the library's own, on a GPU."""
    if "tests.cuda.plugins.warp_simulator" in sys.modules:
        return {"cupy": simulated_cupy, "torch": simulated_torch}[request.param](monkeypatch)
    library = pytest.importorskip(request.param)
    return library.asarray if request.param == "cupy" else lambda x: library.tensor(x).cuda()


def check_against_the_host(hold, function, *values, upstream=None):
    """`function` takes `hold`, or its like for the host, and then a tensor for each value."""

    def outcomes(hold):
        leaves = [Tensor(hold(value), requires_grad=True) for value in values]
        result = function(hold, *leaves)
        result.backward(hold(positive(*result.shape) if upstream is None else upstream))
        arrays = [result.data, *[leaf.grad for leaf in leaves]]
        assert {type(array) for array in arrays} == {type(leaves[0].data)}
        return map(nbo.to_host, arrays)

    with np.errstate(invalid="ignore"):
        for got, want in zip(outcomes(hold), outcomes(np.asarray), strict=True):
            assert_allclose(got, want, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    "key",
    [
        (1, slice(1, 3)),
        (0, slice(None), np.uint8([1, 1])),
        (..., np.array([True, False, True])),
        (np.array([[2], [-1]]), None, 1, np.array([0, 0])),
        (np.array(1), 2, 0),
    ],
    ids=["basic", "apart", "mask", "broadcast", "element"],
)
def test_indexing(hold, key):
    def function(hold, x):
        return x[tuple(hold(k) if isinstance(k, np.ndarray) else k for k in key)]

    check_against_the_host(hold, function, positive(3, 3, 3))


def test_the_gradient_of_a_repeated_index_is_summed_as_accurately_as_any(hold):
    x = Tensor(hold(np.float32([1, 2])), requires_grad=True)
    x[hold(np.array([1, 1, 1, 1]))].backward(hold(np.float32([2**24, 1, 1, -(2**24)])))
    assert nbo.to_host(x.grad).tolist() == [0, 2]


@pytest.mark.parametrize("shapes", [[(4, 3), (3,)], [(3,), (3, 4)], [(4, 3), (3, 4)]], ids=str)
def test_products_with_gaps(hold, shapes):
    a, b = (positive(*shape, seed=seed) for seed, shape in enumerate(shapes))
    upstream = positive(*(a @ b).shape)
    for matrix in (x for x in (a, b) if x.ndim == 2):
        matrix[0, 0], matrix[1, 1] = nan, inf
    upstream[0] = upstream[..., 0] = 0
    check_against_the_host(hold, lambda _, a, b: a @ b, a.astype("f4"), b, upstream=upstream)


@pytest.mark.parametrize("function", [lambda x: x @ x, lambda x: x[0]])
def test_numba_device_arrays_have_neither(function):
    with pytest.raises(TypeError, match="needs arrays that are all CuPy's or all torch's"):
        function(Tensor(nbo.to_device(np.eye(2))))
