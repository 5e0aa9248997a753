import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphscore.errors import NotApplicableError
from graphscore.graphs.graph import Graph
from graphscore.tasks import links
from graphscore.tasks.pairs import get_edge_pairs, sample_non_edges, split_edges
from tests.samples import planted


def as_set(pairs):
    return {frozenset(pair) for pair in pairs.tolist()}


def create_power_law_graph(node_count=1500, edge_count=6000):
    rng = np.random.default_rng(0)
    weight = np.arange(1, node_count + 1) ** -0.6
    return Graph.from_edges(rng.choice(node_count, (edge_count, 2), p=weight / weight.sum()))


def embed_by_degree(graph):
    return np.log1p(graph.adjacency.sum(axis=1))[:, None]


@given(st.integers(0, 999), st.booleans(), st.booleans(), st.sampled_from([0.01, 0.1, 0.5, 0.99]))
def test_split_removes_both_directions_and_isolates_no_node(
    seed, directed, weighted, test_fraction
):
    graph, _ = planted(2, 15, 0.3, seed=seed, directed=directed, weighted=weighted)
    train_graph, test_pairs = split_edges(graph, test_fraction, np.random.default_rng(seed))
    expected = graph.adjacency.toarray()
    assert (expected + expected.T)[tuple(test_pairs.T)].all()
    expected[test_pairs[:, 0], test_pairs[:, 1]] = expected[test_pairs[:, 1], test_pairs[:, 0]] = 0
    assert np.array_equal(train_graph.adjacency.toarray(), expected)
    assert train_graph.adjacency.nnz == np.count_nonzero(expected)
    assert set(get_edge_pairs(train_graph).ravel()) == set(get_edge_pairs(graph).ravel())
    if test_fraction <= 0.1:
        assert len(test_pairs) == max(1, round(test_fraction * len(get_edge_pairs(graph))))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("match_degrees", [False, True])
def test_test_pairs_are_excluded_from_embedder_and_classifier_training(
    monkeypatch, directed, match_degrees
):
    graph, _ = planted(directed=directed)
    pair_sets, embedded = [], []

    def record_non_edges(edges, *arguments):
        non_edges = sample_non_edges(edges, *arguments)
        pair_sets.append((as_set(edges), as_set(non_edges)))
        return non_edges

    def embed(train_graph):
        embedded.append(as_set(np.argwhere(train_graph.adjacency.toarray())))
        return embed_by_degree(train_graph)

    monkeypatch.setattr(links, "sample_non_edges", record_non_edges)
    links.predict_links(graph, embed, 0.2, match_degrees, ["l1"], seed=1)
    (test_edges, test_non_edges), (train_edges, train_non_edges) = pair_sets
    (embedded_edges,) = embedded
    edges = as_set(np.argwhere(graph.adjacency.toarray()))
    assert test_edges and embedded_edges == edges - test_edges
    assert not (test_edges | test_non_edges) & (train_edges | train_non_edges)
    assert not (test_non_edges | train_non_edges) & edges
    assert all(len(pair) == 2 for pair in test_non_edges | train_non_edges)


def test_overfitted_embedding_scores_at_chance_on_a_random_graph():
    graph, _ = planted(1, 600, 0.02)

    def factorize_adjacency(train_graph):
        values, vectors = np.linalg.eigh(train_graph.adjacency.toarray())
        return (vectors * np.sqrt(np.abs(values)))[:, -100:]

    def compute_auc(embed):
        return links.predict_links(graph, embed, 0.2, True, ["hadamard"], 0)["link_hadamard_auc"]

    assert compute_auc(factorize_adjacency) == pytest.approx(0.5, abs=0.05)
    assert compute_auc(lambda train_graph: factorize_adjacency(graph)) > 0.95


def test_degree_matched_negatives_reduce_the_degree_baseline_to_chance():
    uniform, matched = (
        links.predict_links(
            create_power_law_graph(), embed_by_degree, 0.2, match_degrees, ["average"], 0
        )
        for match_degrees in (False, True)
    )
    for name in ("link_degree_auc", "link_average_auc"):
        assert uniform[name] > 0.65
        assert matched[name] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("edges", "message"),
    [([(0, 1), (0, 2), (0, 3)], "isolating"), (np.argwhere(np.tri(6, k=-1)), "dense")],
)
def test_star_and_clique_are_not_applicable(edges, message):
    with pytest.raises(NotApplicableError, match=message):
        links.predict_links(Graph.from_edges(edges), embed_by_degree, 0.1, False, [], 0)
