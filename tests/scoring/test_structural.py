import pickle
from functools import partial

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr, zscore

from graphscore.embedders.core.registry import make_embedder
from graphscore.errors import InputError, NotApplicableError
from graphscore.graphs.generators.abcd import ABCD
from graphscore.graphs.graph import Graph
from graphscore.graphs.profiles import compute_profiles
from graphscore.scoring.structural import StructuralScorer
from tests.samples import planted


def create_noisy_profiles(graph):
    exact = compute_profiles(graph)
    return exact + np.random.default_rng(0).normal(size=exact.shape)


def test_profiles_match_networkx():
    graph, _ = ABCD(n=200).generate(0)
    network = nx.Graph(graph.adjacency)
    pagerank = partial(nx.pagerank, tol=1e-12)
    measures = [nx.degree, nx.core_number, nx.average_neighbor_degree, pagerank]
    columns = [np.log(list(dict(measure(network)).values())) for measure in measures]
    expected = np.column_stack([list(nx.clustering(network).values()), *columns])
    is_varying = np.ptp(expected, axis=0) > 0
    assert compute_profiles(graph) == pytest.approx(zscore(expected[:, is_varying]), abs=1e-4)


def test_weights_and_directions_add_features():
    base_feature_count = compute_profiles(planted()[0]).shape[1]
    assert compute_profiles(planted(weighted=True)[0]).shape[1] == base_feature_count + 1
    assert compute_profiles(planted(directed=True)[0]).shape[1] == base_feature_count + 2


@pytest.mark.parametrize(("n", "tolerance"), [(300, 1e-6), (1200, 0.006)])
def test_is_one_minus_spearman_over_all_pairs(n, tolerance):
    graph, _ = ABCD(n=n).generate(0)
    vectors = create_noisy_profiles(graph)
    expected = 1 - spearmanr(pdist(vectors), pdist(compute_profiles(graph))).statistic
    scorer = pickle.loads(pickle.dumps(StructuralScorer(graph, 1)))
    assert scorer.score(vectors) == pytest.approx(expected, abs=tolerance)


def test_is_invariant_to_translation_rotation_and_scale():
    graph, _ = planted()
    scorer, vectors = StructuralScorer(graph), create_noisy_profiles(graph)
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(vectors.shape[1],) * 2))[0]
    for scale in (1e-200, 1, 1e200):
        assert scorer.score((vectors @ rotation + 3) * scale) == pytest.approx(
            scorer.score(vectors)
        )


def test_noise_and_constant_vectors_score_one():
    scorer = StructuralScorer(ABCD(n=2000).generate(0)[0])
    assert scorer.score(np.random.default_rng(0).normal(size=(2000, 8))) == pytest.approx(
        1, abs=0.05
    )
    assert scorer.score(np.ones((2000, 3))) == 1


def test_isolated_nodes_are_ignored():
    graph, _ = planted()
    padded_graph = Graph.from_endpoints(*graph.edges()[:2], nodes=range(130))
    vectors = create_noisy_profiles(graph)
    padded = np.pad(vectors, ((0, 10), (0, 0)))
    expected = StructuralScorer(graph).score(vectors)
    assert StructuralScorer(padded_graph).score(padded) == pytest.approx(expected, abs=1e-4)


def test_rejects_unsupported_graphs_and_invalid_vectors():
    for edges in ([(1, 2)], nx.cycle_graph(9).edges):
        with pytest.raises(NotApplicableError):
            StructuralScorer(Graph.from_edges(edges))
    for vectors in (np.ones((5, 2)), np.full((120, 2), np.nan)):
        with pytest.raises(InputError):
            StructuralScorer(planted()[0]).score(vectors)


def test_role_embedding_scores_below_proximity_embedding():
    graph, _ = ABCD(n=300).generate(0)
    scorer = StructuralScorer(graph)
    roles, proximity = (make_embedder(name).embed(graph, 8) for name in ("rolx", "node2vec"))
    assert scorer.score(roles) < scorer.score(proximity) - 0.2
