"""Labeled graphs, timed embedding runs, and the quality metrics for comparisons with peers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.model_selection import ShuffleSplit, cross_val_score

import graphscore as gs
from experiments.benchmarks.harness import time_call
from graphscore.embedders.core.registry import make_embedder

type TimedRun = tuple[float, np.ndarray]
"""The seconds that a run took, and its output array."""

# Edge file, label file, and the number of header lines in the edge file.
_DATASET_FILES = {
    "cora": ("cora/force2vec/cora.mtx", "cora/force2vec/cora.nodes.labels", 3),
    "citeseer": ("citeseer/force2vec/citeseer.mtx", "citeseer/force2vec/citeseer.nodes.labels", 3),
    "pubmed": ("pubmed/planetoid/edges.txt", "pubmed/planetoid/labels.txt", 0),
}


def load_labeled_graph(data_directory: Path, name: str) -> tuple[gs.Graph, np.ndarray]:
    """Load a graph with node ids 0..n−1, as the peers require, and its labels (−1 if missing)."""
    if name == "10k":
        edges = np.loadtxt(data_directory / "reference/10k.edgelist", dtype=int) - 1
        communities = np.loadtxt(data_directory / "reference/10k.ecg", dtype=int)
        return gs.Graph.from_edges(edges), communities
    edge_file, label_file, header_line_count = _DATASET_FILES[name]
    edges = np.loadtxt(data_directory / edge_file, dtype=int, skiprows=header_line_count)
    graph = gs.Graph.from_edges(edges - edges.min())
    nodes, classes = np.loadtxt(data_directory / label_file, dtype=int).T
    labels = pd.Series(classes, nodes - edges.min()).reindex(graph.nodes, fill_value=-1)
    return graph, labels.to_numpy()


def compute_micro_f1(vectors: np.ndarray, labels: np.ndarray) -> float:
    """Compute the mean micro-F1 of logistic regression on raw vectors, over five 50/50 splits."""
    is_labeled = labels >= 0
    splits = ShuffleSplit(5, train_size=0.5, random_state=0)
    model = LogisticRegression(max_iter=500)
    return float(cross_val_score(model, vectors[is_labeled], labels[is_labeled], cv=splits).mean())


def compute_kmeans_ami(vectors: np.ndarray, labels: np.ndarray) -> float:
    """Compute the AMI between `labels` and k-means with one cluster per label."""
    clusters = KMeans(len(np.unique(labels)), n_init=3, random_state=0).fit_predict(vectors)
    return float(adjusted_mutual_info_score(labels, clusters))


def run_seeds(
    graph: gs.Graph, algorithm: str, seed_count: int, **parameters: object
) -> list[TimedRun]:
    """Time one embedding of dimension 128 for each seed in `range(seed_count)`."""
    embedder = make_embedder(algorithm, **parameters)
    return [time_call(partial(embedder.embed, graph, 128, seed), 1) for seed in range(seed_count)]


def summarize_runs(
    runs: list[TimedRun],
    labels: np.ndarray,
    compute_metric: Callable[[np.ndarray, np.ndarray], float] = compute_micro_f1,
) -> tuple[float, float]:
    """Return the minimum seconds and the mean metric of `runs`."""
    scores = [compute_metric(vectors, labels) for _, vectors in runs]
    return min(seconds for seconds, _ in runs), float(np.mean(scores))
