"""The disk cache of machine code: one checksummed file per kernel, replaced atomically.

Numba's own cache misses edits to helpers, mixes up the products of one factory, and trusts
damaged files. Here every failure is a miss.
"""

import contextlib
import hashlib
import os
import uuid
import zipimport
from collections.abc import Iterator
from pathlib import Path

from numbaops._version import __version__

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def directory() -> Path:
    """The folder that holds the cache."""
    if chosen := os.environ.get("NUMBAOPS_CACHE_DIR"):
        return Path(chosen)
    # Imported late, so that the GPU tests run from a checkout on a machine that lacks it.
    import platformdirs

    return Path(platformdirs.user_cache_dir("numbaops", appauthor=False))


def read(key: str) -> bytes | None:
    """What `write` stored under `key`, unless it is missing or damaged."""
    path = _path(key)
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return payload if checksum == _checksum(path, payload) else None


def write(key: str, payload: bytes) -> None:
    """Store `payload` if the folder allows it."""
    path = _path(key)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(_checksum(path, payload) + payload)
        draft.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()


def _path(key: str) -> Path:
    return directory() / f"{hashlib.sha256(_SOURCE_HASH + key.encode()).hexdigest()[:40]}.kernel"


def _checksum(path: Path, payload: bytes) -> bytes:
    # With the name in it, a whole file that lands under another's name is a miss too.
    return hashlib.sha256(path.name.encode() + payload).digest()


def _sources() -> Iterator[tuple[str, bytes]]:
    """The path within the package, and the content, of each of its modules."""
    # `importlib.resources` reads folders and archives alike, but takes 20 ms to import.
    if isinstance(loader := __spec__.loader, zipimport.zipimporter):
        import zipfile

        package = Path(__file__).parents[2].relative_to(loader.archive).as_posix() + "/"
        with zipfile.ZipFile(loader.archive) as archive:
            for name in archive.namelist():
                if name.startswith(package) and _is_module(name):
                    yield name.removeprefix(package), archive.read(name)
    else:
        package = str(Path(__file__).parents[2]) + os.sep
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
