"""Link prediction. The embedding is trained here, on the graph without the test edges."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from graphscore.graphs.graph import Graph
from graphscore.limits import check_memory
from graphscore.tasks.classification import FEATURE_NORM, predict_probabilities
from graphscore.tasks.geometry import rescale_vectors, subsample_rows
from graphscore.tasks.pairs import get_edge_pairs, sample_non_edges, split_edges

MAX_EDGES_PER_SET = 20_000
OPERATORS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "hadamard": np.multiply,
    "l1": lambda left, right: np.abs(left - right),
    "l2": lambda left, right: np.square(left - right),
    "average": lambda left, right: (left + right) / 2,
}


def predict_links(
    graph: Graph,
    embed: Callable[[Graph], np.ndarray],
    test_fraction: float,
    match_degrees: bool,
    operators: Sequence[str],
    seed: int,
) -> dict[str, float]:
    """Return each rule's AUC and accuracy on held-out edges and equally many non-edges.

    `link_test_edges` is the number of those edges.
    """
    rng = np.random.default_rng(seed)
    train_graph, test_edges = split_edges(graph, test_fraction, rng)
    all_edges, train_edges = get_edge_pairs(graph), get_edge_pairs(train_graph)
    degrees = np.bincount(train_edges.ravel(), minlength=graph.n_nodes)

    def create_labeled_pairs(
        edges: np.ndarray, excluded_pairs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        edges = subsample_rows(MAX_EDGES_PER_SET, edges, rng)
        negatives = sample_non_edges(
            edges, degrees, excluded_pairs, match_degrees, rng, graph.sides
        )
        pairs = np.vstack([edges, negatives])
        return pairs, np.arange(len(pairs)) < len(edges)

    test, test_targets = create_labeled_pairs(test_edges, all_edges)
    train, train_targets = create_labeled_pairs(train_edges, np.vstack([all_edges, test]))
    vectors = rescale_vectors(embed(train_graph), center=False)
    check_memory("link prediction", 32.0 * (len(train) + len(test)) * vectors.shape[1])

    distances = np.linalg.norm(vectors[test[:, 0]] - vectors[test[:, 1]], axis=1).astype(float)
    probabilities = {"distance": 1 - distances / (distances.max() or 1)}
    endpoint_vectors = vectors[np.vstack([train, test]).T]
    for name in operators:
        features = rescale_vectors(OPERATORS[name](*endpoint_vectors), FEATURE_NORM)
        train_features, queries = np.split(features, [len(train)])
        probabilities[name] = predict_probabilities(
            "logistic", train_features, train_targets, queries, 2
        )[:, 1]

    metrics = {}
    for name, probability in probabilities.items():
        metrics[f"link_{name}_auc"] = roc_auc_score(test_targets, probability)
        metrics[f"link_{name}_accuracy"] = np.mean((probability > 0.5) == test_targets)
    metrics["link_degree_auc"] = roc_auc_score(test_targets, degrees[test].prod(axis=1))
    return {**metrics, "link_test_edges": int(test_targets.sum())}
