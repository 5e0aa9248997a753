"""Chooses where each batch of jobs runs: on threads, on local processes, or on a given cluster."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from graphscore.errors import ParameterError
from graphscore.grid.executors import ClusterExecutor, Executor, ThreadExecutor
from graphscore.grid.handshake import WorkerError
from graphscore.grid.jobs import JobProfile
from graphscore.grid.liveness import ClusterMonitor
from graphscore.grid.shared_contexts import MIN_SHARED_BYTES
from graphscore.kernels.threads import resolve_thread_count
from graphscore.limits import MemoryLimit, get_memory_limit, list_memory_limits
from graphscore.logging_utils import format_count, logger

if TYPE_CHECKING:
    from distributed import Client

_PROCESS_START_SECONDS = 4.0
"""The time that a local cluster takes to start, import the libraries and load the kernels."""
_PROCESS_BYTES = 250_000_000
"""The private memory of a worker process between jobs, excluding its graph."""


@dataclass(frozen=True)
class LocalWorkers:
    """Worker processes on this machine. If `count` is None, threads run what they run as fast."""

    count: int | None = None


type ClientLike = Client | LocalWorkers | Callable[[], AbstractContextManager[Client]]
"""A Dask client, or a description of one that is opened only if there is work."""


class ExecutorSelector:
    """Opens executors on demand. Once it has opened a cluster, every later batch runs on it."""

    def __init__(self, client: ClientLike | None, workers: int | None) -> None:
        if client is not None and workers is not None:
            raise ParameterError("give `client` or `workers`, not both")
        self._client = client
        count = client.count if isinstance(client, LocalWorkers) else workers
        self._worker_count = resolve_thread_count(count)
        self._resources = ExitStack()
        self._executor: Executor | None = None
        self._seconds_lost_to_gil = 0.0

    def get_memory_limit(self) -> MemoryLimit | None:
        """Return the most memory that one job could get, or None if only the workers can tell."""
        if self._client is not None and not isinstance(self._client, LocalWorkers):
            return None
        limit = get_memory_limit()
        if self._client is not None and self._client.count and limit.is_shared:
            overhead = 0 if self._executor else _PROCESS_BYTES
            return limit._replace(available_bytes=max(0, limit.available_bytes - overhead))
        return limit

    def select_executor(
        self, profiles: list[JobProfile], has_time_limit: bool, context_count: float = math.inf
    ) -> Executor:
        """Return the executor for a batch of jobs, which have `context_count` distinct contexts."""
        if self._executor and self._executor.is_remote:
            return self._executor
        client = self._client
        if isinstance(client, LocalWorkers):
            count = self._count_affordable_processes(profiles, context_count)
            if client.count or has_time_limit or self._should_use_processes(profiles, count):
                from graphscore.grid.clusters import local_client

                if count < self._worker_count:
                    workers = format_count(count, "worker")
                    logger.info(f"starting {workers}, as memory is limited to {get_memory_limit()}")
                self._executor = self._open_cluster(local_client(count))
        elif client is not None:
            self._executor = self._open_cluster(
                client() if callable(client) else nullcontext(client)
            )
        self._executor = self._executor or ThreadExecutor(self._worker_count)
        return self._executor

    def close(self) -> None:
        """Stop the monitor, and the cluster if this object started it."""
        self._resources.close()

    def _should_use_processes(self, profiles: list[JobProfile], process_count: int) -> bool:
        """Return True for unsafe jobs, and once the GIL costs more time than a cluster's start.

        The cost accumulates over batches, since a search does not announce its later ones.
        """
        if not all(profile.is_thread_safe for profile in profiles):
            return True
        serial_seconds = sum(profile.gil_seconds for profile in profiles)
        total_seconds = sum(profile.seconds for profile in profiles)
        thread_seconds = serial_seconds + (total_seconds - serial_seconds) / self._worker_count
        self._seconds_lost_to_gil += max(0.0, thread_seconds - total_seconds / process_count)
        return self._seconds_lost_to_gil > _PROCESS_START_SECONDS

    def _count_affordable_processes(self, profiles: list[JobProfile], context_count: float) -> int:
        """Return how many idle workers leave enough memory for the largest job."""
        available = min(limit.available_bytes for limit in list_memory_limits() if limit.is_shared)
        spare_bytes = available - max(profile.required_bytes for profile in profiles)
        context_bytes = max(profile.context_bytes for profile in profiles)
        count = spare_bytes // (_PROCESS_BYTES + context_bytes)
        if context_bytes >= MIN_SHARED_BYTES and context_count <= count:
            count = (spare_bytes - context_count * context_bytes) // _PROCESS_BYTES
        return max(1, min(self._worker_count, int(count)))

    def _open_cluster(self, context: AbstractContextManager[Client]) -> Executor:
        from distributed import Client

        client = self._resources.enter_context(context)
        if not isinstance(client, Client):
            raise WorkerError(f"client should be a distributed.Client, got {type(client).__name__}")
        return ClusterExecutor(client, self._resources.enter_context(ClusterMonitor(client)))
