import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphscore as gs
from graphscore.graphs import paths
from graphscore.graphs.generators.abcd import ABCD
from graphscore.graphs.graph import Graph
from graphscore.graphs.statistics import compute_statistics
from graphscore.graphs.structure import compute_core_numbers, sum_triangle_weights
from tests.samples import planted


@given(seed=st.integers(0, 1000), inside=st.floats(0.05, 0.6))
def test_cores_and_triangles_match_reference(seed, inside):
    graph, _ = planted(2, 20, inside, seed=seed, weighted=True)
    assert dict(enumerate(compute_core_numbers(graph))) == nx.core_number(nx.Graph(graph.adjacency))
    weights = graph.adjacency.toarray()
    expected = [weights[row][:, row].sum() / 2 for row in weights > 0]
    assert sum_triangle_weights(graph.adjacency) == pytest.approx(expected)


@given(seed=st.integers(0, 1000), between=st.sampled_from([0, 0.01]), directed=st.booleans())
def test_matches_networkx(seed, between, directed):
    graph, _ = planted(3, 25, 0.08, between, seed, directed, weighted=True)
    input_network = (nx.DiGraph if directed else nx.Graph)(graph.adjacency)
    network = nx.Graph(input_network)
    lengths = [d for _, row in nx.shortest_path_length(network) for d in row.values() if d]
    degrees = [degree for _, degree in network.degree]
    expected = {
        "nodes": 75,
        "edges": input_network.number_of_edges(),
        "directed": directed,
        "weighted": True,
        "density": nx.density(input_network),
        "max_degree": max(degrees),
        "min_degree": min(degrees),
        "average_degree": np.mean(degrees),
        "assortativity": nx.degree_assortativity_coefficient(network),
        "triangles": sum(nx.triangles(network).values()) / 3,
        "clustering": nx.transitivity(network),
        "max_core": max(nx.core_number(network).values()),
        "components": nx.number_connected_components(network),
        "largest_component": max(map(len, nx.connected_components(network))),
        "diameter": max(lengths),
        "average_path_length": np.mean(lengths),
        "path_length_error": 0,
        "paths_exact": True,
    }
    if directed:
        expected |= {
            "reciprocity": nx.reciprocity(input_network),
            "max_in_degree": max(degree for _, degree in input_network.in_degree),
            "max_out_degree": max(degree for _, degree in input_network.out_degree),
            "strong_components": nx.number_strongly_connected_components(input_network),
        }
    assert gs.stats(graph) == pytest.approx(expected)


@pytest.mark.parametrize("shape", ["abcd", "long path and isolated edges"])
def test_confidence_intervals_cover_exact_path_length(shape, monkeypatch):
    monkeypatch.setattr(paths, "_EXACT_WORK", 0)
    if shape == "abcd":
        graph = ABCD(n=2000, min_degree=2).generate(0)[0]
    else:
        starts = np.array([*range(100), *range(200, 4000, 2)])
        graph = Graph.from_endpoints(starts, starts + 1)
    exact_statistics = compute_statistics(graph, exact=True)
    estimates = [compute_statistics(graph, seed) for seed in range(30)]
    assert exact_statistics["paths_exact"]
    assert not estimates[0]["paths_exact"]
    assert estimates[0] == compute_statistics(graph, 0, threads=2)
    means = np.array([estimate["average_path_length"] for estimate in estimates])
    errors = abs(means - exact_statistics["average_path_length"])
    assert np.mean(errors <= [estimate["path_length_error"] for estimate in estimates]) >= 0.85
    assert errors.mean() < 0.05 * exact_statistics["average_path_length"]
    assert all(
        0 <= exact_statistics["diameter"] - estimate["diameter"] <= 1 for estimate in estimates
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("directed", [False, True])
def test_undefined_statistics_are_nan(directed):
    single_node = compute_statistics(Graph.from_edges([], directed=directed, nodes=[1]))
    for name in ["density", "assortativity", "clustering", "average_path_length"]:
        assert math.isnan(single_node[name])
    ring = compute_statistics(
        Graph.from_edges([(i, (i + 1) % 7) for i in range(7)], directed=directed)
    )
    assert math.isnan(ring["assortativity"])


COLUMNS = (
    "nodes edges max_degree min_degree average_degree assortativity triangles clustering "
    "max_core components diameter average_path_length"
)
# The paper counts repeated edges: one in Email-EU and 141 in Mouse Brain.
TABLE_1 = {
    "airports/paper1/airports.edgelist": "464 7595 175 1 32.737 -.055 100358 .476 50 2 7 2.455",
    "email-eu-core/paper1/emaileu.edgelist": (
        "986 16016 342 1 32.487 -.025 104395 .266 34 1 7 2.588"
    ),
    "mouse-brain/mousebrain.edgelist": "1029 1559 123 1 3.030 -.236 0 0 3 20 12 4.913",
    "github/paper1/github.edgelist.gz": (
        "37700 288996 9458 1 15.331 -.075 523782 .012 34 1 11 3.246"
    ),
}


@pytest.mark.parametrize("file", TABLE_1)
def test_reproduces_the_papers_table(data, file):
    table = gs.stats(data / file, threads=1)
    actual = [round(table[column], 3) for column in COLUMNS.split()]
    assert actual == [float(value) for value in TABLE_1[file].split()]
