"""Admission against one memory budget per machine."""

import os
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import graphscore as gs
from graphscore.errors import LimitError
from graphscore.grid.memory import MemoryBudget
from graphscore.limits import MemoryLimit, check_memory
from graphscore.store.artifacts import TimedVectors
from graphscore.studies import vectors
from tests.study_helpers import create_study, smooth

GIGABYTE = 10**9
RESERVING_PROGRAM = """
import sys
from graphscore.grid.memory import MemoryBudget
with MemoryBudget(sys.argv[1]).reserve("job", 0, 8e9):
    print(flush=True)
    input()
"""


@pytest.fixture
def budget(monkeypatch):
    """Leaves 2.5 GB beside this process and its children."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    used_bytes = sum(process.memory_info().rss for process in processes)
    monkeypatch.setenv("GRAPHSCORE_MEMORY", str(used_bytes + int(2.5 * GIGABYTE)))
    budget = MemoryBudget(uuid.uuid4().hex)
    yield budget
    budget.close()


@pytest.mark.parametrize(("gigabytes", "expected_concurrency"), [(1, 2), (2, 1)])
def test_cells_run_concurrently_only_within_the_budget(
    budget, edges_path, gigabytes, expected_concurrency
):
    log_path = edges_path.with_name("intervals.txt")

    class Large(gs.Embedder):
        name = "large"

        def estimate_bytes(self, n_nodes, n_edges, dimension):
            return gigabytes * GIGABYTE

        def train(self, graph, dimension, seed, threads):
            start = time.monotonic()
            time.sleep(0.7)
            with log_path.open("a") as log:
                log.write(f"{start} {time.monotonic()}\n")
            return smooth(graph, dimension, seed)

    results = gs.run_study(create_study(edges_path, [Large()], repeats=3), workers=3)
    assert (results.status == "ok").all()
    intervals = np.loadtxt(log_path)
    counts = [sum(start <= instant < end for start, end in intervals) for instant, _ in intervals]
    assert max(counts) == expected_concurrency


def test_an_oversized_cell_fails_alone_with_its_estimate(budget, edges_path):
    class Oversized(gs.Embedder):
        name = "oversized"

        def estimate_bytes(self, n_nodes, n_edges, dimension):
            return 900 * GIGABYTE

        def train(self, graph, dimension, seed, threads):
            raise AssertionError

    def allocate(graph, dimension, seed):
        return np.empty(2**60, np.uint8)

    results = gs.run_study(create_study(edges_path, [Oversized(), allocate, smooth]))
    assert results.status.values.ravel().tolist() == ["failed", "failed", "ok"]
    refusal, exhaustion, _ = results.message.values.ravel()
    assert "needs about 900.0 GB" in refusal and "(GRAPHSCORE_MEMORY)" in refusal
    assert "ran out of memory" in exhaustion and "(GRAPHSCORE_MEMORY)" in exhaustion


def test_a_reservation_blocks_other_processes_until_its_process_dies(budget):
    def reserve(required_bytes):
        with budget.reserve("job", required_bytes, required_bytes):
            pass

    command = [sys.executable, "-c", RESERVING_PROGRAM, budget.run_id]
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder,
    ):
        assert holder.stdout.readline() == b"\n"
        waiting = pool.submit(reserve, GIGABYTE)
        with pytest.raises(TimeoutError):
            waiting.result(timeout=0.5)
        holder.kill()
        waiting.result(timeout=30)
    with pytest.raises(LimitError, match=r"job needs about 900\.0 GB"):
        reserve(900 * GIGABYTE)


def test_a_rerun_retries_the_cells_that_lacked_memory(edges_path, tmp_path, monkeypatch):
    class Large(gs.Embedder):
        name = "large"

        def estimate_bytes(self, n_nodes, n_edges, dimension):
            return GIGABYTE // 10

        def train(self, graph, dimension, seed, threads):
            return smooth(graph, dimension, seed)

    study = create_study(edges_path, [Large()])
    monkeypatch.setenv("GRAPHSCORE_MEMORY", "50MB")
    assert gs.run_study(study, tmp_path / "store").status.item() == "failed"
    monkeypatch.delenv("GRAPHSCORE_MEMORY")
    assert gs.run_study(study, tmp_path / "store").status.item() == "ok"


def test_caches_are_cleared_before_a_refusal(budget, monkeypatch):
    def raise_limit():
        monkeypatch.setenv("GRAPHSCORE_MEMORY", declared)

    declared = os.environ["GRAPHSCORE_MEMORY"]
    monkeypatch.setenv("GRAPHSCORE_MEMORY", "1MB")
    with budget.reserve("job", GIGABYTE, GIGABYTE, raise_limit):
        assert os.environ["GRAPHSCORE_MEMORY"] == declared


def test_the_vector_cache_follows_the_limit(monkeypatch):
    monkeypatch.setattr(vectors, "get_available_memory", lambda: 14_000)
    cache = vectors._VectorCache()
    for key in "abc":
        cache.add(key, TimedVectors(np.zeros(1000, np.uint8), 0, ""))
    assert [key for key in "abc" if cache.get(key)] == ["b", "c"]


def test_a_refusal_names_two_different_sizes():
    with pytest.raises(LimitError, match="1,420 MB of memory, and 1,390 MB is available"):
        check_memory("job", 1.42e9, MemoryLimit(2 * GIGABYTE, 1_390_000_000, "test", True))
