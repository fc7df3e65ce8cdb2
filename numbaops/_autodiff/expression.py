"""What tensors and graph symbols share: standing for a node, and acting as an array."""

import operator
import types
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from numbaops._autodiff import arithmetic, clip_cast, composed, indexing, numpy_api, pytrees
from numbaops._autodiff.numpy_api import UFUNCS, ArrayFunction
from numbaops._autodiff.reshape import reshape, transpose
from numbaops._calls.common.arguments import ArrayLike, AxisLike
from numbaops._core import dtypes
from numbaops._core.dispatch import Handler
from numbaops._core.op import Shape
from numbaops._core.types import AnyArray, Argument
from numbaops._fusion.deferred import METADATA_FUNCTIONS
from numbaops._fusion.node import Node


def is_differentiable(dtype: np.dtype) -> bool:
    """Whether values of this type can have a gradient."""
    return dtypes.kind(dtype) == "f"


def refuse_output(name: str, out: AnyArray) -> None:
    """Raise if a call on tensors or symbols was given `out`."""
    if out is not None:
        raise TypeError(
            f"{name} can't take out= with tensors or graph symbols, as they are never modified"
        )


def data_of(value: Argument) -> AnyArray:
    """The array in a constant tensor, or any other value as it is."""
    return value._constant() if isinstance(value, Expression) else value


def by_numpy(
    function: ArrayFunction, args: tuple[AnyArray, ...], kwargs: dict[str, Any], method: str = ""
) -> AnyArray:
    """A NumPy call that is none of our ops. It takes only constants, and gives a plain array."""
    found = []

    def plain(value: Argument, path: str) -> AnyArray:
        if not isinstance(value, Expression):
            return value
        try:
            array = np.asarray(value._constant())
        except TypeError as cause:
            name = numpy_api.name_in_error(function, method)
            raise TypeError(f"{name} is no op of tensors and graph symbols, and {cause}") from None
        found.append(value)
        # Read-only, as tensors are never modified.
        return np.broadcast_to(array, array.shape)

    args, kwargs = pytrees.mapped(plain, (args, kwargs))
    if not found:
        return NotImplemented
    return (getattr(function, method) if method else function)(*args, **kwargs)


# A result is of the same class as its operand.
Kind = TypeVar("Kind", bound="Expression")


def _operators(
    ufunc: np.ufunc,
) -> tuple[Callable[[Kind, ArrayLike], Kind], Callable[[Kind, ArrayLike], Kind]]:
    function = UFUNCS[ufunc]
    return lambda self, other: function(self, other), lambda self, other: function(other, self)


def _equality(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    def compare(self: Any, other: Argument) -> AnyArray:
        unrelated = other is None or isinstance(other, str)
        return NotImplemented if unrelated else UFUNCS[ufunc](self, other)

    return compare


class Expression:
    """An array whose node knows the op that it came from, and whether gradients flow into it.

    It has no `ABCMeta`, which would make each of the many `isinstance` checks several times slower.
    """

    __slots__ = ("__weakref__", "_node")
    _node: Node

    # Masked arrays and CuPy's leave an operator to the operand with the higher priority.
    __array_priority__ = 1000

    @abstractmethod
    def _constant(self) -> AnyArray:
        """Its data, for a use that passes no gradient back. Raises TypeError if one is wanted."""

    @property
    def shape(self) -> Shape:
        """The length of each axis. In a graph, None is a length not yet known."""
        return self._node.spec.shape

    @property
    def dtype(self) -> np.dtype:
        """The NumPy dtype of the elements."""
        return self._node.spec.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._node.spec.shape)

    @property
    def T(self) -> Self:
        """The transpose."""
        return transpose(self)

    def reshape(self, *shape: Argument) -> Self:
        """The elements in another shape, given as one tuple or as separate lengths."""
        return reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Argument) -> Self:
        """The axes in the given order, or reversed."""
        as_one = len(axes) == 1 and not isinstance(axes[0], int | np.integer)
        return transpose(self, axes[0] if as_one else axes or None)

    def ravel(self, order: str = "C") -> Self:
        """The elements in one dimension, in C order or, if `order` is "F", in Fortran order."""
        return composed.ravel(self, order)

    def squeeze(self, axis: AxisLike = None) -> Self:
        """The array without the given axes of length 1, or without all of them."""
        return composed.squeeze(self, axis)

    def dot(self, b: ArrayLike) -> Self:
        """The product that `numpy.dot` gives."""
        return composed.dot(self, b)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Self:
        """The elements as `dtype`. Integers and booleans are constants. `copy` has no effect."""
        return clip_cast.astype(self, dtype)

    def clip(self, min: ArrayLike = None, max: ArrayLike = None) -> Self:
        """The elements, brought within the bounds that aren't None."""
        return clip_cast.clip(self, min, max)

    def __getitem__(self, key: Argument) -> Self:
        return indexing.index(self, key)

    def __len__(self) -> int:
        shape = self._node.spec.shape
        if not shape or shape[0] is None:
            raise TypeError(f"an array of shape {shape} has no length")
        return shape[0]

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Argument, **options: Argument
    ) -> AnyArray:
        if method == "__call__" and ufunc in UFUNCS and not options:
            return UFUNCS[ufunc](*inputs)
        for written in inputs[:1] if method == "at" else options.get("out", ()):
            refuse_output(ufunc.__name__, written if isinstance(written, Expression) else None)
        return by_numpy(ufunc, inputs, options, "" if method == "__call__" else method)

    def __array_function__(
        self, function: ArrayFunction, kinds: object, args: Argument, kwargs: Argument
    ) -> AnyArray:
        if function in METADATA_FUNCTIONS:
            return np.empty(0).__array_function__(function, (), args, kwargs)
        options = dict(kwargs)
        out = options.pop("out", None)
        refuse_output(function.__name__, out if isinstance(out, Expression) else None)
        if out is None and (ours := numpy_api.equivalent(function, args, options)):
            return ours(*args, **options)
        return by_numpy(function, args, kwargs)

    if TYPE_CHECKING:
        # The reductions and scans, which are added below.
        def __getattr__(self, name: str) -> Callable[..., Self]: ...

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __pow__, __rpow__ = _operators(np.power)
    __matmul__, __rmatmul__ = _operators(np.matmul)
    __and__, __rand__ = _operators(np.bitwise_and)
    __or__, __ror__ = _operators(np.bitwise_or)
    __xor__, __rxor__ = _operators(np.bitwise_xor)
    __lt__, __gt__ = _operators(np.less)
    __le__, __ge__ = _operators(np.less_equal)
    __eq__, __ne__ = _equality(np.equal), _equality(np.not_equal)
    __hash__ = object.__hash__

    def __neg__(self) -> Self:
        return arithmetic.elementwise(np.negative, self)

    def __abs__(self) -> Self:
        return arithmetic.abs(self)

    def __invert__(self) -> Self:
        return arithmetic.elementwise(np.invert, self)


for _name, _method in numpy_api.methods().items():
    setattr(Expression, _name, _method)


def handler(kind: type[Expression], rank: int, apply: ArrayFunction) -> Handler:
    """The handler that has `apply` run the ops on instances of `kind`."""
    # Each op asks several times, and these two cost no Python call.
    accepts = types.MethodType(type.__instancecheck__, kind)
    no_fallback = "on tensors or graph symbols, which NumPy can't stand in for"
    return Handler(rank, accepts, operator.attrgetter("_node.spec"), apply, no_fallback)
