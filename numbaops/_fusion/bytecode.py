"""What a function's bytecode loads, calls and assigns to. This is the only module that reads it."""

import dis
import itertools
import types
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

_Fact = TypeVar("_Fact")

_GLOBAL_LOADS = "LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"
_VARIABLE_LOADS = "LOAD_FAST", "LOAD_DEREF", *_GLOBAL_LOADS
_ATTRIBUTE_LOADS = "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"
_CONSTANT_LOADS = "LOAD_CONST", "LOAD_SMALL_INT"
_ITEM_STORES = "STORE_SUBSCR", "STORE_SLICE"
_CELL_STORES = "STORE_DEREF", "DELETE_DEREF"
# These stand between a callee and its call, and say nothing of either.
_FILLERS = "EXTENDED_ARG", "NOP", "PUSH_NULL", "PRECALL", "KW_NAMES"
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
# By operator, how many entries of the stack lie above each operand that can be an array's value.
_DEPTHS = {"BINARY_OP": (1, 0), "STORE_SUBSCR": (None, 2), "STORE_SLICE": (None, 3)}
# These leave a reference of their own on the stack, where a load may only borrow a variable's.
_COMPUTING = "BINARY_", "CALL", "COMPARE_OP", "UNARY_"
# These take a class, and neither call it nor pass it on.
_TAKING_TYPES = "isinstance", "issubclass", "view", "cast"
_SEARCHES = "count", "index", "remove"
_MOST_PLACES = 4096


class Call(NamedTuple):
    """The arguments of a call."""

    positional: int
    keywords: tuple[str, ...]
    # Whether each is a constant or `self`, and so isn't an array.
    is_constant: bool
    # Whether the first is `self`, and the second if it is a literal string. `getattr` takes those.
    is_on_self: bool
    literal: str | None


class Use(NamedTuple):
    """One load of a global or of an attribute."""

    name: str
    is_attribute: bool
    # The names before an attribute in its dotted path, if that starts with a variable.
    path: tuple[str, ...]
    # None unless it is plain to see that the value is only called, and with what.
    call: Call | None
    # Whether all that is done with it is to load an attribute.
    is_in_path: bool
    # Whether it stands in an annotation, beside `is`, or in a call such as `isinstance`.
    is_as_type: bool = False


class Code(NamedTuple):
    """Of a function and those defined within it."""

    uses: tuple[Use, ...]
    imports: tuple[str, ...]
    constants: tuple[object, ...]
    assigned_attributes: frozenset[str]
    # Whether it has an assignment to an item, or one such as `+=`.
    assigns_in_place: bool
    # Whether it assigns to a global, or defines a function, whose globals others may inspect.
    needs_own_globals: bool
    # Whether it assigns to a variable that it closes over, or has a generator, which may go on.
    needs_own_cells: bool
    has_handlers: bool
    # Whether it has an `is` that could compare two arrays, or a search, which begins with one.
    compares_identity: bool


def read(code: types.CodeType) -> Code:
    """What a code object does."""
    codes = [code]
    for outer in codes:
        inner = [x for x in outer.co_consts if isinstance(x, types.CodeType)]
        codes += [x for x in inner if x.co_name != "__annotate__"]
    listings = [[*dis.get_instructions(own)] for own in codes]
    steps = [step for listing in listings for step in listing]
    names = {step.opname for step in steps}
    defines_function = any(not x.co_name.endswith(("comp>", "<genexpr>")) for x in codes[1:])
    has_update = any(x.opname == "BINARY_OP" and x.argrepr.endswith("=") for x in steps)
    return Code(
        tuple(use for pair in zip(codes, listings, strict=True) for use in _uses(*pair)),
        tuple(x.argval for x in steps if x.opname == "IMPORT_NAME"),
        tuple(x for own in codes for x in own.co_consts),
        frozenset(x.argval for x in steps if x.opname == "STORE_ATTR"),
        has_update or not names.isdisjoint(_ITEM_STORES),
        defines_function or not names.isdisjoint(("STORE_GLOBAL", "DELETE_GLOBAL")),
        any(x.opname in _CELL_STORES and x.argval in code.co_freevars for x in steps)
        or any(x.co_name == "<genexpr>" for x in codes),
        # Generators have entries in the table of handlers too, but catch nothing.
        "PUSH_EXC_INFO" in names,
        any(x.opname in _ATTRIBUTE_LOADS and x.argval in _SEARCHES for x in steps)
        or "CONTAINS_OP" in names
        or any(
            step.opname == "IS_OP" and last.opname != "LOAD_CONST" and last.argval != "__class__"
            for last, step in itertools.pairwise(steps)
        ),
    )


