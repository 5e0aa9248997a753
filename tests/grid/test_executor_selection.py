"""The command line's choice between threads and processes."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from graphscore.grid import clusters
from graphscore.grid.executor_selection import ExecutorSelector, LocalWorkers
from graphscore.grid.jobs import JobProfile
from graphscore.limits import MemoryLimit

SHORT_JOB = JobProfile("job", 0.05, 0.03, 1e6, 1e6, 1e6, is_thread_safe=True, code=None)
ABANDONING_PROGRAM = """
import time, click, dask
from graphscore.cli.main import LazyGroup
from graphscore.grid.executors import ThreadExecutor

@click.group(cls=LazyGroup, invoke_without_command=True)
def main():
    executor = ThreadExecutor(1)
    futures = executor.submit([dask.delayed(time.sleep)(600)])
    while not futures[0].running():
        time.sleep(0.01)
    executor.close(futures, lambda: None)
    print("result")
    raise SystemExit(3)

main([])
"""


@pytest.fixture
def count_processes(monkeypatch):
    """Return a function that gives the process count for a batch, or 0 for threads."""
    monkeypatch.setattr(os, "process_cpu_count", lambda: 4)
    monkeypatch.setattr("graphscore.kernels.threads.read_cpu_quota", lambda: None)
    monkeypatch.setattr(clusters, "local_client", lambda count: count)
    monkeypatch.setattr(
        ExecutorSelector, "_open_cluster", lambda _, n: SimpleNamespace(is_remote=True, count=n)
    )
    return lambda selector, profiles, has_time_limit=False: getattr(
        selector.select_executor(profiles, has_time_limit), "count", 0
    )


@pytest.mark.parametrize(
    ("workers", "profiles", "has_time_limit", "expected"),
    [
        (None, [SHORT_JOB] * 20, False, 0),
        (None, [SHORT_JOB._replace(seconds=100)] * 20, False, 0),
        (None, [SHORT_JOB] * 5000, False, 4),
        (None, [SHORT_JOB._replace(is_thread_safe=False)], False, 4),
        (None, [SHORT_JOB], True, 4),
        (3, [SHORT_JOB], False, 3),
        (3, [SHORT_JOB._replace(required_bytes=1e15)], False, 1),
    ],
)
def test_selection(count_processes, workers, profiles, has_time_limit, expected):
    selector = ExecutorSelector(LocalWorkers(workers), None)
    assert count_processes(selector, profiles, has_time_limit) == expected


def test_many_small_batches_eventually_start_processes(count_processes):
    selector = ExecutorSelector(LocalWorkers(), None)
    counts = [count_processes(selector, [SHORT_JOB] * 20) for _ in range(100)]
    assert counts == sorted(counts) and (counts[0], counts[-1]) == (0, 4)


def test_the_command_exits_without_waiting_for_a_running_thread():
    command = [sys.executable, "-c", ABANDONING_PROGRAM]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (3, "result\n")


@pytest.mark.skipif(sys.platform != "linux", reason="workers share a context only on Linux")
@pytest.mark.parametrize(("context_count", "expected"), [(1, 4), (4, 1)])
def test_a_shared_context_counts_once(count_processes, monkeypatch, context_count, expected):
    limits = [MemoryLimit(4 * 10**9, 4 * 10**9, "test", is_shared=True)]
    monkeypatch.setattr("graphscore.grid.executor_selection.list_memory_limits", lambda: limits)
    selector, profile = (
        ExecutorSelector(LocalWorkers(4), None),
        SHORT_JOB._replace(context_bytes=2e9),
    )
    assert selector.select_executor([profile], False, context_count).count == expected
