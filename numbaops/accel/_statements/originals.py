"""Showing a function's original code to whoever asks for it.

Numba, cloudpickle, `torch.compile` and others read `function.__code__`. That attribute is wrapped,
so that a rewritten function takes its own code back before it is read. An audit hook could do the
same, but would slow every call of `id`, and `copy.deepcopy` by half.
"""

import functools
import gc
import sys
from collections import Counter
from collections.abc import Iterator
from inspect import CO_OPTIMIZED
from types import CodeType, FunctionType

from numbaops._core import sources
from numbaops.accel._statements import sites
from numbaops.accel._statements.call_gates import Binder

# The interpreter's own descriptor of the attribute.
_CODE = vars(FunctionType)["__code__"]

# Both are by the identity of the rewritten code, which the first keeps alive.
_rewritten: dict[int, CodeType] = {}
_originals: dict[int, CodeType] = {}


def register(rewritten: CodeType, original: CodeType) -> None:
    """Pair each function within rewritten code with its original."""
    by_place = {_place(code): code for code in _functions(original)}
    for code in _functions(rewritten):
        # The compiler may drop a function that can't be reached from only one of the two.
        if _has_sites(code) and _place(code) in by_place:
            _rewritten[id(code)], _originals[id(code)] = code, by_place[_place(code)]
            _wrap_attribute()


def adopt(function: FunctionType, rewritten: CodeType) -> None:
    """Give a function that exists already its code from a rewritten module, if that has it."""
    own = _CODE.__get__(function)
    for code in _functions(rewritten):
        if code.co_firstlineno == own.co_firstlineno and _originals.get(id(code)) == own:
            function.__code__ = code


def lone_lambdas(code: CodeType) -> set[int]:
    """The lines on which just one lambda starts. Only those can be paired with their originals."""
    lines = Counter(x.co_firstlineno for x in _functions(code) if x.co_name == "<lambda>")
    return {line for line, count in lines.items() if count == 1}


def file_of(function: FunctionType) -> str:
    """The name of a function's source file. Asking this way leaves its code as it is."""
    return _CODE.__get__(function).co_filename


def _functions(code: CodeType) -> Iterator[CodeType]:
    """The code of each `def` and lambda within. Comprehensions have names such as `<genexpr>`."""
    for inner in sources.all_codes(code):
        is_function = inner.co_name == "<lambda>" or not inner.co_name.startswith("<")
        if is_function and inner.co_flags & CO_OPTIMIZED:
            yield inner


def _has_sites(code: CodeType) -> bool:
    return any(
        _has_sites(x) if type(x) is CodeType else type(x) is sites.Countdown or x is Binder
        for x in code.co_consts
    )


def _place(code: CodeType) -> tuple[str, int]:
    return code.co_qualname, code.co_firstlineno


@functools.cache
def _wrap_attribute() -> None:
    import ctypes

    # A built-in type shows only a read-only view of its namespace, and caches what it finds there.
    (namespace,) = gc.get_referents(vars(FunctionType))
    namespace["__code__"] = property(_read_code, _CODE.__set__, _CODE.__delete__)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(FunctionType))


def _read_code(function: FunctionType) -> CodeType:
    code = _CODE.__get__(function)
    if (original := _originals.get(id(code))) is None:
        return code
    # `inspect` only looks at the code, and many libraries ask it for signatures.
    reader = sys._getframe().f_back
    if not (reader and reader.f_globals.get("__name__") == "inspect"):
        function.__code__ = original
    return original
