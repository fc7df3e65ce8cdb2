"""What the package asks of Numba's compiler. Only this and what it imports use private API."""

import copy
import os
import sys
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import make_intrinsic_template
from numba.extending import register_jitable
from numba.np.numpy_support import as_dtype

from numbaops._cpu.compile import inlined_functions, typesystem
from numbaops._cpu.compile.numba.translation import Unassembled, translate
from numbaops._cpu.compile.typesystem import PointerTo, Signature, Type

lock = global_compiler_lock

# A child forked while another thread compiles would wait for this lock forever.
if sys.platform != "win32":
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


class _LinkOnlyCompiler(Compiler):
    def __init__(self, typing: Any, context: Any, library: None, *rest: Any) -> None:
        codegen = copy.copy(context.codegen())
        # Numba would store the function's environment in machine code, and there is none.
        codegen.set_env = lambda name, environment: None
        super().__init__(typing, context, Unassembled(codegen, "helper"), *rest)


# How a helper is compiled for a user's own `@njit` function, whose options it mustn't inherit.
_register = register_jitable(
    error_model="numpy",
    fastmath=False,
    _nrt=False,
    boundscheck=False,
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    pipeline_class=_LinkOnlyCompiler,
)
inlined_functions.announce(_register)


def module(function: Callable[..., Any], signature: Signature) -> tuple[str, Any]:
    """The name of a function's C entry point, and its LLVM module as Numba writes it."""
    description, library = translate(function, tuple(map(_to_numba, signature)), types.int64)
    return description.mangled_name, library._final_module


def intrinsic_type(declare: Callable[..., Any]) -> types.Function:
    """Numba's type for the `Intrinsic` that has this function."""

    def definition(typing: Any, *operands: types.Type) -> Any:
        result, parameters, emit = declare(*map(_from_numba, operands))

        def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
            found = emit(builder, *typesystem.unpack(builder, arguments[0]))
            return context.get_constant(types.int64, 0) if found is None else found

        return _to_numba(result)(types.StarArgTuple([*map(_to_numba, parameters)])), generate

    return types.Function(make_intrinsic_template(definition, definition, "intrinsic"))


def _from_numba(kind: types.Type) -> Type:
    """Types that kernels lack, such as that of an omitted argument, stay as they are."""
    if isinstance(kind, types.BaseTuple):
        return tuple(map(_from_numba, kind))
    if isinstance(kind, types.CPointer):
        return PointerTo(as_dtype(kind.dtype))
    return as_dtype(kind) if isinstance(kind, types.Number | types.Boolean) else kind


def _to_numba(kind: Type) -> types.Type:
    if isinstance(kind, tuple):
        return types.BaseTuple.from_types([*map(_to_numba, kind)])
    if isinstance(kind, PointerTo):
        return types.CPointer(numba.from_dtype(kind.element))
    return kind if isinstance(kind, types.Type) else numba.from_dtype(kind)
