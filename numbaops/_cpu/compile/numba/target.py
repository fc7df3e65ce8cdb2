"""The Numba target that kernels are compiled for: numbers, tuples and pointers, and little else.

Beside Numba's CPU target, it loads no library of arrays, strings or containers, remembers how each
call was typed, and calls as C does.
"""

import functools
from typing import Any

from llvmlite import ir
from numba.core import callconv, cgutils, cpu, target_extension, types, typing
from numba.core.registry import cpu_target
from numba.extending import models, register_model


class Target(target_extension.CPU):
    """Numba compiles whatever a function calls with the decorator of that function's target."""


class _Function(types.Function):
    """Inference asks about a call once a sweep, and lowering again. Each search takes long."""

    def __init__(self, templates: Any) -> None:
        super().__init__(templates)
        self._signatures: dict[Any, Any] = {}

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        call = tuple(args), tuple(dict(kws).items())
        if call not in self._signatures:
            self._signatures[call] = super().get_call_type(context, args, kws)
        return self._signatures[call]


register_model(_Function)(models.OpaqueModel)
# Numba holds types weakly.
_remembering: Any = functools.cache(_Function)


class _Typing(typing.BaseContext):
    def load_additional_registries(self) -> None:
        from numba.core.typing import mathdecl

        self.install_registry(mathdecl.registry)

    def resolve_value_type(self, val: Any) -> Any:
        # Numba would try a function as every kind of constant first, and word an error.
        is_function = callable(val) and not isinstance(val, type)
        kind = (is_function and self._get_global_type(val)) or super().resolve_value_type(val)
        return _remembering(kind.templates) if type(kind) is types.Function else kind


class _AsInC(callconv.BaseCallConv):
    """A function returns its result and no status, so a kernel needs no wrapper."""

    def get_function_type(self, restype: Any, argtypes: Any) -> Any:
        result = self.context.data_model_manager[restype].get_return_type()
        return ir.FunctionType(result, self._get_arg_packer(argtypes).argument_types)

    def decorate_function(self, fn: Any, args: Any, fe_argtypes: Any, noalias: bool = False) -> Any:
        return fn

    def get_arguments(self, func: Any) -> Any:
        return func.args

    def _make_call_helper(self, builder: Any) -> None:
        pass

    def call_function(self, builder: Any, callee: Any, resty: Any, argtys: Any, args: Any) -> Any:
        result = builder.call(callee, self._get_arg_packer(argtys).as_arguments(builder, args))
        status = callconv.Status(*[cgutils.false_bit] * len(callconv.Status._fields))
        return status, self.context.get_returned_value(builder, resty, result)

    def return_value(self, builder: Any, retval: Any) -> None:
        builder.ret(retval)

    def return_status_propagate(self, builder: Any, status: Any) -> None:
        builder.unreachable()

    def return_user_exc(self, builder: Any, *exception: Any, **place: Any) -> None:
        # A range of step 0, or an index past a tuple's end. No Python is there to be told.
        builder.ret(builder.function.ftype.return_type(None))


class _Lowering(cpu.CPUContext):
    def init(self) -> None:
        self.target, self._internal_codegen = Target, cpu_target.target_context.codegen()
        self.error_model = callconv.create_error_model("numpy", self)

    def load_additional_registries(self) -> None:
        from numba.cpython import (  # noqa: F401 (they register themselves)
            builtins,
            iterators,
            mathimpl,
            numbers,
            rangeobj,
            slicing,
            tupleobj,
        )

        self.install_registry(mathimpl.registry)

    @property
    def call_conv(self) -> Any:
        return _AsInC(self)

    def post_lowering(self, mod: Any, library: Any) -> None:
        pass


class _Contexts:
    """Made by the first compilation, so a process with a warm cache goes without."""

    @functools.cached_property
    def typing_context(self) -> Any:
        return _Typing()

    @functools.cached_property
    def target_context(self) -> Any:
        return _Lowering(self.typing_context)


contexts = _Contexts()
