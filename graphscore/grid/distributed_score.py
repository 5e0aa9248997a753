"""The Dask backend of the divergence, which sums one score's bands of pairs on workers."""

import functools
import itertools
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, get_worker

from graphscore.errors import ParameterError
from graphscore.grid.errors import ClusterError, TaskLostError
from graphscore.grid.executors import ClusterExecutor
from graphscore.grid.handshake import Handshake
from graphscore.grid.liveness import ClusterMonitor
from graphscore.grid.shared_files import SharedObject
from graphscore.limits import list_memory_limits
from graphscore.scoring.divergence.paging import Paging
from graphscore.scoring.divergence.pairs import BandRunner, BandSums, ModelBatch, PairSet

_MAX_ATTEMPTS = 4
_TASKS_PER_THREAD = 2
"""Low, because each task costs milliseconds of scheduler time in every pass."""
_MAX_TASK_BYTES = 2**24
"""The approximate size of one task's sums, above which it gets fewer bands."""
_POINT_MEMORY_FRACTION = 0.2
"""The fraction of a worker's memory for points and distances."""


def _sum_on_worker(
    shared_pairs: SharedObject[PairSet],
    handshake: Handshake,
    bands: tuple[int, ...],
    wrapped_batch: list[ModelBatch],
) -> list[BandSums]:
    handshake.verify()  # workers may join after the score has started
    worker = get_worker()
    limits = [limit.total_bytes for limit in list_memory_limits()]
    memory = min(worker.memory_manager.memory_limit or limits[0], *limits)
    pairs, release_pages = shared_pairs.load()
    paging = Paging(int(_POINT_MEMORY_FRACTION * memory / worker.state.nthreads), release_pages)
    return [pairs.sum_band(band, wrapped_batch[0], paging=paging) for band in bands]


class DaskCluster:
    """The `DistributedBackend` for a Dask client."""

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client):
            raise ParameterError(f"client must be a Dask Client, got {type(client).__name__}")
        self._client: Any = client

    def wait_for_threads(self) -> int:
        """Wait until there is a worker, and return the total thread count."""
        with ClusterMonitor(self._client) as monitor:
            ClusterExecutor(self._client, monitor).verify_workers(Handshake.create(None))
            return _wait_for_threads(self._client, monitor)

    @contextmanager
    def open_runner(self, pairs: PairSet) -> Iterator[BandRunner]:
        """Share `pairs` with the workers, and release them on exit."""
        with ClusterMonitor(self._client) as monitor, SharedObject.create(pairs) as shared_pairs:
            try:
                yield _ClusterRunner(self._client, monitor, shared_pairs, len(pairs.bands))
            finally:
                ClusterExecutor(self._client, monitor).close([], shared_pairs.delete_copy)


class _ClusterRunner:
    """The `BandRunner` of a cluster. If a worker is lost, it resubmits the remaining bands."""

    def __init__(
        self, client: Any, monitor: ClusterMonitor, pairs: SharedObject[PairSet], band_count: int
    ) -> None:
        self._client, self._monitor = client, monitor
        self._pairs, self._band_count = pairs, band_count
        self._executor, self._handshake = ClusterExecutor(client, monitor), Handshake.create(None)
        self._is_distributed = False

    def __call__(self, batch: ModelBatch) -> Iterator[BandSums]:
        """Yield each band's sums in order."""
        next_band = failure_count = 0
        while failure_count < _MAX_ATTEMPTS:
            with suppress(TaskLostError):
                thread_count = _wait_for_threads(self._client, self._monitor, failure_count > 0)
                if failure_count or not self._is_distributed:
                    self._executor.verify_workers(self._handshake)
                    self._pairs = self._pairs.distribute(self._client, self._monitor)
                    self._is_distributed = True
                for sums in self._sum_bands(batch, next_band, _TASKS_PER_THREAD * thread_count):
                    next_band, failure_count = next_band + 1, 0
                    yield sums
                return
            failure_count += 1
        raise ClusterError(f"the cluster lost a worker in all {_MAX_ATTEMPTS} attempts at one pass")

    def _sum_bands(self, batch: ModelBatch, first_band: int, task_count: int) -> Iterator[BandSums]:
        """Keep `task_count` tasks pending, which bounds the results that the workers hold."""
        client, call = self._client, self._monitor.call
        bands = range(first_band, self._band_count)
        max_size = max(1, _MAX_TASK_BYTES // batch.node_weights[:, 0].nbytes)
        parts = itertools.batched(bands, min(-(-len(bands) // task_count), max_size), strict=False)
        # Wrap the batch in a list, because Dask would scatter a tuple's items separately.
        (scattered,) = call(client.scatter, [[batch]], broadcast=True, hash=False)
        task = functools.partial(_sum_on_worker, self._pairs, self._handshake)
        unsubmitted = (call(client.submit, task, part, scattered, pure=False) for part in parts)
        futures = deque(itertools.islice(unsubmitted, task_count))
        while futures:
            results = self._executor.get_result(futures.popleft())
            futures.extend(itertools.islice(unsubmitted, 1))
            yield from results


def _wait_for_threads(client: Any, monitor: ClusterMonitor, refresh: bool = False) -> int:
    executor = ClusterExecutor(client, monitor)
    while refresh or not monitor.thread_count:
        with suppress(TaskLostError):
            # An adaptive cluster starts a worker only for a task.
            executor.get_result(monitor.call(client.submit, int, pure=False))
            break
        monitor.check()
    return executor.count_slots()
