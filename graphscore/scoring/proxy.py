"""The proxy score: three downstream tasks, with ground truth derived from the graph.

Louvain communities replace the labels, and the endpoints of short walks replace held-out edges.
The score therefore needs no labels and no retraining, and its sample sizes are bounded.
"""

import math
from typing import NamedTuple

import numpy as np

from graphscore.errors import InputError
from graphscore.graphs.community.louvain import run_all_levels
from graphscore.graphs.graph import Graph
from graphscore.graphs.profiles import compute_profiles
from graphscore.kernels.threads import limit_blas_threads
from graphscore.linalg.kmeans import compute_group_means, fit_kmeans
from graphscore.parameters import Seed, validate_parameter
from graphscore.scoring.auc import compute_auc_loss
from graphscore.scoring.points import center_points, validate_finite, validate_shape

_RESOLUTIONS = (1.0, 2.0, 4.0)
_MAX_NODES, _MAX_CLASSES = 4000, 256
_MIN_PREDICTIONS = 1000
_RIDGE = 0.003
_CLUSTER_COUNTS, _LLOYD_ITERATIONS, _SEED_CANDIDATES = (4, 8, 16, 32), 6, 4
# An odd number of steps ends on the other side of a bipartite graph.
_PAIR_COUNT, _WALK_STEPS = 10_000, 3


class ProxyScore(NamedTuple):
    """Losses between 0 and 1. Lower is better, and each component predicts the task of its name.

    Attributes
    ----------
    proxy : float
        ½ classification + ¼ clustering + ¼ links.
    proxy_classification : float
        The error rate of a linear classifier on the communities.
    proxy_clustering : float
        1 − the normalized mutual information between k-means clusters and the communities.
    proxy_links : float
        1 − AUC of the distance as a classifier of non-adjacent endpoints of three-step walks
        against random pairs.
    """

    proxy: float
    proxy_classification: float
    proxy_clustering: float
    proxy_links: float


