"""HOPE, LINE, VERSE, Force2Vec and SDNE on the 10k graph at d = 128, on one thread.

Peers: `line`, `force2vec` (the AVX-512 build) and SciPy. The authors' VERSE takes minutes, so it
runs in `direct_large`, which also measures quality over five seeds.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.sparse.linalg import svds
from threadpoolctl import threadpool_limits

import graphscore as gs
from experiments.benchmarks import direct_peers
from experiments.benchmarks.harness import BenchmarkContext, Measurement, time_call
from experiments.benchmarks.quality import TimedRun, compute_kmeans_ami, load_labeled_graph
from graphscore.embedders.core.registry import make_embedder
from graphscore.graphs.karate import load_karate

PAPER_SDNE_PARAMETERS = {
    "negatives": "all",
    "epochs": 5,
    "learning_rate": 0.01,
    "schedule": "constant",
    "smoothness": 2e-8,
}
# Label, algorithm, parameters and peer runner.
CASES: list[tuple[str, str, dict[str, object], Callable[..., TimedRun] | None]] = [
    ("LINE, order 1", "line", {"order": 1}, partial(direct_peers.run_line, order=1)),
    ("LINE, order 2", "line", {"order": 2}, partial(direct_peers.run_line, order=2)),
    ("Force2Vec", "force2vec", {}, direct_peers.run_force2vec),
    ("VERSE", "verse", {}, direct_peers.run_verse),
    ("SDNE", "sdne", {}, None),
    ("SDNE, the first paper's settings", "sdne", PAPER_SDNE_PARAMETERS, None),
]


def time_embedding(
    graph: gs.Graph, algorithm: str, parameters: dict[str, object], repeats: int = 2
) -> TimedRun:
    """Time an embedding of dimension 128, after a warmup run that loads the kernels."""
    embedder = make_embedder(algorithm, **parameters)
    embedder.embed(load_karate(), 4)
    return time_call(lambda: embedder.embed(graph, 128), repeats)


def _measure_hope(graph: gs.Graph) -> Measurement:
    seconds, vectors = time_embedding(graph, "hope", {}, repeats=3)
    peer_runs = []
    for threads in 1, 2:
        with threadpool_limits(threads, user_api="blas"):
            peer_runs.append(time_call(lambda: svds(graph.adjacency @ graph.adjacency, 64)[1], 2))
    peer_seconds, expected_values = min(peer_runs, key=lambda run: run[0])
    singular_values = (vectors[:, :64].astype(float) ** 2).sum(axis=0)
    relative_error = np.abs(singular_values / expected_values[::-1] - 1).max()
    details = f"relative error of singular values {relative_error:.0e}"
    return Measurement("HOPE, 10k", seconds, "svds(A @ A)", peer_seconds, details=details)


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield the time and quality of HOPE and of each entry of `CASES`."""
    graph, labels = load_labeled_graph(context.data_directory, "10k")
    yield _measure_hope(graph)
    for case, algorithm, parameters, run_peer in CASES:
        seconds, vectors = time_embedding(graph, algorithm, parameters)
        details = f"AMI {compute_kmeans_ami(vectors, labels):.3f}"
        program = context.peer_paths.get(algorithm)
        if run_peer is None or algorithm == "verse" or program is None:
            yield Measurement(f"{case}, 10k", seconds, details=details)
            continue
        peer_runs = [
            run_peer(program, context.work_directory, graph, 0, threads) for threads in (1, 2)
        ]
        peer_seconds, peer_vectors = min(peer_runs, key=lambda run: run[0])
        details += f"; peer {compute_kmeans_ami(peer_vectors, labels):.3f}"
        yield Measurement(f"{case}, 10k", seconds, "authors'", peer_seconds, details=details)
