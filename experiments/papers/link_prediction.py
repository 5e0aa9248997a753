"""Link prediction analyses that need the node pairs, which a study does not store."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import graphscore as gs
from experiments.papers.study_configs import TomlTable
from experiments.papers.writers import save_panels, save_table

OPERATORS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "hadamard": np.multiply,
    "l1": lambda left, right: np.abs(left - right),
    "l2": lambda left, right: np.square(left - right),
}
_WORST_CANDIDATES = [("hope", 4), ("sdne", 128)]
_BEST_CANDIDATES = [("node2vec", 4), ("node2vec", 128)]


def plot_distance_histograms(study: TomlTable, output_directory: Path) -> None:
    """Plot the distances of held-out edges and of non-edges (first paper, Figures 12 and 13)."""
    graph, _ = gs.abcd(**study["graphs"]["abcd"])
    rng = np.random.default_rng(0)
    test_edges, train_edges = np.split(rng.permutation(_get_edges(graph)), [graph.n_edges // 10])
    train_graph = gs.Graph.from_edges(train_edges, nodes=graph.nodes)
    pairs_by_label = {
        "held-out edges": test_edges,
        "non-edges": _sample_non_edges(graph, len(test_edges), rng),
    }

    def plot_histogram(algorithm: str, dimension: int, ax: Axes) -> None:
        parameters = study["embeddings"].get(algorithm, {})
        vectors = gs.embed(train_graph, algorithm, dimension, **parameters).values
        distances = [
            np.linalg.norm(np.subtract(*vectors[pairs.T]), axis=1)
            for pairs in pairs_by_label.values()
        ]
        auc = roc_auc_score(np.repeat([1, 0], len(test_edges)), -np.concatenate(distances))
        ax.hist(distances, 50, histtype="step", label=list(pairs_by_label))
        ax.set(title=f"{algorithm}, d = {dimension}: AUC {auc:.2f}", xlabel="distance")
        ax.legend()

    rows = [
        [partial(plot_histogram, *candidate) for candidate in candidates]
        for candidates in (_WORST_CANDIDATES, _BEST_CANDIDATES)
    ]
    save_panels(rows, output_directory / "distances.png")


def evaluate_seen_edges(study: TomlTable, output_directory: Path) -> None:
    """Run the survey's protocol: embed the full graph, then test on half of the pairs.

    The embedding is trained on the test edges, so `gs.evaluate` does not offer this protocol.
    """
    rows, [dimension] = [], study["embeddings"]["dimensions"]
    for name in study["graphs"]["datasets"]:
        graph, rng = gs.datasets.load(name), np.random.default_rng(0)
        pairs = np.vstack([_get_edges(graph), _sample_non_edges(graph, graph.n_edges, rng)])
        is_edge = np.arange(len(pairs)) < graph.n_edges
        train, test = np.array_split(rng.permutation(len(pairs)), 2)
        for algorithm in study["embeddings"]["algorithms"]:
            parameters = study["embeddings"].get(algorithm, {})
            endpoint_vectors = gs.embed(graph, algorithm, dimension, **parameters).values[pairs.T]
            row = {"graph": name, "algorithm": algorithm}
            for operator, apply_operator in OPERATORS.items():
                features = apply_operator(*endpoint_vectors)
                model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
                model.fit(features[train], is_edge[train])
                row[f"{operator}_accuracy"] = model.score(features[test], is_edge[test])
            rows.append(row)
    save_table(pd.DataFrame(rows), output_directory / "seen-edges.csv")


def _get_edges(graph: gs.Graph) -> np.ndarray:
    return np.column_stack(graph.edges()[:2])


def _sample_non_edges(graph: gs.Graph, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample `count` non-edges by rejection; `2 * count` candidates suffice on a sparse graph."""
    sources, targets = rng.integers(graph.n_nodes, size=(2, 2 * count))
    is_non_edge = (sources != targets) & (graph.adjacency[sources, targets] == 0)
    return np.column_stack([sources, targets])[is_non_edge][:count]
