import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphscore as gs
from graphscore.errors import LimitError, ParameterError
from graphscore.graphs.generators.abcd import ABCD
from graphscore.graphs.generators.sequences import draw_degrees, draw_sizes, is_graphical
from graphscore.graphs.generators.wiring import (
    generate_chung_lu_edges,
    generate_configuration_edges,
)
from graphscore.kernels.random import create_random_state

MODELS = ["configuration", "chung-lu"]


def get_degrees(graph):
    return np.diff(graph.adjacency.indptr)


def compute_external_degrees(graph, communities):
    sources, targets = graph.adjacency.nonzero()
    return np.bincount(sources, communities[sources] != communities[targets], graph.n_nodes)


def assert_simple(edges):
    assert all(a != b for a, b in edges)
    assert len({frozenset(edge) for edge in edges.tolist()}) == len(edges)


def test_defaults_match_paper():
    graph, communities = gs.abcd()
    assert communities.value_counts().tolist() == [3000, 2500, 2000, 1500, 1000]
    assert communities.index.equals(graph.nodes)
    paper_parameters = {"n": 10_000, "gamma": 2.5, "min_degree": 5, "max_degree": 464, "xi": 0.2}
    assert graph.fingerprint == gs.abcd(**paper_parameters)[0].fingerprint
    bounded = gs.abcd(**paper_parameters, beta=1.5, min_community=50, max_community=1000)[0]
    assert gs.abcd(beta=1.5)[0].fingerprint == bounded.fingerprint


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("beta", [None, 1.5])
def test_defaults_support_small_graphs(model, beta):
    for n in [*range(4, 130, 3), 300, 1000]:
        graph, communities = ABCD(n=n, beta=beta, model=model).generate(n)
        assert graph.n_nodes == len(communities) == n
        assert graph.n_edges >= n // 2 - 1


@given(seed=st.integers(0, 10**6), density=st.floats(0.2, 0.8))
def test_dense_edges_are_simple_and_preserve_degrees(seed, density):
    rng = np.random.default_rng(seed)
    adjacency = np.triu(rng.random((40, 40)) < density, 1)
    adjacency |= adjacency.T
    communities = rng.integers(3, size=40)
    degrees, internal_degrees = (
        adjacency.sum(0),
        (adjacency & (communities[:, None] == communities)).sum(0),
    )
    edges = generate_configuration_edges(
        degrees, internal_degrees, communities, create_random_state(seed)
    )
    assert_simple(edges)
    deficit = degrees - np.bincount(edges.ravel(), minlength=40)
    assert deficit.min() >= 0
    assert deficit.sum() <= 2
    counts = np.bincount(communities, internal_degrees).astype(np.int64) // 2
    edges = generate_chung_lu_edges(
        degrees, counts, communities, degrees, create_random_state(seed)
    )
    assert_simple(edges)
    assert len(edges) == degrees.sum() // 2


def test_configuration_model_is_approximately_uniform():
    twos, zeros = np.full(6, 2), np.zeros(6, np.int64)
    graphs = [
        generate_configuration_edges(twos, twos, zeros, create_random_state(seed))
        for seed in range(2100)
    ]
    _, counts = np.unique(
        [np.sort(np.sort(g) @ [6, 1]) for g in graphs], axis=0, return_counts=True
    )
    assert len(counts) == 70  # 60 hexagons and 10 pairs of triangles
    assert counts.min() > 10
    assert counts.max() < 60


@pytest.mark.parametrize("beta", [None, 1.5])
def test_configuration_model_preserves_degrees_and_sizes(beta, caplog):
    model = ABCD(beta=beta)
    (graph, communities), (degrees, sizes) = model.generate(3), model.draw_sequences(3)
    assert np.array_equal(get_degrees(graph), degrees)
    assert np.array_equal(np.bincount(communities), sizes)
    internal_fraction = 1 - 0.2 * (1 - np.square(sizes / 10_000).sum())
    assert np.all(sizes[communities] >= internal_fraction * degrees + 1)
    assert not caplog.text


