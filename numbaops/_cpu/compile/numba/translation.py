"""A Python function to LLVM code, through only those of Numba's passes that a kernel needs.

The others count references, rewrite array expressions or lift blocks, and analyse the whole
function again after each. So a kernel has no inner functions, `with`, `try` or `yield`.
"""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import (
    analysis,
    bytecode,
    compiler,
    funcdesc,
    interpreter,
    ir_utils,
    ssa,
    target_extension,
    targetconfig,
    transforms,
    typeinfer,
    typing,
)
from numba.core.codegen import JITCodeLibrary
from numba.core.rewrites.static_getitem import RewriteConstGetitems

from numbaops._cpu.compile.numba.lowering import Lower
from numbaops._cpu.compile.numba.target import Target, contexts

_FLAGS = compiler.Flags()


class Unassembled(JITCodeLibrary):
    """A function's code as Numba writes it. Each kernel optimises a copy, and alone is run."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Unwatched:
    """Numba would set up the catching of warnings anew for each statement in each sweep."""

    def catch_warnings(self, filename: str, lineno: int) -> Any:
        return contextlib.nullcontext()


def translate(function: Callable[..., Any], arguments: Any, result: Any = None) -> tuple[Any, Any]:
    """The description of `function` for these types, and a library with it and all it calls."""
    typer, context = contexts.typing_context, contexts.target_context
    code = _single_assignments(function, arguments)
    inference = typeinfer.TypeInferer(typer, code, _Unwatched())
    library = Unassembled(context.codegen(), function.__name__)
    with (
        typer.callstack.register(Target, inference, code.func_id, arguments),
        targetconfig.ConfigStack().enter(_FLAGS),
        context.push_code_library(library),
    ):
        context.refresh()
        for position, (name, kind) in enumerate(zip(code.arg_names, arguments, strict=True)):
            inference.seed_argument(name, position, kind)
        if result is not None:
            inference.seed_return(result)
        inference.build_constraint()
        inference.propagate()
        typed = inference.unify()
        description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            code, *typed, mangler=context.mangler, inline=result is None, noalias=False, abi_tags=()
        )
        Lower(context, library, description, code, metadata={}).lower()
    library.finalize()
    return description, library


def _single_assignments(function: Callable[..., Any], arguments: Any) -> Any:
    """Numba's form of `function`, without the branches that constants rule out."""
    identity = bytecode.FunctionIdentity.from_function(function)
    code = interpreter.Interpreter(identity).interpret(bytecode.ByteCode(identity))
    code.blocks = transforms.canonicalize_cfg(code.blocks)
    analysis.rewrite_semantic_constants(code, arguments)
    analysis.dead_branch_prune(code, arguments)
    constant_indices = RewriteConstGetitems()
    for label, block in code.blocks.items():
        if constant_indices.match(code, block, None, None):
            code.blocks[label] = constant_indices.apply()
    code = ssa.reconstruct_ssa(code)
    code._definitions = ir_utils.build_definitions(code.blocks)
    return code


class _Callee:
    """Stands for the dispatcher of a helper, or of one of Numba's own functions such as `min`."""

    targetdescr = contexts

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._parameters = function, inspect.signature(function)
        self._signatures: dict[Any, Any] = {}

    def get_call_template(self, args: Any, kws: Any) -> tuple[Any, ...]:
        arguments = typing.fold_arguments(
            self._parameters,
            args,
            kws,
            lambda position, parameter, kind: kind,
            lambda position, parameter, default: types.Omitted(default),
            lambda position, parameter, kinds: types.StarArgTuple(kinds),
        )
        if arguments not in self._signatures:
            description, library = translate(self._function, arguments)
            contexts.target_context.insert_user_function((self, arguments), description, [library])
            self._signatures[arguments] = typing.signature(description.restype, *arguments)
        name, cases = self._function.__name__, [self._signatures[arguments]]
        return typing.make_concrete_template(name, name, cases), self._parameters, arguments, {}

    def get_overload(self, arguments: Any) -> Any:
        return self, arguments


target_extension.jit_registry[Target] = lambda **options: _Callee
target_extension.dispatcher_registry[Target] = _Callee
