"""The one rule by which studies and scores detect lost workers and a lost cluster.

A worker is lost when it has sent no heartbeat for the worker timeout, and its nanny either reports
that the process is stopped or does not answer. A missing heartbeat alone proves nothing, since a
call that holds the GIL suppresses it. A worker that Dask has paused is lost when it has held tasks
without running any for the worker timeout. The cluster is lost when it has had no usable worker, or
its scheduler has not answered, for the cluster timeout.

The scheduler and the nannies import this module, so it imports no numerical library.
"""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

import dask.config
import psutil
from dask.utils import parse_timedelta

from graphscore.errors import ParameterError
from graphscore.grid.errors import ClusterError, TaskLostError
from graphscore.grid.slurm import count_queued_jobs
from graphscore.logging_utils import logger

if TYPE_CHECKING:
    from distributed import Client

POLL_SECONDS = 0.1
_DEFAULT_TIMEOUTS = {"worker": 30, "cluster": 120}
_NOTICE_SECONDS = 5
_MAX_TICK_SECONDS = 5


def get_timeout(subject: str) -> float:
    """Return the seconds that Dask's configuration gives as `graphscore.SUBJECT-timeout`."""
    key = f"graphscore.{subject}-timeout"
    value = dask.config.get(key, _DEFAULT_TIMEOUTS[subject])
    with suppress(ValueError, KeyError, TypeError, IndexError):
        if 0 < (seconds := parse_timedelta(value)) < math.inf:
            return seconds
    raise ParameterError(f"{key} must be a positive duration such as 30s, got {value!r}")


class Stopwatch:
    """Measures the time during which it is polled, so a suspended process sees no timeout."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start again from zero."""
        self._seconds, self._last_poll = 0.0, time.monotonic()

    def poll(self) -> float:
        """Return the seconds since the reset, excluding long gaps between polls."""
        now = time.monotonic()
        self._seconds += min(now - self._last_poll, _MAX_TICK_SECONDS)
        self._last_poll = now
        return self._seconds


