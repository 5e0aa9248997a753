"""node2vec against gensim on sparse and dense graphs, by the protocol of `experiments.quality`.

The peer `gensim` is the path of a Python interpreter that has it. Times are processor seconds.
"""

import time
from collections.abc import Iterator

from experiments.benchmarks.harness import BenchmarkContext, Measurement
from experiments.benchmarks.walk_peers import run_gensim
from experiments.quality.graphs import load_labeled_graph
from experiments.quality.protocol import EvaluationSplit
from graphscore.embedders.node2vec import Node2Vec
from graphscore.studies.warmup import warm_up_embedder

GRAPH_NAMES = ["cora", "polblogs", "email-eu-core", "flickr-7k", "blogcatalog"]


def _format_metrics(metrics: dict[str, float]) -> str:
    return ", ".join(f"{name.upper()} {value:.3f}" for name, value in metrics.items())


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per graph."""
    warm_up_embedder(Node2Vec())
    for name in GRAPH_NAMES:
        split = EvaluationSplit.from_graph(load_labeled_graph(name))
        start = time.process_time()
        vectors = Node2Vec().embed(split.graph, 128)
        seconds = time.process_time() - start
        details, peer, peer_seconds = _format_metrics(split.evaluate(vectors)), "", None
        if python := context.peer_paths.get("gensim"):
            peer_seconds, vectors = run_gensim(python, context.work_directory, split.graph, 0)
            details, peer = f"{details}; peer {_format_metrics(split.evaluate(vectors))}", "gensim"
        yield Measurement(f"node2vec, {name}", seconds, peer, peer_seconds, details=details)
