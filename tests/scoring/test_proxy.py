import pickle

import numpy as np
import pytest
from scipy.stats import ortho_group
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.linalg.kmeans import compute_group_means
from graphscore.scoring import proxy
from graphscore.scoring.proxy import ProxyScorer
from tests.samples import planted

GRAPH, COMMUNITIES = planted(groups=8, size=25, inside=0.5, between=0.01)


def create_noisy_vectors(noise):
    return np.eye(8)[COMMUNITIES] + noise * np.random.default_rng(0).normal(size=(200, 8))


def test_components_increase_with_noise_to_random_level():
    scorer = ProxyScorer(GRAPH)
    scores = [scorer.score(create_noisy_vectors(noise)) for noise in (0.05, 0.3, 0.6, 100)]
    assert (np.diff(scores, axis=0) > 0).all()
    assert scores[0].proxy < 0.2
    assert scores[-1].proxy_classification > 0.83 and scores[-1].proxy_clustering > 0.83
    assert scores[-1].proxy_links == pytest.approx(0.5, abs=0.04)


def test_identical_vectors_score_at_random_level():
    score = ProxyScorer(GRAPH).score(np.ones((200, 3)))
    assert score.proxy_classification > 0.85
    assert (score.proxy_clustering, score.proxy_links) == (1, 0.5)


def test_score_is_seeded_and_invariant_to_similarity_transforms():
    scorer, vectors = ProxyScorer(GRAPH, 3), create_noisy_vectors(0.3)
    score = scorer.score(vectors)
    assert score == scorer.score(vectors) != ProxyScorer(GRAPH, 4).score(vectors)
    assert score == pickle.loads(pickle.dumps(ProxyScorer(GRAPH, 3))).score(vectors)
    transformed = (vectors @ ortho_group.rvs(8, random_state=0) + 1000) * 1e200
    assert scorer.score(transformed) == pytest.approx(score, abs=0.003)


def test_isolated_nodes_are_ignored():
    graph = Graph.from_edges(np.column_stack(GRAPH.edges()[:2]), nodes=range(201))
    near, far = (
        np.vstack([create_noisy_vectors(0.3), np.full(8, coordinate)]) for coordinate in (0, 1e9)
    )
    assert ProxyScorer(graph).score(near) == ProxyScorer(graph).score(far)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "graph",
    [
        Graph.from_edges([(0, 1)]),
        Graph.from_edges([(0, leaf) for leaf in range(1, 9)]),
        Graph.from_edges(np.argwhere(np.tri(6, k=-1))),
        Graph.from_edges(np.arange(10_000).reshape(-1, 2)),
        planted(directed=True, weighted=True)[0],
    ],
    ids=["edge", "star", "clique", "matching", "directed"],
)
def test_degenerate_graphs_have_a_score(graph):
    score = ProxyScorer(graph).score(np.random.default_rng(0).normal(size=(graph.n_nodes, 16)))
    assert all(0 <= component <= 1 for component in score)


@pytest.mark.parametrize("vectors", [np.ones((3, 2)), np.ones(200), np.full((200, 2), np.nan)])
def test_invalid_vectors_are_rejected(vectors):
    with pytest.raises(InputError):
        ProxyScorer(GRAPH).score(vectors)


def test_components_match_scikit_learn():
    points = create_noisy_vectors(0.5).astype(np.float32)
    train, test = np.array_split(np.random.default_rng(0).permutation(200), 2)
    model = LinearDiscriminantAnalysis("lsqr").fit(points[train], COMMUNITIES[train])
    assert proxy._compute_error_rates(points, COMMUNITIES, np.random.default_rng(0))[
        0
    ] == pytest.approx(1 - model.score(points[test], COMMUNITIES[test]), abs=0.011)

    clusters = proxy._cluster_points(points, 8, np.random.default_rng(0))
    inertia = np.square(points - compute_group_means(points, clusters, 8)[clusters]).sum()
    assert inertia < 1.05 * KMeans(8, random_state=0).fit(points).inertia_
    assert proxy._compute_nmi(COMMUNITIES, clusters) == pytest.approx(
        normalized_mutual_info_score(COMMUNITIES, clusters)
    )

    scorer = ProxyScorer(GRAPH)
    assert not GRAPH.adjacency[tuple(scorer._positive_pairs)].any()
    sources, targets = np.hstack([scorer._positive_pairs, scorer._negative_pairs])
    distances = np.linalg.norm(points[sources] - points[targets], axis=1)
    is_positive = np.arange(len(sources)) < scorer._positive_pairs.shape[1]
    assert scorer.score(points).proxy_links == pytest.approx(
        roc_auc_score(is_positive, distances), abs=1e-5
    )
