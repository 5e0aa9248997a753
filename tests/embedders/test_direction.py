import networkx as nx
import numpy as np
import pytest

from graphscore.embedders.core.contract import add_test_attributes
from graphscore.embedders.core.direction import orient_graph
from graphscore.embedders.core.registry import make_embedder
from graphscore.graphs.graph import Graph
from tests.samples import planted

CYCLE = [(node, (node + 1) % 30) for node in range(30)]


def get_weighted_arcs(graph):
    return dict(graph.adjacency.todok().items())


@pytest.mark.parametrize("name", ["node2vec", "deepwalk", "sine", "line", "verse", "sdne"])
def test_acyclic_graph_is_embedded_as_undirected_unless_direction_is_forward(name):
    edges = np.column_stack(planted(size=10, inside=0.5)[0].edges()[:2])
    acyclic = add_test_attributes(Graph.from_edges(edges, directed=True))
    expected = make_embedder(name, epochs=2).embed(acyclic.undirected(), 4)
    for direction in "auto", "both", "forward":
        vectors = make_embedder(name, epochs=2, direction=direction).embed(acyclic, 4)
        assert np.array_equal(vectors, expected) == (direction != "forward")


def test_auto_keeps_strongly_connected_components_and_ignores_isolated_nodes():
    graph = Graph.from_edges([*CYCLE, *np.add(CYCLE, 30).tolist()], directed=True, nodes=range(200))
    assert get_weighted_arcs(orient_graph(graph, "auto")) == get_weighted_arcs(graph)
    assert not orient_graph(graph, "both").directed


def test_auto_adds_the_reverse_of_each_arc_on_no_cycle():
    graph = Graph.from_edges([*CYCLE, (0, 30), (31, 5)], [1] * 30 + [2, 3], directed=True)
    expected = get_weighted_arcs(graph) | {(30, 0): 2, (5, 31): 3}
    assert get_weighted_arcs(orient_graph(graph, "auto")) == expected


@pytest.mark.parametrize("edge_count", [20, 60, 150, 200, 400])
def test_auto_makes_every_component_strongly_connected(edge_count):
    edges = list(nx.gnm_random_graph(50, edge_count, seed=edge_count, directed=True).edges)
    oriented = orient_graph(Graph.from_edges(edges, directed=True), "auto")
    arcs = nx.from_scipy_sparse_array(oriented.adjacency, create_using=nx.DiGraph)
    assert nx.number_strongly_connected_components(arcs) == nx.number_weakly_connected_components(
        arcs
    )
