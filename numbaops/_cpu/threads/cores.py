"""How much of the machine this process may use."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path


def allowed() -> int:
    """The cores that it may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def affordable(root: Path = Path("/")) -> int:
    """Those of them that the tightest quota of its control groups pays for, wholly or in part."""
    return min(allowed(), *map(_quota, _control_groups(root)), sys.maxsize)


def _control_groups(root: Path) -> Iterator[Path]:
    """Its own and all above them. In a container, one of those above may stand for its own."""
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
