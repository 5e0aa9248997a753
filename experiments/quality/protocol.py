"""The evaluation protocol: one edge split per graph, and three metrics per embedding."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import graphscore as gs
from graphscore.tasks.classification import classify
from graphscore.tasks.clustering import compute_label_ami
from graphscore.tasks.labels import Labels
from graphscore.tasks.pairs import get_edge_pairs, sample_non_edges, split_edges

VERSION = 1
"""Increment it when the protocol changes, so that cached metrics are recomputed."""

_HELD_OUT_FRACTION, _MAX_HELD_OUT_EDGES = 0.1, 10_000
_MAX_LABELED_NODES = 8000
# Small graphs get more splits and k-means runs, so that their metrics are equally precise.
_NODES_OVER_ALL_RUNS, _MIN_RUNS, _MAX_RUNS = 16_000, 2, 20


@dataclass(frozen=True)
class EvaluationSplit:
    """A graph without its held-out edges, and the tests for embeddings of it."""

    graph: gs.Graph
    edges: np.ndarray
    non_edges: np.ndarray
    labels: Labels

    @classmethod
    def from_graph(cls, graph: gs.Graph) -> Self:
        """Hold out a tenth of the edges, at most 10,000, and sample at most 8,000 labeled nodes."""
        rng = np.random.default_rng(0)
        fraction = min(_HELD_OUT_FRACTION, _MAX_HELD_OUT_EDGES / graph.n_edges)
        training_graph, edges = split_edges(graph, fraction, rng)
        all_edges = get_edge_pairs(graph)
        degrees = np.bincount(all_edges.ravel(), minlength=graph.n_nodes)
        non_edges = sample_non_edges(edges, degrees, all_edges, False, rng)
        assert graph.labels is not None
        nodes = rng.permutation(graph.labels.index.unique())[:_MAX_LABELED_NODES]
        sampled = replace(graph, labels=graph.labels[graph.labels.index.isin(nodes)])
        return cls(training_graph, edges, non_edges, Labels.from_graph(sampled))

    def evaluate(self, vectors: np.ndarray) -> dict[str, float]:
        """Return micro-F1 of logistic regression, k-means AMI and the distance rule's link AUC."""
        run_count = _NODES_OVER_ALL_RUNS // len(self.labels.nodes)
        run_count = min(max(run_count, _MIN_RUNS), _MAX_RUNS)
        with threadpool_limits(1):
            scores = classify(vectors, self.labels, "logistic", 0.5, run_count, 0)
            ami = compute_label_ami(vectors, self.labels, run_count, 0)
        pairs = np.vstack([self.edges, self.non_edges])
        distances = np.linalg.norm(vectors[pairs[:, 0]] - vectors[pairs[:, 1]], axis=1)
        return {
            "f1": float(scores.get("micro_f1_count_given", scores.get("micro_f1", np.nan))),
            "ami": ami,
            "auc": float(roc_auc_score(np.arange(len(pairs)) < len(self.edges), -distances)),
        }
