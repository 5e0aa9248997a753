"""Community detection: k-means on the vectors, evaluated by label AMI and by modularity."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

from graphscore.errors import NotApplicableError
from graphscore.graphs.graph import Graph
from graphscore.limits import check_limit
from graphscore.linalg.kmeans import assign_clusters, fit_kmeans
from graphscore.tasks.classification import MAX_CLASSES
from graphscore.tasks.geometry import rescale_vectors, subsample_rows
from graphscore.tasks.labels import Labels

MAX_FITTED_NODES = 50_000


def compute_label_ami(vectors: np.ndarray, labels: Labels, runs: int, seed: int) -> float:
    """Compute the mean AMI of k-means, with one cluster per class, on the single-label nodes."""
    is_evaluated = labels.testable & (labels.counts == 1)
    classes = labels.first_class[is_evaluated]
    class_count = len(np.unique(classes))
    if not 2 <= class_count < len(classes):
        raise NotApplicableError(
            f"too few nodes have exactly one label ({len(classes):,} nodes in {class_count:,} "
            "classes); AMI requires at least 2 classes and more nodes than classes"
        )
    check_limit("classes", class_count, MAX_CLASSES)
    points, rng = rescale_vectors(vectors[labels.nodes[is_evaluated]]), np.random.default_rng(seed)
    partitions = (_cluster_points(points, class_count, rng) for _ in range(runs))
    scores = [adjusted_mutual_info_score(classes, partition) for partition in partitions]
    return float(np.mean(scores))


def compute_best_modularity(
    graph: Graph, vectors: np.ndarray, clusters: Sequence[int], seed: int
) -> dict[str, float]:
    """Compute the maximum k-means modularity over the counts in `clusters`, and Louvain's."""
    from graphscore.graphs.community.ecg import compute_modularity, run_louvain

    points, rng = rescale_vectors(vectors), np.random.default_rng(seed)
    modularities = {
        cluster_count: compute_modularity(graph, _cluster_points(points, cluster_count, rng))
        for cluster_count in sorted({min(count, graph.n_nodes) for count in clusters})
    }
    best_count = max(modularities, key=modularities.__getitem__)
    return {
        "kmeans_modularity": modularities[best_count],
        "kmeans_clusters": best_count,
        "louvain_modularity": compute_modularity(graph, run_louvain(graph, seed)),
    }


def _cluster_points(points: np.ndarray, cluster_count: int, rng: np.random.Generator) -> np.ndarray:
    """Fit k-means on at most `MAX_FITTED_NODES` points, and label all of them."""
    sample = subsample_rows(MAX_FITTED_NODES, points, rng)
    result = fit_kmeans(sample, cluster_count, rng)
    return result.labels if len(sample) == len(points) else assign_clusters(points, result.centers)
