"""Conversion of files and objects to a `Graph`, or to arrays aligned with a graph's nodes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import StrictBool
from scipy import sparse

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import as_ids, format_id_sample
from graphscore.io.files import FilePath, InputFile, get_stem, get_suffix
from graphscore.io.formats import EmbeddingRequest
from graphscore.io.formats.matrix_market import parse_matrix_market
from graphscore.io.formats.npz import parse_npz
from graphscore.io.joins import get_node_indexer
from graphscore.io.objects import convert_object_to_graph, to_dense_array
from graphscore.io.options import GraphOptions, LabelOptions, VectorOptions
from graphscore.io.records import (
    POSITION,
    Vectors,
    convert_data_array,
    convert_label_array,
    create_vectors,
    drop_duplicate_labels,
    validate_single_label,
)
from graphscore.io.registry import read_embedding_file, read_graph_file, read_label_file
from graphscore.io.text.label_tables import convert_frame_to_labels
from graphscore.io.text.vector_tables import convert_frame_to_vectors
from graphscore.io.types import EmbeddingLike, FeaturesLike, GraphLike, LabelsLike, ReaderOption
from graphscore.kernels.scratch import allocate_scratch, generate_row_blocks
from graphscore.limits import MAX_DIMENSION, check_limit
from graphscore.logging_utils import format_count, logger
from graphscore.parameters import validate_parameter


def as_graph(graph: GraphLike, directed: bool | None = None, **options: ReaderOption) -> Graph:
    """Convert a file or an in-memory graph to a `Graph`.

    Parameters
    ----------
    graph : GraphLike
        A `Graph`, a path, pairs of ids, weighted triples, a DataFrame of edges, a NumPy or SciPy
        adjacency matrix, or a graph from igraph, NetworkX or PyTorch Geometric.
    directed : bool, optional
        Whether the result is directed. By default, an input that records its direction keeps it,
        an asymmetric matrix is directed, and any other input is undirected.
    **options
        For a path, the options of `read_graph`. A DataFrame accepts `source`, `target` and
        `weight`, graph libraries accept an attribute name as `weight`, and every input
        accepts `weight=False`. `bipartite=True` keeps two kinds of node apart as `left:ID` and
        `right:ID`: the sources and targets of edges, or the rows and columns of a matrix.

    Returns
    -------
    Graph
        The graph, without self-loops and with duplicate edges merged.

    Raises
    ------
    InputError
        If `graph` is not a valid graph, or is ambiguous.
    ParameterError
        If an option is unknown, or does not apply to the input.

    Examples
    --------
    >>> import graphscore as gs
    >>> gs.as_graph([("a", "b"), ("b", "c")])
    <Graph: 3 nodes, 2 edges, undirected>
    """
    if isinstance(graph, Graph) and directed is None and not options:
        return graph
    directed = _validate_directed(directed)
    if isinstance(graph, FilePath):
        format: Any = options.pop("format", None)
        record = read_graph_file(graph, format, GraphOptions(**dict[str, Any](options)), directed)
        return replace(with_attributes(*record), name=get_stem(InputFile(graph).path))
    converted = convert_object_to_graph(graph, directed, GraphOptions(**dict[str, Any](options)))
    return converted if isinstance(converted, Graph) else with_attributes(*converted)


def with_attributes(
    graph: Graph, features: FeaturesLike | None = None, labels: LabelsLike | None = None
) -> Graph:
    """Return a graph with features and labels, joined on node id.

    Parameters
    ----------
    graph : Graph
        The graph, which is not modified.
    features : FeaturesLike, optional
        One row of numbers per node, as a file or an object. Rows without ids are in `graph.nodes`
        order, and a node without a row gets zeros. None keeps the existing features.
    labels : LabelsLike, optional
        Labels by node id or in `graph.nodes` order, as a file or an object. A node may have
        several labels or none. None keeps the existing labels.

    Returns
    -------
    Graph
        A graph with the same nodes and edges.

    Raises
    ------
    InputError
        If `features` or `labels` is invalid, or shares no node with the graph.

    Examples
    --------
    >>> import graphscore as gs
    >>> graph = gs.as_graph([("a", "b"), ("b", "c")])
    >>> gs.with_attributes(graph, labels={"a": 0, "c": 1}).labels.to_dict()
    {'a': 0, 'c': 1}
    """
    if features is not None:
        graph = replace(graph, features=as_features(features, graph))
    return graph if labels is None else replace(graph, labels=as_labels(labels, graph))


def load_unaligned_vectors(
    embedding: Any, n_nodes: int | None = None, is_features: bool = False
) -> Vectors:
    """Convert any embedding to validated rows in their original order, with ids if it has any."""
    origin = "the features" if is_features else "the embedding"
    if isinstance(embedding, Vectors):
        return embedding
    if isinstance(embedding, FilePath):
        request = EmbeddingRequest(VectorOptions(), n_nodes=n_nodes, is_features=is_features)
        return read_embedding_file(embedding, None, request)
    if isinstance(embedding, pd.DataFrame):
        return convert_frame_to_vectors(embedding, origin, VectorOptions(), is_features)
    if hasattr(embedding, "data_vars") and len(embedding.data_vars) == 1:
        (embedding,) = embedding.data_vars.values()
    if hasattr(embedding, "dims") and hasattr(embedding, "to_numpy"):
        return convert_data_array(embedding, origin)
    if hasattr(keyed_vectors := getattr(embedding, "wv", embedding), "index_to_key"):  # gensim
        return create_vectors(keyed_vectors.vectors, as_ids(keyed_vectors.index_to_key), origin)
    if isinstance(embedding, Mapping | pd.Series):
        rows = [to_dense_array(row) for _, row in embedding.items()]
        return create_vectors(rows, as_ids(list(embedding.keys())), origin)
    return create_vectors(to_dense_array(embedding), None, origin)


def as_vectors(embedding: EmbeddingLike | Vectors, graph: Graph) -> np.ndarray:
    """Return (n, d) vectors in `graph.nodes` order, with zeros for missing isolated nodes."""
    values, ids, origin = load_unaligned_vectors(embedding, graph.n_nodes)
    check_limit("dimensions", values.shape[1], MAX_DIMENSION)
    indexer = get_node_indexer(ids, len(values), graph.nodes, origin)
    if np.array_equal(indexer, np.arange(graph.n_nodes)):
        return np.require(values, requirements=["C", "W"])
    is_missing = ~_mask_indexed_nodes(indexer, graph)
    if len(missing := graph.nodes[is_missing & ~graph.isolated]):
        raise InputError(
            f"{origin} has no vector for {format_count(len(missing), 'node')} with edges: "
            f"{format_id_sample(missing)}. To score on the nodes that all embeddings have, "
            "pass --common-nodes"
        )
    if missing_count := int(is_missing.sum()):
        logger.warning(f"{origin}: using zeros for {format_count(missing_count, 'isolated node')}")
    aligned = allocate_scratch((graph.n_nodes, values.shape[1]), values.dtype)
    for block in generate_row_blocks(*values.shape):
        is_in_graph = indexer[block] >= 0
        aligned[indexer[block][is_in_graph]] = values[block][is_in_graph]
    return aligned


def get_coverage_mask(embedding: EmbeddingLike | Vectors, graph: Graph) -> np.ndarray:
    """Return a boolean mask of the nodes of `graph` that have a vector."""
    values, ids, origin = load_unaligned_vectors(embedding, graph.n_nodes)
    indexer = get_node_indexer(ids, len(values), graph.nodes, origin, quiet=True)
    return _mask_indexed_nodes(indexer, graph)


def as_labels(labels: LabelsLike, graph: Graph) -> pd.Series:
    """Return labels in the form of `Graph.labels`."""
    aligned = _align_labels(labels, graph, "the labels")
    return aligned.set_axis(graph.nodes[aligned.index]).rename("label")


def as_communities(communities: LabelsLike, graph: Graph) -> np.ndarray:
    """Return int32 codes in `graph.nodes` order; unassigned isolated nodes share a new code."""
    origin = InputFile(communities).origin if isinstance(communities, FilePath) else "the partition"
    aligned = _align_labels(communities, graph, origin)
    validate_single_label(aligned.set_axis(graph.nodes[aligned.index]), origin)
    codes = np.full(graph.n_nodes, -1, np.int32)
    codes[aligned.index] = pd.factorize(aligned, sort=aligned.dtype != object)[0]
    if len(missing := graph.nodes[(codes < 0) & ~graph.isolated]):
        raise InputError(
            f"{origin} assigns no community to {format_count(len(missing), 'node')} with edges: "
            f"{format_id_sample(missing)}"
        )
    codes[codes < 0] = codes.max() + 1
    return codes


def as_features(features: FeaturesLike, graph: Graph) -> sparse.csr_array:
    """Return float32 rows in `graph.nodes` order, with zeros for a node without a row."""
    values, ids, origin = _load_features(features, graph.n_nodes)
    indexer = get_node_indexer(ids, values.shape[0], graph.nodes, origin)
    with np.errstate(over="ignore"):
        matrix = sparse.csr_array(values).astype(np.float32)
    if not np.isfinite(matrix.data).all():
        raise InputError(f"{origin} must be finite in float32")
    if len(missing := graph.nodes[~_mask_indexed_nodes(indexer, graph)]):
        logger.warning(
            f"{origin}: using zeros for {format_count(len(missing), 'node')}: "
            f"{format_id_sample(missing)}"
        )
    rows = np.flatnonzero(indexer >= 0)
    selection = sparse.csr_array(
        (np.ones(len(rows), np.float32), (indexer[rows], rows)), (graph.n_nodes, len(indexer))
    )
    aligned = selection @ matrix
    aligned.sort_indices()
    return aligned


def _validate_directed(directed: Any) -> bool | None:
    if directed is None or isinstance(directed, bool):
        return directed
    return validate_parameter(
        "directed", directed.item() if hasattr(directed, "item") else directed, StrictBool
    )


def _mask_indexed_nodes(indexer: np.ndarray, graph: Graph) -> np.ndarray:
    return np.bincount(indexer[indexer >= 0], minlength=graph.n_nodes) > 0


def _load_features(features: Any, n_nodes: int) -> tuple[Any, pd.Index | None, str]:
    """Return the dense or sparse matrix, its ids and its origin."""
    if isinstance(features, FilePath):
        file = InputFile(features)
        if get_suffix(file.path) == ".npz":
            return parse_npz(file.read(), file.origin), None, file.origin
        if get_suffix(file.path) == ".mtx":
            return parse_matrix_market(file.read_text(), file.origin), None, file.origin
    if sparse.issparse(features):
        return features, None, "the features"
    return load_unaligned_vectors(features, n_nodes, is_features=True)


def _align_labels(labels: LabelsLike, graph: Graph, origin: str) -> pd.Series:
    """Return the non-missing labels, indexed and sorted by index into `graph.nodes`."""
    origin = InputFile(labels).origin if isinstance(labels, FilePath) else origin
    series = _load_labels(labels, origin, graph.n_nodes)
    if series.index.name == POSITION or _has_default_index(series, graph.n_nodes):
        get_node_indexer(None, series.index.nunique(), graph.nodes, origin)  # checks the row count
        indexer = series.index.to_numpy()
    else:
        indexer = get_node_indexer(as_ids(series.index), len(series), graph.nodes, origin)
    series = series.set_axis(indexer)[indexer >= 0]
    if series.dtype == object:
        series = series.map(lambda item: list(item) if isinstance(item, set) else item).explode()
    series = series.dropna().infer_objects()
    if series.empty:
        raise InputError(f"{origin}: no node of the graph has a label")
    if series.dtype.kind in "iu" or (series.dtype.kind == "f" and (series % 1 == 0).all()):
        series = series.astype(np.int64)
    elif isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(series.dtype.categories.dtype)
    return drop_duplicate_labels(series).sort_index(kind="stable")


def _has_default_index(series: pd.Series, n_nodes: int) -> bool:
    """Return whether the index is pandas' default `RangeIndex`, which contains no ids."""
    is_default = isinstance(series.index, pd.RangeIndex) and series.index.name is None
    return is_default and series.index.equals(pd.RangeIndex(n_nodes))


