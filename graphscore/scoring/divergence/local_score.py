"""The local score: how well the fitted model separates edges from non-edges."""

import copy
import math
from collections.abc import Iterable

import numpy as np

from graphscore.graphs.graph import Graph
from graphscore.scoring.auc import compute_auc_loss
from graphscore.scoring.divergence.distances import compute_log_kernel, compute_pair_distances
from graphscore.scoring.divergence.pairs import Model

_TIE_TOLERANCE = 1e-5
"""Values of log₂ p that differ by at most this much are equal up to rounding."""


class PairSample:
    """The edges and non-edges on which every embedding is evaluated: all, or `size` of each.

    `order` lists the nodes of the model, and `pairs` contains indices into it.
    """

    def __init__(self, graph: Graph, order: np.ndarray, size: int, seed: int) -> None:
        rng = np.random.default_rng([seed, 1])
        sources, targets, weights = graph.edges()
        if len(weights) > size:
            quantiles = (np.arange(size) + rng.random(size)) / size * weights.sum()
            indices = np.searchsorted(np.cumsum(weights)[:-1], quantiles)
            sources, targets, weights = sources[indices], targets[indices], np.ones(size)
        model_indices = np.zeros(graph.n_nodes, np.int32)
        model_indices[order] = np.arange(len(order))
        non_edges = _sample_non_edges(graph, order, size, rng)
        self.pairs = model_indices[np.hstack([[sources, targets], non_edges])]
        self.weights = weights / weights.sum()

    def permute(self, order: np.ndarray) -> PairSample:
        """Return the same sample for the model nodes in `order`."""
        sample, indices = copy.copy(self), np.empty_like(order)
        indices[order] = np.arange(len(order))
        sample.pairs = indices[self.pairs]
        return sample

    def compute_distances(self, points: np.ndarray) -> np.ndarray:
        """Compute each pair's distance."""
        distances = np.empty(self.pairs.shape[1], np.float32)
        compute_pair_distances(points, self.pairs, distances)
        return distances.astype(float)

    def compute_min_loss(self, models: Iterable[Model], relative_distances: np.ndarray) -> float:
        """Compute the minimum 1 − AUC over `models`; NaN if every pair is an edge."""
        if len(relative_distances) == len(self.weights):
            return math.nan
        logs = compute_log_kernel(relative_distances)
        return min(self._compute_loss(model, logs) for model in models)

    def _compute_loss(self, model: Model, logs: np.ndarray) -> float:
        log_p = model.log_t[0].take(self.pairs[0]) + model.log_t[-1].take(self.pairs[1])
        log_p = (log_p + model.alpha * logs).astype(np.float32)
        edge_scores, non_edge_scores = log_p[: len(self.weights)], log_p[len(self.weights) :]
        return compute_auc_loss(edge_scores, non_edge_scores, self.weights, _TIE_TOLERANCE)


def _sample_non_edges(
    graph: Graph, nodes: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample up to about `size` non-edges among `nodes` uniformly, with shape (2, pair_count)."""
    n_pairs = len(nodes) * (len(nodes) - 1) // (1 if graph.directed else 2)
    if n_pairs <= max(size, 2 * graph.n_edges):
        # Here the dense matrix is not much larger than the sample or the graph.
        is_non_edge = graph.adjacency[nodes][:, nodes].toarray() == 0
        np.fill_diagonal(is_non_edge, False)
        pairs = nodes[np.argwhere(is_non_edge if graph.directed else np.triu(is_non_edge))]
        return (pairs if len(pairs) <= size else rng.choice(pairs, size, replace=False)).T
    pairs = nodes[rng.integers(len(nodes), size=(2, round(size / (1 - graph.n_edges / n_pairs))))]
    pairs = pairs[:, np.argsort(pairs[0], stable=True)]
    return pairs[:, (pairs[0] != pairs[1]) & (graph.adjacency[pairs[0], pairs[1]] == 0)]
