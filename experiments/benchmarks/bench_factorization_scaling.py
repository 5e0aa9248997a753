"""The factorization methods at d = 128: two threads on com-dblp, and ten times the nodes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

import graphscore as gs
from experiments.benchmarks.harness import BenchmarkContext, Measurement, time_call
from graphscore.embedders.core.registry import make_embedder

_FEATURE_COUNT, _FEATURES_PER_NODE = 2000, 20


def create_abcd_graph(node_count: int) -> gs.Graph:
    """Return the graph on which scaling is measured. Its mean degree is about 10."""
    return gs.abcd(n=node_count, min_degree=5, max_degree=50, min_community=50, max_community=1000)[
        0
    ]


def _add_features(graph: gs.Graph) -> gs.Graph:
    shape, density = (graph.n_nodes, _FEATURE_COUNT), _FEATURES_PER_NODE / _FEATURE_COUNT
    features = sparse.random_array(shape, density=density, format="csr", dtype=np.float32, rng=0)
    return replace(graph, features=features)


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield each method's time at 100,000 nodes, then its speedup on two threads."""
    graphs = [_add_features(create_abcd_graph(node_count)) for node_count in (10_000, 100_000)]
    for algorithm in "prone", "spectral", "netmf", "fastrp", "sgc":
        embed = make_embedder(algorithm).embed
        small, large = (time_call(partial(embed, graph, 128))[0] for graph in graphs)
        details = f"{large / small:.1f} times the {small:.3f} s at 10,000 nodes"
        yield Measurement(f"{algorithm}, ABCD with 100,000 nodes", large, details=details)
    graph = gs.read_graph(context.data_directory / "labelled/com-dblp/edges.parquet")
    for algorithm in "prone", "spectral", "netmf", "fastrp":
        embed = partial(make_embedder(algorithm).embed, graph, 128, 0)
        one, two = (time_call(partial(embed, threads), 2)[0] for threads in (1, 2))
        yield Measurement(f"{algorithm}, com-dblp, two threads", two, "one thread", one)
