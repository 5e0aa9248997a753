"""The public function `find_neighbors`."""

from collections.abc import Hashable, Iterable
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import StrictBool
from scipy import sparse

from graphscore.api.vector_sources import VectorSource, get_results, load_vector_source, locate_ids
from graphscore.errors import InputError, ParameterError
from graphscore.graphs.graph import SIDE_PREFIXES, Graph
from graphscore.graphs.node_ids import format_ids
from graphscore.io.coercion import as_graph
from graphscore.io.joins import get_node_indexer
from graphscore.io.types import GraphLike
from graphscore.kernels.threads import resolve_thread_count
from graphscore.limits import check_memory
from graphscore.linalg.neighbors import Similarity, find_top_k
from graphscore.parameters import Count, validate_parameter

_SIDES = ("left", "right")
_BYTES_PER_RESULT = 80


def find_neighbors(
    vectors: VectorSource,
    nodes: Hashable | Iterable[Hashable] | None = None,
    k: int = 10,
    graph: GraphLike | None = None,
    side: Literal["left", "right"] | None = None,
    exclude_edges: bool = False,
    *,
    similarity: Similarity | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Find the exact nearest neighbors of nodes in an embedding.

    Parameters
    ----------
    vectors : VectorSource
        An embedding or its file; or a store or results, for their recommended vectors.
    nodes : hashable or iterable of hashable, optional
        The id or ids to query; by default all.
    k : int, default 10
        Number of neighbors of each node. A node gets fewer only if fewer candidates exist.
    graph : GraphLike, optional
        Only its nodes are candidates. Vectors without ids are in its node order.
    side : {"left", "right"}, optional
        In a bipartite graph, the side of the candidates.
    exclude_edges : bool, default False
        Whether to omit the nodes that a query has an edge to in `graph`, which defaults to the
        graph of a store or results.
    similarity : {"cosine", "dot", "euclidean"}, optional
        By default the one that the vectors record, or else "cosine".
    threads : int, optional
        Number of threads, which does not affect the result; by default one per CPU.

    Returns
    -------
    pandas.DataFrame
        The columns `node`, `rank` (from 1), `neighbor` and `similarity`, which is the negated
        distance for "euclidean". A node is never its own neighbor. Ties keep the vectors' order.

    Raises
    ------
    InputError
        If a node has no vector, or `side` is set and the nodes have no sides.
    ParameterError
        If a parameter is invalid, or `exclude_edges` is set without a graph.
    LimitError
        If the table exceeds the available memory.

    Examples
    --------
    >>> vectors = {"a": [1, 0], "b": [4, 3], "c": [0, 1]}
    >>> find_neighbors(vectors, ["a"], k=1).to_dict("records")
    [{'node': 'a', 'rank': 1, 'neighbor': 'b', 'similarity': 0.8}]
    """
    k, threads = validate_parameter("k", k, Count), resolve_thread_count(threads)
    exclude_edges = validate_parameter("exclude_edges", exclude_edges, StrictBool)
    if side is not None:
        side = validate_parameter("side", side, Literal["left", "right"])
    results = get_results(vectors)
    if exclude_edges and graph is None:
        if results is None:
            raise ParameterError("exclude_edges=True requires graph")
        graph = results.gs.graph()
    graph = None if graph is None else as_graph(graph)
    source = load_vector_source(vectors if results is None else results)
    similarity = validate_parameter(
        "similarity", source.similarity if similarity is None else similarity, Similarity.__value__
    )
    values, ids = source.values, source.ids
    is_candidate, graph_indices = np.ones(len(values), bool), np.arange(len(values))
    if graph is not None:
        graph_indices = get_node_indexer(ids, len(values), graph.nodes, source.origin)
        is_candidate = graph_indices >= 0
    if ids is None:
        ids = pd.RangeIndex(len(values)) if graph is None else graph.nodes
    if side is not None:
        is_candidate &= _get_side_mask(ids, side)
    rows = np.arange(len(ids)) if nodes is None else locate_ids(nodes, ids, source.origin)
    k = max(1, min(k, int(is_candidate.sum())))
    check_memory(f"a table of {len(rows) * k:,} neighbors", _BYTES_PER_RESULT * len(rows) * k)

    indices, scores = find_top_k(
        values,
        values if nodes is None else values[rows],
        k,
        similarity,
        candidates=np.flatnonzero(is_candidate),
        excluded=_build_exclusions(rows, graph if exclude_edges else None, graph_indices),
        threads=threads,
    )
    queries, ranks = np.nonzero(indices >= 0)
    table = pd.DataFrame(
        {
            "node": ids.array.take(rows[queries]),
            "rank": ranks + 1,
            "neighbor": ids.array.take(indices[queries, ranks]),
            "similarity": scores[queries, ranks],
        }
    )
    table.attrs["similarity"] = similarity
    return table


def _get_side_mask(ids: pd.Index, side: str) -> np.ndarray:
    is_on_side = format_ids(ids).str.startswith(prefix := SIDE_PREFIXES[_SIDES.index(side)])
    if not is_on_side.any():
        raise InputError(
            f"side={side!r} requires node ids that start with {prefix!r}; "
            "embed a graph that was read with bipartite=True"
        )
    return is_on_side


def _build_exclusions(
    rows: np.ndarray, graph: Graph | None, graph_indices: np.ndarray
) -> sparse.csr_array:
    """Return the (query, vector) pairs of each query with itself and its targets in `graph`."""
    shape = len(rows), len(graph_indices)
    itself = sparse.csr_array((np.ones(len(rows)), rows, np.arange(len(rows) + 1)), shape)
    if graph is None:
        return itself
    shared = np.flatnonzero(graph_indices >= 0)
    to_graph = sparse.csr_array(
        (np.ones(len(shared)), (shared, graph_indices[shared])), (shape[1], graph.n_nodes)
    )
    return itself + to_graph[rows] @ graph.adjacency @ to_graph.T
