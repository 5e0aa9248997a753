"""Ensemble Clustering for Graphs (Poulin and Théberge, 2019), plain Louvain, and modularity."""

import random
import threading
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from graphscore.graphs.community.louvain import as_matrix, run_all_levels, run_first_level
from graphscore.graphs.graph import Arcs, Graph
from graphscore.graphs.structure import compute_core_numbers
from graphscore.kernels.jit import kernel
from graphscore.kernels.threads import map_blocks
from graphscore.limits import check_memory
from graphscore.parameters import Count, Parameters, Positive, Seed, validate_parameter

_igraph_rng_lock = threading.Lock()


class ECG(Parameters):
    """Parameters of ECG.

    An edge's votes are the first-level Louvain runs that put both endpoints in one cluster. The
    votes determine the edge weights of the final clustering.
    """

    name: ClassVar[str] = "ecg"
    version: ClassVar[int] = 1
    """Increment when the result for a fixed seed changes, to invalidate stored results."""

    ensemble_size: Annotated[Count, Field(le=10_000)] = 16
    """Number of first-level Louvain runs."""
    min_weight: Annotated[float, Field(gt=0, le=1)] = 0.05
    """Weight of an edge with no votes or with an endpoint outside the 2-core."""
    resolution: Positive = 1.0
    """Resolution of the final clustering. Higher values give smaller communities."""
    final: Literal["louvain", "leiden"] = "louvain"
    """Algorithm of the final clustering."""

    def compute_edge_weights(self, graph: Graph, seed: int, threads: int) -> np.ndarray:
        """Compute the ensemble weight of each arc of the undirected `graph`."""
        check_memory("ECG", graph.n_nodes * (4 * self.ensemble_size + 48 * threads))
        arcs = _normalize_weights(graph)
        strengths = as_matrix(arcs).sum(axis=1)
        labels = np.empty((graph.n_nodes, self.ensemble_size), np.int32)

        def run_member(member: int) -> None:
            labels[:, member] = run_first_level(
                arcs, strengths, np.random.default_rng([seed, 1, member])
            )

        map_blocks(run_member, range(self.ensemble_size), threads)
        # Unique labels give the edges of nodes outside the 2-core zero votes.
        non_core_nodes = np.flatnonzero(compute_core_numbers(graph) < 2)
        labels[non_core_nodes] = -1 - non_core_nodes[:, None]
        weights = np.empty(len(arcs.targets))
        _count_votes(arcs.offsets, arcs.targets, labels, weights)
        weights *= (1 - self.min_weight) / self.ensemble_size
        weights += self.min_weight
        return weights


def run_ecg(graph: Graph, seed: int = 0, threads: int = 1, **parameters: Any) -> np.ndarray:
    """Return each node's community; 0 is the largest. The result does not depend on `threads`."""
    config = ECG(**parameters)
    seed, threads = (
        validate_parameter("seed", seed, Seed),
        validate_parameter("threads", threads, Count),
    )
    graph = graph.undirected()
    arcs = graph.arcs._replace(weights=config.compute_edge_weights(graph, seed, threads))
    if config.final == "leiden":
        return _sort_labels_by_size(_run_leiden(arcs, seed, config.resolution))
    return _sort_labels_by_size(
        run_all_levels(arcs, np.random.default_rng(seed), config.resolution)
    )


def run_louvain(graph: Graph, seed: int = 0) -> np.ndarray:
    """Return each node's community from one multilevel Louvain run, ignoring directions."""
    return _sort_labels_by_size(
        run_all_levels(_normalize_weights(graph.undirected()), np.random.default_rng(seed))
    )


def compute_modularity(graph: Graph, codes: np.ndarray) -> float:
    """Compute Newman's weighted modularity, ignoring directions; NaN if there are no edges."""
    if graph.n_edges == 0:
        return float("nan")
    offsets, targets, weights = _normalize_weights(graph.undirected())
    codes = np.unique(codes, return_inverse=True)[1].astype(np.int32)
    sources, total_weight = np.repeat(codes, np.diff(offsets)), weights.sum()
    internal_weight = weights[sources == codes[targets]].sum()
    return float(
        internal_weight / total_weight
        - np.square(np.bincount(sources, weights) / total_weight).sum()
    )


def _normalize_weights(graph: Graph) -> Arcs:
    """Scale weights to at most 1 so that sums cannot overflow. Modularity is scale-invariant."""
    arcs = graph.arcs
    return arcs._replace(weights=arcs.weights / arcs.weights.max()) if graph.weighted else arcs


def _sort_labels_by_size(labels: np.ndarray) -> np.ndarray:
    """Renumber the clusters by descending size, breaking ties by first node."""
    _, first_nodes, codes, sizes = np.unique(labels, True, True, True)
    return np.argsort(np.lexsort((first_nodes, -sizes))).astype(np.int32)[codes]


def _run_leiden(arcs: Arcs, seed: int, resolution: float) -> np.ndarray:
    import igraph

    edges = as_matrix(arcs).tocoo()
    is_upper = edges.row < edges.col
    # igraph reads Python's integers ten times faster than NumPy's.
    pairs = zip(edges.row[is_upper].tolist(), edges.col[is_upper].tolist(), strict=True)
    network = igraph.Graph(edges.shape[0], pairs)
    # igraph's random number generator is process-wide.
    with _igraph_rng_lock:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            partition = network.community_leiden("modularity", edges.data[is_upper], resolution)
        finally:
            igraph.set_random_number_generator(random)
    return np.array(partition.membership)


@kernel(allocates=False)
def _count_votes(
    offsets: np.ndarray, targets: np.ndarray, labels: np.ndarray, votes: np.ndarray
) -> None:
    for node in range(len(labels)):
        for arc in range(offsets[node], offsets[node + 1]):
            neighbor, count = targets[arc], 0
            for member in range(labels.shape[1]):
                count += labels[node, member] == labels[neighbor, member]
            votes[arc] = count