def _load_labels(labels: Any, origin: str, n_nodes: int) -> pd.Series:
    if isinstance(labels, FilePath):
        return read_label_file(labels, None, LabelOptions())
    if isinstance(labels, pd.DataFrame):
        return convert_frame_to_labels(labels, origin, LabelOptions())
    if hasattr(labels, "to_series") and not isinstance(labels, pd.Index):  # xarray
        return labels.to_series()
    if isinstance(labels, pd.Series):
        return labels
    if isinstance(labels, Mapping):
        return pd.Series(list(labels.values()), as_ids(list(labels)))
    if hasattr(labels, "membership"):  # an igraph clustering
        vertices = labels.graph.vs
        names = vertices["name"] if "name" in vertices.attributes() else range(len(vertices))
        return pd.Series(labels.membership, as_ids(list(names)))
    if _is_list_of_communities(labels, n_nodes):
        codes = [code for code, members in enumerate(labels) for _ in members]
        return pd.Series(codes, as_ids([node for members in labels for node in members]))
    array = labels if sparse.issparse(labels) else to_dense_array(labels)
    return convert_label_array(array, origin)


def _is_list_of_communities(labels: object, n_nodes: int) -> bool:
    """Return whether the items are the nodes of each community, as NetworkX returns them."""
    return (
        isinstance(labels, list | tuple)
        and all(isinstance(item, set | frozenset | list) for item in labels)
        and len(labels) != n_nodes
    )
