"""What a function's bytecode loads, calls and assigns to. This is the only module that reads it."""

import dis
import types
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_GLOBAL_LOADS = "LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"
_VARIABLE_LOADS = "LOAD_FAST", "LOAD_DEREF", *_GLOBAL_LOADS
_ATTRIBUTE_LOADS = "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"
_CONSTANT_LOADS = "LOAD_CONST", "LOAD_SMALL_INT"
_ITEM_STORES = "STORE_SUBSCR", "STORE_SLICE"
# These stand between a callee and its call, and say nothing of either.
_FILLERS = "EXTENDED_ARG", "NOP", "PUSH_NULL", "PRECALL", "KW_NAMES"
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_OPERATORS = frozenset(dis.opmap.get(name) for name in ("BINARY_OP", *_ITEM_STORES))


class Call(NamedTuple):
    """The arguments of a call."""

    positional: int
    keywords: tuple[str, ...]
    # Whether each is a constant or `self`, and so isn't an array.
    is_constant: bool


class Use(NamedTuple):
    """One load of a global or of an attribute."""

    name: str
    is_attribute: bool
    # The names before an attribute in its dotted path, if that starts with a variable.
    path: tuple[str, ...]
    # None unless it is plain to see that the value is only called, and with what.
    call: Call | None


class Code(NamedTuple):
    """Of a function and those defined within it."""

    uses: tuple[Use, ...]
    imports: tuple[str, ...]
    constants: tuple[object, ...]
    assigned_attributes: frozenset[str]
    # Whether it has an assignment to an item, or one such as `+=`.
    assigns_in_place: bool
    assigns_globals: bool
    has_handlers: bool


def read(code: types.CodeType) -> Code:
    """What a code object does."""
    codes = [code]
    for outer in codes:
        codes += [x for x in outer.co_consts if isinstance(x, types.CodeType)]
    listings = [[*dis.get_instructions(own)] for own in codes]
    steps = [step for listing in listings for step in listing]
    names = {step.opname for step in steps}
    has_update = any(x.opname == "BINARY_OP" and x.argrepr.endswith("=") for x in steps)
    return Code(
        tuple(use for pair in zip(codes, listings, strict=True) for use in _uses(*pair)),
        tuple(x.argval for x in steps if x.opname == "IMPORT_NAME"),
        tuple(x for own in codes for x in own.co_consts),
        frozenset(x.argval for x in steps if x.opname == "STORE_ATTR"),
        has_update or not names.isdisjoint(_ITEM_STORES),
        not names.isdisjoint(("STORE_GLOBAL", "DELETE_GLOBAL")),
        # Generators have entries in the table of handlers too, but catch nothing.
        "PUSH_EXC_INFO" in names,
    )


def is_at_operator(frame: types.FrameType) -> bool:
    """Whether a frame is running an operator or an assignment to an item, and not a call."""
    return frame.f_code.co_code[frame.f_lasti] in _OPERATORS


def _uses(code: types.CodeType, steps: Sequence[dis.Instruction]) -> Iterator[Use]:
    calls = dict(filter(None, [_call_at(code, steps, k) for k in range(len(steps))]))
    path: tuple[str, ...] = ()
    for k, step in enumerate(steps):
        is_attribute = step.opname in _ATTRIBUTE_LOADS
        path = () if step.is_jump_target else path
        if is_attribute or step.opname in _GLOBAL_LOADS:
            yield Use(step.argval, is_attribute, path if is_attribute else (), calls.get(k))
        if is_attribute:
            path = path and (*path, step.argval)
        elif step.opname.startswith(_VARIABLE_LOADS):
            # One instruction can load two variables.
            path = step.argval[-1:] if type(step.argval) is tuple else (step.argval,)
        elif step.opname not in _FILLERS:
            path = ()


def _call_at(
    code: types.CodeType, steps: Sequence[dis.Instruction], place: int
) -> tuple[int, Call] | None:
    """The place of the instruction that loads a call's callee, and the call's arguments.

    It walks back until the arguments are accounted for on the stack, and gives up at any branch.
    """
    if steps[place].opname not in ("CALL", "CALL_KW"):
        return None
    count, keywords, is_constant = steps[place].argval, (), True
    if steps[place].opname == "CALL_KW":
        place -= 1 + (steps[place - 1].opname == "EXTENDED_ARG")
        keywords = steps[place].argval
    missing, has_arguments = count, False
    for k in range(place - 1, -1, -1):
        step = steps[k]
        if step.opcode in _JUMPS or steps[k + 1].is_jump_target or missing < 0:
            break
        if step.opname == "KW_NAMES" and not has_arguments:
            keywords = code.co_consts[step.arg or 0]
        if step.opname not in _FILLERS and not missing:
            return k, Call(count - len(keywords), keywords, is_constant)
        if missing and (has_arguments or step.opname not in _FILLERS):
            has_arguments = True
            missing -= dis.stack_effect(step.opcode, step.arg)
            is_self = step.opname.startswith("LOAD_FAST") and step.argval == "self"
            is_constant &= step.opname in _CONSTANT_LOADS or is_self
    return None
