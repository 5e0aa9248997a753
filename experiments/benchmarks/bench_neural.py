"""Test accuracy of the graph neural networks over random splits, and CPU time per run."""

import time
from collections.abc import Iterator

import numpy as np

import graphscore as gs
from experiments.benchmarks.harness import BenchmarkContext, Measurement
from graphscore.embedders.clustergcn import ClusterGCN
from graphscore.embedders.fastgcn import FastGCN
from graphscore.embedders.gat import GAT
from graphscore.embedders.gcn import GCN
from graphscore.embedders.gin import GIN
from graphscore.embedders.graphsage import GraphSAGE
from graphscore.embedders.graphsaint import GraphSAINT

SPLIT_COUNT = 5
# Embedder and dimension.
CASES = [
    (GCN(), 16),
    (GAT(), 64),
    (GraphSAGE(), 64),
    (GIN(), 64),
    (FastGCN(), 16),
    (ClusterGCN(), 16),
    (GraphSAINT(), 16),
]


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per dataset and method."""
    for dataset in ("cora", "pubmed"):
        graph = gs.datasets.load(dataset)
        gs.embed(graph, "gcn", 2, epochs=1)  # Exclude PyTorch's import from the timings.
        for embedder, dimension in CASES:
            start = time.process_time()
            runs = [embedder.fit(graph, dimension, seed) for seed in range(SPLIT_COUNT)]
            accuracies = np.array([run.test_accuracy for run in runs])
            yield Measurement(
                f"{embedder.name}, {dataset}, dimension {dimension} (CPU time per run)",
                (time.process_time() - start) / SPLIT_COUNT,
                details=f"accuracy {accuracies.mean():.3f} ± {accuracies.std(ddof=1):.3f}",
            )
