"""Dask clusters with safe defaults: loopback only, or else TLS.

Whoever can reach a Dask scheduler or worker can run code on it.
"""

import asyncio
import getpass
import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import psutil
from dask.utils import parse_bytes
from distributed import Client, LocalCluster, Nanny, Security, Worker
from distributed.core import Status

from graphscore.errors import ParameterError, import_extra
from graphscore.grid.errors import ClusterError
from graphscore.grid.liveness import POLL_SECONDS, get_timeout
from graphscore.grid.slurm import cancel_jobs, replace_ended_jobs, submit_jobs
from graphscore.grid.tls import isolate_tls_failures
from graphscore.kernels.threads import resolve_thread_count
from graphscore.limits import MEMORY_VARIABLE
from graphscore.logging_utils import attach_log_handler

_MAX_START_FAILURES = 3
_LOOPBACK_HTTP = "127.0.0.1:0"
_DASK_CONFIG = {
    # A lost job is rerun in a subprocess, so Dask's own retries would only kill more workers.
    "distributed.scheduler.allowed-failures": 0,
    # It would kill a worker that holds the GIL. `liveness` detects lost workers instead.
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1TB",
}


@contextmanager
def local_client(workers: int | None = None) -> Iterator[Client]:
    """Start one-thread worker processes on loopback. The calling script needs a main guard."""
    # This logger reports closed connections with a traceback, even after the cluster has closed.
    logging.getLogger("distributed.batched").setLevel(logging.WARNING)
    worker_count = resolve_thread_count(workers)
    with (
        dask.config.set(_DASK_CONFIG),
        LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=_LOOPBACK_HTTP,
            scheduler_kwargs={"dashboard": False},
            # Jobs reserve their own memory. Dask's limit would pause a worker indefinitely.
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            preload=[__name__],
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        pool = _NannyPool(cluster, worker_count)
        try:
            cluster.sync(pool.start)
            yield client
        finally:
            cluster.sync(pool.kill)


class _NannyPool:
    """Keeps local workers running. A nanny alone gives up on a worker that fails at start-up."""

    def __init__(self, cluster: LocalCluster, size: int) -> None:
        self._cluster, self._size = cluster, size
        self._start_timeout = get_timeout("cluster") / 2
        self._nannies: dict[int, Nanny] = {}
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Return when each worker has connected or has repeatedly failed to start."""
        self._tasks = [asyncio.create_task(self._supervise(index)) for index in range(self._size)]
        workers = self._cluster.scheduler.workers
        while len(workers) + sum(task.done() for task in self._tasks) < self._size:
            await asyncio.sleep(POLL_SECONDS / 5)
        if not workers:
            raise ClusterError(
                f"the worker processes failed to start in all {_MAX_START_FAILURES} attempts; "
                'a script that starts them needs `if __name__ == "__main__":`'
            )

    async def kill(self) -> None:
        """Kill the workers. They hold no unsaved results, and a shutdown would wait for kernels."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*map(_kill_nanny, self._nannies.values()), return_exceptions=True)

    async def _supervise(self, index: int) -> None:
        failure_count = 0
        while failure_count < _MAX_START_FAILURES:
            options = self._cluster.new_spec["options"]
            nanny = self._nannies[index] = Nanny(self._cluster.scheduler_address, **options)
            failure_count += 1
            watch = asyncio.create_task(self._watch_start(nanny))
            try:
                with suppress(Exception):
                    await nanny
                    if nanny.status == Status.running:
                        failure_count = 0
                        await nanny.finished()
            finally:
                watch.cancel()
            with suppress(Exception):
                await _kill_nanny(nanny)

    async def _watch_start(self, nanny: Nanny) -> None:
        """Kill a worker that hangs before it connects, when the scheduler cannot yet see it."""
        idle_seconds, cpu_seconds = 0, None
        while True:
            await asyncio.sleep(1)
            previous, cpu_seconds = cpu_seconds, None
            if nanny.pid and nanny.process and nanny.process.status == Status.starting:
                with suppress(psutil.Error):
                    cpu_seconds = round(psutil.Process(nanny.pid).cpu_times().user)
            is_idle = cpu_seconds is not None and cpu_seconds == previous
            idle_seconds = idle_seconds + 1 if is_idle else 0
            if idle_seconds > self._start_timeout:
                _kill_worker_process(nanny)


async def _kill_nanny(nanny: Nanny) -> None:
    if nanny.status == Status.running:
        nanny.status = Status.closing_gracefully  # prevents the restart
    _kill_worker_process(nanny)
    await asyncio.wait_for(nanny.close(), 5)


def _kill_worker_process(nanny: Nanny) -> None:
    if nanny.pid is not None:
        with suppress(psutil.Error):
            psutil.Process(nanny.pid).kill()


def dask_setup(worker: Worker) -> None:
    """Configure a local worker process. Dask calls this at start-up."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the client handles Ctrl-C and saves first
    attach_log_handler(logging.WARNING)


@dataclass(frozen=True)
class Address:
    """A running scheduler. TLS files that are not given come from Dask's configuration."""

    scheduler: str
    ca_file: str | None = None
    cert: str | None = None
    key: str | None = None

    @contextmanager
    def connect(self) -> Iterator[Client]:
        """Yield a client of the scheduler."""
        files = {"ca_file": self.ca_file, "client_cert": self.cert, "client_key": self.key}
        tls_options = {f"tls_{name}": path for name, path in files.items() if path}
        if tls_options and not self.scheduler.startswith("tls://"):
            raise ParameterError(
                f"TLS files need an address that starts with tls://, got {self.scheduler}"
            )
        try:
            client = Client(self.scheduler, security=Security(**tls_options), set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise ClusterError(f"cannot reach the scheduler {self.scheduler}: {error}") from None
        try:
            yield client
        finally:
            with suppress(OSError):  # an unreachable scheduler cannot confirm
                client.close(timeout=5)


@contextmanager
def slurm_client(jobs: int, **options: Any) -> Iterator[Client]:
    """Start Dask workers in Slurm jobs, one process per core, over TLS with temporary keys.

    Parameters
    ----------
    jobs : int
        The number of Slurm jobs. Each that ends is replaced, and all are cancelled when the
        context exits.
    **options
        Arguments of dask-jobqueue's `SLURMCluster`, which override `jobqueue.yaml`.

    Yields
    ------
    distributed.Client
        A client to pass as `client=`.
    """
    jobqueue = import_extra("dask_jobqueue", "slurm")
    import_extra("cryptography", "slurm")
    cores = options.get("cores") or dask.config.get("jobqueue.slurm.cores", None)
    memory = options.get("memory") or dask.config.get("jobqueue.slurm.memory", None)
    if not cores or not memory:
        raise ParameterError(
            "set each Slurm job's `cores` and `memory`, as in deploy/jobqueue.yaml"
        )
    # The compute nodes must be able to read the keys, and other users must not.
    shared_directory = options.pop("shared_temp_directory", None) or dask.config.get(
        "jobqueue.slurm.shared-temp-directory", None
    )
    shared_directory = Path(os.path.expandvars(shared_directory or "~")).expanduser()
    key_directory = shared_directory / f".graphscore-keys-{getpass.getuser()}"
    try:
        key_directory.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise ParameterError(
            f"cannot write to the shared-temp-directory {shared_directory}: {error.strerror}"
        ) from None
    scheduler = dask.config.get("jobqueue.slurm.scheduler-options", None) or {}
    scheduler = {**scheduler, **options.pop("scheduler_options", {})}
    worker_arguments = options.pop(
        "worker_extra_args", dask.config.get("jobqueue.slurm.worker-extra-args", [])
    )
    prologue = options.pop(
        "job_script_prologue", dask.config.get("jobqueue.slurm.job-script-prologue", None)
    )
    # The job's workers share one budget. Dask's limit per worker would pause them indefinitely.
    budget = f"export {MEMORY_VARIABLE}={parse_bytes(memory)}"
    start_timeout = get_timeout("cluster") / 2
    worker_defaults = ["--dashboard-address", _LOOPBACK_HTTP, "--memory-limit", "0"]
    with (
        dask.config.set(_DASK_CONFIG),
        jobqueue.SLURMCluster(
            **{"processes": cores, "security": True, **options},
            shared_temp_directory=str(key_directory),
            scheduler_options={"dashboard_address": _LOOPBACK_HTTP, **scheduler},
            worker_extra_args=[*worker_defaults, *worker_arguments],
            job_script_prologue=[budget, *(prologue or [])],
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        isolate_tls_failures(client)
        supervisor = None
        try:
            cluster.sync(submit_jobs, cluster, jobs)
            supervisor = asyncio.run_coroutine_threadsafe(
                replace_ended_jobs(cluster, start_timeout), cluster.loop.asyncio_loop
            )
            yield client
        finally:
            if supervisor:
                supervisor.cancel()
            cluster.sync(cancel_jobs, cluster)
