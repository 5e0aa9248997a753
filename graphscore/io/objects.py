"""Conversion of in-memory graphs. Other libraries' types are detected without importing them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import as_ids, format_id_sample
from graphscore.io.adjacency import (
    collect_attributes,
    convert_array_to_graph,
    convert_edges_to_graph,
    convert_matrix_to_graph,
)
from graphscore.io.options import EDGE_COLUMN_OPTIONS, MATRIX_OPTIONS, GraphOptions
from graphscore.io.records import AttributedGraph
from graphscore.io.text.edge_tables import parse_edge_table
from graphscore.io.text.tables import Table
from graphscore.logging_utils import logger


def convert_object_to_graph(
    source: Any, directed: bool | None, options: GraphOptions
) -> Graph | AttributedGraph:
    """Convert any input of `as_graph` other than a path."""
    subject, weighted = f"a {type(source).__name__}", options.weight is not False
    if isinstance(source, pd.DataFrame):
        options.reject_unsupported(subject, *EDGE_COLUMN_OPTIONS)
        origin = "the DataFrame"
        if len(source) > 2 and source.index.is_unique and source.columns.equals(source.index):
            options.reject_unsupported("an adjacency matrix", *MATRIX_OPTIONS)
            matrix = source.to_numpy()
            return convert_matrix_to_graph(matrix, origin, options, directed, *source.axes)
        return parse_edge_table(Table(source, origin), options, directed).create_graph()
    options.reject_unsupported(subject, *MATRIX_OPTIONS)
    if hasattr(source, "get_edgelist"):
        return _convert_igraph(source, options, directed)
    if hasattr(source, "is_multigraph"):
        return _convert_networkx(source, options, directed)
    if hasattr(source, "edge_types"):
        raise InputError(
            f"{subject} has several types of node or edge. Pass data.to_homogeneous(), or one "
            "relation as as_graph(data[edge_type].edge_index, bipartite=True)"
        )
    if hasattr(source, "edge_index"):
        return _convert_pyg(source, options, directed)
    options.reject_weight_name(subject)
    if isinstance(source, Graph):
        if options.bipartite and source.sides is None:
            raise InputError("the Graph has no sides; pass bipartite=True when it is first read")
        graph = source if weighted else source.unweighted()
        if directed is None or directed == graph.directed:
            return graph
        return replace(graph, directed=True) if directed else graph.undirected()
    if sparse.issparse(source):
        return convert_matrix_to_graph(source, "the matrix", options, directed)
    if isinstance(source, np.ndarray) or hasattr(source, "detach"):
        return convert_array_to_graph(to_dense_array(source), "the array", options, directed)
    if (
        isinstance(source, Iterable)
        and not isinstance(source, Mapping | bytes)
        and not hasattr(source, "shape")
    ):
        return _convert_edge_sequence(list(source), options, directed)
    raise InputError(
        f"{subject} is not a graph. Pass a path, pairs of ids, a DataFrame of edges, a SciPy "
        "matrix, or a graph from igraph, NetworkX or PyTorch Geometric"
    )


def to_dense_array(array: Any) -> Any:
    """Convert a tensor or a sparse matrix to a NumPy array; return anything else unchanged."""
    if sparse.issparse(array):
        return array.toarray()
    return array.detach().cpu().to_dense().numpy() if hasattr(array, "detach") else array


def _convert_edge_sequence(edges: list, options: GraphOptions, directed: bool | None) -> Graph:
    """Convert pairs or weighted triples. Three lists of length 3 are an adjacency matrix."""
    weights = None
    if edges and all(isinstance(edge, tuple | list) and len(edge) == 3 for edge in edges):
        if len(edges) == 3 and all(isinstance(edge, list) for edge in edges):
            return convert_array_to_graph(np.array(edges), "the list", options, directed)
        weights = None if options.weight is False else [edge[2] for edge in edges]
        edges = [edge[:2] for edge in edges]
    return Graph.from_edges(edges, weights, bool(directed), bipartite=bool(options.bipartite))


def _convert_igraph(graph: Any, options: GraphOptions, directed: bool | None) -> Graph:
    id_name = next((name for name in ("name", "_nx_name") if name in graph.vs.attributes()), None)
    ids = as_ids(graph.vs[id_name] if id_name else range(graph.vcount()))
    if ids.has_duplicates:
        raise InputError(
            f"several vertices are named {format_id_sample(ids[ids.duplicated()].unique())}"
        )
    return convert_igraph_edges(graph, ids, options, directed, "the igraph graph")


def convert_igraph_edges(
    graph: Any, ids: pd.Index, options: GraphOptions, directed: bool | None, origin: str
) -> Graph:
    """Convert an igraph graph whose vertices have the ids `ids`."""
    endpoints = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2)
    nodes, edges = (
        {name: items[name] for name in items.attributes()} for items in (graph.vs, graph.es)
    )
    is_arc = graph.is_directed()
    return convert_edges_to_graph(ids, endpoints, edges, is_arc, options, directed, origin, nodes)


def _convert_networkx(graph: Any, options: GraphOptions, directed: bool | None) -> Graph:
    indices = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    pairs = [(indices[source], indices[target]) for source, target, _ in edges]
    endpoints = np.array(pairs, np.int64).reshape(-1, 2)
    # NetworkX's algorithms use weight 1 for an edge without the attribute.
    attributes = collect_attributes([values for *_, values in edges], 1)
    nodes = collect_attributes(list(graph.nodes.values()))
    ids, origin = as_ids(list(indices)), "the NetworkX graph"
    return convert_edges_to_graph(
        ids, endpoints, attributes, graph.is_directed(), options, directed, origin, nodes
    )


def _get_pyg_weights(data: Any, weight: bool | int | str | None) -> np.ndarray | None:
    """Return the first of the candidate attributes that has one number per edge."""
    names = ["edge_weight", "weight", "edge_attr"] if isinstance(weight, bool | None) else [weight]
    for name in [] if weight is False else names:
        if (values := getattr(data, str(name), None)) is not None:
            values = np.asarray(to_dense_array(values))
            if values.size == data.edge_index.shape[1]:
                return values.ravel()
            logger.warning(f"the Data object's {name} has shape {values.shape}, so is no weight")
    if weight:
        raise InputError(f"the Data object has no attribute {names[0]!r} with one value per edge")
    return None


def _convert_pyg(data: Any, options: GraphOptions, directed: bool | None) -> AttributedGraph:
    """Use `x` as the features and `y` as the labels, where a negative value is unlabeled."""
    if data.edge_index is None:
        raise InputError("the Data object has no edge_index")
    options.reject_unsupported("a Data object; pass its edge_index", "weight")
    endpoints, node_count = to_dense_array(data.edge_index), int(data.num_nodes)
    weights = _get_pyg_weights(data, options.weight)
    values = np.ones(endpoints.shape[1]) if weights is None else weights
    try:
        matrix = sparse.coo_array((values, tuple(endpoints)), (node_count, node_count))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the Data object's edges are invalid for num_nodes={node_count}: {error}"
        ) from None
    ids = as_ids(getattr(data, "node_ids", range(node_count)))
    if len(ids) != node_count or ids.has_duplicates:
        raise InputError(f"the Data object's node_ids must be {node_count:,} unique ids")
    options = GraphOptions(weight=False if weights is None else None)
    graph = convert_matrix_to_graph(matrix, "edge_index", options, directed, ids)
    order = ids.get_indexer(graph.nodes)
    features = None if data.x is None else to_dense_array(data.x).reshape(node_count, -1)[order]
    labels = None if data.y is None else to_dense_array(data.y)
    if labels is not None:  # `y` may instead be a graph-level target
        has_node_labels = len(labels) == node_count
        labels = np.where(labels < 0, np.nan, labels)[order] if has_node_labels else None
    return AttributedGraph(graph, features, labels)
