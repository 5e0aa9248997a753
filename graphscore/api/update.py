"""The public function `update_embedding`."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from graphscore.api.vector_sources import (
    LoadedVectors,
    VectorSource,
    create_ranked_embedder,
    get_results,
    is_ranking_row,
    load_vector_source,
    locate_ids,
)
from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.registry import AlgorithmLike, list_builtin_names, make_embedder
from graphscore.embedders.updates.alignment import align_vectors, compute_drift
from graphscore.embedders.updates.fold_in import estimate_fold_in_bytes, fold_in
from graphscore.errors import InputError, ParameterError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_arrays import create_embedding_array
from graphscore.graphs.node_ids import format_id_sample, get_indexer
from graphscore.io.coercion import as_graph
from graphscore.io.joins import get_shifted_indexer
from graphscore.io.types import GraphLike
from graphscore.kernels.threads import limit_blas_threads
from graphscore.limits import MAX_DIMENSION, check_limit, check_memory
from graphscore.logging_utils import format_count, logger
from graphscore.parameters import Count, Seed, validate_parameter

_STATUSES = np.array(["fixed", "moved", "new", "unanchored"], object)
_FIXED, _MOVED, _NEW, _UNANCHORED = range(4)


def update_embedding(
    graph: GraphLike,
    previous: VectorSource,
    *,
    move: Literal["neighbors"] | Iterable[Hashable] | None = None,
    retrain: bool | AlgorithmLike | pd.Series = False,
    seed: int = 0,
    threads: int = 1,
) -> xr.DataArray:
    """Compute vectors for all nodes of a changed graph, in the space of the previous vectors.

    By default old nodes keep their vectors exactly, and new nodes are folded in: their vectors are
    predicted from their neighbors by a map that is learned from the old nodes. This works for the
    vectors of any method. An old node with edges and a zero vector is folded in too.

    Parameters
    ----------
    graph : GraphLike
        The whole graph after the change.
    previous : VectorSource
        Vectors with node ids or their file; or a store or results, for their recommended vectors.
    move : "neighbors" or iterable of hashable, optional
        The old nodes that may move. "neighbors" adjusts those with an edge to a new node. Listed
        nodes, such as those whose edges changed, are folded in again.
    retrain : bool, AlgorithmLike or pandas.Series, default False
        A method or a row of a ranking to train on `graph` instead; True means the recommendation
        of `previous`. The result is rotated and scaled to match the previous vectors.
    seed : int, default 0
        Random seed. It determines the result when `threads` is 1.
    threads : int, default 1
        Number of threads.

    Returns
    -------
    xarray.DataArray
        The vectors, in `graph.nodes` order. The coordinate `status` is "fixed", "moved", "new", or
        "unanchored" for a new node with no path to an old one. The coordinate `drift` is an old
        node's displacement relative to the typical distance between two nodes, and the attribute
        `drift` is its mean.

    Raises
    ------
    InputError
        If `previous` has no node ids or shares no node with `graph`, or `move` has an unknown id.
    ParameterError
        If a parameter is invalid, or both `move` and `retrain` are set.
    LimitError
        If the estimated memory exceeds the available memory.

    Examples
    --------
    >>> previous = {"a": [1.0, 0.0], "b": [0.0, 1.0]}
    >>> updated = update_embedding([("a", "c"), ("b", "c")], previous)
    >>> updated.status.values.tolist(), updated.sel(node="c").values.round(2).tolist()
    (['fixed', 'fixed', 'new'], [0.5, 0.5])
    """
    seed = validate_parameter("seed", seed, Seed)
    threads = validate_parameter("threads", threads, Count)
    if isinstance(move, str) and move != "neighbors":
        raise ParameterError(f"move must be 'neighbors' or a list of node ids, got {move!r}")
    if move is not None and retrain is not False:
        raise ParameterError("move and retrain are mutually exclusive: retraining moves every node")
    graph, results = as_graph(graph), get_results(previous)
    embedder = None if retrain is False else _create_embedder(retrain, results)
    source = load_vector_source(previous if results is None else results)
    check_limit("dimensions", dimension := source.values.shape[1], MAX_DIMENSION)
    check_memory("the update", estimate_fold_in_bytes(graph, dimension))
    source_rows = _match_nodes(graph, source)
    old_nodes = np.flatnonzero(source_rows >= 0)
    old_vectors = source.values[source_rows[old_nodes]]
    statuses = np.where(source_rows >= 0, _FIXED, _NEW)
    attributes = {"similarity": source.similarity}
    trained_on = None
    if source.is_trained_on is not None:
        trained_on = old_nodes[source.is_trained_on[source_rows[old_nodes]]]

    with limit_blas_threads(threads):
        if embedder is None:
            vectors = np.zeros((graph.n_nodes, dimension), old_vectors.dtype)
            vectors[old_nodes] = old_vectors
            _fold_in_nodes(graph, vectors, statuses, move, seed, _should_use_features(source))
            attributes = source.attributes | attributes
        else:
            vectors = embedder.embed(graph, dimension, seed, threads)
            attributes = {"algorithm": embedder.name, "similarity": embedder.vector_similarity}
            translate = embedder.vector_similarity == "euclidean"
            vectors = align_vectors(vectors, old_nodes, old_vectors, translate)
            statuses[old_nodes] = _MOVED
            if (labeled := embedder.training_nodes(graph, seed)) is not None:
                trained_on = labeled if trained_on is None else np.union1d(trained_on, labeled)
    drift = np.where(source_rows >= 0, 0.0, np.nan)
    if (statuses == _MOVED).any():
        drift[old_nodes] = compute_drift(vectors[old_nodes], old_vectors)
    updated = create_embedding_array(vectors, graph.nodes, trained_on)
    updated.attrs = attributes | {"drift": float(drift[old_nodes].mean())}
    updated.attrs["removed_count"] = len(source.values) - len(old_nodes)
    return updated.assign_coords(status=("node", _STATUSES[statuses]), drift=("node", drift))


def _create_embedder(retrain: Any, results: xr.Dataset | None) -> Embedder:
    if retrain is True:
        if results is None:
            raise ParameterError(
                "only a store or results record the method's parameters; "
                "name the method to retrain, such as 'node2vec q=0.5'"
            )
        retrain = results.gs.recommendation()
    return create_ranked_embedder(retrain) if is_ranking_row(retrain) else make_embedder(retrain)


def _match_nodes(graph: Graph, source: LoadedVectors) -> np.ndarray:
    """Return each node's row in `source`, or −1."""
    if source.ids is None:
        raise InputError(f"{source.origin} has no node ids, so its nodes cannot be identified")
    rows = get_indexer(graph.nodes, source.ids)
    # Other tools renumber nodes, whereas vectors that record their method have the graph's own ids.
    if "algorithm" not in source.attributes and (
        shifted := get_shifted_indexer(source.ids, graph.nodes)
    ):
        logger.warning(f"{source.origin}: {shifted[1]}; aligned them in order")
        rows = get_indexer(pd.RangeIndex(graph.n_nodes), pd.Index(shifted[0]))
    if (rows < 0).all():
        raise InputError(
            f"{source.origin} shares no node with the graph: it has "
            f"{format_id_sample(source.ids)} and the graph has {format_id_sample(graph.nodes)}"
        )
    return rows


