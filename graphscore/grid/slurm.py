"""Tracks the Slurm jobs of a dask-jobqueue cluster, and replaces those that end."""

import asyncio
import getpass
import time
from collections import Counter
from typing import Any

from graphscore.grid.errors import ClusterError
from graphscore.logging_utils import logger

_QUERY_INTERVAL_SECONDS = 10
"""Sites limit the rate of `squeue` calls."""
_MAX_START_FAILURES = 3
_QUEUED_STATES = {"PENDING", "CONFIGURING", "REQUEUED", "SUSPENDED"}

_latest_query: tuple[float, frozenset[str], dict[str, str]] = (0.0, frozenset(), {})


async def count_queued_jobs(cluster: Any) -> int:
    """Return how many Slurm jobs of `cluster` wait to start; 0 for any other kind of cluster."""
    states = await _query_job_states(cluster)
    return sum(state in _QUEUED_STATES for state in states.values())


async def submit_jobs(cluster: Any, job_count: int) -> None:
    """Submit the jobs. Unlike `cluster.scale`, this reports a failure to the caller."""
    for _ in range(job_count):
        cluster.worker_spec.update(cluster.new_worker_spec())
    try:
        await cluster
    except (RuntimeError, OSError) as error:
        raise ClusterError(f"cannot submit a Slurm job: {error}") from None


async def cancel_jobs(cluster: Any) -> None:
    """Cancel the jobs without retiring their workers, which hold no unsaved results."""
    cluster.worker_spec.clear()
    await asyncio.gather(*(_cancel_job(cluster, name) for name in list(cluster.workers)))


async def replace_ended_jobs(cluster: Any, start_timeout: float) -> None:
    """Submit a job for each one that ends, or that runs for `start_timeout` without a worker.

    A job is not replaced after `_MAX_START_FAILURES` consecutive ones connected no worker.
    """
    failure_counts: Counter[str] = Counter()
    last_progress: dict[str, float] = {}
    while True:
        await asyncio.sleep(min(1, _QUERY_INTERVAL_SECONDS))
        # dask-jobqueue appends `-INDEX` to the names of the workers of a job that has several.
        worker_names = {str(worker.name) for worker in cluster.scheduler.workers.values()}
        connected = worker_names | {name.rpartition("-")[0] for name in worker_names}
        for name in connected & cluster.workers.keys():
            failure_counts[name], last_progress[name] = 0, time.monotonic()
        if connected >= cluster.worker_spec.keys():
            continue
        try:
            states = await _query_job_states(cluster)
            for name, job in list(cluster.workers.items()):
                if name in connected or job.job_id not in states:
                    continue
                if states[job.job_id] in _QUEUED_STATES or name not in last_progress:
                    last_progress[name] = time.monotonic()
                has_ended = states[job.job_id] in {"ENDED", "COMPLETING"}
                if has_ended or time.monotonic() - last_progress[name] > start_timeout:
                    del last_progress[name]
                    await _cancel_job(cluster, name)
                    failure_counts[name] += 1
                    action = "submitting another"
                    if failure_counts[name] >= _MAX_START_FAILURES:
                        action = "its predecessors had none either, so see the jobs' logs"
                        del cluster.worker_spec[name]
                    logger.warning(f"Slurm job {job.job_id} has no workers; {action}")
            # This submits the jobs that `worker_spec` has and `workers` lacks.
            await asyncio.shield(cluster)
        except (RuntimeError, OSError) as error:
            logger.warning(f"a Slurm command failed, and will be retried: {error}")
            await asyncio.sleep(_QUERY_INTERVAL_SECONDS)


async def _cancel_job(cluster: Any, name: str) -> None:
    job = cluster.workers.pop(name, None)
    if job is not None:
        job.status = type(job.status).closed  # Dask asserts this, and dask-jobqueue omits it
        await asyncio.shield(job.close())


async def _query_job_states(cluster: Any) -> dict[str, str]:
    """Return the state of each submitted job by id, which is `ENDED` if Slurm does not list it."""
    global _latest_query
    jobs = getattr(cluster, "workers", {})
    job_ids = frozenset(
        job.job_id
        for job in (jobs.values() if isinstance(jobs, dict) else ())
        if getattr(job, "submit_command", None) == "sbatch" and job.job_id
    )
    if not job_ids:
        return {}
    query_time, queried_ids, states = _latest_query
    if job_ids <= queried_ids and time.monotonic() - query_time < _QUERY_INTERVAL_SECONDS:
        return {job_id: states[job_id] for job_id in job_ids}
    # `--jobs` would fail for an id that Slurm has already purged.
    command = ["squeue", "--noheader", "--all", f"--user={getpass.getuser()}", "--format=%i %T"]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe)
    output, error_output = await process.communicate()
    if process.returncode != 0:
        raise RuntimeError(f"squeue: {error_output.decode(errors='replace').strip()}")
    listed = dict(line.partition(" ")[::2] for line in output.decode().splitlines())
    states = {job_id: listed.get(job_id, "ENDED") for job_id in job_ids}
    _latest_query = time.monotonic(), job_ids, states
    return states