def by_place(find: Callable[[types.FrameType], _Fact]) -> Callable[[types.FrameType], _Fact]:
    """Keep what `find` gives for each instruction. Hashing a code object would be too slow."""
    known: dict[tuple[int, int], tuple[_Fact, types.CodeType]] = {}

    def found(frame: types.FrameType) -> _Fact:
        if (entry := known.get(key := (id(frame.f_code), frame.f_lasti))) is None:
            if len(known) >= _MOST_PLACES:
                known.clear()
            # The code is held so that its id stays its own.
            entry = known[key] = find(frame), frame.f_code
        return entry[0]

    return found


@by_place
def computed_operands(frame: types.FrameType) -> tuple[bool, bool]:
    """For the operator that a frame is running, whether each operand has just been computed.

    The value in an assignment to an item is its second operand. A call has no operands.
    """
    steps = [x for x in dis.get_instructions(frame.f_code) if x.offset <= frame.f_lasti]
    left, right = (
        depth is not None
        and (place := _below(steps, len(steps) - 1, depth)) is not None
        and steps[place].opname.startswith(_COMPUTING)
        for depth in _DEPTHS.get(steps[-1].opname, (None, None))
    )
    return left, right


def _uses(code: types.CodeType, steps: Sequence[dis.Instruction]) -> Iterator[Use]:
    calls: dict[int, Call] = {}
    as_types: set[int] = set()
    for k, step in enumerate(steps):
        if found := _call_at(code, steps, k):
            calls[callee := found[0]] = found[1]
            as_types.update(range(callee, k) if steps[callee].argval in _TAKING_TYPES else ())
        elif step.opname == "IS_OP":
            as_types.update(filter(None, [_below(steps, k, depth) for depth in (0, 1)]))
        elif step.opname == "MAKE_FUNCTION":
            # Its annotations have just been evaluated, on the lines from its `def` on.
            as_types.update(j for j in range(k) if _line(steps[j]) >= _line(step))
    path: tuple[str, ...] = ()
    for k, step in enumerate(steps):
        is_attribute = step.opname in _ATTRIBUTE_LOADS
        path = () if step.is_jump_target else path
        if is_attribute or step.opname in _GLOBAL_LOADS:
            following = next(x for x in steps[k + 1 : k + 4] if x.opname != "EXTENDED_ARG")
            is_in_path = following.opname in _ATTRIBUTE_LOADS
            call, is_as_type = calls.get(k), k in as_types
            yield Use(step.argval, is_attribute, path * is_attribute, call, is_in_path, is_as_type)
        if is_attribute:
            path = path and (*path, step.argval)
        elif step.opname.startswith(_VARIABLE_LOADS):
            # One instruction can load two variables.
            path = step.argval[-1:] if type(step.argval) is tuple else (step.argval,)
        elif step.opname not in _FILLERS:
            path = ()


def _line(step: dis.Instruction) -> int:
    return (step.positions and step.positions.lineno) or 0


def _call_at(
    code: types.CodeType, steps: Sequence[dis.Instruction], place: int
) -> tuple[int, Call] | None:
    """The place of the instruction that loads a call's callee, and the call's arguments."""
    if steps[place].opname not in ("CALL", "CALL_KW"):
        return None
    count, has_names = steps[place].argval, steps[place].opname == "CALL_KW"
    if (callee := _below(steps, place, count + has_names)) is None:
        return None
    between = [x for x in steps[callee + 1 : place] if x.opname not in ("EXTENDED_ARG", "PRECALL")]
    keywords = between[-1].argval if has_names else ()
    if between and between[-1].opname == "KW_NAMES":
        keywords = code.co_consts[between[-1].arg or 0]
    is_constant = all(
        x.opname in (*_CONSTANT_LOADS, *_FILLERS)
        or (x.opname.startswith("LOAD_FAST") and x.argval == "self")
        for x in between
    )
    first, second = (steps[_below(steps, place, count + has_names - k) or place] for k in (1, 2))
    is_on_self = first.opname.startswith(_VARIABLE_LOADS) and first.argval == "self"
    literal = (
        second.argval if second.opname == "LOAD_CONST" and type(second.argval) is str else None
    )
    return callee, Call(count - len(keywords), keywords, is_constant, is_on_self, literal)


def _below(steps: Sequence[dis.Instruction], place: int, depth: int) -> int | None:
    """The instruction that gave the stack's entry under the top `depth`, as they are at `place`.

    It walks back until those entries are accounted for, and gives up at any branch or shuffle.
    """
    has_begun = False
    for k in range(place - 1, -1, -1):
        step = steps[k]
        is_shuffle = step.opname in ("COPY", "SWAP")
        if step.opcode in _JUMPS or steps[k + 1].is_jump_target or is_shuffle or depth < 0:
            break
        if step.opname not in _FILLERS and not depth:
            return k
        if depth and (has_begun := has_begun or step.opname not in _FILLERS):
            depth -= dis.stack_effect(step.opcode, step.arg)
    return None
