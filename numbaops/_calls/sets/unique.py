"""What the set routines do around their kernels."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from numbaops._calls.common.backends import cpu, cuda
from numbaops._calls.common.functions import Function, Request
from numbaops._calls.common.on_backend import OnBackend
from numbaops._calls.intake import comparable, ids, operand_or_text
from numbaops._calls.sets import fallback
from numbaops._core import dtypes, keys, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import NoKernel, handler_of, spec_of
from numbaops._core.op import Spec
from numbaops._core.types import Argument, BackendArray


def isin_operands(element: Argument, test_elements: Argument) -> tuple[Any, Any]:
    """The operands of `isin` as `ids`. No objects are made beside an array with a handler."""
    if type(element) is type(test_elements) is np.ndarray:
        return element, test_elements
    element, tests = ids(element, not handler_of(test_elements)), ids(test_elements)
    if (
        type(element) is np.ndarray is type(tests)
        and element.dtype.hasobject != tests.dtype.hasobject
    ):
        # As objects, times in nanoseconds are integers, and would match no datetime.
        element, tests = comparable(element=element, test_elements=tests)
    is_boxed = tests is not test_elements and tests.dtype == object
    if is_boxed and handler_of(element) and all(type(x) is int for x in tests.flat):
        if (dtype := dtypes.native(spec_of(element).dtype)).kind not in "iu":
            return element, tests.astype(dtypes.FLOAT64)
        limits = np.iinfo(dtype)
        return element, tests[(limits.min <= tests) & (tests <= limits.max)].astype(dtype)
    return element, tests


class UniqueConsecutive(Function):
    """The op that gives the first item of each run, and then the arrays asked for, as a tuple.

    `axis` is None or isn't negative, and is None for one-dimensional input. Items along an axis
    that hold a NaN are never equal.
    """

    def accept(self, a: Argument, **given: Argument) -> Request:
        params, a = self._params(given), operand_or_text(a)
        if params["axis"] is not None:
            ndim = len(spec_of(a).shape)
            axis = normalize_axis_index(params["axis"], ndim)
            params["axis"] = None if ndim == 1 else axis
        return Request((a,), params)

    def infer(
        self,
        array: Spec,
        *,
        return_inverse: bool,
        return_counts: bool,
        axis: int | None,
        return_index: bool = False,
        index_dtype: np.dtype = dtypes.INTP,
        **order_and_nans: bool,
    ) -> tuple[Spec, ...]:
        if axis is None:
            values, inverse = Spec((None,), array.dtype), Spec(array.shape, index_dtype)
        else:
            values = Spec((*array.shape[:axis], None, *array.shape[axis + 1 :]), array.dtype)
            inverse = Spec((array.shape[axis],), index_dtype)
        each = Spec((None,), index_dtype)
        extras = [each] * return_index + [inverse] * return_inverse + [each] * return_counts
        if extras:
            fallback.require_index_room(math.prod(n or 0 for n in inverse.shape), index_dtype)
        return (values, *extras)

    def plan(self, array: BackendArray, **params: Any) -> Callable[..., Any]:
        return functools.partial(cpu.unique_consecutive, **params)

    def cuda(self, array: BackendArray, **params: Any) -> BackendArray:
        return cuda.unique_consecutive(array, **params)

    def deliver(self, result: Argument) -> Any:
        return result[0] if len(result) == 1 else tuple(result)

    def by_numpy(self, a: Argument, **given: Argument) -> Any:
        return self.deliver(self.reference(a, **self._params(given)))

    def _params(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """All but the array and `axis` are flags."""
        _, *names = self.defaults
        values = self.defaults | dict(given)
        return {name: bool(values[name]) for name in names} | {"axis": values["axis"]}


class Unique(UniqueConsecutive):
    """As `UniqueConsecutive`, for equal items wherever they are."""

    def plan(self, array: BackendArray, **params: Any) -> Callable[..., Any]:
        self.infer(array, **params)
        return cpu.unique_plan(layout.of(array), **params)

    def cuda(self, array: BackendArray, **params: Any) -> BackendArray:
        self.infer(array, **params)
        return cuda.unique(array, **params)

    def _params(self, given: Mapping[str, Any]) -> dict[str, Any]:
        dtype = np.dtype(given.get("index_dtype", dtypes.INTP))
        if dtype not in (np.int32, np.int64):
            raise TypeError(f"index_dtype must be int32 or int64, not {dtype}")
        return super()._params({**given, "index_dtype": None}) | {"index_dtype": dtype}


class IsIn(OnBackend):
    """The op that looks for elements among others, which `keys.common` says how to compare."""

    array_names = ("test_elements",)

    def accept(
        self,
        element: Argument,
        test_elements: Argument,
        assume_unique: Argument = False,
        invert: Argument = False,
        kind: Argument = None,
    ) -> Request:
        if kind not in (None, "sort", "table"):
            raise ValueError(f"Invalid kind: '{kind}'. Please use None, 'sort' or 'table'.")
        arrays = operand_or_text(element), operand_or_text(test_elements)
        specs = spec_of(arrays[0]), spec_of(arrays[1])
        _require_comparable(*specs)
        if kind == "table":
            _require_table(specs, arrays[1])
        return Request(arrays, {"invert": bool(invert)}, repeatable=kind != "table")

    def infer(self, element: Spec, test_elements: Spec, *, invert: bool) -> Spec:
        return Spec(element.shape, dtypes.BOOL)

    def run(self, backend: Backend, *arrays: BackendArray, invert: bool) -> BackendArray:
        return backend.isin(*arrays, invert=invert)


def are_comparable(first: np.dtype, second: np.dtype) -> bool:
    """Whether kernels can look for values of one dtype among those of the other."""
    if not (dtypes.has_kernel(first) and dtypes.has_kernel(second)):
        return first.kind == second.kind and dtypes.is_text(first) and dtypes.is_text(second)
    try:
        keys.common(first, second)
    except TypeError:
        return False
    return True


def _require_comparable(element: Spec, test_elements: Spec) -> None:
    is_empty = 0 in element.shape or 0 in test_elements.shape
    if not (is_empty or are_comparable(element.dtype, test_elements.dtype)):
        raise NoKernel(f"comparing {element.dtype} with {test_elements.dtype}")


def _require_table(specs: tuple[Spec, Spec], test_elements: Argument) -> None:
    """Raise what NumPy does for `kind="table"`. Only host memory is read for that."""
    if any(spec.dtype.kind not in "biu" for spec in specs):
        raise ValueError(
            "The 'table' method is only supported for boolean or integer arrays. "
            "Please select 'sort' or None for kind."
        )
    is_signed = isinstance(test_elements, np.ndarray) and test_elements.dtype.kind == "i"
    if is_signed and test_elements.size:
        span = int(test_elements.max()) - int(test_elements.min())
        if span > np.iinfo(test_elements.dtype).max:
            raise RuntimeError(
                "You have specified kind='table', but the range of values in `test_elements` "
                "exceed the maximum integer of the datatype. Please set `kind` to None or 'sort'."
            )
