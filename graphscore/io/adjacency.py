"""Construction of a `Graph` from an adjacency matrix or from indexed edges with attributes."""

from collections.abc import Iterable, Mapping, Sequence
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphscore.errors import InputError
from graphscore.graphs.graph import SIDE_PREFIXES, Graph
from graphscore.graphs.node_ids import format_id_sample, format_ids
from graphscore.graphs.node_kinds import is_user_name
from graphscore.io.options import GraphOptions
from graphscore.limits import MAX_NODES, check_limit
from graphscore.logging_utils import logger

type Attributes = dict[str, Iterable[Any]]
"""One value per node or edge for each attribute name. A value may be iterated only once."""


def collect_attributes(records: Sequence[Mapping[str, Any]], default: object = None) -> Attributes:
    """Transpose `records` lazily, so that memory does not grow with names × records."""
    names = dict.fromkeys(name for record in records for name in record)
    return {name: map(methodcaller("get", name, default), records) for name in names}


def convert_matrix_to_graph(
    matrix: np.ndarray | sparse.sparray,
    origin: str,
    options: GraphOptions,
    directed: bool | None,
    nodes: pd.Index | None = None,
    column_nodes: pd.Index | None = None,
) -> Graph:
    """Convert an adjacency matrix, or with `options.bipartite` a matrix of left × right nodes."""
    if matrix.ndim != 2 or not (options.bipartite or matrix.shape[0] == matrix.shape[1]):
        raise InputError(
            f"{origin} has shape {matrix.shape}, but an adjacency matrix is square. If its rows "
            "and columns are two kinds of node, pass --bipartite (bipartite=True)"
        )
    if matrix.dtype.kind not in "iufb":
        raise InputError(f"{origin} must contain real numbers, got {matrix.dtype}")
    check_limit("nodes", max(matrix.shape), MAX_NODES)
    nodes = pd.RangeIndex(matrix.shape[0]) if nodes is None else nodes
    adjacency = sparse.csr_array(matrix.astype(np.float64))
    if options.bipartite:
        right = pd.RangeIndex(matrix.shape[1]) if column_nodes is None else column_nodes
        nodes = _add_side_prefixes(nodes.append(right), np.repeat([0, 1], matrix.shape), origin)
        arrays = (adjacency.data, adjacency.indices + matrix.shape[0], adjacency.indptr)
        adjacency = sparse.csr_array(arrays, (matrix.shape[0], len(nodes)))
        adjacency.resize(len(nodes), len(nodes))
        directed = bool(directed)
    adjacency.sum_duplicates()
    adjacency.eliminate_zeros()
    if options.weight is False:
        adjacency.data[:] = 1
    entries = adjacency.tocoo()
    if (index := _find_invalid_weight(entries.data)) is not None:
        source, target = nodes[entries.row[index]], nodes[entries.col[index]]
        raise InputError(
            f"{origin}: the edge from {source} to {target} has weight {entries.data[index]}; "
            "weights must be finite and non-negative"
        )
    # A computed matrix, such as a correlation matrix, is symmetric only up to rounding error.
    is_symmetric = not (abs(adjacency - adjacency.T) > 1e-9 * adjacency).nnz
    if directed is None and not is_symmetric:
        logger.info(f"{origin} is not symmetric, so the graph is directed")
        directed = True
    if is_symmetric and not directed:
        entries = sparse.triu(entries, format="coo")
    weights = None if (entries.data == 1).all() else entries.data
    return Graph.from_indices(entries.row, entries.col, nodes, weights, bool(directed))


def convert_array_to_graph(
    array: np.ndarray, origin: str, options: GraphOptions, directed: bool | None
) -> Graph:
    """Convert an (m, 2) array of node ids, a (2, m) edge index, or an adjacency matrix."""
    array = np.asarray(array)
    if array.ndim == 2 and array.shape[0] == 2 != array.shape[1] and array.dtype.kind in "iuU":
        logger.info(f"{origin} has shape {array.shape}: its rows are the sources and the targets")
        array = array.T
    if array.ndim == 2 and array.shape[1] == 2:
        if array.dtype.kind == "f" and (array % 1 != 0).any():
            raise InputError(
                f"{origin} contains non-integers or NaN, like an embedding; expected pairs of ids"
            )
        return Graph.from_edges(array, None, bool(directed), bipartite=bool(options.bipartite))
    if array.ndim == 2 and (array.shape[0] == array.shape[1] or options.bipartite):
        return convert_matrix_to_graph(array, origin, options, directed)
    raise InputError(
        f"{origin} has shape {array.shape}, like an embedding; a graph is (m, 2) or (2, m) ids, a "
        "square matrix, or any matrix with bipartite=True. Graph.from_edges takes weights"
    )


