"""k-means in float32: greedy k-means++ seeding, then Lloyd's algorithm.

It uses NumPy only, so that workers do not import scikit-learn. Rounding depends on the number of
BLAS threads, which the caller limits.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

_BLOCK_ROWS = 4096


class KMeansResult(NamedTuple):
    """The clusters that `fit_kmeans` computes."""

    centers: np.ndarray
    """Shape (cluster_count, dimension). `assign_clusters` labels further points with them."""
    labels: np.ndarray
    """The index of each point's nearest center."""
    iteration_count: int


def fit_kmeans(
    points: np.ndarray,
    cluster_count: int,
    rng: np.random.Generator,
    *,
    max_iterations: int = 300,
    tolerance: float = 1e-4,
    candidate_count: int = 8,
    relocate_empty: bool = True,
) -> KMeansResult:
    """Partition `points` into at most `cluster_count` clusters.

    Parameters
    ----------
    points : numpy.ndarray
        float32, of shape (point_count, dimension). Center them first: distances are computed from
        dot products, which lose precision far from the origin.
    cluster_count : int
        The number of centers. Some have no points if there are fewer distinct points.
    rng : numpy.random.Generator
        The source of the seeding candidates.
    max_iterations : int
        The maximum number of Lloyd iterations, at least 1.
    tolerance : float
        Stop when the summed squared shift of the centers is at most `tolerance` times the mean
        square of a coordinate. The iteration also stops when no label changes.
    candidate_count : int
        The number of points sampled for each initial center, of which the one with the lowest
        inertia is used.
    relocate_empty : bool
        Whether the centers of empty clusters move to the points farthest from their own centers.
        Otherwise they are at the origin.

    Returns
    -------
    KMeansResult
        The centers, the labels and the number of iterations.

    Examples
    --------
    >>> points = np.array([[-5], [-3], [3], [5]], np.float32)
    >>> sorted(fit_kmeans(points, 2, np.random.default_rng(0)).centers.ravel().tolist())
    [-4.0, 4.0]
    """
    centers, labels = _seed_clusters(points, cluster_count, candidate_count, rng)
    max_shift = tolerance * float(np.einsum("ij,ij->i", points, points).mean()) / points.shape[1]
    iteration_count, converged = 0, False
    while iteration_count < max_iterations and not converged:
        previous_centers, previous_labels = centers, labels
        centers = compute_group_means(points, labels, cluster_count)
        if relocate_empty:
            _relocate_empty_centers(points, labels, centers, max_shift)
        labels = assign_clusters(points, centers)
        shift = np.square(centers - previous_centers).sum()
        # The seeding breaks ties differently, so the first shift does not prove convergence.
        is_stationary = iteration_count > 0 and shift <= max_shift
        converged = is_stationary or np.array_equal(labels, previous_labels)
        iteration_count += 1
    return KMeansResult(centers, labels, iteration_count)


def assign_clusters(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return the index of each point's nearest center; the lowest index on a tie."""
    half_squared_norms = np.square(centers).sum(axis=1) / 2
    labels = np.empty(len(points), np.intp)
    for start in range(0, len(points), _BLOCK_ROWS):
        scores = points[start : start + _BLOCK_ROWS] @ centers.T
        scores -= half_squared_norms
        scores.argmax(axis=1, out=labels[start : start + _BLOCK_ROWS])
    return labels


def compute_group_means(points: np.ndarray, labels: np.ndarray, group_count: int) -> np.ndarray:
    """Return the mean of the points with each label; zeros for a label that no point has."""
    weights = (1 / np.bincount(labels)[labels]).astype(np.float32)
    offsets = np.arange(len(labels) + 1)
    return sparse.csc_array((weights, labels, offsets), (group_count, len(labels))) @ points


def _seed_clusters(
    points: np.ndarray, cluster_count: int, candidate_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centers of greedy k-means++, and the index of each point's nearest one."""
    squared_norms = np.einsum("ij,ij->i", points, points)
    min_squares, weights = np.full(len(points), np.inf, np.float32), np.ones(len(points))
    center_indices, labels = np.empty(cluster_count, int), np.zeros(len(points), int)
    for cluster, quantiles in enumerate(rng.random((cluster_count, candidate_count))):
        cumulative = weights.cumsum(dtype=float)
        candidates = cumulative.searchsorted(quantiles * cumulative[-1])
        products = (points @ points[candidates].T).T
        squares = squared_norms + squared_norms[candidates, None] - 2 * products
        squares = np.minimum(np.maximum(squares, 0), min_squares)
        best = squares.sum(axis=1).argmin()
        center_indices[cluster] = candidates[best]
        labels[squares[best] < min_squares] = cluster
        min_squares = weights = squares[best]
    return points[center_indices], labels


def _relocate_empty_centers(
    points: np.ndarray, labels: np.ndarray, centers: np.ndarray, min_square: float
) -> None:
    """Move the empty clusters' `centers`, in place, to the points farthest from their centers.

    Only squared distances above `min_square` count, so rounding does not split duplicate points.
    """
    empty = np.flatnonzero(np.bincount(labels, minlength=len(centers)) == 0)
    if len(empty):
        residuals = points - centers[labels]
        squares = np.einsum("ij,ij->i", residuals, residuals)
        farthest = np.argsort(-squares, stable=True)[: len(empty)]
        farthest = farthest[squares[farthest] > min_square]
        centers[empty[: len(farthest)]] = points[farthest]
