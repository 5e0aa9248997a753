"""Executors of Dask tasks: threads of this process, or a cluster."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakSet

from dask.delayed import Delayed
from dask.local import get_sync

from graphscore.errors import GraphscoreError
from graphscore.grid.errors import WORKER_DEATH, ClusterError, TaskLostError
from graphscore.grid.handshake import Handshake, WorkerError
from graphscore.grid.liveness import POLL_SECONDS, ClusterMonitor

if TYPE_CHECKING:
    from distributed import Client

type Future = Any
"""A future of `concurrent.futures` or of `distributed`."""

_MAX_SUBMIT_FAILURES = 256
"""Above the number of submissions between two retries of `JobScheduler`."""

_abandoned_futures: WeakSet[Future] = WeakSet()


class Executor(Protocol):
    """Runs delayed tasks and returns futures. Methods raise `TaskLostError` to request a retry."""

    is_remote: bool
    """Whether tasks run in other processes."""

    def count_slots(self) -> int:
        """Return how many tasks can run at once."""

    def check_health(self) -> None:
        """Raise `ClusterError` if the submitted tasks can no longer finish."""

    def verify_workers(self, handshake: Handshake) -> None:
        """Raise `WorkerError` unless every current worker passes `handshake`."""

    def warm_up(self, tasks: list[Delayed]) -> None:
        """Start tasks that compile kernels, if running them ahead saves time."""

    def submit(self, tasks: list[Delayed]) -> list[Future]:
        """Start the tasks."""

    def get_reference(self, future: Future) -> object:
        """Return a finished task's result in the form in which other tasks receive it."""

    def get_result(self, future: Future) -> Any:
        """Return a finished task's result, or raise its exception."""

    def gather(self, futures: list[Future]) -> dict[Future, Any]:
        """Return those results of finished tasks that one request can fetch."""

    def close(self, pending: list[Future], cleanup: Callable[[], None]) -> None:
        """Cancel `pending`, and call `cleanup` in every process that ran tasks."""


class ThreadExecutor(Executor):
    """Runs tasks on threads. Kernels release the GIL, and threads need no main guard or port."""

    is_remote = False

    def __init__(self, thread_count: int) -> None:
        self._thread_count = thread_count
        self._pool = ThreadPoolExecutor(thread_count, "graphscore")

    def count_slots(self) -> int:
        """Return the number of threads."""
        return self._thread_count

    def check_health(self) -> None:
        """Do nothing, since threads cannot be lost."""

    def verify_workers(self, handshake: Handshake) -> None:
        """Do nothing, since the workers are this process."""

    def warm_up(self, tasks: list[Delayed]) -> None:
        """Do nothing, since threads share their kernels and compile one at a time."""

    def submit(self, tasks: list[Delayed]) -> list[Future]:
        """Start the tasks."""
        # Unlike the name "sync", the function does not make Dask import `distributed`.
        return [self._pool.submit(task.compute, scheduler=get_sync) for task in tasks]

    def get_reference(self, future: Future) -> object:
        """Return the result itself."""
        return future.result()

    def get_result(self, future: Future) -> Any:
        """Return the result."""
        return future.result()

    def gather(self, futures: list[Future]) -> dict[Future, Any]:
        """Return nothing, since `get_result` needs no request."""
        return {}

    def close(self, pending: list[Future], cleanup: Callable[[], None]) -> None:
        """Cancel the tasks that have not started, without waiting for the others."""
        self._pool.shutdown(wait=False, cancel_futures=True)
        _abandoned_futures.update(pending)
        cleanup()


def has_abandoned_threads() -> bool:
    """Return whether a closed executor still runs a task, which would delay the process's exit."""
    return any(future.running() for future in _abandoned_futures)


