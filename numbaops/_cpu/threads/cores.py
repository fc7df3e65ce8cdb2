"""How much of the machine this process may use."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path


def allowed() -> int:
    """How many cores the process may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def affordable(root: Path = Path("/")) -> int:
    """`allowed`, limited by the tightest CPU quota of its control groups, which is rounded up."""
    return min(allowed(), *map(_quota, _control_groups(root)), sys.maxsize)


def _control_groups(root: Path) -> Iterator[Path]:
    """The process's groups and their parents. A container may mount its group as a parent."""
    with contextlib.suppress(OSError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                mount = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
                own = Path(path.lstrip("/"))
                yield from (mount / group for group in (own, *own.parents))


def _quota(group: Path) -> int:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        # A group without a quota has no such files, or has "max" or -1 in them.
        with contextlib.suppress(OSError, ValueError):
            quota, period = (int(x) for name in names for x in (group / name).read_bytes().split())
            if quota > 0:
                return math.ceil(quota / period)
    return sys.maxsize