class ProxyScorer:
    """Compute the proxy score of embeddings of one graph, on the same samples for all of them.

    Parameters
    ----------
    graph : Graph
        The graph. Edge directions and isolated nodes are ignored. If it is bipartite, all pairs
        join its two sides, and each side is centered, so that a node's side predicts nothing.
    seed : int, default 0
        The seed of the communities and of all samples.

    Raises
    ------
    InputError
        If `graph` has no edges.

    Examples
    --------
    >>> import graphscore as gs
    >>> graph, communities = gs.abcd(n=300, seed=0)
    >>> scorer, noise = ProxyScorer(graph), np.random.default_rng(0).normal(size=(300, 5))
    >>> scorer.score(np.eye(5)[communities]).proxy < 0.6 < scorer.score(noise).proxy
    True
    """

    def __init__(self, graph: Graph, seed: int = 0) -> None:
        self._seed, self._n_nodes = validate_parameter("seed", seed, Seed), graph.n_nodes
        if graph.n_edges == 0:
            raise InputError("the graph has no edges; the proxy score requires at least one")
        graph, rng = graph.undirected(), np.random.default_rng([self._seed, 0])
        nodes = np.flatnonzero(~graph.isolated)
        arcs = graph.arcs._replace(weights=graph.arcs.weights / graph.arcs.weights.max())
        self._partitions = [
            _sample_labeled_nodes(run_all_levels(arcs, rng, resolution), nodes, rng)
            for resolution in _RESOLUTIONS
        ]
        self._positive_pairs = _sample_walk_endpoints(graph, rng)
        self._sides = graph.sides
        self._negative_pairs = _sample_random_pairs(nodes, self._sides, rng)

    def score(self, vectors: np.ndarray) -> ProxyScore:
        """Compute the proxy score of one embedding.

        Up to rounding, the score is invariant to translation, rotation and scaling.

        Parameters
        ----------
        vectors : numpy.ndarray
            One row per node, in the order of ``graph.nodes``.

        Returns
        -------
        ProxyScore
            The score and its three components.

        Raises
        ------
        InputError
            If `vectors` has the wrong shape, or contains NaN or infinity.
        """
        validate_shape(vectors, self._n_nodes)
        validate_finite(vectors)
        rng = np.random.default_rng([self._seed, 1])
        error_rates, nmi_scores = [], []
        with limit_blas_threads(1):
            for nodes, classes in self._partitions:
                points = _standardize_points(vectors, nodes, self._sides)
                error_rates += _compute_error_rates(points, classes, rng)
                for count in _CLUSTER_COUNTS:
                    clusters = _cluster_points(points, min(count, max(2, len(nodes) // 4)), rng)
                    nmi_scores.append(_compute_nmi(classes, clusters))
        classification, clustering = float(np.mean(error_rates)), 1 - float(np.mean(nmi_scores))
        links = self._compute_link_loss(vectors)
        overall = classification / 2 + clustering / 4 + links / 4
        return ProxyScore(overall, classification, clustering, links)

    def _compute_link_loss(self, vectors: np.ndarray) -> float:
        pairs = np.hstack([self._positive_pairs, self._negative_pairs])
        nodes, endpoints = np.unique(pairs, return_inverse=True)
        points, blocks = center_points(vectors, nodes), np.array_split(endpoints, 32, axis=1)
        differences = (points[sources] - points[targets] for sources, targets in blocks)
        scores = -np.concatenate([np.einsum("ij,ij->i", block, block) for block in differences])
        return compute_auc_loss(scores[:-_PAIR_COUNT], scores[-_PAIR_COUNT:])


class RoleProxyScorer:
    """Compute the error of a linear classifier on the quartiles of each structural feature."""

    def __init__(self, graph: Graph, seed: int = 0) -> None:
        self._seed, rng = seed, np.random.default_rng([seed, 2])
        self._nodes = rng.permutation(np.flatnonzero(~graph.isolated))[:_MAX_NODES]
        self._targets = [
            np.searchsorted(np.quantile(feature, [0.25, 0.5, 0.75]), feature)
            for feature in compute_profiles(graph)[self._nodes].T
        ]

    def score(self, vectors: np.ndarray) -> float:
        """Return the mean error rate; 0 if all nodes have the same features."""
        rng, points = (
            np.random.default_rng([self._seed, 3]),
            _standardize_points(vectors, self._nodes),
        )
        with limit_blas_threads(1):
            error_rates = [_compute_error_rates(points, classes, rng) for classes in self._targets]
        return float(np.mean(error_rates)) if error_rates else 0.0


def _standardize_points(
    vectors: np.ndarray, nodes: np.ndarray, sides: np.ndarray | None = None
) -> np.ndarray:
    """Return `vectors[nodes]` with mean 0, on each of `sides`, and root-mean-square norm 1."""
    points = center_points(vectors, nodes)
    if sides is not None:
        for side in np.unique(sides[nodes]):
            is_member = sides[nodes] == side
            # The float64 mean of equal float32 values is exact, so they leave no residual.
            points[is_member] -= points[is_member].mean(axis=0, dtype=np.float64)
    points -= points.mean(axis=0)
    points /= np.linalg.norm(points) / len(points) ** 0.5 or 1
    return points


def _compute_error_rates(
    points: np.ndarray, classes: np.ndarray, rng: np.random.Generator
) -> list[float]:
    """Compute one error rate per split. Small graphs get more splits, to reduce the variance."""
    split_count = min(20, -(-2 * _MIN_PREDICTIONS // len(points)))
    orders = np.array([rng.permutation(len(points)) for _ in range(split_count)])
    # Batching amortizes the call overhead of small problems; the bound limits its memory.
    batches = np.array_split(
        orders, min(split_count, -(-split_count * points.shape[1] ** 2 // 2**20))
    )
    return [rate for batch in batches for rate in _compute_test_errors(points, classes, batch)]


def _sample_labeled_nodes(
    codes: np.ndarray, nodes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Sample nodes and their classes, from few enough communities that each can be learned."""
    nodes = rng.permutation(nodes)
    first_indices = np.sort(np.unique(codes[nodes], return_index=True)[1])[:_MAX_CLASSES]
    nodes = nodes[np.isin(codes[nodes], codes[nodes[first_indices]])][:_MAX_NODES]
    return nodes, np.unique(codes[nodes], return_inverse=True)[1]


def _sample_random_pairs(
    nodes: np.ndarray, sides: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Sample pairs of distinct `nodes`, on opposite `sides`, with shape (2, pair_count)."""
    if sides is not None:
        return np.array([rng.choice(nodes[sides[nodes] == side], _PAIR_COUNT) for side in (0, 1)])
    sources = rng.integers(len(nodes), size=_PAIR_COUNT)
    targets = (sources + rng.integers(1, len(nodes), _PAIR_COUNT)) % len(nodes)
    return nodes[[sources, targets]]


def _sample_walk_endpoints(graph: Graph, rng: np.random.Generator) -> np.ndarray:
    """Sample non-adjacent endpoints of short walks, with shape (2, pair_count).

    If there are none, as in a union of cliques, return edges instead.
    """
    offsets, targets, _ = graph.arcs
    path = [targets[rng.integers(len(targets), size=_PAIR_COUNT)]]
    for _ in range(_WALK_STEPS):
        path.append(targets[rng.integers(offsets[path[-1]], offsets[path[-1] + 1])])
    pairs = np.array([path[0], path[-1]])
    is_non_edge = (pairs[0] != pairs[1]) & (graph.adjacency[pairs[0], pairs[1]] == 0)
    return pairs[:, is_non_edge] if is_non_edge.any() else np.array(path[:2])


def _compute_test_errors(points: np.ndarray, classes: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Compute the test error of linear discriminant analysis, for all splits at once.

    Each row of `orders` is a permutation of the points, whose first half is the training set.
    """
    train, test = np.array_split(orders, 2, axis=1)
    shape = len(orders), classes.max() + 1
    groups = classes[train] + shape[1] * np.arange(shape[0])[:, None]
    sizes = np.bincount(groups.ravel(), minlength=math.prod(shape)).reshape(shape)
    residuals = points[train]
    means = compute_group_means(residuals.reshape(train.size, -1), groups.ravel(), sizes.size)
    residuals -= means[groups]
    means = means.reshape(*shape, -1).mT
    covariances = (residuals.mT @ residuals).astype(float) / train.shape[1]
    covariances += _RIDGE * np.eye(points.shape[1])
    weights = np.linalg.solve(covariances, means).astype(np.float32)
    log_sizes = np.log(sizes, out=np.full(shape, -np.inf), where=sizes > 0)
    logits = points[test] @ weights + (log_sizes - (means * weights).sum(axis=1) / 2)[:, None]
    return np.mean(logits.argmax(axis=2) != classes[test], axis=1)


def _cluster_points(points: np.ndarray, cluster_count: int, rng: np.random.Generator) -> np.ndarray:
    return fit_kmeans(
        points,
        cluster_count,
        rng,
        max_iterations=_LLOYD_ITERATIONS,
        tolerance=0,
        candidate_count=_SEED_CANDIDATES,
        relocate_empty=False,
    ).labels


def _compute_nmi(left: np.ndarray, right: np.ndarray) -> float:
    """Compute the mutual information over the mean entropy; 0 if either side is one group."""

    def compute_entropy(codes: np.ndarray) -> float:
        sizes = np.bincount(codes)
        return -np.log(sizes[codes] / len(codes)).mean()

    entropy_sum = compute_entropy(left) + compute_entropy(right)
    joint_entropy = compute_entropy(left * (right.max() + 1) + right)
    return 2 - 2 * joint_entropy / entropy_sum if entropy_sum else 0.0
