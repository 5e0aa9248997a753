"""The public function `postprocess`."""

from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from graphscore.embedders.core.steps import (
    StepsLike,
    apply_steps,
    estimate_step_bytes,
    get_step_similarity,
    parse_steps,
)
from graphscore.errors import ParameterError
from graphscore.graphs.node_arrays import create_embedding_array
from graphscore.graphs.node_ids import format_id_sample
from graphscore.io.coercion import as_graph, load_unaligned_vectors
from graphscore.io.embedding_files import read_embedding
from graphscore.io.joins import get_node_indexer
from graphscore.io.types import EmbeddingLike, GraphLike
from graphscore.limits import MAX_DIMENSION, check_limit, check_memory, translate_memory_errors
from graphscore.logging_utils import format_count, logger
from graphscore.parameters import Count, Dimension, validate_parameter

if TYPE_CHECKING:
    import xarray as xr


def postprocess(
    graph: GraphLike,
    vectors: EmbeddingLike,
    steps: StepsLike,
    dimension: int | None = None,
    threads: int = 1,
) -> "xr.DataArray":
    """Apply post-processing steps to existing vectors.

    Parameters
    ----------
    graph : GraphLike
        The graph, in any form that `as_graph` accepts. The steps ignore its directions.
    vectors : EmbeddingLike
        An embedding or its file, joined with the graph on node id. It is not modified.
    steps : str or list of str
        Any of "unit", "smooth", "propagate" and "pca" in order, as a list or joined by "+".
    dimension : int, optional
        The number of components that "pca" keeps; by default all.
    threads : int, default 1
        Number of threads, which does not affect the result.

    Returns
    -------
    xarray.DataArray
        Float32 vectors with dimensions (node, component), for the graph's nodes that have a
        vector, in `graph.nodes` order. The coordinate `trained_on` is preserved.

    Raises
    ------
    ParameterError
        If a step is unknown, or the steps cannot produce `dimension` components.
    InputError
        If `vectors` is invalid, or shares no node with the graph.
    LimitError
        If the estimated memory exceeds the available memory.

    Examples
    --------
    >>> vectors = {"a": [3, 4], "b": [0, 2]}
    >>> postprocess([("a", "b")], vectors, "unit").sel(node="b").values.tolist()
    [0.0, 1.0]
    """
    if not (names := parse_steps(steps)):
        raise ParameterError(f"steps must name at least one step, got {steps!r}")
    threads = validate_parameter("threads", threads, Count)
    graph = as_graph(graph)
    embedding = read_embedding(vectors) if isinstance(vectors, str | PathLike) else vectors
    values, ids, origin = load_unaligned_vectors(embedding, graph.n_nodes)
    origin = origin if embedding is vectors else str(vectors)
    check_limit("dimensions", width := values.shape[1], MAX_DIMENSION)
    dimension = validate_parameter(
        "dimension", width if dimension is None else dimension, Dimension
    )
    size = graph.n_nodes, graph.n_edges, width
    check_memory("post-processing", values.nbytes + estimate_step_bytes(names, *size))

    indexer = get_node_indexer(ids, len(values), graph.nodes, origin)
    row_by_node = np.full(graph.n_nodes, -1)
    row_by_node[indexer[indexer >= 0]] = np.flatnonzero(indexer >= 0)
    has_vector = row_by_node >= 0
    if len(missing := graph.nodes[~has_vector]):
        logger.warning(
            f"{origin}: the result excludes {format_count(len(missing), 'node')} with no vector: "
            f"{format_id_sample(missing)}"
        )
        graph = graph.subgraph(has_vector)
    rows = row_by_node[has_vector]
    is_trained_on = getattr(embedding, "coords", {}).get("trained_on")
    trained_on = None if is_trained_on is None else np.flatnonzero(is_trained_on.values[rows])
    with translate_memory_errors("post-processing"):
        result = apply_steps(graph, values[rows], names, dimension, threads)
    return create_embedding_array(
        result, graph.nodes, trained_on, similarity=get_step_similarity(names)
    )
