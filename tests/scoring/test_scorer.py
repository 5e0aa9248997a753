import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import graphscore as gs
from graphscore.errors import FitError, InputError, LimitError, ParameterError
from graphscore.scoring.divergence import alpha_search, blocks, curve, scorer
from graphscore.scoring.divergence.scorer import Scorer
from tests.samples import planted
from tests.scoring import dense


@pytest.fixture(scope="module")
def case():
    graph, communities = planted()
    return graph, communities, dense.create_community_vectors(communities, seed=1, noise=0.3)


def test_every_reference_score(data):
    reference_directory = data / "reference"
    for row in pd.read_csv(reference_directory / "expected.csv").itertuples():
        graph = gs.read_graph(reference_directory / row.graph, directed=row.directed)
        files = reference_directory / row.embedding, reference_directory / row.communities
        result = gs.score(graph, *files, row.convention, row.split, threads=1)
        assert result.divergence == pytest.approx(row.divergence, rel=2e-3), row
        assert result.alpha == pytest.approx(row.alpha, rel=0.05), row


@settings(max_examples=12)
@given(
    seed=st.integers(0, 999), directed=st.booleans(), weighted=st.booleans(), split=st.booleans()
)
def test_matches_the_definition(seed, directed, weighted, split):
    graph, communities = planted(3, 14, 0.4, 0.08, seed, directed, weighted)
    vectors = dense.create_community_vectors(communities, seed=seed)
    result = Scorer(graph, communities, split=split).score(vectors)
    assume(result.alpha < 40)  # the dense fit is too slow above this α

    def approximate_reference(alpha):
        return pytest.approx(
            dense.compute_divergence(graph, communities, vectors, alpha, split=split),
            rel=2e-3,
            abs=1e-7,
        )

    assert result.divergence == approximate_reference(result.alpha)
    assert result.baseline == approximate_reference(0)
    minimum = dense.minimize_divergence(graph, communities, vectors, split, max_alpha=20)
    assert result.divergence <= minimum * 1.002 + 1e-7


@pytest.mark.parametrize(("convention", "step"), [("ged", 0.5), ("cge", 0.25)])
@pytest.mark.parametrize("split", [False, True])
def test_conventions_minimize_over_their_grid(convention, step, split):
    graph, communities = planted(3, 20, weighted=True)
    vectors, grid = dense.create_community_vectors(communities), np.arange(step, 10.1, step)
    values = [
        dense.compute_divergence(graph, communities, vectors, a, convention, split) for a in grid
    ]
    result = Scorer(graph, communities, convention, split).score(vectors)
    assert result.divergence == pytest.approx(min(values), rel=2e-3)
    assert result.alpha == grid[np.argmin(values)]


@pytest.mark.parametrize("directed", [False, True])
def test_local_is_one_minus_auc(directed):
    graph, communities = planted(directed=directed, weighted=True)
    vectors, weights = dense.create_community_vectors(communities), graph.adjacency.toarray()
    result = Scorer(graph, communities).score(vectors)
    pairs = ~np.eye(graph.n_nodes, dtype=bool)
    labels, counts = weights[pairs] > 0, np.where(weights > 0, weights, 1)[pairs]
    models = [dense.fit_by_scaling(weights, vectors, a)[pairs] for a in result.curve.index]
    best = max(roc_auc_score(labels, model, sample_weight=counts) for model in models)
    assert result.local == pytest.approx(1 - best, abs=1e-3)
    sampled = Scorer(graph, communities, local_samples=400).score(vectors).local
    assert sampled != result.local
    assert sampled == pytest.approx(result.local, abs=0.04)


def test_is_invariant_to_similarity_transforms_and_node_permutation(case):
    graph, communities, vectors = case
    rng, result = np.random.default_rng(0), Scorer(graph, communities).score(vectors)
    rotation = np.linalg.qr(rng.normal(size=(4, 4)))[0]
    permutation = rng.permutation(graph.n_nodes)
    renamed = gs.Graph.from_edges(permutation[np.column_stack(graph.edges()[:2])])
    inverse_permutation = np.argsort(permutation)
    others = [
        Scorer(renamed, 9 - communities[inverse_permutation]).score(vectors[inverse_permutation])
    ]
    others += [
        Scorer(graph, communities).score((vectors @ rotation + 1e8) * scale)
        for scale in (1e-200, 1, 1e200)
    ]
    for other in others:
        assert other.summary() == pytest.approx(result.summary(), rel=1e-3)


