"""Top-k recommendation of right nodes (items) to left nodes (users), tested on held-out edges."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from graphscore.errors import NotApplicableError
from graphscore.graphs.graph import Graph
from graphscore.tasks.geometry import normalize_rows, rescale_vectors, subsample_rows
from graphscore.tasks.pairs import split_edges, split_latest_edges

# The number of test users is within these bounds, and otherwise keeps to `_MAX_SCORES` pairs.
_MIN_USERS, _MAX_USERS, _MAX_SCORES = 1000, 20_000, 200_000_000
_BLOCK_ENTRIES, _MIN_BLOCK_ROWS = 2**21, 16


def evaluate_recommendations(
    graph: Graph,
    embed: Callable[[Graph], np.ndarray],
    test_fraction: float,
    cutoffs: Sequence[int],
    similarity: str,
    seed: int,
) -> dict[str, float]:
    """Return the mean recall and NDCG over users at each cutoff, and those of item popularity.

    The test edges are the latest ones if the graph has times, and otherwise random. Users and
    items without a training edge are excluded.
    """
    if graph.sides is None:
        raise NotApplicableError(
            "the graph is not bipartite; read a user-item table with bipartite=True (--bipartite)"
        )
    rng = np.random.default_rng(seed)
    if graph.edge_times is None:
        train_graph, test_edges = split_edges(graph, test_fraction, rng)
    else:
        train_graph, test_edges = split_latest_edges(graph, test_fraction)
    test_edges = test_edges[~train_graph.isolated[test_edges].any(axis=1)]
    if len(test_edges) == 0:
        raise NotApplicableError("no held-out edge joins a user and an item with earlier edges")
    items = np.flatnonzero((graph.sides == 1) & ~train_graph.isolated)
    user_count = min(max(_MAX_SCORES // len(items), _MIN_USERS), _MAX_USERS)
    users = subsample_rows(user_count, np.unique(test_edges[:, 0]), rng)
    adjacency = train_graph.undirected().adjacency
    test = sparse.csr_array((np.ones(len(test_edges)), tuple(test_edges.T)), adjacency.shape)
    interactions = adjacency[users][:, items], test[users][:, items]

    queries, keys = _convert_to_dot_product(embed(train_graph), users, items, similarity)
    metrics = compute_ranking_metrics(lambda rows: queries[rows] @ keys.T, *interactions, cutoffs)
    popularity = np.diff(adjacency.indptr)[items].astype(np.float32)
    baseline = compute_ranking_metrics(
        lambda rows: np.tile(popularity, (len(users[rows]), 1)), *interactions, cutoffs
    )
    return metrics | {f"popularity_{name}": value for name, value in baseline.items()}


def compute_ranking_metrics(
    compute_scores: Callable[[slice], np.ndarray],
    train: sparse.csr_array,
    test: sparse.csr_array,
    cutoffs: Sequence[int],
) -> dict[str, float]:
    """Return `recall_K` and `ndcg_K`, as expected values over all orders of tied items.

    `train` and `test` are user × item matrices, and each user has a test item. `compute_scores`
    returns a new array for a slice of the users. A user's training items are not ranked.
    """
    user_count, item_count = train.shape
    depth = min(max(cutoffs), item_count)
    block_size = max(_BLOCK_ENTRIES // item_count, _MIN_BLOCK_ROWS)
    blocks = []
    for start in range(0, user_count, block_size):
        rows = slice(start, start + block_size)
        scores = compute_scores(rows)
        scores[train[rows].nonzero()] = -np.inf
        test_users, test_items = test[rows].nonzero()
        users, *counts = _locate_test_items(scores, test_users, test_items, depth)
        blocks.append([users + start, *counts])
    users, higher_counts, tie_counts = np.hstack(blocks)

    metrics, test_counts = {}, np.diff(test.indptr)
    for cutoff in cutoffs:
        first, last = np.minimum([higher_counts, higher_counts + tie_counts], cutoff)
        gains = np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(cutoff) + 2))])
        recalls = (last - first) / test_counts[users]
        ndcgs = (gains[last] - gains[first]) / gains[np.minimum(test_counts[users], cutoff)]
        metrics[f"recall_{cutoff}"] = float(np.sum(recalls / tie_counts) / user_count)
        metrics[f"ndcg_{cutoff}"] = float(np.sum(ndcgs / tie_counts) / user_count)
    return metrics


def _locate_test_items(
    scores: np.ndarray, users: np.ndarray, items: np.ndarray, depth: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each test pair in the top `depth`, return its user and the higher and equal counts."""
    top_scores = np.partition(scores, -depth, axis=1)[:, -depth:]
    thresholds, values = top_scores[:, 0], scores[users, items]
    is_in_top = values >= thresholds[users]
    users, values = users[is_in_top], values[is_in_top]
    threshold_counts = np.count_nonzero(scores == thresholds[:, None], axis=1)
    higher_counts = np.count_nonzero(top_scores[users] > values[:, None], axis=1)
    tie_counts = np.count_nonzero(top_scores[users] == values[:, None], axis=1)
    is_at_threshold = values == thresholds[users]
    return users, higher_counts, np.where(is_at_threshold, threshold_counts[users], tie_counts)


def _convert_to_dot_product(
    vectors: np.ndarray, users: np.ndarray, items: np.ndarray, similarity: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return user and item vectors whose dot product orders a user's items as `similarity` does."""
    if similarity == "cosine":
        vectors = normalize_rows(vectors)
    else:
        vectors = rescale_vectors(vectors, center=similarity == "euclidean")
    queries, keys = vectors[users], vectors[items]
    if similarity != "euclidean":
        return queries, keys
    offsets = -np.einsum("ij,ij->i", keys, keys) / 2
    return np.column_stack([queries, np.ones(len(users), np.float32)]), np.c_[keys, offsets]