def convert_edges_to_graph(
    ids: pd.Index,
    endpoints: np.ndarray,
    attributes: Attributes,
    is_arc: bool | np.ndarray,
    options: GraphOptions,
    directed: bool | None,
    origin: str,
    node_attributes: Attributes,
) -> Graph:
    """Convert (m, 2) indices into `ids`. `is_arc` marks the edges that the input directs."""
    weights = _extract_weights(attributes, options.weight, origin)
    if weights is not None and (index := _find_invalid_weight(weights)) is not None:
        source, target = ids[endpoints[index]]
        raise InputError(
            f"{origin}: the weight of the edge from {source} to {target} is missing, negative or "
            "not a number; --unweighted (weight=False) ignores the weights"
        )
    if options.bipartite and not format_ids(ids).str.startswith(SIDE_PREFIXES).all():
        ids = _add_side_prefixes(
            ids, _find_sides(node_attributes, endpoints, len(ids), origin), origin
        )
    directed = bool(np.any(is_arc)) if directed is None else directed
    if directed:
        is_undirected = ~np.broadcast_to(is_arc, len(endpoints))
        endpoints = np.vstack([endpoints, endpoints[is_undirected, ::-1]])
        weights = None if weights is None else np.append(weights, weights[is_undirected])
    return Graph.from_indices(endpoints[:, 0], endpoints[:, 1], ids, weights, directed)


def _find_sides(
    node_attributes: Attributes, endpoints: np.ndarray, node_count: int, origin: str
) -> np.ndarray:
    """Return each node's side from NetworkX's or igraph's attribute, or else from the edges."""
    sides = np.bincount(endpoints[:, 1], minlength=node_count) > 0
    if name := next((name for name in ("bipartite", "type") if name in node_attributes), None):
        codes, kinds = pd.factorize(np.array(list(map(str, node_attributes[name]))), sort=True)
        if len(kinds) == 2:
            first_is_user, second_is_user = (is_user_name(kind.removesuffix("s")) for kind in kinds)
            left_code = int(second_is_user and not first_is_user)
            logger.info(
                f"{origin}: the nodes whose {name} is {str(kinds[left_code])!r} are left:ID"
            )
            sides = codes != left_code
    if (sides[endpoints[:, 0]] == sides[endpoints[:, 1]]).any():
        raise InputError(
            f"{origin} has no two sides: bipartite=True needs a node attribute 'bipartite' or "
            "'type' that differs across every edge, or no node that is both a source and a target"
        )
    return sides.astype(np.int8)


def _add_side_prefixes(ids: pd.Index, sides: np.ndarray, origin: str) -> pd.Index:
    prefixed = pd.Index(SIDE_PREFIXES, dtype="str")[sides] + format_ids(ids)
    if prefixed.has_duplicates:
        raise InputError(f"{origin} repeats {format_id_sample(prefixed[prefixed.duplicated()])}")
    return prefixed


def _find_invalid_weight(weights: np.ndarray) -> int | None:
    indices = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    return int(indices[0]) if len(indices) else None


def _extract_weights(
    attributes: Attributes, weight: bool | int | str | None, origin: str
) -> np.ndarray | None:
    if weight is False:
        return None
    weight_names = ["weight", "Weight"] if isinstance(weight, bool | None) else [weight]
    name = next((name for name in attributes if name in weight_names), None)
    if name is not None:
        return np.fromiter(map(_to_float_or_nan, attributes[name]), np.float64)
    available = format_id_sample(pd.Index(list(attributes), tupleize_cols=False))
    if weight is not None:
        raise InputError(
            f"{origin} has no edge attribute {weight_names[0]!r}; it has {available or 'none'}"
        )
    if available:
        logger.info(f"{origin}: no weights; --weight selects one of the attributes {available}")
    return None


def _to_float_or_nan(value: Any) -> float:
    try:
        return float(value)
    except TypeError, ValueError, OverflowError:
        return np.nan
