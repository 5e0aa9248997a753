"""Fold-in: vectors for the nodes that lack one, computed outward from the nodes that have one."""

import numpy as np
from scipy.sparse import csgraph

from graphscore.embedders.updates.predictor import (
    FeatureEncoder,
    Neighborhoods,
    Ridge,
    VectorPredictor,
)
from graphscore.graphs.graph import Graph

_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 1024, 16_384
_BATCH_SIZE = 16_384
_MAX_PREDICTED_DEPTH, _REFINEMENT_COUNT = 16, 2
_PREDICTED_CONFIDENCE = 0.5
_ISOLATED_CONFIDENCE = 1e-3
"""The weight of an old node without old neighbors, whose vector is usually untrained."""


def estimate_fold_in_bytes(graph: Graph, dimension: int) -> float:
    """Estimate the peak memory of `fold_in`, including the vectors."""
    row_count = min(graph.n_nodes, _MAX_SAMPLE_SIZE)
    gram_bytes = 20 * min(row_count, 4 * dimension) ** 2
    return (12 * graph.n_nodes + 64 * row_count) * dimension + gram_bytes + 100 * graph.n_edges


def fold_in(
    graph: Graph,
    vectors: np.ndarray,
    is_old: np.ndarray,
    seed: int,
    *,
    move_neighbors: bool,
    use_features: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the rows of `vectors` that are not `is_old`, which must be zero, in place.

    Return the new nodes that have no path to an old node with a nonzero vector, and the old nodes
    that moved. With `move_neighbors`, an old node moves by the change in its predicted vector.
    Without `use_features`, the graph's features serve only the nodes that have no such path.
    """
    new_nodes, rng = np.flatnonzero(~is_old), np.random.default_rng(seed)
    if len(new_nodes) == 0:
        return new_nodes, new_nodes
    state = Neighborhoods(graph, vectors)
    is_anchor = state.norms > 0
    has_anchor = state.adjacency @ is_anchor > 0
    state.confidence[is_anchor] = np.where(has_anchor, 1, _ISOLATED_CONFIDENCE)[is_anchor]
    predictor = _SidePredictors(state, is_anchor & has_anchor, use_features, rng)

    among_new = state.adjacency[new_nodes][:, new_nodes]
    component_count, components = csgraph.connected_components(among_new, directed=False)
    is_anchored = (np.bincount(components, has_anchor[new_nodes], component_count) > 0)[components]
    anchored, unanchored = new_nodes[is_anchored], new_nodes[~is_anchored]
    moved = np.unique(state.adjacency[anchored if move_neighbors else anchored[:0]].indices)
    moved = moved[is_old[moved]]
    is_trained = is_anchor[moved] & has_anchor[moved]
    residuals = vectors[moved[is_trained]] - predictor.predict(moved[is_trained])

    _predict_by_depth(state, predictor, anchored)
    coupled = new_nodes[is_anchored & (np.diff(among_new.indptr) > 0)]
    for _ in range(_REFINEMENT_COUNT):
        state.assign(coupled, predictor.predict(coupled), _PREDICTED_CONFIDENCE)
    if len(unanchored):
        _fill_unanchored(state, is_anchor, unanchored, components[~is_anchored], rng)
    moved_vectors = predictor.predict(moved)
    moved_vectors[is_trained] += residuals
    vectors[moved] = moved_vectors
    return unanchored, moved


class _SidePredictors:
    """One predictor for each side of a bipartite graph, or one for all nodes."""

    def __init__(
        self,
        state: Neighborhoods,
        is_trainable: np.ndarray,
        use_features: bool,
        rng: np.random.Generator,
    ) -> None:
        self._vectors, self._sides = state.vectors, _get_sides(state.graph)
        self._predictors = [
            VectorPredictor(
                state, _draw_sample(is_trainable & (self._sides == side), rng), use_features
            )
            for side in range(self._sides.max() + 1)
        ]

    def predict(self, rows: np.ndarray) -> np.ndarray:
        result = np.empty((len(rows), self._vectors.shape[1]), self._vectors.dtype)
        for side, predictor in enumerate(self._predictors):
            indices = np.flatnonzero(self._sides[rows] == side)
            for start in range(0, len(indices), _BATCH_SIZE):
                batch = indices[start : start + _BATCH_SIZE]
                result[batch] = predictor.predict(rows[batch])
        return result


def _get_sides(graph: Graph) -> np.ndarray:
    return np.zeros(graph.n_nodes, np.int8) if graph.sides is None else graph.sides


def _draw_sample(is_eligible: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    nodes = np.flatnonzero(is_eligible)
    size = min(len(nodes), max(len(nodes) // 3, _MIN_SAMPLE_SIZE), _MAX_SAMPLE_SIZE)
    return np.sort(rng.choice(nodes, size, replace=False))


def _predict_by_depth(state: Neighborhoods, predictor: _SidePredictors, nodes: np.ndarray) -> None:
    """Predict `nodes` in breadth-first order; the deepest copy the nearest predicted vector."""
    pending = nodes
    for _ in range(_MAX_PREDICTED_DEPTH):
        is_ready = state.adjacency[pending] @ state.confidence > 0
        ready, pending = pending[is_ready], pending[~is_ready]
        state.assign(ready, predictor.predict(ready), _PREDICTED_CONFIDENCE)
        if len(pending) == 0:
            return
    is_predicted = state.confidence[nodes] > 0
    _, _, nearest = csgraph.dijkstra(
        state.adjacency[nodes][:, nodes],
        indices=np.flatnonzero(is_predicted),
        unweighted=True,
        min_only=True,
        return_predecessors=True,
    )
    state.assign(pending, state.vectors[nodes[nearest[~is_predicted]]], _PREDICTED_CONFIDENCE)


def _fill_unanchored(
    state: Neighborhoods,
    is_anchor: np.ndarray,
    nodes: np.ndarray,
    components: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Predict `nodes` from their features, or else give them the mean vector of their side.

    Without features, each connected component gets its own random offset, so that its nodes are
    nearer to each other than to those of other components.
    """
    sides, features = _get_sides(state.graph), state.graph.features
    for side in np.unique(sides[nodes]):
        rows, sample = nodes[sides[nodes] == side], _draw_sample(is_anchor & (sides == side), rng)
        if len(sample) == 0:
            continue
        targets = state.get_scaled_vectors(sample)
        predicted = targets.mean(axis=0)
        if features is not None:
            encoder = FeatureEncoder(features, sample, targets)
            predicted = Ridge.fit(encoder.sample_codes, targets).predict(encoder.encode(rows))
        state.vectors[rows] = predicted * state.scale
    has_edges = state.degrees[nodes] > 0
    if features is None and has_edges.any() and is_anchor.any():
        _, codes = np.unique(components[has_edges], return_inverse=True)
        spread = state.get_scaled_vectors(_draw_sample(is_anchor, rng)).std(axis=0) * state.scale
        offsets = 0.5 * spread * rng.standard_normal((codes.max() + 1, len(spread)), np.float32)
        state.vectors[nodes[has_edges]] += offsets[codes]
