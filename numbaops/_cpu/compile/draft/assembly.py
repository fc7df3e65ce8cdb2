"""A draft's object code, with an entry point that can be redirected to the optimised kernel."""

from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from numbaops._cpu.compile import processor, templates
from numbaops._cpu.compile.draft import arithmetic, calls, translator
from numbaops._cpu.compile.intrinsics import WORD, WORD_BYTES, pointer
from numbaops._cpu.compile.typesystem import INT64, Signature, llvm_type

_ENTRY = "draft"


def object_code(
    source: Callable[..., Any] | templates.Completed, signature: Signature
) -> tuple[str, bytes]:
    """The name of the entry point, and the code of a function or a completed template."""
    machine, module = processor.code_generator(0), ir.Module()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    if isinstance(source, templates.Completed):
        _emit_entry(module, source.build(*source.recipe), signature)
        for name, step in [*module.globals.items()]:
            if name.startswith(templates.STEP_PREFIX):
                templates.define_step(step, source.steps)
                step.linkage = "internal"
    else:
        _emit_entry(module, source, signature)
    parsed, passes = llvm.parse_assembly(str(module)), llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    # These take no longer than they save the code generator. Its next level would double the wait.
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(parsed, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return _ENTRY, machine.emit_object(parsed)


def _emit_entry(module: ir.Module, function: Callable[..., Any], signature: Signature) -> None:
    """The entry calls the address in the slot if there is one, and otherwise does the work."""
    entry = ir.Function(module, ir.FunctionType(WORD, [*map(llvm_type, signature)]), _ENTRY)
    words = ir.GlobalVariable(module, ir.ArrayType(WORD, 2), templates.SLOT)
    words.initializer = words.value_type(None)
    builder = ir.IRBuilder(entry.append_basic_block())
    slot, was_used = (builder.gep(words, [WORD(0), WORD(k)]) for k in range(2))
    replacement = builder.load_atomic(slot, "acquire", WORD_BYTES)
    with builder.if_then(builder.icmp_unsigned("!=", replacement, WORD(0))):
        builder.ret(builder.call(pointer(builder, replacement, entry.ftype), entry.args, tail=True))
    # A store on every call would make the threads fight over its cache line.
    with builder.if_then(builder.icmp_unsigned("==", builder.load(was_used), WORD(0))):
        builder.store(WORD(1), was_used)
    arguments = map(arithmetic.Scalar, signature, entry.args)
    result = calls.scalar(translator.inline(builder, function, *arguments))
    builder.ret(arithmetic.convert(builder, result, INT64))
