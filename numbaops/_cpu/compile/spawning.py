"""Starting the background compiler: one per cache folder and machine."""

import contextlib
import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_SERVE = "from numbaops._cpu.compile import server; server.main()"
# The compiler runs as a grandchild, so that the program's own `os.wait` never meets it. A lower
# priority than this would starve it beside drafts that keep every core busy.
_DETACH = "import os, sys\nif not os.fork(): os.nice(10); os.execv(sys.argv[1], sys.argv[1:])"

# The compiler's standard input is a pipe, which the system closes when this process ends.
_lifeline: int | None = None


@contextlib.contextmanager
def vacancy(folder: Path) -> Iterator[BinaryIO | None]:
    """The open lock file, or None if a compiler holds it. It is held for as long as it is open."""
    path = folder / f"compiler-{platform.node()}.lock"
    file: BinaryIO | None
    with contextlib.ExitStack() as stack:
        if sys.platform == "win32":
            # Windows refuses to delete a file that some process has open.
            try:
                path.unlink(missing_ok=True)
                file = stack.enter_context(path.open("xb"))
            except (PermissionError, FileExistsError):
                file = None
        else:
            import fcntl

            file = stack.enter_context(path.open("ab"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file = None
        yield file


def start(lock_file: BinaryIO, edition: str) -> bool:
    """Start a compiler for that edition, if possible. It keeps the lock as its standard output."""
    global _lifeline
    # In a frozen or embedding application, `sys.executable` would start the application again.
    if getattr(sys, "frozen", False) or "python" not in Path(sys.executable or "").name.lower():
        return False
    folder = Path(lock_file.name).parent.absolute()
    settings = {"NUMBAOPS_CACHE_DIR": str(folder), "NUMBAOPS_BACKGROUND_COMPILE": "0"}
    settings |= {"PYTHONPATH": os.pathsep.join(_import_path()), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-c", _SERVE, edition]
    if sys.platform == "win32":
        flags, group = subprocess.BELOW_NORMAL_PRIORITY_CLASS | subprocess.CREATE_NO_WINDOW, None
    else:
        # In a process group of its own, it doesn't get the terminal's Ctrl-C.
        command, flags, group = [sys.executable, "-I", "-S", "-c", _DETACH, *command], 0, 0
    if _lifeline is not None:
        os.close(_lifeline)
    lock_file.truncate(0)
    reading, _lifeline = os.pipe()
    with open(reading, "rb") as stdin:
        process = subprocess.Popen(
            command,
            stdin=stdin,
            stdout=lock_file,
            stderr=lock_file,
            cwd=folder,
            env=os.environ | settings,
            creationflags=flags,
            process_group=group,
        )
    if sys.platform == "win32":
        # Otherwise Python warns that nobody waited for it.
        process.returncode = 0
    else:
        process.wait()
    return True


def _import_path() -> list[str]:
    """`sys.path` without the program's own folders, whose modules must not run there."""
    script = getattr(sys.modules.get("__main__"), "__file__", None) or "."
    root = Path(__file__).resolve().parents[3]
    own = {Path.cwd(), Path(script).resolve().parent} - {root}
    folders = [path for entry in sys.path if (path := Path(entry).resolve()) not in own]
    # The package may have come from a folder that has since left the path, as a checkout does
    # when the accelerator puts the script's folder in the place of the working one.
    return [*map(str, folders if root in folders else [root, *folders])]
