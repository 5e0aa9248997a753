import random

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_mutual_info_score as ami

import graphscore as gs
from graphscore.errors import ParameterError
from graphscore.graphs.community.ecg import ECG, compute_modularity, run_ecg, run_louvain
from graphscore.graphs.community.louvain import run_first_level
from graphscore.graphs.generators.abcd import ABCD
from graphscore.graphs.graph import Graph
from tests.samples import planted


def run_reference_first_level(graph, rng):
    """Run the same sweeps, evaluating each move by recomputing the full modularity."""
    adjacency = graph.adjacency.toarray()
    modularity_matrix = adjacency - np.outer(adjacency.sum(0), adjacency.sum(0)) / adjacency.sum()
    labels, order = rng.permutation(len(adjacency)), rng.permutation(len(adjacency))
    active = set(order)
    while active:
        for node in order:
            if node not in active:
                continue
            active.remove(node)
            neighbors, current, modularities = np.flatnonzero(adjacency[node]), labels[node], {}
            for label in [current, *labels[neighbors]]:
                labels[node] = label
                modularities[label] = modularity_matrix[labels[:, None] == labels].sum()
            labels[node] = max(modularities, key=modularities.get)
            if labels[node] != current:
                active.update(neighbors[labels[neighbors] != labels[node]])
    return labels


@given(seed=st.integers(0, 1000))
def test_first_level_matches_reference(seed):
    graph, _ = planted(3, 10, 0.4, 0.1, seed, weighted=True)
    actual = run_first_level(graph.arcs, graph.adjacency.sum(axis=1), np.random.default_rng(seed))
    assert np.array_equal(actual, run_reference_first_level(graph, np.random.default_rng(seed)))


def test_edge_weights_count_votes_inside_the_two_core():
    graph, _ = planted(3, 20, 0.13, 0.02)
    strengths = graph.adjacency.sum(axis=1)
    runs = [
        run_first_level(graph.arcs, strengths, np.random.default_rng([7, 1, k])) for k in range(5)
    ]
    core = nx.k_core(nx.Graph(graph.adjacency), 2)
    assert 0 < len(core) < graph.n_nodes
    expected = [
        0.1 + 0.9 * np.mean([run[a] == run[b] for run in runs]) * core.has_edge(a, b)
        for a, b in zip(*graph.adjacency.nonzero(), strict=True)
    ]
    assert ECG(ensemble_size=5, min_weight=0.1).compute_edge_weights(graph, 7, 1) == pytest.approx(
        expected
    )


def test_modularity_and_louvain_agree_with_networkx():
    graph, _ = planted(6, 25, 0.2, 0.03, weighted=True)
    network, codes = nx.Graph(graph.adjacency), run_louvain(graph, 0)
    groups = [np.flatnonzero(codes == code) for code in np.unique(codes)]
    assert compute_modularity(graph, codes) == pytest.approx(
        nx.community.modularity(network, groups)
    )
    runs = [nx.community.louvain_communities(network, seed=seed) for seed in range(15)]
    reference_modularity = np.mean([nx.community.modularity(network, run) for run in runs])
    assert (
        np.mean([compute_modularity(graph, run_louvain(graph, seed)) for seed in range(15)])
        > reference_modularity - 0.005
    )


@pytest.mark.parametrize("final", ["louvain", "leiden"])
def test_result_depends_only_on_seed(final):
    graph, _ = ABCD(n=600, xi=0.7).generate(0)
    original_state = random.getstate()
    first = run_ecg(graph, 1, threads=1, final=final)
    assert random.getstate() == original_state
    assert np.array_equal(first, run_ecg(graph, 1, threads=3, final=final))
    assert not np.array_equal(first, run_ecg(graph, 2, final=final))
    assert first.dtype == np.int32
    assert np.all(np.diff(np.bincount(first)) <= 0)


def test_ami_exceeds_louvain_on_noisy_graph():
    graph, truth = ABCD(n=3000, beta=1.5, xi=0.55).generate(0)
    assert ami(truth, run_ecg(graph)) > max(0.8, ami(truth, run_louvain(graph)) + 0.03)


@pytest.mark.parametrize("final", ["louvain", "leiden"])
def test_resolution_sets_the_number_of_communities(final):
    graph, truth = planted(inside=0.5)
    assert ami(truth, run_ecg(graph, final=final)) == pytest.approx(1)
    assert run_ecg(graph, resolution=0.001, final=final).max() == 0
    assert run_ecg(graph, resolution=20, final=final).max() > 10


@pytest.mark.parametrize("scale", [1e-300, 1, 1e307])
def test_result_is_invariant_to_weight_scale(scale):
    pairs = np.transpose(np.triu_indices(12, 1))
    weights = np.where(pairs[:, 0] % 2 == pairs[:, 1] % 2, 10, 1.0) * scale
    assert run_ecg(Graph.from_edges(pairs, weights)).tolist() == [0, 1] * 6


def test_path_with_increasing_weights_has_contiguous_communities():
    starts = np.arange(5000)
    codes = run_ecg(Graph.from_endpoints(starts, starts + 1, starts + 1), ensemble_size=2)
    assert 20 < codes.max() == np.count_nonzero(np.diff(codes)) < 200


def test_directions_are_ignored_and_isolated_nodes_are_singletons():
    graph = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "a")], directed=True, nodes=["y", "z"])
    assert gs.ecg(graph).to_dict() == {"a": 0, "b": 0, "c": 0, "y": 1, "z": 2}
    assert run_ecg(Graph.from_edges([], nodes=[1, 2])).tolist() == [0, 1]


@pytest.mark.parametrize(
    "parameters",
    [{"ensemble": 3}, {"min_weight": 0}, {"final": "best"}, {"seed": -1}, {"threads": 0}],
)
def test_error_names_invalid_parameter(parameters):
    with pytest.raises(ParameterError, match=next(iter(parameters))):
        gs.ecg(planted()[0], **parameters)


def test_agrees_with_the_reference_partition(data):
    graph = Graph.from_edges(np.loadtxt(data / "reference/10k.edgelist", dtype=int))
    assert ami(np.loadtxt(data / "reference/10k.ecg"), run_ecg(graph)) > 0.99