def test_is_invariant_to_weight_scale():
    graph, communities = planted(weighted=True)
    sources, targets, weights = graph.edges()
    scaled = gs.Graph.from_indices(sources, targets, graph.nodes, weights * 1e200)
    original_result, scaled_result = (
        Scorer(variant, communities).score(dense.create_community_vectors(communities))
        for variant in (graph, scaled)
    )
    assert original_result.summary() == pytest.approx(scaled_result.summary(), rel=1e-3)


def test_is_bit_identical_across_threads_memory_and_pickling():
    graph, communities = planted(10, 220, 0.05, 0.001)
    vectors, shared_scorer = dense.create_community_vectors(communities), Scorer(graph, communities)
    result = shared_scorer.score(vectors).summary()
    assert pickle.loads(pickle.dumps(shared_scorer)).score(vectors, threads=3).summary() == result
    for memory in 0, 0.005:
        assert Scorer(graph, communities, memory=memory).score(vectors, 2).summary() == result


def test_sharing_passes_between_alphas_finds_the_same_score(case, monkeypatch):
    graph, communities, vectors = case
    result = Scorer(graph, communities).score(vectors)
    monkeypatch.setattr("graphscore.scoring.divergence.scored_embedding._SHARED_PASS_NODES", 0)
    shared_result = Scorer(graph, communities).score(vectors)
    assert shared_result.divergence == pytest.approx(result.divergence, rel=1e-3)


@pytest.mark.parametrize("outlier_coordinate", [1e2, 1e5])
def test_is_robust_to_one_outlier(case, outlier_coordinate):
    graph, communities, vectors = case
    outlier_vectors = vectors.copy()
    outlier_vectors[0] = outlier_coordinate
    result = Scorer(graph, communities).score(outlier_vectors)
    assert result.alpha > outlier_coordinate
    assert result.divergence < Scorer(graph, communities).score(vectors).divergence + 0.005


@pytest.mark.parametrize("directed", [False, True])
def test_fits_two_node_components_and_wide_weight_range(directed):
    graph, communities = planted(directed=directed)
    rng = np.random.default_rng(0)
    edges = np.vstack([np.column_stack(graph.edges()[:2]), np.arange(120, 140).reshape(-1, 2)])
    graph = gs.Graph.from_edges(edges, 10 ** rng.uniform(0, 6, len(edges)), directed)
    communities = np.append(communities, np.repeat(np.arange(4, 14), 2))
    vectors = dense.create_community_vectors(communities)
    vectors[120:] = 0
    result = Scorer(graph, communities).score(vectors)
    assert result.curve.index[-1] >= 16
    reference = dense.compute_divergence(graph, communities, vectors, result.alpha)
    assert result.divergence == pytest.approx(reference, rel=2e-3)


def test_unconverged_alpha_terminates_search(case, monkeypatch, caplog):
    graph, communities, vectors = case
    default_scorer, grid_scorer = Scorer(graph, communities), Scorer(graph, communities, "ged")
    error_bound = curve.CurvePoint.error_bound.fget
    failing_bound = property(lambda point: math.inf if point.alpha > 2 else error_bound(point))
    monkeypatch.setattr(curve.CurvePoint, "error_bound", failing_bound)
    monkeypatch.setattr(alpha_search, "MAX_PASSES", 20)
    result = default_scorer.score(vectors)
    assert result.alpha == result.curve.index[-1] == 2
    assert "could not be fitted at α = 4" in caplog.text
    monkeypatch.setattr(curve.CurvePoint, "error_bound", math.inf)
    with pytest.raises(FitError, match="at any α"):
        grid_scorer.score(vectors)


