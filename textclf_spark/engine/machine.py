"""What this machine offers to workers: its memory and cores, which a container may limit."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MB = 2**20
_DRIVER_BYTES = _WORKER_BYTES = 768 * _MB
WORKER_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(256 * _MB),
    "MALLOC_TRIM_THRESHOLD_": str(512 * _MB),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
"""Makes workers reuse their memory from batch to batch, so that they take fewer page faults."""
PACKAGE_PARENT = str(Path(__file__).parents[2])


def import_path() -> list[str]:
    """Return the `sys.path` with which a worker on this machine imports what the driver does.

    Relative entries go last: since the driver's imports, the working directory may have changed to
    one whose files would shadow them, or it may have been deleted.
    """
    entries = [entry for entry in sys.path if Path(entry).is_absolute()]
    if PACKAGE_PARENT not in entries:
        entries.insert(0, PACKAGE_PARENT)
    with suppress(FileNotFoundError):
        entries += [str(Path(entry).absolute()) for entry in sys.path if entry not in entries]
    return entries


def worker_count(memory: int, cores: int) -> int:
    """Return how many Python workers fit beside the driver in so many bytes and cores."""
    return max(1, min(cores, (memory - _DRIVER_BYTES) // _WORKER_BYTES))


def memory(root: Path = Path("/")) -> int:
    """Return the bytes of memory that this process may use."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _control_groups(root, "memory"):
        limits += _limits(group / "memory.max") + _limits(group / "memory.limit_in_bytes")
    return min(limits)


def cores(root: Path = Path("/")) -> int:
    """Return the number of cores that this process may use."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for group in _control_groups(root, "cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        match [number for name in files for number in _limits(group / name)]:
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min(limit or 1 for limit in limits)


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """Yield this process's cgroups, of version 1 or 2, and their parents, whose limits bind too."""
    for line in _text_or_nothing(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount, group = root / "sys/fs/cgroup" / controllers, Path(path.lstrip("/"))
            yield from (mount / folder for folder in (group, *group.parents))


def _limits(file: Path) -> list[int]:
    """Return the numbers in a cgroup's file. "No limit" is written as max or -1, and is skipped."""
    return [int(word) for word in _text_or_nothing(file).split() if word.isdigit()]


def _text_or_nothing(file: Path) -> str:
    with suppress(OSError):
        return file.read_text()
    return ""
