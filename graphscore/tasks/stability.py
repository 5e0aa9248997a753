"""Stability: the similarity of embeddings of one graph from different seeds."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.linalg import orthogonal_procrustes

from graphscore.errors import InputError
from graphscore.tasks.geometry import (
    MAX_SAMPLED_NODES,
    iter_cosine_rows,
    normalize_rows,
    rescale_vectors,
    subsample_rows,
)

NEIGHBOR_COUNT = 10


def compute_stability(repeats: Sequence[np.ndarray], seed: int) -> dict[str, float]:
    """Return the stability metrics, averaged over all pairs of the centered `repeats`.

    `neighbour_overlap` is the fraction of a node's ten nearest neighbors by cosine common to both.
    `aligned_cosine` is the cosine of a node's two vectors after the optimal rotation or reflection.
    """
    if len(dimensions := {vectors.shape[1] for vectors in repeats}) > 1:
        raise InputError(f"repeats must have the same dimension, got {sorted(dimensions)}")
    unit_repeats = [normalize_rows(rescale_vectors(vectors)) for vectors in repeats]
    n_nodes = len(unit_repeats[0])
    nodes = subsample_rows(MAX_SAMPLED_NODES, np.arange(n_nodes), np.random.default_rng(seed))
    k = min(NEIGHBOR_COUNT, n_nodes - 1)
    neighbor_indices = [
        np.array([np.argpartition(row, -k)[-k:].copy() for row in iter_cosine_rows(vectors, nodes)])
        for vectors in unit_repeats
    ]
    overlaps = [
        (left[:, :, None] == right[:, None, :]).any(axis=2).mean()
        for left, right in combinations(neighbor_indices, 2)
    ]
    # The second return value is the sum over nodes of the cosine after alignment.
    cosines = [orthogonal_procrustes(*pair)[1] / n_nodes for pair in combinations(unit_repeats, 2)]
    return {
        "neighbour_overlap": float(np.mean(overlaps)),
        "aligned_cosine": min(float(np.mean(cosines)), 1.0),
    }