@pytest.mark.parametrize("vectors", [np.ones((120, 3)), np.eye(120)], ids=["same", "equidistant"])
@pytest.mark.parametrize("convention", ["default", "ged"])
def test_uninformative_vectors_score_the_baseline(case, vectors, convention):
    result = Scorer(*case[:2], convention).score(vectors)
    assert result.divergence == pytest.approx(result.baseline, rel=1e-3)


def test_isolated_nodes_are_excluded(case, caplog):
    graph, communities, vectors = case
    larger = gs.Graph.from_edges(np.column_stack(graph.edges()[:2]), nodes=range(122))
    result = Scorer(larger, np.append(communities, [0, 7])).score(
        np.vstack([vectors, np.full((2, 4), 1e9)])
    )
    assert result.summary() == Scorer(graph, communities).score(vectors).summary()
    assert "2 nodes with no edges" in caplog.text


def test_small_communities_merge_above_limit(case, monkeypatch, caplog):
    graph, communities, vectors = case
    monkeypatch.setattr(blocks, "MAX_COMMUNITIES", 4)
    fragmented = np.where(communities == 3, np.arange(120), communities)
    result = Scorer(graph, fragmented).score(vectors)
    assert result.divergence == Scorer(graph, communities).score(vectors).divergence
    assert "merged the 30 smallest communities" in caplog.text


def test_a_complete_graph_has_no_local_score():
    edges = np.argwhere(np.triu(np.ones((12, 12)), 1))
    communities = np.arange(12) % 2
    graph = gs.Graph.from_edges(
        edges, 1 + 5 * (communities[edges[:, 0]] == communities[edges[:, 1]])
    )
    result = Scorer(graph, communities).score(
        dense.create_community_vectors(communities, noise=0.1)
    )
    assert math.isnan(result.local)
    assert result.divergence < result.baseline / 10


def test_diagnostics_are_consistent(case):
    graph, communities, vectors = case
    vectors = dense.create_community_vectors(communities, dimension=32, noise=0.3)
    vectors[communities == 2] = vectors[communities != 2][::3]  # overlaps the other communities
    result = Scorer(graph, communities).score(vectors)
    assert np.triu(result.observed).sum() == graph.n_edges
    assert np.triu(result.expected).sum() == pytest.approx(graph.n_edges, rel=1e-3)
    assert result.curve[0] == result.baseline
    assert result.curve.idxmin() == result.alpha
    assert result.communities.share.sum() == pytest.approx(1)
    assert result.communities.index[0] == 2


def test_errors_name_the_cause(case, monkeypatch):
    graph, communities, vectors = case
    with pytest.raises(InputError, match="one community"):
        Scorer(graph, communities * 0)
    with pytest.raises(FitError, match="star: every edge is incident to node 'hub'"):
        Scorer(gs.Graph.from_edges([("hub", leaf) for leaf in "abc"]), np.arange(4))
    with pytest.raises(InputError, match="no edges"):
        Scorer(gs.Graph.from_edges([], nodes=[1, 2]), np.arange(2))
    with pytest.raises(ParameterError, match="undirected"):
        Scorer(planted(directed=True)[0], communities, "cge")
    with pytest.raises(ParameterError, match="tolerance"):
        Scorer(graph, communities, tolerance=0)
    with pytest.raises(InputError, match="a row for each of 120 nodes"):
        Scorer(graph, communities).score(vectors[1:])
    for invalid_value in np.nan, -np.inf:
        with pytest.raises(InputError, match="NaN or infinity in 30 of its vectors"):
            Scorer(graph, communities).score(
                np.where(communities[:, None] == 1, invalid_value, vectors)
            )
    monkeypatch.setattr(scorer, "MAX_EXACT_HOURS", 0)
    with pytest.raises(LimitError, match="hours"):
        Scorer(graph, communities).score(vectors)
    monkeypatch.setattr(Scorer, "estimate_bytes", lambda *_: 1e15)
    with pytest.raises(LimitError, match=r"1,000,000\.0 GB"):
        Scorer(graph, communities).score(vectors)


def test_auto_method_depends_on_size_and_memory():
    assert scorer.choose_method(40_000, memory=0) == "exact"
    assert scorer.choose_method(100_000, memory=1) == "sampled"
    assert scorer.choose_method(100_000, memory=20) == "exact"
