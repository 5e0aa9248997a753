"""The public function `embed`."""

from typing import TYPE_CHECKING

from graphscore.embedders.core.registry import AlgorithmLike, make_embedder
from graphscore.embedders.core.steps import StepsLike
from graphscore.graphs.node_arrays import create_embedding_array
from graphscore.io.coercion import as_graph
from graphscore.io.types import GraphLike

if TYPE_CHECKING:
    import xarray as xr


def embed(
    graph: GraphLike,
    algorithm: AlgorithmLike = "node2vec",
    dimension: int = 128,
    seed: int = 0,
    threads: int = 1,
    *,
    postprocess: StepsLike = None,
    **parameters: object,
) -> "xr.DataArray":
    """Compute a node embedding of a graph.

    Parameters
    ----------
    graph : GraphLike
        The graph, in any form that `as_graph` accepts.
    algorithm : AlgorithmLike, default "node2vec"
        A name from `algorithm_names()`, an `Embedder`, or a function `f(graph, dimension, seed)`.
        A name may carry post-processing steps, as in "node2vec+smooth".
    dimension : int, default 128
        Number of components of each vector.
    seed : int, default 0
        Random seed. It determines the result when `threads` is 1.
    threads : int, default 1
        Number of threads. Above 1, training may use unsynchronized updates, so runs can differ.
    postprocess : str or list of str, optional
        Steps to apply to the vectors, as for `postprocess`. With "pca", the parameter
        `parent_dimension` is the dimension at which the algorithm is trained.
    **parameters
        Parameters of the algorithm, such as `q=0.5` for node2vec.

    Returns
    -------
    xarray.DataArray
        The vectors, with dimensions (node, component). If the method was trained on labels, the
        boolean coordinate `trained_on` marks those nodes, so that tasks never test on them.
        The attribute `similarity` names the one that suits the vectors; see `find_neighbors`.

    Raises
    ------
    ParameterError
        If the algorithm or a parameter is unknown, or a value is out of range.
    NotApplicableError
        If the graph does not meet a requirement of the algorithm.
    LimitError
        If the estimated memory exceeds the available memory.

    Examples
    --------
    >>> embed([("a", "b"), ("b", "c"), ("c", "a")], "node2vec", dimension=4, q=0.5).shape
    (3, 4)
    """
    if postprocess is not None:
        parameters["postprocess"] = postprocess
    embedder = make_embedder(algorithm, **parameters)
    graph = as_graph(graph)
    return create_embedding_array(
        embedder.embed(graph, dimension, seed, threads),
        graph.nodes,
        embedder.training_nodes(graph, seed),
        algorithm=embedder.name,
        seed=int(seed),
        similarity=embedder.vector_similarity,
    )
