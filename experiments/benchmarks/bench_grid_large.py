"""Scheduling overhead per cell, the time to resume a study, and the speedup from two workers."""

import sys
import time
from collections.abc import Iterator

import numpy as np
import psutil

import graphscore as gs
from experiments.benchmarks.harness import (
    GRAPHSCORE_COMMAND,
    BenchmarkContext,
    Measurement,
    measure_process,
)
from graphscore.grid.clusters import local_client

_WORKER_COUNT = 2
_GRAPH_COUNT = 100


def embed_as_zeros(graph: gs.Graph, dimension: int, seed: int) -> np.ndarray:
    """Return zero vectors, which receive the baseline score without a model fit."""
    return np.zeros((graph.n_nodes, dimension))


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield the times of studies with trivial cells, then of a study with real ones."""
    directory = context.work_directory
    for repeats, stores_vectors in (900, False), (20, True):
        study = {
            "graphs": {"abcd": {"n": 60, "samples": _GRAPH_COUNT}},
            "embeddings": {
                "algorithms": embed_as_zeros,
                "dimensions": 2,
                "repeats": repeats,
                "keep": stores_vectors,
            },
        }
        store_path, cell_count = directory / f"keep-{stores_vectors}", _GRAPH_COUNT * repeats
        with local_client(_WORKER_COUNT) as client:
            start = time.perf_counter()
            results = gs.run_study(study, store_path, client, progress=False)
            seconds = time.perf_counter() - start
        assert (results.status == "ok").all()
        yield Measurement(
            f"{cell_count:,} trivial cells on two workers, keep={stores_vectors}",
            seconds,
            megabytes=psutil.Process().memory_info().rss / 1e6,
            details=f"{1000 * seconds / cell_count:.1f} ms of wall time per cell",
        )
        if not stores_vectors:
            start = time.perf_counter()
            gs.run_study(study, store_path)
            yield Measurement("resuming the completed study", time.perf_counter() - start)
            script = f"import graphscore as gs; gs.open_results({str(store_path)!r})"
            seconds, megabytes, _ = measure_process([sys.executable, "-c", script])
            yield Measurement("`open_results`, including startup", seconds, megabytes=megabytes)

    study_path = directory / "study.toml"
    study_path.write_text(
        "[graphs.abcd]\nxi = [0.2, 0.4]\n[embeddings]\n"
        'algorithms = ["node2vec", "verse", "hope"]\ndimensions = [32, 128]\nrepeats = 4\n'
    )
    command = [*GRAPHSCORE_COMMAND, "run", study_path]
    serial_seconds, parallel_seconds = (
        measure_process([*command, "--store", directory / str(workers), "--workers", workers])[0]
        for workers in (1, _WORKER_COUNT)
    )
    case = "`graphscore run`, 48 cells on ABCD, two workers"
    yield Measurement(case, parallel_seconds, "one worker", serial_seconds)
