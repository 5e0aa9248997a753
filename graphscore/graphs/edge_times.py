"""Construction and lookup of `Graph.edge_times` and `Graph.edge_history`."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from graphscore.graphs.graph import Graph


def with_edge_times(
    graph: Graph,
    sources: np.ndarray,
    targets: np.ndarray,
    ranks: np.ndarray,
    weights: np.ndarray | None = None,
) -> Graph:
    """Return `graph` with the chronological `ranks`, from 1, of the rows that it was built from."""
    rows, columns = np.minimum(sources, targets), np.maximum(sources, targets)
    order = np.argsort(ranks, stable=True)
    keys = rows.astype(np.int64) * graph.n_nodes + columns
    earliest = order[np.unique(keys[order], return_index=True)[1]]
    entries = ranks[earliest], (rows[earliest], columns[earliest])
    graph = replace(graph, edge_times=sparse.csr_array(entries, graph.adjacency.shape))
    if weights is None or len(earliest) == len(keys):
        return graph
    history = pd.DataFrame({"source": rows, "target": columns, "time": ranks, "weight": weights})
    history = history[pd.Index(keys).duplicated(keep=False) & (rows != columns)]
    return replace(graph, edge_history=history.sort_values([*history], ignore_index=True))


def drop_later_weights(graph: Graph, cutoff: float) -> Graph:
    """Return `graph`, where a pair with a row by the rank `cutoff` has no weight of later rows."""
    if (history := graph.edge_history) is None or history.empty:
        return graph
    history = history.assign(earlier=history["weight"].where(history["time"] <= cutoff, 0))
    sums = history.groupby(["source", "target"], as_index=False).sum().query("earlier > 0")
    entries = sums["earlier"] / sums["weight"], (sums["source"], sums["target"])
    fractions = sparse.csr_array(entries, graph.adjacency.shape)
    fractions += fractions.T
    adjacency = graph.adjacency - graph.adjacency * (fractions > 0) + graph.adjacency * fractions
    return replace(graph, adjacency=adjacency.tocsr(), edge_history=None)


def get_edge_times(graph: Graph, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the time rank of each pair of node indices, in either direction."""
    assert graph.edge_times is not None
    if len(sources) == 0:  # SciPy returns a sparse array for an empty index
        return np.empty(0)
    return graph.edge_times[np.minimum(sources, targets), np.maximum(sources, targets)]


def hash_edge_times(graph: Graph) -> str:
    """Return a hash of the chronological order of the edges, and of their repeated rows."""
    ranks = np.unique(get_edge_times(graph, *graph.edges()[:2]), return_inverse=True)[1]
    digest = hashlib.sha256(ranks.astype("<i8").data)
    if graph.edge_history is not None:
        digest.update(graph.edge_history.to_numpy("<f8").tobytes())
    return digest.hexdigest()
