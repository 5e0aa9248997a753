"""Louvain's modularity clustering (Blondel, Guillaume, Lambiotte and Lefebvre, 2008)."""

import numpy as np
from scipy import sparse

from graphscore.graphs.graph import Arcs
from graphscore.kernels.jit import kernel
from graphscore.kernels.simd import prefetch

# Minimum gain of a move, relative to the node's strength, so that rounding cannot cause a cycle.
_MIN_GAIN = 1e-10
# On a path with increasing weights, cluster boundaries move one node per sweep, which can
# continue for thousands of sweeps.
_MAX_SWEEPS = 100
_VOLUME, _EDGE_WEIGHT = 0, 1


def as_matrix(arcs: Arcs) -> sparse.csr_array:
    """Convert `arcs` to a CSR matrix that shares its targets and weights."""
    n_nodes = len(arcs.offsets) - 1
    # SciPy would copy the targets to match 64-bit offsets.
    offsets = arcs.offsets.astype(np.int32) if len(arcs.targets) < 2**31 else arcs.offsets
    return sparse.csr_array((arcs.weights, arcs.targets, offsets), shape=(n_nodes, n_nodes))


def run_first_level(
    arcs: Arcs, strengths: np.ndarray, rng: np.random.Generator, resolution: float = 1.0
) -> np.ndarray:
    """Move single nodes while modularity increases; return each node's cluster in [0, n)."""
    n_nodes = len(strengths)
    # The lowest label breaks ties, so random labels make tie-breaking independent of id order.
    labels = rng.permutation(n_nodes).astype(np.int32)
    order = rng.permutation(n_nodes).astype(np.int32)
    clusters = np.zeros((n_nodes, 2))
    clusters[labels, _VOLUME] = strengths
    if len(arcs.targets):
        is_active, candidates = np.ones(n_nodes, np.bool_), np.empty(n_nodes + 1, np.int32)
        penalty = resolution / strengths.sum()
        for _ in range(_MAX_SWEEPS):
            if not _move_nodes(
                *arcs, strengths, penalty, labels, clusters, order, is_active, candidates
            ):
                break
    return labels


def run_all_levels(arcs: Arcs, rng: np.random.Generator, resolution: float = 1.0) -> np.ndarray:
    """Alternate node moves and cluster aggregation until convergence; return the clusters."""
    codes = np.arange(len(arcs.offsets) - 1)
    while True:
        matrix = as_matrix(arcs)
        labels = run_first_level(arcs, matrix.sum(axis=1), rng, resolution)
        unique_labels, labels = np.unique(labels, return_inverse=True)
        if len(unique_labels) == len(labels):
            return codes
        codes = labels[codes]
        membership = sparse.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
        merged = membership.T.tocsr() @ (matrix @ membership)
        arcs = Arcs(merged.indptr.astype(np.int64), merged.indices.astype(np.int32), merged.data)


@kernel(allocates=False)
def _move_nodes(
    offsets: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    strengths: np.ndarray,
    penalty: float,
    labels: np.ndarray,
    clusters: np.ndarray,
    order: np.ndarray,
    is_active: np.ndarray,
    candidates: np.ndarray,
) -> bool:
    """Run one sweep over the active nodes. A move activates neighbors outside the new cluster."""
    moved = False
    for index in range(len(order)):
        # A visit makes four dependent memory reads; prefetch them 16, 8, 4 and 2 nodes ahead.
        if index + 16 < len(order):
            upcoming = order[index + 16]
            if is_active[upcoming]:
                prefetch(offsets, upcoming)
                prefetch(strengths, upcoming)
                prefetch(labels, upcoming)
            upcoming = order[index + 8]
            if is_active[upcoming]:
                first, last = offsets[upcoming], offsets[upcoming + 1] - 1
                prefetch(targets, first)
                prefetch(targets, last)
                prefetch(weights, first)
                prefetch(weights, last)
            upcoming = order[index + 4]
            if is_active[upcoming]:
                for arc in range(offsets[upcoming], offsets[upcoming + 1]):
                    prefetch(labels, targets[arc])
            upcoming = order[index + 2]
            if is_active[upcoming]:
                for arc in range(offsets[upcoming], offsets[upcoming + 1]):
                    prefetch(clusters, 2 * labels[targets[arc]])
        node = order[index]
        if not is_active[node]:
            continue
        is_active[node] = False
        n_candidates = 0
        for arc in range(offsets[node], offsets[node + 1]):
            if targets[arc] != node:
                label = labels[targets[arc]]
                candidates[n_candidates] = label
                n_candidates += clusters[label, _EDGE_WEIGHT] == 0
                clusters[label, _EDGE_WEIGHT] += weights[arc]
        current, strength = labels[node], strengths[node]
        cost = penalty * strength
        best = current
        best_gain = clusters[current, _EDGE_WEIGHT] - cost * (clusters[current, _VOLUME] - strength)
        best_gain += _MIN_GAIN * strength
        for label in candidates[:n_candidates]:
            gain = clusters[label, _EDGE_WEIGHT] - cost * clusters[label, _VOLUME]
            clusters[label, _EDGE_WEIGHT] = 0
            if gain > best_gain or (gain == best_gain and label < best):
                best, best_gain = label, gain
        if best != current:
            labels[node] = best
            clusters[current, _VOLUME] -= strength
            clusters[best, _VOLUME] += strength
            for arc in range(offsets[node], offsets[node + 1]):
                is_active[targets[arc]] |= labels[targets[arc]] != best
            moved = True
    return moved
