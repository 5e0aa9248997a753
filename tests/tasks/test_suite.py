import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ortho_group
from sklearn.metrics import f1_score

from graphscore.errors import NotApplicableError, ParameterError
from graphscore.tasks import classification, geometry
from graphscore.tasks.reconstruction import compute_reconstruction_precision
from graphscore.tasks.stability import compute_stability
from graphscore.tasks.suite import Tasks
from tests.samples import planted


def create_labeled_graph(**options):
    graph, communities = planted(**options)
    return replace(graph, labels=pd.Series(communities, graph.nodes)), communities


def sample_noise(graph, seed=1, dimension=4):
    return np.random.default_rng(seed).normal(size=(graph.n_nodes, dimension))


def test_noise_scores_at_chance_on_every_task():
    graph, _ = create_labeled_graph(size=250, inside=0.06, between=0.002)
    tasks = Tasks(classifiers=["logistic", "knn"], held_out=0.3, clusters=[4, 8])
    metrics = tasks.run(
        graph, sample_noise(graph, 3), embed=sample_noise, repeats=[sample_noise(graph, 2)]
    )
    assert metrics.pop("louvain_modularity") > 0.6
    assert metrics.pop("kmeans_clusters") in (4, 8)
    assert metrics.pop("link_test_edges") == pytest.approx(0.3 * graph.n_edges, abs=1)
    # Random degree variation is uninformative, and this metric does not use the vectors.
    assert metrics.pop("link_degree_auc") == pytest.approx(0.5, abs=0.05)
    # Procrustes alignment overfits the noise slightly.
    assert metrics.pop("aligned_cosine") < 2 * np.sqrt(4 / graph.n_nodes)
    assert len(metrics) == 20
    for name, value in metrics.items():
        expected = {"logistic": 0.25, "knn": 0.25, "link": 0.5}.get(name.split("_")[0], 0)
        assert value == pytest.approx(expected, abs=0.04 if expected else 0.025), name


def test_planted_communities_score_well_at_any_scale():
    graph, communities = create_labeled_graph()
    vectors = np.eye(4)[communities] + 0.05 * sample_noise(graph)
    tasks = pickle.loads(pickle.dumps(Tasks(train_fractions=[0.255, 0.75], clusters=[2, 4, 9])))
    metrics, scaled_metrics = (
        tasks.run(graph, scaled, embed=lambda _, scaled=scaled: -scaled)
        for scaled in (vectors, vectors * 1e-200)
    )
    assert metrics == pytest.approx(scaled_metrics)
    assert metrics["logistic_accuracy_25_5"] == metrics["logistic_macro_f1_75"] == 1
    assert metrics["kmeans_ami"] == pytest.approx(1)
    assert metrics["kmeans_clusters"] == 4
    assert metrics["kmeans_modularity"] == pytest.approx(metrics["louvain_modularity"], abs=0.01)
    assert min(metrics[f"link_{rule}_auc"] for rule in ("distance", "hadamard", "l1", "l2")) > 0.7


@pytest.mark.filterwarnings("error")
def test_identical_vectors_score_at_chance():
    graph, _ = create_labeled_graph()
    constant_vectors = np.ones((graph.n_nodes, 3))
    metrics = Tasks(clusters=[4]).run(graph, constant_vectors, embed=lambda _: -constant_vectors)
    assert metrics["logistic_accuracy_50"] < 0.3
    assert metrics["kmeans_ami"] == 0
    assert metrics["link_distance_auc"] == metrics["link_hadamard_auc"] == 0.5
    assert metrics["reconstruction"] == pytest.approx(2 * graph.n_edges / 120 / 119)


