"""Reads the Linux control groups (v1 and v2) through which containers and batch jobs set limits."""

import functools
import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
_MOUNT_POINT = Path("/sys/fs/cgroup")


class MemoryGroup(NamedTuple):
    """A control group with a memory limit, which all its processes share."""

    directory: Path
    limit_bytes: int

    def read_used_bytes(self) -> int:
        """Return the group's memory use, excluding the page cache, which the kernel reclaims."""
        used = _read_integers(self.directory, "memory.current", "memory.usage_in_bytes")
        statistics: dict[str, str] = {}
        with suppress(OSError, ValueError):
            lines = (self.directory / "memory.stat").read_text().splitlines()
            statistics = dict(line.split() for line in lines)
        cached = sum(
            int(statistics.get(f"total_{name}", statistics.get(name, 0)))
            for name in ("active_file", "inactive_file")
        )
        return max(0, sum(used) - cached)


@functools.cache
def find_memory_group() -> MemoryGroup | None:
    """Return the group with the lowest memory limit among this process's group and its parents."""
    groups = [
        MemoryGroup(directory, limit)
        for directory in _list_group_directories("memory")
        for limit in _read_integers(directory, "memory.max", "memory.high", "memory.limit_in_bytes")
    ]
    return min(groups, key=lambda group: group.limit_bytes, default=None)


@functools.cache
def read_cpu_quota() -> int | None:
    """Return the lowest CPU quota, as set by `docker --cpus`, rounded up to whole cores."""
    quotas = []
    for directory in _list_group_directories("cpu"):
        match _read_integers(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def _list_group_directories(controller: str) -> list[Path]:
    """Return the directories of this process's group and its parents.

    In a container, the group is mounted as the root, and the other directories do not exist.
    """
    directories = []
    with suppress(OSError):
        for line in _MEMBERSHIP_FILE.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                root = _MOUNT_POINT / controller if controllers else _MOUNT_POINT
                directories += [root / parent for parent in (group, *group.parents)]
    return directories


def _read_integers(directory: Path, *names: str) -> list[int]:
    """Return the positive integers in the files that exist. `max` and -1 mean no limit."""
    words = []
    for name in names:
        with suppress(OSError):
            words += (directory / name).read_text().split()
    return [int(word) for word in words if word.isdigit() and int(word) > 0]
