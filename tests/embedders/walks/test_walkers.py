import numpy as np
import pytest

from graphscore.embedders.walks.biased import create_biased_walker
from graphscore.embedders.walks.corpus import Corpus
from graphscore.embedders.walks.sequences import (
    compute_keep_probabilities,
    compute_window_weights,
    concatenate_walks,
)
from graphscore.embedders.walks.walker import END, create_uniform_walker
from graphscore.graphs.graph import Graph
from graphscore.kernels.random import create_random_state
from tests.samples import planted


def sample_walks(walker, n_nodes, walks, length, seed=0):
    corpus = Corpus(walker, n_nodes, walks, length, seed)
    return np.vstack([corpus.sample_paths(batch) for batch in corpus.iter_batches()])


def assert_drawn_from(counts, weights):
    """Assert that `counts` match `weights` within five standard deviations; zeros are exact."""
    totals = counts.sum(axis=-1, keepdims=True)
    expected = totals * weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)
    assert not counts[weights == 0].any()
    assert (np.abs(counts - expected) <= 5 * np.sqrt(expected) + 2).all()


def compute_second_order_weights(matrix, p, q, gamma):
    n = len(matrix)
    thresholds = [
        row[row > 0].mean() + (gamma or 0) * row[row > 0].std() if row.any() else 0
        for row in matrix
    ]
    weights = np.zeros((n, n, n))
    for t, v, x in np.ndindex(n, n, n):
        if x == t:
            bias = 1 / p
        elif gamma is None:
            bias = 1 if matrix[x, t] else 1 / q
        elif matrix[x, t] and matrix[x, t] >= thresholds[x]:
            bias = 1
        elif matrix[v, x] < thresholds[v]:
            bias = min(1, 1 / q)
        else:
            bias = 1 / q + (1 - 1 / q) * (matrix[x, t] and matrix[x, t] / thresholds[x])
        weights[t, v, x] = matrix[v, x] * bias
    return weights


@pytest.mark.parametrize("weighted", [False, True])
def test_first_order_transitions_match_weights(weighted):
    graph, _ = planted(1, 10, 0.4, directed=True, weighted=weighted)
    paths = sample_walks(create_uniform_walker(graph), 10, 2000, 6)
    counts = np.zeros((11, 11))
    np.add.at(counts, (paths[:, :-1], paths[:, 1:]), 1)
    assert_drawn_from(counts[:10, :10], graph.adjacency.toarray())


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("weighted", "gamma"), [(False, None), (True, None), (True, 0), (True, 0.5)]
)
@pytest.mark.parametrize(("p", "q"), [(0.25, 4), (4, 0.25), (0.05, 0.5), (1000, 1000), (1, 0.001)])
def test_biased_transitions_match_definition(directed, weighted, gamma, p, q):
    graph, _ = planted(1, 8, 0.5, seed=1, directed=directed, weighted=weighted)
    matrix = graph.adjacency.toarray()
    paths = sample_walks(create_biased_walker(graph, p, q, gamma), 8, 1500, 7)
    first_order_counts, second_order_counts = np.zeros((9, 9)), np.zeros((9, 9, 9))
    np.add.at(first_order_counts, (paths[:, 0], paths[:, 1]), 1)
    np.add.at(second_order_counts, (paths[:, :-2], paths[:, 1:-1], paths[:, 2:]), 1)
    assert_drawn_from(first_order_counts[:8, :8], matrix)
    assert_drawn_from(
        second_order_counts[:8, :8, :8], compute_second_order_weights(matrix, p, q, gamma)
    )


def test_node2vec_plus_is_node2vec_when_the_weights_are_equal():
    edges = np.column_stack(planted()[0].edges()[:2])
    graph = Graph.from_edges(edges, np.full(len(edges), 0.1))
    node2vec_paths, plus_paths = (
        sample_walks(create_biased_walker(graph, 2, 0.5, gamma), 120, 2, 20)
        for gamma in (None, 0.0)
    )
    assert np.array_equal(node2vec_paths, plus_paths)


@pytest.mark.parametrize(
    "create_walker", [create_uniform_walker, lambda graph: create_biased_walker(graph, 0.5, 2)]
)
def test_walks_stop_at_nodes_without_out_arcs(create_walker):
    graph = Graph.from_edges([(0, 1), (1, 2)], directed=True, nodes=range(4))
    assert sorted(sample_walks(create_walker(graph), 4, 1, 4).tolist()) == [
        [0, 1, 2, END],
        [1, 2, END, END],
        [2, END, END, END],
        [3, END, END, END],
    ]


@pytest.mark.parametrize("batch_steps", [1, 50, 1000, 2**16])
def test_every_round_starts_once_at_every_node(batch_steps):
    batches = list(Corpus(None, 37, 7, 5, 0, batch_steps).iter_batches())
    starts = np.concatenate([batch.starts for batch in batches]).reshape(7, 37)
    assert (np.sort(starts) == np.arange(37)).all() and (starts[0] != starts[1]).any()
    offsets = np.cumsum([0, *(len(batch.starts) for batch in batches)])
    assert [batch.key for batch in batches] == offsets[:-1].tolist()


def test_frequencies_count_the_visits():
    graph, _ = planted(directed=True, inside=0.05, between=0)
    paths = sample_walks(create_uniform_walker(graph), 120, 3, 10)
    visits = np.bincount(paths[paths != END])
    frequencies = Corpus(create_uniform_walker(graph), 120, 3, 10, 0).estimate_frequencies()
    assert frequencies == pytest.approx(visits / visits.sum())


def test_sequence_drops_single_node_walks_and_sums_context_weights():
    paths = np.int32([[4, 5, 6, 7], [9, END, END, END], [1, 2, END, END]])
    sequence = concatenate_walks(
        paths,
        compute_keep_probabilities(np.full(10, 0.1), 0),
        compute_window_weights(2, 4),
        create_random_state(0),
    )
    assert sequence.nodes[: sequence.size].tolist() == [4, 5, 6, 7, 1, 2]
    assert sequence.context_totals[: sequence.size].tolist() == [1.5, 2.5, 2.5, 1.5, 1, 1]


def test_frequent_nodes_are_subsampled():
    paths, probabilities = (
        np.tile(np.int32([0, 1]), (500, 20)),
        compute_keep_probabilities(np.array([0.9, 0.1]), 0.1),
    )
    sequence = concatenate_walks(
        paths, probabilities, compute_window_weights(2, 40), create_random_state(0)
    )
    keep_rates = np.bincount(sequence.nodes[: sequence.size]) / 10_000
    assert keep_rates == pytest.approx([1 / 3 + 1 / 9, 1], abs=0.02)
