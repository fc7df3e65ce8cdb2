"""The disk cache of machine code: one checksummed file per kernel, replaced atomically.

Numba's own cache misses edits to helpers, mixes up the products of one factory, and trusts
damaged files. Here every failure is a miss.
"""

import contextlib
import hashlib
import os
import uuid
from pathlib import Path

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


def _source_hash() -> bytes:
    package = Path(__file__).parents[2]
    files = sorted(
        path for folder in ("_core", "_cpu") for path in package.glob(f"{folder}/**/*.py")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


# Taken at import, so that it describes the code that runs even if the files are then upgraded.
_SOURCE_HASH = _source_hash()
