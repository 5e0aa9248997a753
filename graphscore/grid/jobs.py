"""The work that `JobScheduler` distributes, and how a worker executes it."""

import functools
import pickle
import sys
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import dask.config

from graphscore.errors import StoreError
from graphscore.grid.errors import TaskLostError
from graphscore.grid.handshake import Handshake
from graphscore.grid.memory import MemoryBudget
from graphscore.grid.shared_contexts import SharedContext, share_context
from graphscore.grid.subprocess_pool import call_in_subprocess, stop_subprocesses
from graphscore.limits import process_memory_limits, translate_memory_errors


class JobProfile(NamedTuple):
    """What a job needs, as estimated before it runs."""

    description: str
    seconds: float
    gil_seconds: float
    """The part of `seconds` during which it holds the GIL."""
    required_bytes: float
    peak_bytes: float
    """At least `required_bytes`: it includes the caches that a job uses only if memory allows."""
    context_bytes: float
    is_thread_safe: bool
    """False if it may crash its process or depend on global state."""
    code: object
    """An object whose pickle refers to all the users' code that the job runs."""


@dataclass(frozen=True)
class JobGroup[Job]:
    """Jobs that share one context, such as the cells of one graph."""

    key: Hashable
    """Equal for groups whose contexts are interchangeable."""
    prepare: Callable[[int], object]
    """Builds the context, given a thread count. It is pickled and called on a worker."""
    jobs: list[Job]
    get_profile: Callable[[Job], JobProfile]


@dataclass(frozen=True, slots=True)
class JobRequest:
    """A job as a worker receives it."""

    job: Any
    """Pickled for a remote worker, so that only a verified worker imports the users' modules."""
    description: str
    required_bytes: float
    peak_bytes: float
    threads: int = 1


class Workload[Job, Result](Protocol):
    """The picklable functions that workers apply to jobs."""

    def run_job(self, job: Job, context: Any, threads: int) -> Result:
        """Return the job's result, which must not depend on `threads`."""

    def record_failure(self, job: Job, error: BaseException) -> Result:
        """Return the result of a job that failed with `error`."""

    def release_resources(self) -> None:
        """Free what the run has cached in this process."""


class AdmissionPolicy[Job](Protocol):
    """Decides which jobs still start, for example before a deadline."""

    def is_exhausted(self) -> bool:
        """Return whether the run should stop without waiting for the running jobs."""

    def should_admit(self, job: Job, others_running: bool) -> bool:
        """Return whether `job` may start now. A rejected job is dropped."""


@dataclass(frozen=True)
class JobRunner[Job, Result]:
    """Executes a workload on a worker."""

    workload: Workload[Job, Result]
    memory: MemoryBudget
    timeout: float | None
    use_subprocess: bool
    """A subprocess can be killed at the timeout, and its crash affects no other job."""
    handshake: Handshake | None = None
    """None on threads of the client."""

    def prepare_context(self, prepare: Callable[[int], object], threads: int) -> object:
        """Return the context of a group."""
        self._verify_worker()
        with translate_memory_errors("preparing the graph"):
            context = self._call(None, prepare, threads)
        return context if self.handshake is None else share_context(context)

    def run_job(self, request: JobRequest, context: object) -> Result:
        """Return the job's result. Only a store error or the loss of the context is raised."""
        self._verify_worker()
        job = request.job if self.handshake is None else pickle.loads(request.job)
        sizes = request.required_bytes, request.peak_bytes
        try:
            with (
                self._open_context(context) as opened_context,
                self.memory.reserve(request.description, *sizes, self.workload.release_resources),
                translate_memory_errors(request.description),
            ):
                arguments = job, opened_context, request.threads
                return self._call(self.timeout, self.workload.run_job, *arguments)
        except StoreError, TaskLostError, KeyboardInterrupt:
            raise
        except BaseException as error:  # a user's function may call sys.exit
            return self.workload.record_failure(job, error)

    def clean_up(self) -> None:
        """Stop the run's subprocesses and free its caches."""
        self.memory.close()
        stop_subprocesses(self.memory.run_id)
        self.workload.release_resources()

    def _verify_worker(self) -> None:
        if self.handshake is not None:
            self.handshake.verify()  # workers may join after the run has started
            _register_dask_memory_limit()

    def _open_context(self, context: object) -> AbstractContextManager[object]:
        if isinstance(context, SharedContext):
            return context.open(self.memory.get_directory(), self.use_subprocess)
        return nullcontext(context)

    def _call[Value](
        self, timeout: float | None, function: Callable[..., Value], *arguments: object
    ) -> Value:
        if self.use_subprocess:
            return call_in_subprocess(self.memory.run_id, timeout, function, *arguments)
        return function(*arguments)


@functools.cache
def _register_dask_memory_limit() -> None:
    """Make memory checks see the size at which the nanny would kill this worker."""
    with suppress(ValueError, KeyError):  # not on a Dask worker
        worker = sys.modules["distributed"].get_worker()
        fraction = dask.config.get("distributed.worker.memory.terminate")
        if worker.nanny and fraction and (limit := worker.memory_manager.memory_limit):
            source = f"{fraction:.0%} of the Dask worker's --memory-limit"
            process_memory_limits[source] = int(fraction * limit)
