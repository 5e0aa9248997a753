"""Documented size limits, and checks that fail before memory is allocated."""

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from graphscore.cgroups import find_memory_group
from graphscore.errors import LimitError, ParameterError

MAX_NODES = 100_000_000
MAX_EDGES = 1_000_000_000
MAX_DIMENSION = 8192
MAX_CELLS = 1_000_000

MEMORY_VARIABLE = "GRAPHSCORE_MEMORY"
"""The environment variable that declares a machine's memory budget, such as `8GB`."""
_UNCHECKED_BYTES = 2**24
_SIZE_PATTERN = re.compile(r"(\d+\.?\d*) *(?:([kmgt])(i?))?b?", re.IGNORECASE)

process_memory_limits: dict[str, int] = {}
"""Limits on this process's resident bytes that a supervisor such as Dask enforces, by source."""


class MemoryLimit(NamedTuple):
    """One bound on memory, and how much of it is unused."""

    total_bytes: int
    available_bytes: int
    source: str
    is_shared: bool
    """Whether it bounds the sum over a machine's processes, rather than each process."""

    def __str__(self) -> str:
        return f"{format_bytes(self.total_bytes)} ({self.source})"


def check_limit(quantity: str, count: int, limit: int) -> None:
    """Raise `LimitError` if `count` exceeds `limit`; `quantity` is the plural noun counted."""
    if count > limit:
        raise LimitError(f"{count:,} {quantity} exceed graphscore's limit of {limit:,}")


def list_memory_limits() -> list[MemoryLimit]:
    """Return every bound on this process's memory. A call takes less than a millisecond."""
    import psutil

    machine, process = psutil.virtual_memory(), psutil.Process().memory_info()
    limits = [MemoryLimit(machine.total, machine.available, "physical memory", True)]

    def add_limit(total: int, used: int, source: str, is_shared: bool) -> None:
        if total > 0:
            limits.append(MemoryLimit(total, max(0, total - used), source, is_shared))

    if (group := find_memory_group()) and group.limit_bytes < machine.total:
        add_limit(group.limit_bytes, group.read_used_bytes(), "the cgroup's limit", True)
    if declared := os.environ.get(MEMORY_VARIABLE):
        add_limit(_parse_bytes(declared), process.rss, MEMORY_VARIABLE, True)
    for source, total in process_memory_limits.items():
        add_limit(total, process.rss, source, False)
    if sys.platform == "linux":
        import resource

        # Linux does not enforce RLIMIT_RSS. Batch systems and Dask use it to declare a budget.
        add_limit(resource.getrlimit(resource.RLIMIT_RSS)[0], process.rss, "ulimit -m", True)
        add_limit(resource.getrlimit(resource.RLIMIT_AS)[0], process.vms, "ulimit -v", False)
        add_limit(resource.getrlimit(resource.RLIMIT_DATA)[0], process.data, "ulimit -d", False)
    return limits


def get_memory_limit() -> MemoryLimit:
    """Return the limit that leaves this process the least memory."""
    return min(list_memory_limits(), key=lambda limit: limit.available_bytes)


def get_available_memory() -> int:
    """Return the bytes that this process can still allocate."""
    return get_memory_limit().available_bytes


def check_memory(operation: str, required_bytes: float, limit: MemoryLimit | None = None) -> None:
    """Raise `LimitError` if `required_bytes` is not available under `limit`, or under any limit."""
    if required_bytes <= _UNCHECKED_BYTES:
        return
    limit = limit or get_memory_limit()
    if required_bytes > limit.available_bytes:
        required, available = format_bytes(required_bytes), format_bytes(limit.available_bytes)
        if required == available:
            required = f"{math.ceil(required_bytes / 1e6):,} MB"
            available = f"{limit.available_bytes // 10**6:,} MB"
        raise LimitError(
            f"{operation} needs about {required} of memory, and {available} is available of {limit}"
        )


@contextmanager
def translate_memory_errors(operation: str) -> Iterator[None]:
    """Raise `LimitError`, which names the limit, instead of `MemoryError`."""
    try:
        yield
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""
        raise LimitError(
            f"{operation} ran out of memory{detail}; the limit is {get_memory_limit()}"
        ) from error


def is_memory_failure(message: str) -> bool:
    """Return whether `check_memory` or `translate_memory_errors` raised `message`."""
    return " of memory, and " in message or " ran out of memory" in message


def format_bytes(byte_count: float) -> str:
    """Format a size in decimal megabytes or gigabytes."""
    return f"{byte_count / 1e6:,.0f} MB" if byte_count < 1e9 else f"{byte_count / 1e9:,.1f} GB"


def _parse_bytes(text: str) -> int:
    match = _SIZE_PATTERN.fullmatch(text.strip())
    if match is None or float(match[1]) == 0:
        raise ParameterError(f"{MEMORY_VARIABLE} must be a positive size such as 8GB, got {text!r}")
    exponent = " kmgt".index((match[2] or " ").lower())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** exponent)
