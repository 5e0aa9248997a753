"""The public functions that cluster, generate and describe graphs."""

import pandas as pd

from graphscore.graphs.community.ecg import run_ecg
from graphscore.graphs.generators.abcd import ABCD
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_arrays import create_community_series
from graphscore.io.coercion import as_graph, as_vectors
from graphscore.io.types import EmbeddingLike, GraphLike
from graphscore.kernels.threads import resolve_thread_count
from graphscore.scoring.structural import StructuralScorer


def ecg(
    graph: GraphLike, seed: int = 0, threads: int | None = None, **parameters: object
) -> pd.Series:
    """Detect communities with Ensemble Clustering for Graphs (ECG).

    Parameters
    ----------
    graph : GraphLike
        The graph, in any form that `as_graph` accepts. Edge directions are ignored.
    seed : int, default 0
        Random seed. It determines the result for any number of threads.
    threads : int, optional
        Number of threads; all cores by default.
    **parameters
        `ensemble_size` (16), the number of runs that vote on each edge; `min_weight` (0.05), the
        weight of an edge without votes; `resolution` (1), where higher values give smaller
        communities; and `final` ("louvain" or "leiden"), the algorithm of the final clustering.

    Returns
    -------
    pandas.Series
        The community of each node, indexed by node id. Community 0 is the largest.

    Examples
    --------
    >>> import graphscore as gs
    >>> triangles = [(1, 2), (2, 3), (1, 3), (3, 4), (4, 5), (5, 6), (4, 6)]
    >>> gs.ecg(gs.Graph.from_edges(triangles)).tolist()
    [0, 0, 0, 1, 1, 1]
    """
    graph = as_graph(graph)
    codes = run_ecg(graph, seed, resolve_thread_count(threads), **parameters)
    return create_community_series(codes, graph.nodes)


def abcd(
    *, seed: int = 0, sequences_seed: int | None = None, **parameters: object
) -> tuple[Graph, pd.Series]:
    """Generate a random ABCD graph with planted communities.

    Parameters
    ----------
    seed : int, default 0
        Random seed.
    sequences_seed : int, optional
        Seed of the target degrees and community sizes. Graphs with the same value share both.
    **parameters
        Fields of `graphscore.graphs.generators.abcd.ABCD`. The main ones are the node count `n`
        (10,000), the degree exponent `gamma` (2.5), the noise level `xi` (0.2) or `mu`, and the
        community size exponent `beta` (five large communities if omitted).

    Returns
    -------
    graph : Graph
        The graph, with node ids 0 to n − 1.
    communities : pandas.Series
        The planted community of each node, indexed by node id.

    Raises
    ------
    ParameterError
        If a parameter is unknown or out of range, or the parameters conflict.

    Examples
    --------
    >>> import graphscore as gs
    >>> graph, planted = gs.abcd(n=300, xi=0.1, seed=0)
    >>> graph.n_nodes, planted.nunique()
    (300, 5)
    """
    graph, planted = ABCD(**parameters).generate(seed, sequences_seed)
    return graph, create_community_series(planted, graph.nodes)


def stats(
    graph: GraphLike, seed: int = 0, threads: int | None = None, exact: bool = False
) -> dict[str, float]:
    """Compute descriptive statistics of a graph.

    Parameters
    ----------
    graph : GraphLike
        The graph, in any form that `as_graph` accepts.
    seed : int, default 0
        Seed of the node sample from which path lengths are estimated on a large graph.
    threads : int, optional
        Number of threads; all cores by default.
    exact : bool, default False
        Compute path lengths from every node, regardless of the graph's size.

    Returns
    -------
    dict
        Size, density, degrees, assortativity, triangles, cores, components and path lengths, by
        name. If path lengths were estimated, `paths_exact` is false, `diameter` is a lower bound,
        and `path_length_error` is the half-width of a 95% confidence interval.

    Examples
    --------
    >>> import graphscore as gs
    >>> table = gs.stats(gs.Graph.from_edges([(1, 2), (2, 3), (1, 3), (3, 4)]))
    >>> table["triangles"], table["diameter"]
    (1, 2)
    """
    from graphscore.graphs.statistics import compute_statistics

    return compute_statistics(as_graph(graph), seed, resolve_thread_count(threads), exact)


def structural_score(graph: GraphLike, vectors: EmbeddingLike, seed: int = 0) -> float:
    """Measure how well an embedding preserves the structural roles of nodes.

    The score is 1 − the rank correlation between distances of vectors and distances of structural
    features: degree, core number, clustering coefficient, neighbor degree and PageRank.

    Parameters
    ----------
    graph : GraphLike
        The graph, in any form that `as_graph` accepts.
    vectors : EmbeddingLike
        The embedding: vectors with node ids, an array in node order, or a file.
    seed : int, default 0
        Seed of the sample of node pairs.

    Returns
    -------
    float
        The score. 0 is best, and vectors unrelated to the structure score 1.

    Examples
    --------
    >>> import graphscore as gs
    >>> graph, _ = gs.abcd(n=300)
    >>> gs.structural_score(graph, gs.embed(graph, "rolx", dimension=4)) < 0.8
    True
    """
    graph = as_graph(graph)
    vectors = as_vectors(vectors, graph)
    return StructuralScorer(graph, seed).score(vectors)
