"""Drivers compiled once, and completed with each fold's or formula's steps by linking.

A template is Numba code that calls `step` functions, which it leaves undefined. Defining those and
inlining them takes less time than a pass through Numba, and gives the same machine code.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from llvmlite import ir

from numbaops._core.cache import Code
from numbaops._cpu.compile import processor
from numbaops._cpu.compile.intrinsics import WORD, Intrinsic, c_function, on_words

STEP_PREFIX = "step."
# A draft's global of two words: the address of its replacement, and a flag that it sets as it runs.
SLOT = "replacement"


class Completed(NamedTuple):
    """The template `build(*recipe)`, whose `steps` are methods `(builder, *operands)`."""

    build: Callable[..., Any]
    recipe: tuple[Hashable, ...]
    steps: object


def step(name: str) -> Intrinsic:
    """The intrinsic that calls the step `name`, which gives a word."""
    return c_function(STEP_PREFIX + name)


def one_step() -> Callable[..., int]:
    """The template of a C function of five words, which is nothing but the step `run`."""
    run = step("run")

    def function(first: int, second: int, third: int, fourth: int, fifth: int) -> int:
        return run(first, second, third, fourth, fifth)

    return function


def inlined(steps: object) -> Callable[[str], Intrinsic]:
    """A stand-in for `step` whose intrinsics emit `steps` on the spot, outside any template."""
    return lambda name: on_words(getattr(steps, name))


def whole(entry: str, module: llvm.ModuleRef) -> Code:
    """The object code of a kernel that has no steps, and leaves its loops to the vectoriser."""
    return entry, _optimised(module, entry, level=3)


def prepare(entry: str, module: llvm.ModuleRef) -> Code:
    """The bitcode of a template: the function `entry`, tidied up but not yet grown for speed."""
    _hide_all_but(entry, module)
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(_machine(), llvm.create_pipeline_tuning_options()))
    return entry, module.as_bitcode()


def complete(entry: str, template: bytes, steps: object) -> Code:
    """The object code of a prepared template, with these steps."""
    return entry, _optimised(_linked(template, steps), entry, level=2)


def _linked(template: bytes, steps: object) -> llvm.ModuleRef:
    module = llvm.parse_bitcode(template)
    module.link_in(llvm.parse_assembly(str(_definitions(module, steps))))
    return module


def _hide_all_but(entry: str, module: llvm.ModuleRef) -> None:
    for function in module.functions:
        if not function.is_declaration and function.name != entry:
            function.linkage = llvm.Linkage.internal


def _optimised(module: llvm.ModuleRef, entry: str, level: int) -> bytes:
    _hide_all_but(entry, module)
    options = llvm.create_pipeline_tuning_options(speed_level=level)
    # Steps are vector code already, several registers wide.
    options.loop_vectorization = options.loop_unrolling = level == 3
    options.slp_vectorization = False
    passes = llvm.create_pass_builder(_machine(), options)
    passes.getModulePassManager().run(module, passes)
    # A process that loads this code may never import Numba, which defines such symbols.
    assert not any(x.name.startswith(("numba_", "NRT_")) for x in module.functions)
    return _machine().emit_object(module)


@functools.cache
def _machine() -> llvm.TargetMachine:
    return processor.code_generator(3)


def _definitions(template: llvm.ModuleRef, steps: object) -> ir.Module:
    module = ir.Module()
    module.triple, module.data_layout = template.triple, template.data_layout
    for declared in template.functions:
        if declared.name.startswith(STEP_PREFIX):
            kind = declared.global_value_type.as_ir(module.context)
            define_step(ir.Function(module, kind, declared.name), steps)
    return module


def define_step(function: ir.Function, steps: object) -> None:
    """Give a step that a template has declared its body, by the method of that name in `steps`."""
    function.attributes.add("alwaysinline")
    builder = ir.IRBuilder(function.append_basic_block())
    emit = getattr(steps, function.name.removeprefix(STEP_PREFIX))
    builder.ret(emit(builder, *function.args) or WORD(0))
