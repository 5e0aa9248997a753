"""One exact score on one and on two single-threaded worker processes."""

from collections.abc import Iterator
from functools import partial

import graphscore as gs
from experiments.benchmarks.harness import BenchmarkContext, Measurement, time_call
from graphscore.grid.clusters import local_client


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per worker count."""
    graph, warmup_graph = gs.datasets.load("github"), gs.datasets.load("football")
    vectors, communities = gs.embed(graph, "node2vec", dimension=128), gs.ecg(graph)
    score_graph = partial(gs.score, graph, vectors, communities, method="exact", progress=False)
    serial_seconds = None
    for worker_count in 1, 2:
        with local_client(worker_count) as client:
            for _ in range(4):  # Load the kernels on every worker.
                gs.score(warmup_graph, gs.embed(warmup_graph, "hope", dimension=4), client=client)
            seconds, result = time_call(partial(score_graph, client=client), 1)
        case = f"exact score, GitHub, d = 128, workers={worker_count}"
        peer, details = "one worker" if serial_seconds else "", f"divergence {result.divergence!r}"
        yield Measurement(case, seconds, peer, serial_seconds, details=details)
        serial_seconds = seconds