def test_nodes_whose_labels_trained_the_embedding_are_never_tested():
    graph, communities = create_labeled_graph(size=100)
    trained_on = np.arange(0, 400, 2)
    vectors = 0.1 * sample_noise(graph)
    vectors[trained_on] += np.eye(4)[communities[trained_on]]
    tasks = Tasks(names=["classification", "clustering"], clusters=[2])
    with_leakage, without_leakage = (
        tasks.run(graph, vectors),
        tasks.run(graph, vectors, trained_on=trained_on),
    )
    assert with_leakage["logistic_accuracy_50"] > 0.55 and with_leakage["kmeans_ami"] > 0.3
    assert without_leakage["logistic_accuracy_50"] < 0.32 and without_leakage["kmeans_ami"] < 0.03
    with pytest.raises(NotApplicableError, match="every label"):
        tasks.run(graph, vectors, trained_on=np.arange(400))


@pytest.mark.parametrize("classifier", ["logistic", "knn", "xgboost"])
def test_multilabel_classification(classifier):
    if classifier == "xgboost":
        pytest.importorskip("xgboost")
    graph, _ = planted(size=60)
    membership = np.random.default_rng(0).random((240, 3)) < 0.4
    nodes, classes = np.nonzero(membership)
    graph = replace(graph, labels=pd.Series(classes.astype(str), nodes))
    tasks = Tasks(names="classification", classifiers=classifier, splits=1)
    informative_metrics, noise_metrics = (
        tasks.run(graph, membership + 0.05 * sample_noise(graph, 1, 3)),
        tasks.run(graph, sample_noise(graph)),
    )
    assert set(informative_metrics) == {
        f"{classifier}_{average}_f1_count_{rule}_50"
        for average in ("micro", "macro")
        for rule in ("given", "unknown")
    }
    assert min(informative_metrics.values()) > 0.95 and max(noise_metrics.values()) < 0.72


def test_f1_matches_scikit_learn():
    truth, predicted = np.random.default_rng(0).random((2, 50, 6)) < np.linspace(0.1, 0.8, 6)
    expected = [f1_score(truth, predicted, average=average) for average in ("micro", "macro")]
    assert classification._compute_f1(truth, predicted) == pytest.approx(expected)


@pytest.mark.parametrize("directed", [False, True])
def test_reconstruction_matches_reference_implementation(monkeypatch, directed):
    monkeypatch.setattr(geometry, "_BLOCK_ENTRIES", 1000)
    graph, communities = planted(directed=directed)
    vectors = np.eye(4)[communities] + 0.3 * sample_noise(graph)
    unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    is_adjacent = (graph.adjacency + graph.adjacency.T).toarray() > 0
    precisions = [
        row[np.argsort(-unit_vectors @ unit_vectors[node])[1 : row.sum() + 1]].mean()
        for node, row in enumerate(is_adjacent)
    ]
    assert compute_reconstruction_precision(graph, vectors, 0) == pytest.approx(np.mean(precisions))


def test_stability_ignores_rotation_scale_and_shift():
    vectors = sample_noise(planted()[0])
    transformed = 7 * vectors @ ortho_group.rvs(4, random_state=0) + 3
    assert list(
        compute_stability([vectors, transformed, -transformed], 0).values()
    ) == pytest.approx([1, 1], abs=1e-3)


def test_inapplicable_task_is_skipped_unless_requested():
    graph, _ = planted()
    assert not any("link" in name for name in Tasks(clusters=[2]).run(graph, sample_noise(graph)))
    for settings, message in [
        ({"names": "links"}, "trained on the test edges"),
        ({"held_out": 0.2}, "trained on the test edges"),
        ({"classifiers": "knn"}, "no labels"),
        ({"names": "stability"}, "two or more"),
    ]:
        with pytest.raises(NotApplicableError, match=message):
            Tasks(**settings).run(graph, sample_noise(graph))


@pytest.mark.parametrize(
    "settings",
    [{"names": "link"}, {"names": []}, {"train_fractions": [1]}, {"names": "links", "splits": 2}],
)
def test_invalid_settings_are_rejected(settings):
    with pytest.raises(ParameterError, match=list(settings)[-1]):
        Tasks(**settings)
