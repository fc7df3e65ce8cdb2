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
import uuid
import zipimport
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

from numbaops._core import names
from numbaops._version import __version__

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# Another edition's files are dropped once none of them has been used for so long.
_KEPT_SECONDS = 30 * 24 * 60 * 60
# The folder may hold other files too. A draft's suffix is random.
_OURS = re.compile(r"(?P<edition>[0-9a-f]{16})[0-9a-f]{24}\.(kernel|(?P<draft>[0-9a-f]{32}))")


def directory() -> Path:
    """The folder that holds the cache."""
    if chosen := os.environ.get("NUMBAOPS_CACHE_DIR"):
        return Path(chosen)
    # Imported late, so that the GPU tests run from a checkout on a machine that lacks it.
    import platformdirs

    return Path(platformdirs.user_cache_dir("numbaops", appauthor=False))


def stored(target: Any, recipe: Any, make: Callable[[], tuple[str, bytes]]) -> tuple[str, bytes]:
    """The entry point's name and the code that `make` gives, kept if `recipe` has a name.

    The repr of `target` tells the processors, or the compilers, that need code of their own.
    """
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    environment = repr((target, versions, settings))
    try:
        key = names.name_of(recipe)
    except names.Nameless:
        return make()
    payload = read(environment, key)
    if payload is None:
        entry, code = make()
        payload = entry.encode() + b"\0" + code
        write(environment, key, payload)
    name, _, code = payload.partition(b"\0")
    return name.decode(), code


def read(environment: str, key: str) -> bytes | None:
    """What `write` stored under these names, unless it is missing or damaged."""
    path = _path(environment, key)
    try:
        content = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return payload if checksum == _checksum(path, payload) else None


def write(environment: str, key: str, payload: bytes) -> None:
    """Store `payload` if the folder allows it."""
    path = _path(environment, key)
    _prune(path.parent, _edition(environment))
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(_checksum(path, payload) + payload)
        draft.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()


@functools.cache
def _prune(folder: Path, own: str) -> None:
    """Once in a process: drop the other editions that have gone unused, and abandoned drafts.

    Whoever still runs their code has it in memory, and at worst compiles a missing kernel again.
    """
    groups: dict[str, list[os.DirEntry[str]]] = {}
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if (match := _OURS.fullmatch(entry.name)) and (
                group := match["draft"] or match["edition"]
            ) != own:
                groups.setdefault(group, []).append(entry)
    limit = time.time() - _KEPT_SECONDS
    for files in groups.values():
        # Another process may be pruning too, or own the files.
        with contextlib.suppress(OSError):
            if all(file.stat().st_mtime < limit for file in files):
                for file in files:
                    os.unlink(file)


def _edition(environment: str) -> str:
    return hashlib.sha256(_SOURCE_HASH + environment.encode()).hexdigest()[:16]


def _path(environment: str, key: str) -> Path:
    kernel = hashlib.sha256(key.encode()).hexdigest()[:24]
    return directory() / f"{_edition(environment)}{kernel}.kernel"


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
