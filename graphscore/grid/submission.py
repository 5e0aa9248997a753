"""Submits jobs to an executor as Dask bags, and yields each result as it arrives."""

import itertools
import pickle
import queue
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet

import cloudpickle
import dask.bag
from dask.delayed import Delayed, delayed

from graphscore.errors import GraphscoreError, LimitError, StoreError
from graphscore.grid.errors import ClusterError, TaskLostError
from graphscore.grid.executor_selection import ExecutorSelector
from graphscore.grid.executors import Executor, Future
from graphscore.grid.handshake import Handshake
from graphscore.grid.jobs import AdmissionPolicy, JobGroup, JobRequest, JobRunner, Workload
from graphscore.grid.liveness import POLL_SECONDS
from graphscore.grid.memory import MemoryBudget
from graphscore.limits import check_memory
from graphscore.logging_utils import logger

if TYPE_CHECKING:
    from graphscore.store.store import Store

_BATCHING_SECONDS = 0.03
_KERNEL_BYTES, _LARGE_CONTEXT_BYTES = 120_000_000, 2**24
"""Building the first context loads the kernels. A large one is too slow to refuse a job after."""
_MAX_ATTEMPTS = 4
_MAX_CACHED_CONTEXTS = 2
_MIN_SECONDS_FOR_THREADS = 1.0


class _ReadyJob[Job](NamedTuple):
    job: Job
    group: JobGroup[Job]
    context: Delayed


