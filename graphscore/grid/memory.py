"""Admits jobs against one memory budget per machine.

The threads and processes of a run record their reservations in a temporary directory. The rule
therefore holds for every kind of cluster, including workers that join later, and needs no
knowledge of where Dask runs a task.
"""

import os
import shutil
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil
from filelock import FileLock

from graphscore.errors import StoreError
from graphscore.limits import MemoryLimit, check_memory, list_memory_limits

_UNRESERVED_BYTES = 2**25
"""Jobs up to this size start without a reservation."""
_POLL_SECONDS = 0.1

_closed_run_ids: set[str] = set()


class _Reservation(NamedTuple):
    """The fields of an empty file's name. Creating and deleting such a file is atomic."""

    pid: int
    reserved_bytes: int
    baseline_bytes: int
    """The memory of the process apart from its jobs."""
    token: int


@dataclass(frozen=True)
class MemoryBudget:
    """The budget of one run on whichever machine calls it. The client creates it."""

    run_id: str
    client_pid: int = field(default_factory=os.getpid)
    client_start_time: float = field(default_factory=lambda: psutil.Process().create_time())

    @contextmanager
    def reserve(
        self,
        operation: str,
        required_bytes: float,
        peak_bytes: float,
        clear_caches: Callable[[], None] = lambda: None,
    ) -> Iterator[None]:
        """Wait until `peak_bytes` is available, or no other job holds a reservation.

        In the second case, call `clear_caches`, then raise `LimitError` unless `required_bytes` is
        available.
        """
        if peak_bytes <= _UNRESERVED_BYTES:
            yield
            return
        directory = self.get_directory()
        directory.mkdir(mode=0o700, exist_ok=True)
        # The lock is held while waiting, so that smaller jobs cannot starve this one.
        with FileLock(directory / "lock"):
            while True:
                if self.run_id in _closed_run_ids:
                    raise StoreError("the run has ended")
                reservations = _read_reservations(directory)
                limit = self._find_tightest_limit(reservations)
                if peak_bytes <= limit.available_bytes or not reservations:
                    break
                time.sleep(_POLL_SECONDS)
            if peak_bytes > limit.available_bytes:
                clear_caches()
                limit = self._find_tightest_limit(reservations)
            check_memory(operation, required_bytes, limit)
            pid = os.getpid()
            baseline = _measure_baseline(pid, [item for item in reservations if item.pid == pid])
            reservation = _Reservation(pid, int(peak_bytes), baseline, uuid.uuid4().int)
            path = directory / f"{'-'.join(map(str, reservation))}.reservation"
            path.touch()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)

    def close(self) -> None:
        """Delete the reservations, and make this process's waiting jobs fail."""
        _closed_run_ids.add(self.run_id)
        shutil.rmtree(self.get_directory(), ignore_errors=True)

    def get_directory(self) -> Path:
        """Return the directory in which the run's processes on this machine coordinate."""
        # Slurm jobs on one machine have separate budgets.
        name = f"graphscore-{self.run_id}{os.environ.get('SLURM_JOB_ID', '')}"
        return Path(tempfile.gettempdir(), name)

    def _find_tightest_limit(self, reservations: list[_Reservation]) -> MemoryLimit:
        """Return the limit with the least memory that is neither in use nor reserved."""
        by_process = defaultdict(list)
        for reservation in reservations:
            by_process[reservation.pid].append(reservation)
        unallocated = {}
        for pid, items in by_process.items():
            peak = _measure_baseline(pid, items) + sum(item.reserved_bytes for item in items)
            unallocated[pid] = max(0, peak - _measure_private_bytes(_list_process_tree(pid)))
        limits = []
        for limit in list_memory_limits():
            used = sum(unallocated.values()) if limit.is_shared else unallocated.get(os.getpid(), 0)
            if limit.source in {"GRAPHSCORE_MEMORY", "ulimit -m"}:
                # No kernel counter covers a declared budget, so it has seen only this process.
                used += _measure_private_bytes(self._list_other_processes(list(by_process)))
            limits.append(limit._replace(available_bytes=max(0, limit.available_bytes - used)))
        return min(limits, key=lambda limit: limit.available_bytes)

    def _list_other_processes(self, reserving_pids: list[int]) -> set[psutil.Process]:
        """Return the run's processes on this machine: the client, the workers, their children."""
        import multiprocessing

        nanny = multiprocessing.parent_process()
        root_pids = {os.getpid(), *reserving_pids, *([nanny.pid] if nanny and nanny.pid else [])}
        with suppress(psutil.Error):
            if abs(psutil.Process(self.client_pid).create_time() - self.client_start_time) < 1:
                root_pids.add(self.client_pid)
        return {item for pid in root_pids for item in _list_process_tree(pid)} - {psutil.Process()}


def _read_reservations(directory: Path) -> list[_Reservation]:
    """Return the reservations of the processes that still run."""
    reservations = []
    for path in directory.glob("*.reservation"):
        reservation = _Reservation(*map(int, path.stem.split("-")))
        with suppress(psutil.Error):
            if psutil.Process(reservation.pid).status() != psutil.STATUS_ZOMBIE:
                reservations.append(reservation)
    return reservations


def _measure_baseline(pid: int, reservations: list[_Reservation]) -> int:
    """Return the memory of a process that its reserving jobs cannot account for."""
    reserved_bytes = sum(item.reserved_bytes for item in reservations)
    unaccounted_bytes = _measure_private_bytes(_list_process_tree(pid)) - reserved_bytes
    return max([unaccounted_bytes, *(item.baseline_bytes for item in reservations)])


def _list_process_tree(pid: int) -> set[psutil.Process]:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return {process, *process.children(recursive=True)}
    return set()


def _measure_private_bytes(processes: set[psutil.Process]) -> int:
    """Return the resident memory, excluding shared libraries and mapped files."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total
