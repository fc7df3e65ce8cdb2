"""The array that a fused function's code gets: NumPy's interface on a node that may be pending."""

import copy
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from numbaops._calls.entry import interceptors
from numbaops._core.dispatch import Handler, register
from numbaops._core.op import Spec
from numbaops._core.types import Argument
from numbaops._fusion import bytecode, calls, effects, operations, reductions, sites, temporaries
from numbaops._fusion.handles import Handle, unfused
from numbaops._fusion.operations import Function

# These read an array's attributes, and no value.
METADATA_FUNCTIONS = {np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj}
# The parameters of the other functions that are fused, after the array, with their other names.
_PARAMETERS: dict[Function, dict[str, int]] = {
    np.where: {},
    np.astype: {},
    np.clip: {"a_min": 1, "a_max": 2, "min": 1, "max": 2},
    np.nan_to_num: {"nan": 1, "posinf": 2, "neginf": 3},
}
_CONVERSIONS = bool, int, float, complex, str, bytes
_VIEWS = ("T", "mT", "real", "imag")
_OF_MEMMAP: dict[type, tuple[str, ...]] = {
    np.memmap: ("filename", "flush", "mode", "offset", "_mmap")
}
# By ufunc, the operator that a plain array on the left turns into it.
_OPERATOR_OF = {ufunc: function for function, (ufunc, *_) in operations.OPERATORS.items()}
del _OPERATOR_OF[np.power]


