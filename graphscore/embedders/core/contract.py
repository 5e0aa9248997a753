"""Contract checks for embedders. Plugin authors can run them with `check_embedder`."""

import pickle
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.registry import AlgorithmLike, make_embedder
from graphscore.errors import GraphscoreError, ParameterError
from graphscore.graphs.graph import EdgesLike, Graph

_DIMENSION = 6


def check_embedder(algorithm: AlgorithmLike, **parameters: object) -> None:
    """Check that an algorithm satisfies the embedder contract.

    The checks cover seeding, pickling, edge-case graphs, extreme dimensions, the declared use of
    weights and directions, unknown parameters, and the time and memory estimates.

    Parameters
    ----------
    algorithm : str, Embedder, Embedder subclass or callable
        The algorithm to check. A function is called as `f(graph, dimension, seed, **parameters)`.
    **parameters
        Parameters of the algorithm.

    Raises
    ------
    AssertionError
        If a check fails.
    GraphscoreError
        If the algorithm fails on a test graph, or returns the wrong shape or non-finite values.

    Examples
    --------
    >>> check_embedder("hope", similarity="katz")
    """
    for check in CHECKS:
        check(make_embedder(algorithm, **parameters))


def add_test_attributes(graph: Graph) -> Graph:
    """Return `graph` with synthetic features and two classes, for methods that require them."""
    rng = np.random.default_rng(0)
    features = sparse.csr_array((rng.random((graph.n_nodes, 8)) < 0.4).astype(np.float32))
    labels = pd.Series(np.arange(graph.n_nodes) * 2 // graph.n_nodes, index=graph.nodes)
    return replace(graph, features=features, labels=labels)


def _draw_edges(n_nodes: int = 60) -> np.ndarray:
    return np.argwhere(np.triu(np.random.default_rng(0).random((n_nodes, n_nodes)) < 0.12, 1))


def _create_test_graph(
    edges: EdgesLike,
    weights: np.ndarray | None = None,
    directed: bool = False,
    nodes: range | None = None,
) -> Graph:
    return add_test_attributes(Graph.from_edges(edges, weights, directed, nodes=nodes))


def check_seeding(embedder: Embedder) -> None:
    """Check that the seed determines the result, even after pickling, and the graph is intact."""
    graph = _create_test_graph(_draw_edges())
    first = embedder.embed(graph, _DIMENSION, seed=1)
    second = pickle.loads(pickle.dumps(embedder)).embed(graph, _DIMENSION, seed=1)
    assert np.array_equal(first, second), "the same seed produced different vectors"
    assert replace(graph).fingerprint == _create_test_graph(_draw_edges()).fingerprint, (
        "the input graph was modified"
    )
    assert len(np.unique(first, axis=0)) > 1, "all nodes have the same vector"


def check_shapes(embedder: Embedder) -> None:
    """Check, through `Embedder.embed`, that edge-case graphs get one finite vector per node."""
    edges = _draw_edges()
    graphs = [
        _create_test_graph(np.vstack([edges, edges + 60, [[120, 121]]]), nodes=range(125)),
        _create_test_graph(edges, directed=True),  # acyclic, so it has sinks and sources
        _create_test_graph([(a, 20 + b) for a in range(20) for b in range(30) if (a * b) % 7 < 2]),
        _create_test_graph([(0, leaf) for leaf in range(1, 300)]),
        _create_test_graph(edges, np.geomspace(1e-3, 1e6, len(edges))),
    ]
    for graph in graphs:
        embedder.embed(graph, _DIMENSION)
    embedder.embed(graphs[0], _DIMENSION, threads=2)


def check_extreme_dimensions(embedder: Embedder) -> None:
    """Check that dimension 1, an odd dimension, or one above n gives vectors or a clear error."""
    tiny = _create_test_graph([(0, 1), (1, 2), (2, 0), (2, 3)])
    for graph, dimension in (tiny, 1), (tiny, 17), (tiny, 32), (_create_test_graph([(0, 1)]), 2):
        try:
            embedder.embed(graph, dimension)
        except GraphscoreError as error:
            assert "diverged" not in str(error) and "returned shape" not in str(error), error


def check_declared_inputs(embedder: Embedder) -> None:
    """Check that `uses_weights` and `uses_direction` match the effect on the result."""
    # The cycle makes the directed graph strongly connected, so `direction="auto"` keeps its arcs.
    cycle = np.column_stack([np.roll(np.arange(60), 1), np.arange(60)])
    edges = np.unique(np.vstack([_draw_edges(), cycle]), axis=0)
    baseline = embedder.embed(_create_test_graph(edges), _DIMENSION)
    weighted = embedder.embed(
        _create_test_graph(edges, np.geomspace(1, 50, len(edges))), _DIMENSION
    )
    directed = embedder.embed(_create_test_graph(edges, directed=True), _DIMENSION)
    assert np.array_equal(baseline, weighted) != embedder.uses_weights, (
        f"uses_weights={embedder.uses_weights} does not match the effect of weights"
    )
    assert np.array_equal(baseline, directed) != embedder.uses_direction, (
        f"uses_direction={embedder.uses_direction} does not match the effect of directions"
    )


def check_parameters(embedder: Embedder) -> None:
    """Check that an unknown parameter is rejected and that estimates increase with graph size."""
    try:
        make_embedder(embedder, no_such_parameter=1)
    except ParameterError:
        pass
    else:
        raise AssertionError("an unknown parameter was accepted")
    for estimate in embedder.estimate_seconds, embedder.estimate_bytes:
        assert 0 < estimate(100, 500, 32) < estimate(100_000, 500_000, 32), (
            f"{estimate.__name__} must be positive and increase with graph size"
        )


CHECKS: list[Callable[[Embedder], None]] = [
    check_seeding,
    check_shapes,
    check_extreme_dimensions,
    check_declared_inputs,
    check_parameters,
]
