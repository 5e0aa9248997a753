"""node2vec and DeepWalk on the 10k graph, on one thread.

Peers: `node2vec-c`, `deepwalk-c` and `gensim` (the path of a Python interpreter that has gensim).
"""

from collections.abc import Callable, Iterator
from functools import partial

import graphscore as gs
from experiments.benchmarks import walk_peers
from experiments.benchmarks.harness import BenchmarkContext, Measurement, time_call
from experiments.benchmarks.quality import TimedRun, compute_kmeans_ami, load_labeled_graph
from graphscore.embedders.core.registry import make_embedder

type PeerRunner = Callable[[gs.Graph, int], TimedRun]


def get_peer_runners(context: BenchmarkContext, algorithm: str) -> dict[str, PeerRunner]:
    """Return the available peers of `algorithm`, as functions of a graph and a seed."""
    runners: dict[str, PeerRunner] = {}
    if algorithm == "node2vec" and (python := context.peer_paths.get("gensim")):
        runners["gensim"] = partial(walk_peers.run_gensim, python, context.work_directory)
    if program := context.peer_paths.get(f"{algorithm}-c"):
        runners[f"{algorithm}-c"] = partial(walk_peers.run_xgfs, program, context.work_directory)
    return runners


def _time_embedding(
    graph: gs.Graph, algorithm: str, dimension: int = 128, **parameters: object
) -> TimedRun:
    embedder = make_embedder(algorithm, **parameters)
    return time_call(lambda: embedder.embed(graph, dimension), 2)


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield the comparisons with peers, then node2vec's times at other parameters."""
    graph, communities = load_labeled_graph(context.data_directory, "10k")
    for algorithm, lengths in ("node2vec", [80]), ("deepwalk", [40, 80]):
        runners = get_peer_runners(context, algorithm)
        peer_runs = {peer: run_peer(graph, 0) for peer, run_peer in runners.items()}
        for length in lengths:
            seconds, vectors = _time_embedding(graph, algorithm, length=length)
            case = f"{algorithm}, 10k, d = 128, 10 walks of length {length}"
            details = f"AMI {compute_kmeans_ami(vectors, communities):.3f}"
            if not peer_runs:
                yield Measurement(case, seconds, details=details)
            for peer, (peer_seconds, peer_vectors) in peer_runs.items():
                comparison = f"{details}; peer {compute_kmeans_ami(peer_vectors, communities):.3f}"
                yield Measurement(case, seconds, peer, peer_seconds, details=comparison)
    for dimension in 64, 32, 16:
        seconds, _ = _time_embedding(graph, "node2vec", dimension)
        yield Measurement(f"node2vec, 10k, d = {dimension}", seconds)
    seconds, _ = _time_embedding(graph, "node2vec", p=0.5, q=2)
    yield Measurement("node2vec, 10k, d = 128, p = 0.5, q = 2", seconds)
