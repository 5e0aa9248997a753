"""ABCD against abcd-graph and ECG against partition-igraph, at 100,000 nodes on one thread."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

import graphscore as gs
from experiments.benchmarks.harness import BenchmarkContext, Measurement, time_call

NODE_COUNT = 100_000
ABCD_PARAMETERS: dict[str, Any] = {
    "gamma": 2.5,
    "beta": 1.5,
    "xi": 0.2,
    "min_degree": 5,
    "max_degree": 100,
}


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield the times of graph generation and of community detection."""
    seconds, (graph, planted) = time_call(
        lambda: gs.abcd(n=NODE_COUNT, min_community=50, max_community=1000, **ABCD_PARAMETERS)
    )
    peer_seconds, details = None, f"{graph.n_edges:,} edges"
    if find_spec("abcd_graph"):
        from abcd_graph import ABCDGraph, ABCDParams

        parameters = ABCDParams(
            vcount=NODE_COUNT, min_community_size=50, max_community_size=1000, **ABCD_PARAMETERS
        )
        peer_seconds, peer_graph = time_call(lambda: ABCDGraph(parameters).build(), 1)
        details += f"; peer {len(peer_graph.edges):,}"
    case = f"ABCD, {NODE_COUNT:,} nodes"
    yield Measurement(case, seconds, "abcd-graph", peer_seconds, details=details)

    seconds, communities = time_call(lambda: gs.ecg(graph, threads=1))
    peer_seconds, details = None, f"AMI {adjusted_mutual_info_score(planted, communities):.4f}"
    if find_spec("partition_igraph"):
        import igraph
        import partition_igraph

        peer_input = igraph.Graph(NODE_COUNT, np.column_stack(graph.edges()[:2]).tolist())
        peer_seconds, partition = time_call(lambda: partition_igraph.community_ecg(peer_input), 1)
        details += f"; peer {adjusted_mutual_info_score(planted, partition.membership):.4f}"
    case = f"ECG, {NODE_COUNT:,} nodes"
    yield Measurement(case, seconds, "partition-igraph", peer_seconds, details=details)
