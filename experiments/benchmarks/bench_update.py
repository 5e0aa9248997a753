"""Fold-in of 5% new nodes against a full retraining, in processor time on one thread.

Each accuracy is that of logistic regression on the new nodes, after training on the old nodes,
averaged over random choices of the new nodes.
"""

import time
from collections.abc import Iterator

import numpy as np
import xarray as xr
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import graphscore as gs
from experiments.benchmarks.harness import BenchmarkContext, Measurement
from experiments.quality.graphs import load_labeled_graph

NEW_FRACTION = 0.05
SPLIT_COUNTS = {"cora": 6, "citeseer": 6, "twitch-de": 2, "pubmed-links": 2, "facebook-pages": 1}
"""Smaller graphs get more splits, since each has fewer new nodes."""


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield the times and accuracies for node2vec's vectors on each graph."""
    for name, split_count in SPLIT_COUNTS.items():
        with threadpool_limits(1):
            result = measure_update(load_labeled_graph(name), name, "node2vec", split_count)
        yield result


def measure_update(graph: gs.Graph, name: str, algorithm: str, split_count: int) -> Measurement:
    """Compare fold-in and aligned retraining with retraining both the method and the classifier."""
    assert graph.labels is not None
    labels = graph.labels[~graph.labels.index.duplicated()]
    rng, durations, accuracies = np.random.default_rng(0), [], []
    gs.embed(graph.subgraph(np.arange(graph.n_nodes) < 500), algorithm)  # loads the kernels
    start = time.process_time()
    retrained = gs.embed(graph, algorithm, seed=1)
    retraining_seconds = time.process_time() - start

    def score(training: xr.DataArray, test: xr.DataArray, is_new: np.ndarray) -> float:
        is_test = labels.index.isin(graph.nodes[is_new])
        classifier = LogisticRegression(max_iter=300)
        classifier.fit(training.loc[labels.index[~is_test].to_numpy()], labels[~is_test])
        return classifier.score(test.loc[labels.index[is_test].to_numpy()], labels[is_test])

    for _ in range(split_count):
        is_new = rng.permutation(graph.n_nodes) < NEW_FRACTION * graph.n_nodes
        previous = gs.embed(graph.subgraph(~is_new), algorithm)
        start = time.process_time()
        updated = gs.update_embedding(graph, previous)
        durations.append(time.process_time() - start)
        aligned = gs.update_embedding(graph, previous, retrain=lambda *_: retrained)
        pairs = (previous, updated), (retrained, retrained), (previous, aligned)
        accuracies.append([score(*pair, is_new) for pair in pairs])
    details = "accuracy {:.3f}; retrained {:.3f}; aligned {:.3f}".format(*np.mean(accuracies, 0))
    seconds = float(np.median(durations))
    return Measurement(f"Update, {name}", seconds, algorithm, retraining_seconds, details=details)
