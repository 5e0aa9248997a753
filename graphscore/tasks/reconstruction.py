"""Graph reconstruction: the precision of nearest vectors as a predictor of adjacency."""

import numpy as np

from graphscore.graphs.graph import Graph
from graphscore.tasks.geometry import MAX_SAMPLED_NODES, iter_cosine_rows, subsample_rows


def compute_reconstruction_precision(graph: Graph, vectors: np.ndarray, seed: int) -> float:
    """Return the mean fraction of a node's k neighbors among its k nearest nodes by cosine.

    Edge directions are ignored. Nodes tied at the k-th similarity receive equal fractional credit.
    In a bipartite graph, only nodes of the other side are ranked.
    """
    offsets, targets, _ = graph.undirected().arcs
    nodes = subsample_rows(
        MAX_SAMPLED_NODES, np.flatnonzero(np.diff(offsets)), np.random.default_rng(seed)
    )
    precisions = []
    for node, cosines in zip(nodes, iter_cosine_rows(vectors, nodes), strict=True):
        if graph.sides is not None:
            cosines[graph.sides == graph.sides[node]] = -np.inf
        neighbor_cosines = cosines[targets[offsets[node] : offsets[node + 1]]]
        threshold = np.partition(cosines, -len(neighbor_cosines))[-len(neighbor_cosines)]
        remaining_count = len(neighbor_cosines) - np.count_nonzero(cosines > threshold)
        tie_credit = remaining_count / np.count_nonzero(cosines == threshold)
        precisions.append(
            np.mean((neighbor_cosines > threshold) + (neighbor_cosines == threshold) * tie_credit)
        )
    return float(np.mean(precisions))
