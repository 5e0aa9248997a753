import numpy as np
import pytest

import graphscore as gs
from graphscore.embedders.svd import SVD
from tests.samples import create_interactions, planted


@pytest.mark.parametrize(("normalization", "shrinkage"), [(0, 0), (0.25, 1), (0.5, 0.5)])
@pytest.mark.parametrize("bipartite", [True, False])
def test_dot_products_match_a_dense_decomposition(bipartite, normalization, shrinkage):
    table = create_interactions(60, 40, 3)
    table["weight"] = np.random.default_rng(0).integers(1, 6, len(table))
    graph = gs.as_graph(table, bipartite=True) if bipartite else planted(3, 20)[0]
    adjacency = (graph.adjacency.toarray() / graph.adjacency.data.mean()) ** 0.25
    scales = np.outer(*[(adjacency.sum(axis=1) + 1) ** normalization] * 2)
    values, basis = np.linalg.eigh(adjacency / scales)
    shrunk = values[-3:] - shrinkage * values[-4] ** 2 / values[-3:]
    # The eigenvectors of a bipartite graph are its singular vectors divided by the root of 2.
    expected = (basis[:, -3:] * shrunk) @ basis[:, -3:].T * scales * (2 if bipartite else 1)
    vectors = SVD(normalization=normalization, shrinkage=shrinkage, iterations=30).embed(graph, 3)
    np.testing.assert_allclose(vectors @ vectors.T, expected, atol=0.01)


@pytest.mark.parametrize("edges", [[(0, 0)], [(0, 0), (1, 1), (2, 2)], [(0, 0), (0, 1), (0, 2)]])
def test_a_dimension_above_the_rank_reconstructs_the_matrix(edges):
    graph = gs.Graph.from_edges(edges, bipartite=True)
    vectors, is_left = SVD().embed(graph, 20), graph.sides == 0
    expected = graph.adjacency.toarray()[is_left][:, ~is_left]
    np.testing.assert_allclose(vectors[is_left] @ vectors[~is_left].T, expected, atol=1e-3)
