"""Rewriting scripts, modules and IPython's cells as they are loaded."""

import ast
import contextlib
import copy
import functools
import gc
import importlib.util
import itertools
import marshal
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, FunctionType, ModuleType
from typing import Any

from numbaops._core import sources
from numbaops.accel import _frames, _patching
from numbaops.accel._statements import call_gates, originals, patterns, rewriting, scalars, sites

# Rewriting takes about a millisecond per kilobyte, so a longer file must mention NumPy.
_SHORT_SOURCE_BYTES = 20_000

_has_seen_numpy = False


class Finder:
    """On `sys.meta_path`, has the program's modules and the included packages rewritten."""

    def __init__(self, include: Sequence[str]) -> None:
        self._prefixes = tuple(f"{package}." for package in include)

    def install(self) -> None:
        """Go after the finders that have their own ways, as pytest's has."""
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def covers(self, module: str, path: str) -> bool:
        """Whether a module is to be rewritten."""
        if module.partition(".")[0] == "numbaops":
            return False
        return f"{module}.".startswith(self._prefixes) or _frames.is_programs(path)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (x.find_spec(name, path, target) for x in later if hasattr(x, "find_spec"))
        spec = next(filter(None, specs), None)
        loader = spec and spec.loader
        if type(loader) is SourceFileLoader and self.covers(name, loader.path):
            # `lambda name: _load(loader, loader.get_code(name))` would add a frame to the traceback
            # of a `SyntaxError`. This does the same without one.
            codes = map(loader.get_code, itertools.repeat(name))
            loaded = map(functools.partial(_load, loader), codes)
            vars(loader)["get_code"] = functools.partial(next, loaded)
        return spec

    def adopt_existing(self) -> None:
        """Rewrite the functions that were defined before this was installed."""
        for function in [x for x in gc.get_objects() if type(x) is FunctionType]:
            self.adopt(function)

    def adopt(self, function: FunctionType) -> None:
        """Rewrite a function that was made from the code of a source file."""
        name, path = map(function.__globals__.get, ("__name__", "__file__"))
        is_covered = type(name) is str and type(path) is str and self.covers(name, path)
        if is_covered and (module := _rewritten_file(name, path, originals.file_of(function))):
            originals.adopt(function, module)

    def adopt_unpickled(self, cloudpickle: str) -> None:
        """Rewrite the functions that this module of cloudpickle's makes, as joblib's tasks."""
        module = vars(sys.modules[cloudpickle])
        if make := module.get("_make_function"):

            @functools.wraps(make)
            def make_and_adopt(*arguments: object) -> FunctionType:
                self.adopt(function := make(*arguments))
                return function

            module["_make_function"] = make_and_adopt


def rewritten_script(original: CodeType, source: bytes) -> CodeType:
    """The code of a script or a module, with sites if it may have use for them."""
    return _rewritten_module(original, source, None)


def rewritten_function(original: CodeType) -> CodeType:
    """The code of one function with sites, made from its own lines. Raises `Unexpected`."""
    rewriter = rewriting.Rewriter()
    return sites.link(_patching.recompile(original, rewriter.scope), rewriter.table)


def rewrite_cells(shell: Any) -> None:
    """Have an IPython shell's compiler add sites. It is given one statement at a time."""

    class Compiler(type(shell.compile)):  # type: ignore[misc]
        def __call__(self, source: object, *options: Any, **keywords: Any) -> CodeType:
            compiler = super().__call__
            original = compiler(source, *options, **keywords)
            if not isinstance(source, ast.Module | ast.Interactive) or sites.is_traced():
                return original
            built = _build(
                copy.deepcopy(source), original, lambda tree: compiler(tree, *options, **keywords)
            )
            return _linked(original, built)

    shell.compile.__class__ = Compiler


def restore_cells(shell: Any) -> None:
    """Undo `rewrite_cells`."""
    if type(shell.compile).__module__ == __name__:
        shell.compile.__class__ = type(shell.compile).__base__


def _load(loader: SourceFileLoader, original: CodeType) -> CodeType:
    vars(loader).pop("get_code", None)
    try:
        source = loader.get_data(loader.path)
    except OSError:
        return original
    # A plain run never loads a file with this tag.
    cache = importlib.util.cache_from_source(loader.path, optimization="numbaops")
    return _rewritten_module(original, source, cache)


@functools.cache
def _rewritten_file(name: str, path: str, filename: str) -> CodeType | None:
    """cloudpickle may give the code another `filename`, which tracebacks must keep."""
    loader = SourceFileLoader(name, path)
    try:
        with sources.without_syntax_warnings():
            if filename == path and name not in ("__main__", "__mp_main__"):
                return (code := loader.get_code(name)) and _load(loader, code)
            original = compile(source := loader.get_data(path), filename, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError):
        return None
    return rewritten_script(original, source)


def _rewritten_module(original: CodeType, source: bytes, cache: str | None) -> CodeType:
    global _has_seen_numpy
    _has_seen_numpy |= b"numpy" in source or "numpy" in sys.modules
    is_short = _has_seen_numpy and len(source) < _SHORT_SOURCE_BYTES
    is_debugged = sites.is_traced() or b"breakpoint(" in source or b"set_trace(" in source
    if is_debugged or not (is_short or b"numpy" in source):
        return original
    path = original.co_filename
    key = importlib.util.source_hash(source + repr((path, _edition())).encode())
    if cache:
        with contextlib.suppress(OSError, EOFError, ValueError), open(cache, "rb") as file:
            if file.read(len(key)) == key:
                return _linked(original, marshal.loads(file.read()))
    compiler = functools.partial(compile, filename=path, mode="exec", dont_inherit=True)
    try:
        with sources.without_syntax_warnings():
            # The interpreter may have taken the code from a stale file of bytecode.
            if cache and compiler(source) != original:
                return original
            built = _build(ast.parse(source), original, compiler)
    except (SyntaxError, ValueError, RecursionError):
        return original
    if cache and not sys.dont_write_bytecode:
        with contextlib.suppress(OSError):
            with open(temporary := f"{cache}.{os.getpid()}", "wb") as output:
                output.write(key + marshal.dumps(built))
            os.replace(temporary, cache)
    return _linked(original, built)


def _build(
    tree: ast.mod, original: CodeType, compiler: Callable[[Any], CodeType]
) -> tuple[CodeType, list[sites.Entry]] | None:
    """The unlinked code and its table, unless it has no sites or exceeds the compiler's limits."""
    lambda_lines, has_gates = originals.lone_lambdas(original), call_gates.are_needed(original)
    rewriter = rewriting.Rewriter(lambda_lines)
    try:
        tree = rewriter.scope(tree)
        if has_gates:
            call_gates.insert(tree, lambda_lines)
        with sources.without_syntax_warnings():
            return (compiler(tree), rewriter.table) if rewriter.table or has_gates else None
    except (SyntaxError, RecursionError):
        return None


def _linked(original: CodeType, built: tuple[CodeType, list[sites.Entry]] | None) -> CodeType:
    if built is None:
        return original
    originals.register(code := sites.link(*built), original)
    return code


@functools.cache
def _edition() -> object:
    """What else decides the rewritten code."""
    files = [str(module.__file__) for module in (call_gates, patterns, rewriting, scalars, sites)]
    return sys.flags.optimize, [os.stat(file).st_mtime_ns for file in files]