def test_chung_lu_preserves_expected_degrees():
    model = ABCD(model="chung-lu", max_degree=50)
    degrees, actual = model.draw_sequences(0)[0], get_degrees(model.generate(0)[0])
    assert actual.sum() == degrees.sum()
    for mask in (degrees == 5, degrees > 30):
        assert actual[mask].mean() == pytest.approx(degrees[mask].mean(), rel=0.03)
    assert actual[degrees == 5].var() == pytest.approx(5, rel=0.15)  # Poisson


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("xi", [0, 0.2, 0.7, 1])
def test_mixing_follows_xi(model, xi):
    graph, communities = ABCD(xi=xi, model=model).generate(0)
    volume_fractions = np.bincount(communities, get_degrees(graph)) / (2 * graph.n_edges)
    external_fraction = compute_external_degrees(graph, communities).sum() / (2 * graph.n_edges)
    assert external_fraction == pytest.approx(
        xi * (1 - volume_fractions @ volume_fractions), abs=0.006
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("variant", ["global", "local"])
def test_mixing_follows_mu(model, variant):
    config = ABCD(mu=0.25, model=model, variant=variant, community_sizes=[4000, 3000, 2000, 1000])
    graph, communities = config.generate(0)
    volumes = np.bincount(communities, get_degrees(graph))
    volume_fractions = volumes / volumes.sum()
    community_xi = 0.25 / (
        1 - (volume_fractions if variant == "local" else volume_fractions @ volume_fractions)
    )
    background = community_xi * volumes
    expected = community_xi * (1 - background / background.sum())
    external_volumes = np.bincount(communities, compute_external_degrees(graph, communities))
    assert external_volumes / volumes == pytest.approx(expected, abs=0.012)
    assert external_volumes.sum() / volumes.sum() == pytest.approx(0.25, abs=0.012)


def test_outlier_neighbors_are_proportional_to_background_degree():
    model = ABCD(outliers=300, xi=0.4)
    graph, communities = model.generate(0)
    assert np.bincount(communities).tolist() == [300, 2910, 2425, 1940, 1455, 970]
    assert np.array_equal(get_degrees(graph), model.draw_sequences(0)[0])
    background = np.bincount(communities, get_degrees(graph)) * [1, 0.4, 0.4, 0.4, 0.4, 0.4]
    neighbor_counts = np.bincount(communities[graph.adjacency[communities == 0].indices])
    assert neighbor_counts / neighbor_counts.sum() == pytest.approx(
        background / background.sum(), abs=0.025
    )


def test_degrees_follow_the_power_law():
    degrees = draw_degrees(200_000, 2.5, 5, 40, 1000, np.random.default_rng(0))
    weights = np.arange(5, 41) ** -2.5
    assert np.bincount(degrees)[5:] / 200_000 == pytest.approx(weights / weights.sum(), abs=0.003)
    assert degrees.sum() % 2 == 0
    assert draw_degrees(3, 2, 1, 1, 5, np.random.default_rng(0)).tolist() == [1, 1, 0]


def test_sizes_follow_the_power_law():
    sizes = draw_sizes(500_000, 1.5, 10, 30, 1000, np.random.default_rng(0))
    weights = np.arange(10, 31) ** -1.5
    assert np.bincount(sizes)[10:] / len(sizes) == pytest.approx(weights / weights.sum(), abs=0.006)


@given(
    st.integers(1, 50), st.integers(0, 9), st.integers(1, 20), st.sampled_from([1, 50]), st.data()
)
def test_sizes_sum_to_total_within_bounds(low, width, count, attempts, draws):
    total = draws.draw(st.integers(count * low, count * (low + width)))
    sizes = draw_sizes(total, 2, low, low + width, attempts, np.random.default_rng(total))
    assert sizes.sum() == total
    assert low <= sizes.min() <= sizes.max() <= low + width


def test_graphicality_matches_networkx():
    for degrees in -np.sort(-np.random.default_rng(0).integers(0, 8, (400, 7))):
        assert is_graphical(degrees) == nx.is_graphical(degrees.tolist())


def test_explicit_degrees_preserve_node_order():
    degrees = np.tile([3, 8, 5, 4], 25)
    graph, communities = gs.abcd(degrees=degrees, community_sizes=[30, 70])
    assert np.array_equal(get_degrees(graph), degrees)
    assert np.bincount(communities).tolist() == [70, 30]


@pytest.mark.parametrize(
    "parameters", [{}, {"beta": 1.5}, {"gamma": 2.2, "max_degree": 90}, {"degrees": [4] * 100}]
)
def test_expected_edges(parameters):
    model = ABCD(**parameters)
    mean = np.mean([model.draw_sequences(seed)[0].sum() / 2 for seed in range(10)])
    assert model.estimate_edge_count() == pytest.approx(mean, rel=0.02)


def test_seeds_determine_graph_and_sequences():
    def sample(**options):
        graph, communities = gs.abcd(n=1000, beta=1.5, **options)
        return graph.fingerprint, get_degrees(graph).tolist(), np.bincount(communities).tolist()

    assert sample(seed=1) == sample(seed=1)
    assert all(a != b for a, b in zip(sample(seed=1), sample(seed=2), strict=True))
    first, second = sample(seed=1, sequences_seed=5), sample(seed=2, sequences_seed=5)
    assert first[0] != second[0]
    assert first[1:] == second[1:] == sample(seed=3, sequences_seed=5, xi=0.6)[1:]


def test_parameters_round_trip_through_json():
    for model in ABCD(mu=0.1), ABCD(degrees=[2, 2, 2]), ABCD(community_sizes=[50, 60], outliers=5):
        assert ABCD(**model.model_dump(mode="json")) == model


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"xi": 0.1, "mu": 0.1}, "xi or mu"),
        ({"xi": 1.5}, "xi"),
        ({"gama": 2}, "Did you mean 'gamma'"),
        ({"variant": "local"}, "requires mu"),
        ({"mu": 0.9}, "is infeasible"),
        ({"mu": 0.1, "community_sizes": [100]}, "is infeasible"),
        ({"outliers": 5, "model": "chung-lu"}, "outliers=5 requires"),
        ({"n": 100, "outliers": 100}, "must be less than n"),
        ({"outliers": 3, "xi": 0}, "can be outliers"),
        ({"min_degree": 9, "max_degree": 8}, "above max_degree"),
        ({"n": 100, "max_degree": 100}, "at most 99"),
        ({"n": 100, "max_community": 101}, "at most 100"),
        ({"n": 100, "min_community": 60, "max_community": 70}, "no community sizes in"),
        ({"min_degree": 60, "max_community": 40}, "too small"),
        ({"min_degree": 60, "max_community": 40, "model": "chung-lu"}, "too small"),
        ({"degrees": [3, 3, 1, 1]}, "no simple graph"),
        ({"degrees": [1, 1, 1]}, "even"),
        ({"degrees": [1.5, 1]}, "degrees"),
        ({"degrees": [1, 1], "gamma": 3}, "degrees or gamma"),
        ({"degrees": [1, 1], "n": 3}, "degrees has length 2"),
        ({"community_sizes": [50, 50], "n": 200}, "sum to 100"),
    ],
)
def test_infeasible_parameters_raise(parameters, message):
    with pytest.raises(ParameterError, match=message):
        gs.abcd(**parameters)


def test_edge_limit_is_checked_before_edge_generation():
    with pytest.raises(LimitError, match="edges"):
        gs.abcd(n=100_000, min_degree=50_000, xi=1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n": 2000, "max_degree": 200, "max_community": 100}, "no community is large enough"),
        ({"n": 600, "gamma": 1.2}, "between communities"),
        ({"degrees": [59] * 60, "xi": 1}, "to avoid self-loops and duplicates"),
        ({"n": 1000, "outliers": 400}, "form a community"),
    ],
)
def test_deviations_from_parameters_are_logged(parameters, message, caplog):
    gs.abcd(**parameters)
    assert message in caplog.text
