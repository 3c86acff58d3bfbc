"""The memory and the cores that this process may use, which a container limits."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def memory(root: Path = Path("/")) -> int:
    """In bytes."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _groups(root, "memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min(limits)


def cores(root: Path = Path("/")) -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for group in _groups(root, "cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        match [number for name in files for number in _numbers(group / name)]:
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min(limit or 1 for limit in limits)


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's control groups, of version 1 or 2, and those above, whose limits bind too."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount, own = root / "sys/fs/cgroup" / controllers, Path(path.lstrip("/"))
            yield from (mount / folder for folder in (own, *own.parents))


def _numbers(file: Path) -> list[int]:
    """No limit is written as `max` or -1, and is left out."""
    return [int(word) for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text()
    return ""
