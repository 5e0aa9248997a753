"""Scaling of the walk methods at d = 128: CPU time, and the peak memory of the process."""

import sys
from collections.abc import Iterator
from pathlib import Path

from scipy import sparse

import graphscore as gs
from experiments.benchmarks.harness import BenchmarkContext, Measurement, measure_process
from experiments.benchmarks.quality import load_labeled_graph

_ALGORITHMS = ["node2vec", "deepwalk", "harp", "struc2vec", "gemsec", "sine"]
# A separate script, so that this module's imports do not count toward peak memory.
_EMBED_SCRIPT = """
import sys, time, pandas
from scipy import sparse
from graphscore import Graph
from graphscore.embedders.core.registry import make_embedder
adjacency, embedder = sparse.load_npz(sys.argv[1]), make_embedder(sys.argv[2])
def create_subgraph(n):
    features = sparse.random_array((n, 1000), density=0.02, format="csr", dtype="float32", rng=0) \\
        if embedder.needs_features else None
    return Graph(pandas.RangeIndex(n), adjacency[:n, :n], features=features)
embedder.embed(create_subgraph(600), 16)
graph = create_subgraph(adjacency.shape[0])
start = time.process_time()
embedder.embed(graph, 128)
print(time.process_time() - start)
"""


def _measure_embedding(directory: Path, graph: gs.Graph, algorithm: str, label: str) -> Measurement:
    path = directory / "graph.npz"
    sparse.save_npz(path, graph.adjacency, compressed=False)
    _, megabytes, stdout = measure_process([sys.executable, "-c", _EMBED_SCRIPT, path, algorithm])
    return Measurement(f"{algorithm}, {label}", float(stdout), megabytes=megabytes)


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per method and graph."""
    directory = context.work_directory
    graphs = [gs.abcd(n=node_count)[0] for node_count in (10_000, 100_000)]
    for algorithm in _ALGORITHMS:
        for graph in graphs:
            yield _measure_embedding(directory, graph, algorithm, f"{graph.n_nodes:,} nodes")
    pubmed, _ = load_labeled_graph(context.data_directory, "pubmed")
    yield _measure_embedding(directory, pubmed, "struc2vec", "pubmed")
    yield _measure_embedding(directory, gs.abcd(n=1_000_000)[0], "node2vec", "1,000,000 nodes")