class JobScheduler[Job, Result]:
    """Keeps a bounded window of tasks in flight, so the client's memory does not grow with a study.

    Dask fails every task of a worker that dies. Once a job has been lost with two workers, each
    remaining job runs in a subprocess, so that a crash fails only the job that caused it.

    Contexts and long jobs that are fewer than the local threads share the idle ones.

    If `raise_context_errors`, a group whose context cannot be built ends the run. Otherwise it
    fails its own jobs.
    """

    def __init__(
        self,
        executors: ExecutorSelector,
        workload: Workload[Job, Result],
        store: Store | None,
        timeout: float | None = None,
        admission: AdmissionPolicy[Job] | None = None,
        raise_context_errors: bool = False,
    ) -> None:
        self._executors, self._store, self._admission = executors, store, admission
        self._runner = JobRunner(
            workload, MemoryBudget(uuid.uuid4().hex), timeout, use_subprocess=timeout is not None
        )
        self._raise_context_errors = raise_context_errors
        self._open_executors: list[Executor] = []
        self._running: dict[Future, _ReadyJob[Job] | JobGroup[Job]] = {}
        self._completed: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._contexts: dict[Hashable, Delayed] = {}
        self._context_futures: WeakSet[Future] = WeakSet()
        self._waiting_groups: deque[JobGroup[Job]] = deque()
        self._ready_jobs: deque[_ReadyJob[Job]] = deque()
        self._lost_groups: list[JobGroup[Job]] = []
        self._loss_counts: Counter[int] = Counter()
        self._death_counts: Counter[int] = Counter()
        self._window = 0
        self._threads_per_job = self._threads_per_context = 1

    def run_groups(
        self, groups: list[JobGroup[Job]], warmup_functions: Sequence[Callable[[], None]] = ()
    ) -> Iterator[tuple[Job, Result] | None]:
        """Yield each job with its result, and None at intervals while no result arrives.

        `warmup_functions` compile kernels, and run ahead of the jobs if that saves time.
        """
        groups = yield from self._reject_oversized_jobs(groups)
        if not groups:
            return
        self._select_executor(groups)
        if self._executor.is_remote:
            payloads = map(cloudpickle.dumps, warmup_functions)
            handshake = _as_opaque(self._runner.handshake)
            self._executor.warm_up([delayed(_call_pickled)(item, handshake) for item in payloads])
        else:
            job_count = sum(len(group.jobs) for group in groups)
            self._threads_per_job = max(1, self._executor.count_slots() // job_count)
            self._threads_per_context = max(1, self._executor.count_slots() // len(groups))
        self._waiting_groups.extend(groups)
        self._loss_counts.clear()
        self._death_counts.clear()
        self._window = self._compute_window()
        while not (self._admission and self._admission.is_exhausted()):
            if self._lost_groups and not self._running:
                self._requeue_after_worker_loss()
            if not self._lost_groups:
                self._submit_pending()
            if not self._running and not self._lost_groups:
                return
            try:
                futures = [self._completed.get(timeout=POLL_SECONDS)]
            except queue.Empty:
                self._executor.check_health()
                yield None
                continue
            is_busy = len(self._running) > self._window // 4
            if is_busy and self._admission is None and self._executor.is_remote:
                time.sleep(_BATCHING_SECONDS)
            futures += [self._completed.get() for _ in range(self._completed.qsize())]
            results = self._executor.gather(
                [future for future in futures if isinstance(self._running[future], _ReadyJob)]
            )
            for future in futures:
                yield from self._collect(future, self._running.pop(future), results.get(future))

    def close(self) -> None:
        """Cancel the running tasks and release the workers' resources."""
        try:
            if self._open_executors:
                futures = [*self._running, *self._context_futures]
                self._executor.close(futures, self._runner.clean_up)
            for executor in self._open_executors[:-1]:
                executor.close([], self._runner.clean_up)
        finally:
            self._executors.close()
            self._runner.memory.close()

    @property
    def _executor(self) -> Executor:
        return self._open_executors[-1]

    def _reject_oversized_jobs(
        self, groups: list[JobGroup[Job]]
    ) -> Generator[tuple[Job, Result], None, list[JobGroup[Job]]]:
        """Fail the jobs that cannot fit, before any worker or context costs time."""
        if (limit := self._executors.get_memory_limit()) is None:
            return groups
        remaining = []
        for group in groups:
            jobs = []
            for job in group.jobs:
                profile = group.get_profile(job)
                context_bytes = 0 if group.key in self._contexts else profile.context_bytes
                required_bytes = profile.required_bytes + context_bytes
                if context_bytes > _LARGE_CONTEXT_BYTES and not self._open_executors:
                    required_bytes += _KERNEL_BYTES
                if required_bytes > limit.available_bytes and self._open_executors:
                    self._runner.workload.release_resources()
                    limit = self._executors.get_memory_limit() or limit
                try:
                    check_memory(profile.description, required_bytes, limit)
                    jobs.append(job)
                except LimitError as error:
                    yield job, self._runner.workload.record_failure(job, error)
            if jobs:
                remaining.append(replace(group, jobs=jobs))
        return remaining

    def _select_executor(self, groups: list[JobGroup[Job]]) -> None:
        profiles = [group.get_profile(job) for group in groups for job in group.jobs]
        has_time_limit = self._runner.timeout is not None
        executor = self._executors.select_executor(profiles, has_time_limit, len(groups))
        if executor not in self._open_executors:
            self._open_executors.append(executor)
            self._contexts.clear()
        if executor.is_remote:
            handshake = self._runner.handshake or Handshake.create(self._store)
            handshake = handshake.add_requirements({id(p.code): p.code for p in profiles}.values())
            if handshake != self._runner.handshake:
                executor.verify_workers(handshake)
                self._runner = replace(self._runner, handshake=handshake)

    def _compute_window(self) -> int:
        """Return enough tasks to batch; under an admission policy, none may wait in a queue."""
        slot_count = self._executor.count_slots()
        return slot_count if self._admission else max(128, 4 * slot_count)

    def _requeue_after_worker_loss(self) -> None:
        logger.warning("tasks were lost with a worker or the scheduler; running them again")
        if max(self._death_counts.values(), default=0) > 1:
            self._runner = replace(self._runner, use_subprocess=True)
        if self._runner.handshake is not None:  # a restarted scheduler has no TLS plug-in
            self._executor.verify_workers(self._runner.handshake)
        self._contexts.clear()
        groups: dict[Hashable, JobGroup[Job]] = {}
        for group in [*self._lost_groups, *map(_as_group, self._ready_jobs)]:
            groups.setdefault(group.key, replace(group, jobs=[])).jobs.extend(group.jobs)
        self._waiting_groups.extendleft(reversed(groups.values()))
        self._lost_groups.clear()
        self._ready_jobs.clear()

    def _submit_pending(self) -> None:
        if len(self._running) > (self._window - 1 if self._admission else self._window // 2):
            return
        self._submit_contexts()
        batch: list[_ReadyJob[Job]] = []
        while self._ready_jobs and len(self._running) + len(batch) < self._window:
            entry, others_running = self._ready_jobs.popleft(), bool(self._running or batch)
            if self._admission is None or self._admission.should_admit(entry.job, others_running):
                batch.append(entry)
        for _, same_group in itertools.groupby(batch, lambda entry: entry.group.key):
            entries = list(same_group)
            bag = dask.bag.from_sequence(map(self._create_request, entries), partition_size=1)
            mapped = bag.map(_run_job, entries[0].context, _as_opaque(self._runner))
            self._start_tasks(mapped.to_delayed(), list(entries))
        if batch:
            self._window = self._compute_window()
        elif self._waiting_groups and not self._running and not self._lost_groups:
            self._submit_pending()

    def _create_request(self, entry: _ReadyJob[Job]) -> JobRequest:
        profile = entry.group.get_profile(entry.job)
        job = cloudpickle.dumps(entry.job) if self._executor.is_remote else entry.job
        is_threaded = not self._executor.is_remote and profile.seconds >= _MIN_SECONDS_FOR_THREADS
        sizes = profile.required_bytes, profile.peak_bytes
        return JobRequest(
            job, profile.description, *sizes, self._threads_per_job if is_threaded else 1
        )

    def _submit_contexts(self) -> None:
        groups = (entry for entry in self._running.values() if isinstance(entry, JobGroup))
        awaiting_context = sum(len(group.jobs) for group in groups)
        while self._waiting_groups and len(self._ready_jobs) + awaiting_context < self._window:
            group = self._waiting_groups.popleft()
            if group.key in self._contexts:
                self._mark_ready(group, self._contexts.pop(group.key))
                continue
            threads = 1 if self._executor.is_remote else self._threads_per_context
            arguments = _as_opaque(self._runner), _as_opaque(group.prepare), threads
            self._start_tasks([delayed(JobRunner.prepare_context)(*arguments)], [group])
            awaiting_context += len(group.jobs)

    def _mark_ready(self, group: JobGroup[Job], context: Delayed) -> None:
        self._ready_jobs.extend(_ReadyJob(job, group, context) for job in group.jobs)
        self._contexts[group.key] = context
        if len(self._contexts) > _MAX_CACHED_CONTEXTS:
            del self._contexts[next(iter(self._contexts))]

    def _start_tasks(
        self, tasks: list[Delayed], entries: list[_ReadyJob[Job] | JobGroup[Job]]
    ) -> None:
        try:
            futures = self._executor.submit(tasks)
        except TaskLostError:
            self._lost_groups += map(_as_group, entries)
            return
        for future, entry in zip(futures, entries, strict=True):
            self._running[future] = entry
            future.add_done_callback(self._completed.put)

    def _collect(
        self, future: Future, entry: _ReadyJob[Job] | JobGroup[Job], partition: Any
    ) -> Iterator[tuple[Job, Result]]:
        group, record_failure = _as_group(entry), self._runner.workload.record_failure
        try:
            if isinstance(entry, _ReadyJob):
                (result,) = partition or self._executor.get_result(future)
                self._loss_counts.clear()
                yield entry.job, result
            else:
                self._context_futures.add(future)
                self._mark_ready(group, _as_opaque(self._executor.get_reference(future)))
        except TaskLostError as error:
            for job in group.jobs:
                self._loss_counts[id(job)] += 1
                self._death_counts[id(job)] += error.death_count
                if self._loss_counts[id(job)] < _MAX_ATTEMPTS:
                    self._lost_groups.append(replace(group, jobs=[job]))
                elif not error.death_count:  # no fault of the job, which therefore stays pending
                    raise ClusterError(f"a task was lost {_MAX_ATTEMPTS} times: {error}") from None
                else:
                    message = f"lost in {_MAX_ATTEMPTS} consecutive attempts: {error}"
                    yield job, record_failure(job, GraphscoreError(message))
        except Exception as error:
            is_fatal = isinstance(error, StoreError | ClusterError)
            if is_fatal or (self._raise_context_errors and entry is group):
                raise
            yield from ((job, record_failure(job, error)) for job in group.jobs)


def _as_group[Job](entry: _ReadyJob[Job] | JobGroup[Job]) -> JobGroup[Job]:
    return entry if isinstance(entry, JobGroup) else replace(entry.group, jobs=[entry.job])


def _call_pickled(payload: bytes, handshake: Handshake) -> None:
    handshake.verify()
    pickle.loads(payload)()


def _run_job[Result](
    request: JobRequest, context: object, runner: JobRunner[Any, Result]
) -> Result:
    return runner.run_job(request, context)


def _as_opaque(value: object) -> Delayed:
    """Wrap a value under a unique name, so that Dask neither hashes nor traverses it."""
    return delayed(value, name=f"argument-{uuid.uuid4().hex}", traverse=False)