class ClusterExecutor(Executor):
    """Runs tasks on the workers of a Dask client, under the liveness rule of `monitor`."""

    is_remote = True

    def __init__(self, client: Client, monitor: ClusterMonitor) -> None:
        self._client: Any = client
        self._monitor = monitor
        self._warmup_futures: list[Future] = []
        self._submit_failure_count = 0

    def count_slots(self) -> int:
        """Return the number of worker threads, and at least 1."""
        return max(1, self._monitor.thread_count)

    def check_health(self) -> None:
        """Raise `ClusterError` if the cluster is lost."""
        self._monitor.check()

    def verify_workers(self, handshake: Handshake) -> None:
        """Reject incompatible workers. Tasks repeat the check on the workers that it misses."""
        from graphscore.grid.tls import isolate_tls_failures

        call = self._monitor.call
        try:
            with suppress(TaskLostError):
                call(isolate_tls_failures, self._client)
                outcomes = call(self._client.run, handshake.verify, on_error="return")
                for outcome in outcomes.values():
                    if isinstance(outcome, GraphscoreError | ImportError | AttributeError):
                        raise outcome
        except GraphscoreError:
            raise
        except (ImportError, AttributeError, TypeError) as error:
            raise WorkerError(
                f"a worker does not have graphscore {handshake.build_id} ({error}); "
                "install it on the scheduler and on every worker"
            ) from None

    def warm_up(self, tasks: list[Delayed]) -> None:
        """Distribute the compilation, which every worker would otherwise repeat in full."""
        if tasks and self.count_slots() > 1:
            with suppress(TaskLostError):
                self._warmup_futures += self.submit(tasks)

    def submit(self, tasks: list[Delayed]) -> list[Future]:
        """Start the tasks."""
        self._wait_for_reconnection()
        try:
            futures = self._monitor.call(self._client.compute, tasks, optimize_graph=False)
        except TaskLostError as error:
            self._submit_failure_count += 1
            if self._submit_failure_count < _MAX_SUBMIT_FAILURES:
                raise
            raise ClusterError(str(error)) from None
        self._submit_failure_count = 0
        return futures

    def get_reference(self, future: Future) -> object:
        """Return the future, so that its result stays on the workers."""
        self._raise_if_failed(future)
        return future

    def get_result(self, future: Future) -> Any:
        """Fetch the result. If it was lost with its worker, wait until Dask has recomputed it."""
        from distributed import KilledWorker

        self._raise_if_failed(future)
        try:
            return self._monitor.call(future.result)
        except KilledWorker as error:
            raise _translate_task_error(error) from None

    def gather(self, futures: list[Future]) -> dict[Future, Any]:
        """Fetch all results in one round trip; return none if one was lost meanwhile."""
        finished = [future for future in futures if future.status == "finished"]
        with suppress(TaskLostError):
            results = self._monitor.call(self._client.gather, finished, errors="skip")
            if len(results) == len(finished):
                return dict(zip(finished, results, strict=True))
        return {}

    def close(self, pending: list[Future], cleanup: Callable[..., None]) -> None:
        """Cancel the tasks, and clean up on the workers that respond within a second."""
        client, futures = self._client, [*pending, *self._warmup_futures]

        async def cancel_and_clean_up() -> None:
            await client.cancel(futures)
            await client.run(cleanup, on_error="ignore")

        # If the cluster itself has failed, the earlier error is the one to report.
        with suppress(Exception):
            client.sync(cancel_and_clean_up, callback_timeout=1)

    def _wait_for_reconnection(self) -> None:
        while self._client.status != "running":
            self._monitor.check()
            time.sleep(POLL_SECONDS)

    def _raise_if_failed(self, future: Future) -> None:
        if future.status == "cancelled":
            raise TaskLostError("the scheduler cancelled it, or the connection was lost")
        if future.status == "error" and (error := self._monitor.call(future.exception)):
            raise _translate_task_error(error)


def _translate_task_error(error: BaseException) -> BaseException:
    from distributed import KilledWorker

    if isinstance(error, KilledWorker):
        return TaskLostError(WORKER_DEATH, error.allowed_failures + 1)
    return error