class Deferred(Handle):
    """It passes for an `ndarray`, and computes its value when anything needs that."""

    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # This is what `isinstance` asks.
        return np.memmap if self._node.is_map else np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        node = self._node
        return (node.layout if node.value is None else node.value).shape

    @shape.setter
    def shape(self, shape: Argument) -> None:
        sites.call(sys._getframe(1), setattr, (self._exposed("its shape is set"), "shape", shape))

    @property
    def dtype(self) -> np.dtype:
        node = self._node
        return (node.layout if node.value is None else node.value).dtype

    @dtype.setter
    def dtype(self, dtype: Argument) -> None:
        sites.call(sys._getframe(1), setattr, (self._exposed("its dtype is set"), "dtype", dtype))

    @property
    def strides(self) -> tuple[int, ...]:
        node = self._node
        return (node.layout if node.value is None else node.value).strides

    @strides.setter
    def strides(self, steps: Argument) -> None:
        sites.call(
            sys._getframe(1), setattr, (self._exposed("its strides are set"), "strides", steps)
        )

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    __array_priority__ = 0.0

    def __len__(self) -> int:
        return self.shape[0] if self.shape else len(self._value("len"))

    def __iter__(self) -> Iterator[Any]:
        array = self._value("it is iterated over")
        return iter(array) if array.ndim < 2 else map(self.__getitem__, range(len(array)))

    def __getitem__(self, key: Argument) -> Any:
        if calls.is_basic(key):
            if (array := self._node.value) is None:
                return self._viewed(operator.itemgetter(key), "it is indexed")
            part = array[key]
            return self._beside(part, self._node.storage) if isinstance(part, np.ndarray) else part
        return unfused(self, sys._getframe(1), operator.getitem, (self, key), {}, may_write=False)

    def __setitem__(self, key: Argument, value: Argument) -> None:
        is_unnamed = sys.getrefcount(value) <= temporaries.OF_ASSIGNED
        calls.set_item(self, sys._getframe(1), key, value, is_unnamed)

    def _viewed(self, viewer: Function, reason: str, part: str | None = None) -> Any:
        """`viewer` of the array, which gives a view of it or an element. It may be a `part`."""
        with (recording := self._recording).lock:
            base = self._node
            if base.value is None and (
                node := recording.view(base, viewer, part, calls.smallest_size)
            ):
                return Deferred(node, recording)
        view = viewer(self._value(reason))
        return self._beside(view, base.storage) if isinstance(view, np.ndarray) else view

    def __array__(self, dtype: Argument = None, copy: bool | None = None) -> np.ndarray:
        is_new = copy or (dtype is not None and dtype != self.dtype)
        reason = "it is converted, as by np.asarray"
        array = self._value(reason) if is_new else self._exposed(reason)
        return np.array(array, dtype, copy=copy, subok=True)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        frame = sys._getframe(1)
        if method != "__call__":
            writes = method == "at" or "out" in options
            return unfused(self, frame, getattr(ufunc, method), inputs, options, writes)
        if not options and ufunc.signature is None:
            if type(inputs[0]) is np.ndarray and ufunc in _OPERATOR_OF:
                # NumPy's operator would have reused a temporary, but for our stand-in.
                are_unnamed = (
                    sys.getrefcount(inputs[0]) <= temporaries.OF_PLAIN_LEFT,
                    sys.getrefcount(inputs[1]) <= temporaries.OF_DEFERRED_RIGHT,
                )
                if True in are_unnamed and True in bytecode.computed_operands(frame):
                    return calls.elementwise(self, frame, _OPERATOR_OF[ufunc], inputs, are_unnamed)
            if ufunc.nout == 1:
                return calls.elementwise(self, frame, ufunc, inputs)
            return calls.two_outputs(self, frame, ufunc, inputs)
        out = options["out"][0] if options.keys() == {"out"} and ufunc.nout == 1 else None
        if out is not None and calls.write(self, out, frame, ufunc, inputs):
            return out
        return unfused(self, frame, ufunc, inputs, options, "out" in options)

    def __array_function__(
        self, function: Function, kinds: Iterable[type], args: Any, kwargs: Any
    ) -> Any:
        frame = sys._getframe(1)
        if function in METADATA_FUNCTIONS:
            return np.empty(0).__array_function__(function, (), args, kwargs)
        if function in (np.where, np.clip) and len(args) == 3 and not kwargs:
            return calls.elementwise(self, frame, function, args)
        operands = function in _PARAMETERS and positional(function, args, kwargs)
        if operands and (result := calls.deferred(self, frame, function, operands)) is not None:
            return result
        is_reduced = function.__module__ == "numpy" and args and args[0] is self
        entry = is_reduced and self._recording.is_open and reductions.entry_for(function.__name__)
        if entry:
            return calls.reduction(self, frame, entry, args[1:], kwargs)
        may_write = effects.call_may_write(function, len(args), kwargs)
        if {Deferred, np.ndarray}.issuperset(kinds):
            # NumPy would dispatch here again for one within a deque or a named tuple.
            function = getattr(function, "_implementation", function)
        return unfused(self, frame, function, args, kwargs, may_write)

    def astype(self, dtype: Argument, *args: Argument, **kwargs: Argument) -> Any:
        frame, copies = sys._getframe(1), kwargs.get("copy", True)
        if not args and kwargs.keys() <= {"copy"} and type(copies) is bool:
            if not copies and np.dtype(dtype) == self.dtype:
                return self
            if not calls.is_small((self,)):
                result = calls.deferred(self, frame, np.astype, (self, dtype))
                if result is not None:
                    return result
        return unfused(self, frame, np.ndarray.astype, (self, dtype, *args), kwargs, False)

    def clip(self, *args: Argument, **kwargs: Argument) -> Any:
        frame, args = sys._getframe(1), (self, *args)
        if kwargs.keys() <= {"min", "max"}:
            given = (*args, None)[:3] if len(args) == 2 and not kwargs else args
            operands = positional(np.clip, given, kwargs, len(args))
            if operands and (result := calls.deferred(self, frame, np.clip, operands)) is not None:
                return result
        return unfused(self, frame, np.ndarray.clip, args, kwargs, may_write=True)

    def __getattr__(self, name: str) -> Any:
        # NumPy is to convert it through `__array__`.
        is_hidden = name in ("__array_struct__", "__array_interface__")
        if is_hidden or not (
            hasattr(np.ndarray, name) or name in _OF_MEMMAP.get(self.__class__, ())
        ):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if name == "base":
            # It may hold the memory of other arguments too.
            with self._recording.lock:
                self._recording.close()
        return getattr(self._exposed(f"its attribute {name} is used"), name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._value("it is pickled").copy("K").__reduce_ex__(protocol)

    def __divmod__(self, other: Argument) -> Any:
        return calls.two_outputs(self, sys._getframe(1), np.divmod, (self, other))

    def __rdivmod__(self, other: Argument) -> Any:
        return calls.two_outputs(self, sys._getframe(1), np.divmod, (other, self))


def _array_method(method: Function) -> Callable[..., Any]:
    name = method.__name__

    def call(self: Deferred, *args: Argument, **kwargs: Argument) -> Any:
        frame = sys._getframe(1)
        if self._recording.is_open and (entry := reductions.entry_for(name)):
            return calls.reduction(self, frame, entry, args, kwargs)
        may_write = effects.call_may_write(method, 1 + len(args), kwargs)
        return unfused(self, frame, method, (self, *args), kwargs, may_write)

    return call


def positional(
    function: Function, args: tuple[Any, ...], kwargs: dict[str, Any], fewest: int = 0
) -> list[Any] | None:
    """The operands that `operations` takes for a call, or None if it has other arguments.

    A method, which gives the `fewest` operands that it has, may leave out a bound of `clip`.
    """
    if function not in _PARAMETERS:
        is_known = operations.is_supported(function) and function not in operations.IN_PLACE
        return list(args) if is_known and not kwargs else None
    places, count = _PARAMETERS[function], 2 if function is np.astype else 3
    operands = dict(enumerate(args))
    for name, value in kwargs.items():
        if name not in places or places[name] in operands:
            return None
        operands[places[name]] = value
    if function is np.nan_to_num:
        return (
            [operands.get(k, 0.0 if k == 1 else None) for k in range(4)] if len(args) == 1 else None
        )
    has_new_names = len(args) == 1 and kwargs.keys() <= {"min", "max"} and function is np.clip
    if not (fewest or has_new_names or kwargs.keys().isdisjoint({"min", "max"})):
        return None
    is_complete = len(operands) == count or ((fewest or has_new_names) and len(operands) < count)
    return [operands.get(k) for k in range(count)] if is_complete else None


def _add_binary(function: Function, in_place: Function | None) -> None:
    unnamed = temporaries.OF_OPERAND

    def forward(self: Deferred, other: Argument) -> Any:
        are_unnamed = sys.getrefcount(self) <= unnamed, sys.getrefcount(other) <= unnamed
        return calls.elementwise(self, sys._getframe(1), function, (self, other), are_unnamed)

    def reflected(self: Deferred, other: Argument) -> Any:
        are_unnamed = False, sys.getrefcount(self) <= unnamed
        return calls.elementwise(self, sys._getframe(1), function, (other, self), are_unnamed)

    def update(self: Deferred, other: Argument) -> Any:
        is_unnamed = sys.getrefcount(other) <= unnamed
        return calls.update(self, sys._getframe(1), in_place, other, is_unnamed)  # type: ignore[arg-type]

    name = function.__name__.rstrip("_")
    setattr(Deferred, f"__{name}__", forward)
    if in_place:
        setattr(Deferred, f"__r{name}__", reflected)
        setattr(Deferred, f"__i{name}__", update)


def _unary(function: Function) -> Callable[[Deferred], Any]:
    return lambda self: calls.elementwise(self, sys._getframe(1), function, (self,))


def _unfused(function: Function, may_write: bool = False) -> Callable[..., Any]:
    return lambda *args: unfused(args[0], sys._getframe(1), function, args, {}, may_write)


def _view(name: str) -> property:
    getter, reason = operator.attrgetter(name), f"its {name} is a view"

    def get(self: Deferred) -> Any:
        if self.dtype.kind == "c":
            return self._viewed(getter, reason, name if name in ("real", "imag") else None)
        if name == "imag":
            self._value(reason)
        return self if name == "real" else self._viewed(getter, reason)

    def set_(self: Deferred, value: Argument) -> None:
        unfused(self, sys._getframe(1), setattr, (self, name, value), {}, may_write=True)

    return property(get, set_)


_function: Any
for _function, (_ufunc, _symbol, _in_place) in operations.OPERATORS.items():
    _add_binary(_function, _in_place)
for _function in operations.UNARY:
    setattr(Deferred, f"__{_function.__name__}__", _unary(_function))
for _function in (*_CONVERSIONS, repr, format, operator.index, operator.contains):
    setattr(Deferred, f"__{_function.__name__}__", _unfused(_function))
for _name, _method in {
    "__matmul__": _unfused(operator.matmul),
    "__rmatmul__": _unfused(lambda array, other: other @ array),
    "__imatmul__": _unfused(operator.imatmul, may_write=True),
    "__delitem__": _unfused(operator.delitem),
    "__copy__": _unfused(copy.copy),
    "__deepcopy__": lambda self, memo: copy.copy(self),
    "flat": _view("flat").getter(lambda self: self._exposed("its attribute flat is used").flat),
    **{name: _view(name) for name in _VIEWS},
}.items():
    setattr(Deferred, _name, _method)
for _name, _method in vars(np.ndarray).items():
    if callable(_method) and not _name.startswith("_") and _name not in vars(Deferred):
        setattr(Deferred, _name, _array_method(_method))

interceptors[Deferred] = calls.intercept
register(
    Handler(
        35,
        lambda x: type(x) is Deferred,
        lambda x: Spec(x.shape, x.dtype),
        calls.apply_op,
        stood_for=lambda x: x._value("its values are labels"),
    )
)