def _should_use_features(source: LoadedVectors) -> bool:
    """Return False if the vectors record a built-in method that ignores node features."""
    if (name := str(source.attributes.get("algorithm", "")).split("+")[0]) == "":
        return True
    return (
        name not in list_builtin_names() or name == "ensemble" or make_embedder(name).needs_features
    )


def _fold_in_nodes(
    graph: Graph,
    vectors: np.ndarray,
    statuses: np.ndarray,
    move: Any,
    seed: int,
    use_features: bool,
) -> None:
    """Update `vectors` and `statuses` in place."""
    listed = np.empty(0, int)
    if move is not None and not isinstance(move, str):
        listed = locate_ids(move, graph.nodes, "the graph")
        listed = listed[statuses[listed] == _FIXED]
    # A zero vector, as an isolated node has, is no position to keep once the node has edges.
    is_zero = ~vectors.any(axis=1)
    if not is_zero.all():
        listed = np.union1d(
            listed, np.flatnonzero(is_zero & (statuses == _FIXED) & ~graph.isolated)
        )
    listed_vectors = vectors[listed]
    statuses[listed], vectors[listed] = _MOVED, 0
    if not (statuses == _FIXED).any():
        raise ParameterError("move lists every old node; use retrain to move all of them")
    unanchored, moved = fold_in(
        graph,
        vectors,
        statuses == _FIXED,
        seed,
        move_neighbors=isinstance(move, str),
        use_features=use_features,
    )
    statuses[moved] = _MOVED
    # An old vector is better than a prediction without neighbors.
    is_restored = np.isin(listed, unanchored)
    vectors[listed[is_restored]] = listed_vectors[is_restored]
    statuses[listed[is_restored]] = _FIXED
    if len(unanchored := unanchored[statuses[unanchored] == _NEW]):
        statuses[unanchored] = _UNANCHORED
        basis = "the mean vector" if graph.features is None else "their features"
        logger.warning(
            f"no path to an old node from {format_count(len(unanchored), 'new node')}, so the "
            f"vectors derive from {basis}: {format_id_sample(graph.nodes[unanchored])}"
        )
