"""The disk cache of machine code: one checksummed file per kernel, replaced atomically.

Numba's own cache misses edits to helpers, mixes up the products of one factory, and trusts
damaged files. Here every failure is a miss.

A file's name starts with its *edition*: the package's source, and the environment that compiled it.
Its time of modification is that of its last use.
"""

import contextlib
import functools
import hashlib
import os
import re
import sys
import time
import zipimport
from collections.abc import Callable, Iterator
from pathlib import Path

import llvmlite
import numpy as np

from numbaops._core import recipe_names
from numbaops._version import __version__

# The name of an entry point, and the machine code that defines it.
Code = tuple[str, bytes]

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# Another edition's files are dropped once none of them has been used for so long.
_KEPT_SECONDS = 30 * 24 * 60 * 60
# The suffix of a file that asks the background compiler for something.
REQUEST = ".request"
# The folder may hold other files too. One that is still being written has a random suffix.
_OURS = re.compile(
    r"(?P<edition>[0-9a-f]{16})[0-9a-f]{24}\.(kernel|request|(?P<unfinished>[0-9a-f]{32}))"
    r"|(?P<lock>compiler-.*\.lock)"
)
_EDITION_DIGITS = 16


def directory() -> Path:
    """The folder that holds the cache."""
    if chosen := os.environ.get("NUMBAOPS_CACHE_DIR"):
        return Path(chosen)
    # Imported late, so that the GPU tests run from a checkout on a machine that lacks it.
    import platformdirs

    return Path(platformdirs.user_cache_dir("numbaops", appauthor=False))


def locate(target: object, recipe: object) -> Path:
    """The file for the kernel that `recipe` describes. Raises `Nameless`.

    The repr of `target` tells the processors, or the compilers, that need code of their own.
    """
    versions = (sys.version, llvmlite.__version__, np.__version__)
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    edition = hashlib.sha256(_SOURCE_HASH + repr((target, versions, settings)).encode())
    return file_for(edition.hexdigest()[:_EDITION_DIGITS], recipe_names.name_of(recipe).encode())


def file_for(edition: str, key: bytes) -> Path:
    """The file of that edition for a kernel with this `key`."""
    return directory() / f"{edition}{hashlib.sha256(key).hexdigest()[:24]}.kernel"


def edition_of(file: Path) -> str:
    """The edition to which a file belongs."""
    return file.name[:_EDITION_DIGITS]


def stored(target: object, recipe: object, make: Callable[[], Code]) -> Code:
    """The code that `make` gives, which is kept if `recipe` has a name."""
    try:
        file = locate(target, recipe)
    except recipe_names.Nameless:
        return make()
    if not (code := fetch(file)):
        code = make()
        write(file, code[0].encode() + b"\0" + code[1])
    return code


def fetch(file: Path) -> Code | None:
    """The code that is stored in `file`, if any."""
    if (payload := read(file)) is None:
        return None
    name, _, code = payload.partition(b"\0")
    return name.decode(), code


def read(file: Path) -> bytes | None:
    """What `write` stored in `file`, unless it is missing or damaged."""
    content = b""
    with tolerating_system_errors():
        content = file.read_bytes()
        os.utime(file)
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return payload if checksum == _checksum(file, payload) else None


def write(file: Path, payload: bytes) -> bool:
    """Store `payload` if the folder allows it, and tell whether it did."""
    _prune(file.parent, edition_of(file))
    unfinished = file.with_suffix(f".{os.urandom(16).hex()}")
    with tolerating_system_errors():
        file.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_bytes(_checksum(file, payload) + payload)
        unfinished.replace(file)
        return True
    with tolerating_system_errors():
        unfinished.unlink()
    return False


@contextlib.contextmanager
def tolerating_system_errors() -> Iterator[None]:
    """End a block at a failed system call. A signal handler's `TimeoutError` still gets through."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        # From Python 3.12 on the traceback is in a cycle, which would keep the callers' arrays.
        error.__traceback__ = None


@functools.cache
def _prune(folder: Path, own: str) -> None:
    """Once in a process: drop unused editions, old locks and abandoned writes.

    Whoever still runs their code has it in memory, and at worst compiles a missing kernel again.
    """
    groups: dict[str, list[os.DirEntry[str]]] = {}
    with tolerating_system_errors(), os.scandir(folder) as entries:
        for entry in entries:
            if (match := _OURS.fullmatch(entry.name)) and (
                group := match["unfinished"] or match["lock"] or match["edition"]
            ) != own:
                groups.setdefault(group, []).append(entry)
    limit = time.time() - _KEPT_SECONDS
    for files in groups.values():
        # Another process may be pruning too, or own the files.
        with tolerating_system_errors():
            if all(file.stat().st_mtime < limit for file in files):
                for file in files:
                    os.unlink(file)


def _checksum(path: Path, payload: bytes) -> bytes:
    # With the name in it, a whole file that lands under another's name is a miss too.
    return hashlib.sha256(path.name.encode() + payload).digest()


def _sources() -> Iterator[tuple[str, bytes]]:
    """The path within the package, and the content, of each of its modules."""
    # `importlib.resources` reads folders and archives alike, but takes 20 ms to import.
    if isinstance(loader := __spec__.loader, zipimport.zipimporter):
        import zipfile

        package = Path(__file__).parents[1].relative_to(loader.archive).as_posix() + "/"
        with zipfile.ZipFile(loader.archive) as archive:
            for name in archive.namelist():
                if name.startswith(package) and _is_module(name):
                    yield name.removeprefix(package), archive.read(name)
    else:
        package = str(Path(__file__).parents[1]) + os.sep
        for folder, folders, files in os.walk(package):
            folders[:] = set(folders) - {"__pycache__"}
            for name in filter(_is_module, files):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    yield file.name.removeprefix(package), file.read()


def _is_module(path: str) -> bool:
    # Not an editor's lock file, nor the bytecode in `__pycache__`.
    stem, suffix = os.path.splitext(os.path.basename(path))
    return stem.isidentifier() and suffix in (".py", ".pyc")


def _source_hash() -> bytes:
    # A frozen application has no files to read, and only the version to go by.
    digest = hashlib.sha256(__version__.encode())
    for path, content in sorted(_sources()):
        digest.update(f"\0{path}\0".encode() + content)
    return digest.digest()


# Taken at import, so that it describes the code that runs even if the files are then upgraded.
_SOURCE_HASH = _source_hash()