class ClusterMonitor:
    """Applies the rule, on the client's event loop, for the duration of a `with` block."""

    def __init__(self, client: Client) -> None:
        self._client: Any = client
        self._worker_timeout, self._cluster_timeout = get_timeout("worker"), get_timeout("cluster")
        self.thread_count = 0
        """The threads of the usable workers, at the latest poll."""
        self._has_reply = threading.Event()
        self._paused_count = self._queued_count = 0
        self._heartbeats: dict[str, tuple[float, Stopwatch]] = {}
        self._stalls: dict[str, Stopwatch] = {}
        self._probes: dict[str, asyncio.Task[None]] = {}
        self._since_reply, self._since_usable = Stopwatch(), Stopwatch()
        self._is_wait_reported = False

    def __enter__(self) -> Self:
        self.check()
        loop = self._client.loop.asyncio_loop
        self._task = asyncio.run_coroutine_threadsafe(self._poll_forever(), loop)
        try:
            while not self._has_reply.wait(POLL_SECONDS):
                self.check()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception_info: object) -> None:
        with suppress(RuntimeError):  # the loop of a closed client has stopped
            self._task.cancel()

    def check(self) -> None:
        """Raise `ClusterError` if the cluster is lost. Call it at intervals while waiting."""
        timeout = self._cluster_timeout
        setting = "DASK_GRAPHSCORE__CLUSTER_TIMEOUT sets this timeout"
        if self._client.status in {"closing", "closed"}:
            raise ClusterError("the connection to the scheduler is closed")
        if self._since_reply.poll() > timeout:
            raise ClusterError(f"the scheduler has not answered for {timeout:g} s ({setting})")
        if self.thread_count:
            self._since_usable.reset()
            self._is_wait_reported = False
            return
        reason = "has no workers"
        if self._paused_count:
            reason = "has no workers except those paused by Dask's --memory-limit"
        if self._since_usable.poll() > timeout and not self._queued_count:
            raise ClusterError(f"the cluster {reason} after {timeout:g} s ({setting})")
        if self._since_usable.poll() > _NOTICE_SECONDS and not self._is_wait_reported:
            self._is_wait_reported = True
            duration = "while Slurm jobs are queued" if self._queued_count else f"{timeout:g} s"
            logger.warning(f"the cluster {reason}; waiting {duration}")

    def call[Value](self, function: Callable[..., Value], *arguments: Any, **options: Any) -> Value:
        """Call a blocking method of the client, which could otherwise wait indefinitely."""
        outcome: Future[Value] = Future()
        is_finished = threading.Event()

        def run_function() -> None:
            try:
                outcome.set_result(function(*arguments, **options))
            except BaseException as error:
                outcome.set_exception(error)
            is_finished.set()

        threading.Thread(target=run_function, daemon=True).start()
        while not is_finished.wait(POLL_SECONDS):
            self.check()
        try:
            return outcome.result()
        except Exception as error:
            self.check()
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise TaskLostError(f"a request to the cluster failed: {error}") from None
            raise

    async def _poll_forever(self) -> None:
        try:
            while True:
                # The exception type of a broken connection depends on the client's state.
                with suppress(Exception):
                    await asyncio.wait_for(self._poll_workers(), self._cluster_timeout / 2)
                interval = min(2, self._worker_timeout / 5)
                await asyncio.sleep(interval if self.thread_count else 2 * POLL_SECONDS)
        finally:
            for probe in self._probes.values():
                probe.cancel()

    async def _poll_workers(self) -> None:
        workers = (await self._client.scheduler.identity(n_workers=-1))["workers"]
        self._since_reply.reset()
        usable = [worker for worker in workers.values() if not _is_paused_and_idle(worker)]
        self.thread_count = sum(worker["nthreads"] for worker in usable)
        self._paused_count = len(workers) - len(usable)
        self._has_reply.set()
        self._probes = {address: task for address, task in self._probes.items() if not task.done()}
        previous, self._heartbeats = self._heartbeats, {}
        self._stalls = {
            address: self._stalls.get(address, Stopwatch())
            for address, worker in workers.items()
            if _is_stalled(worker)
        }
        for address, stall in self._stalls.items():
            if stall.poll() > self._worker_timeout and address not in self._probes:
                stall.reset()
                self._probes[address] = asyncio.create_task(
                    self._release_paused_worker(address, workers[address])
                )
        for address, worker in workers.items():
            last_seen, silence = previous.get(address, (None, Stopwatch()))
            if last_seen != worker["last_seen"]:
                silence.reset()
            self._heartbeats[address] = worker["last_seen"], silence
            # Without a nanny, only the scheduler's own `worker-ttl` applies.
            is_suspect = worker["nanny"] and silence.poll() > self._worker_timeout
            if is_suspect and address not in self._probes:
                self._probes[address] = asyncio.create_task(self._probe(address, worker))
        had_queued_jobs = self._queued_count > 0
        self._queued_count = 0 if workers else await count_queued_jobs(self._client.cluster)
        if had_queued_jobs and not self._queued_count:
            self._since_usable.reset()

    async def _release_paused_worker(self, address: str, worker: dict[str, Any]) -> None:
        """Free a paused worker's tasks, which Dask reassigns only if they exceed its threads."""
        logger.warning(
            f"the worker {address} was paused by Dask's --memory-limit for "
            f"{self._worker_timeout:g} s; {'restarting' if worker['nanny'] else 'removing'} it"
        )
        with suppress(Exception):
            if worker["nanny"]:
                await self._client.restart_workers([address])
            else:
                await self._client.run_on_scheduler(_remove_worker, address)

    async def _probe(self, address: str, worker: dict[str, Any]) -> None:
        client, timeout = self._client, self._worker_timeout
        is_stopped = None
        with suppress(Exception):
            request = client.run(_kill_worker_if_stopped, workers=[address], nanny=True)
            (is_stopped,) = (await asyncio.wait_for(request, timeout)).values()
        with suppress(Exception):
            if is_stopped:
                logger.warning(f"the worker {address} was stopped for {timeout:g} s; restarting it")
            elif is_stopped is not None:
                await client.run_on_scheduler(_renew_heartbeat, address)
            elif await client.run_on_scheduler(_remove_if_silent, address, worker["last_seen"]):
                logger.warning(f"the worker {address} does not answer; continuing without it")


def _is_paused_and_idle(worker: dict[str, Any]) -> bool:
    task_counts = worker["metrics"].get("task_counts", {})
    return worker["status"] == "paused" and not task_counts.get("executing")


def _is_stalled(worker: dict[str, Any]) -> bool:
    task_counts = worker["metrics"].get("task_counts", {})
    return _is_paused_and_idle(worker) and any(map(task_counts.get, ("waiting", "ready")))


def _kill_worker_if_stopped(dask_worker: Any) -> bool:
    """Run on the nanny, which Dask passes as `dask_worker`. It restarts a killed worker."""
    process = psutil.Process(dask_worker.pid)
    if is_stopped := process.status() == psutil.STATUS_STOPPED:
        process.kill()
    return is_stopped


def _renew_heartbeat(address: str, dask_scheduler: Any) -> None:
    """Keep the scheduler's `worker-ttl` from restarting a worker that holds the GIL."""
    from distributed.metrics import time as get_scheduler_time

    dask_scheduler.workers[address].last_seen = get_scheduler_time()


async def _remove_if_silent(address: str, last_seen: float, dask_scheduler: Any) -> bool:
    if is_silent := dask_scheduler.workers[address].last_seen == last_seen:
        await _remove_worker(address, dask_scheduler)
    return is_silent


async def _remove_worker(address: str, dask_scheduler: Any) -> None:
    await dask_scheduler.remove_worker(address, stimulus_id=f"graphscore-{time.time()}")
