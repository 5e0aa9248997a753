import json

import numpy as np
import pandas as pd
import pytest

import graphscore as gs
from graphscore.graphs.node_arrays import create_embedding_array
from tests.samples import planted

GRAPH, COMMUNITIES = planted()
LABELS = pd.Series(COMMUNITIES, GRAPH.nodes)


def embed_spectral(graph, dimension, seed, sign=1):
    return sign * np.linalg.eigh(graph.adjacency.toarray())[1][:, -dimension:]


def test_algorithm_runs_every_task_and_vectors_are_joined_on_id():
    options = {"labels": LABELS, "clusters": [4]}
    trained_metrics = gs.evaluate(
        GRAPH, algorithm=embed_spectral, dimension=4, parameters={"sign": -1}, **options
    )
    precomputed_metrics = gs.evaluate(
        GRAPH, gs.embed(GRAPH, embed_spectral, 4, sign=-1)[::-1], **options
    )
    assert trained_metrics["link_distance_auc"] > 0.7 and trained_metrics["neighbour_overlap"] == 1
    assert not precomputed_metrics.index.str.startswith("link").any()
    assert precomputed_metrics.equals(trained_metrics[precomputed_metrics.index])


def test_the_trained_on_coordinate_excludes_nodes_from_the_test_set():
    trained_on = np.arange(80)
    classes = np.arange(120) % 4
    vectors = 0.1 * np.random.default_rng(0).normal(size=(120, 4))
    vectors[trained_on] += np.eye(4)[classes[trained_on]]
    annotated_vectors = create_embedding_array(vectors, GRAPH.nodes, trained_on)[::-1]
    without_leakage, with_leakage = (
        gs.evaluate(GRAPH, embedding, pd.Series(classes), "classification").iloc[0]
        for embedding in (annotated_vectors, vectors)
    )
    assert without_leakage < 0.45 < 0.65 < with_leakage


def test_an_isolated_node_without_a_vector_is_excluded(caplog):
    extended_graph = gs.Graph.from_edges(np.column_stack(GRAPH.edges()[:2]), nodes=range(121))
    vectors = gs.embed(GRAPH, embed_spectral, 4)
    labels = pd.Series([*COMMUNITIES, 2])
    expected = gs.evaluate(GRAPH, vectors, LABELS, "classification")
    assert gs.evaluate(extended_graph, vectors, labels, "classification").equals(expected)
    assert "exclude 1 node" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"embedding": None}, "either"),
        ({"algorithm": "hope"}, "either"),
        ({"dimension": 8}, "require algorithm"),
        ({"repeats": 3}, "list of embeddings"),
        ({"repeats": [np.eye(120)], "tasks": "clustering"}, "not among"),
        ({"repeats": [np.eye(120, 3)], "tasks": "stability"}, "same dimension"),
        ({"tasks": "links"}, "trained on the test edges"),
        ({"classifier": "knn"}, "Did you mean 'classifiers'"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(gs.GraphscoreError, match=message):
        gs.evaluate(GRAPH, **{"embedding": np.eye(120), **options})


def test_command_line(cli, tmp_path):
    edges, labels, vectors = (tmp_path / name for name in ("g.csv", "labels.csv", "v.emb"))
    gs.write_graph(GRAPH, edges)
    LABELS.rename("label").to_csv(labels)
    gs.write_embedding(gs.embed(GRAPH, embed_spectral, 4), vectors)

    result = cli("evaluate", edges, vectors, "--labels", labels, "--repeat", vectors, "--json")
    (row,) = json.loads(result.stdout)
    assert row["embedding"] == str(vectors) and row["logistic_accuracy_50"] > 0.9
    assert row["neighbour_overlap"] == 1
    assert "skipped links" in result.stderr

    result = cli("evaluate", edges, "-a", "hope", "-d", 8, "--tasks", "links")
    assert result.exit_code == 0 and "link_degree_auc" in result.stdout
    assert cli("evaluate", edges, vectors, "--tasks", "links").exit_code == 2
    assert cli("evaluate", edges).exit_code == 2


def test_a_small_link_test_is_reported_with_its_size(cli, tmp_path):
    (tmp_path / "graph.txt").write_text("a b\nb c\nc a\nc d\nd e\n")
    options = "-a", "tests.study_helpers:smooth", "-d", 2, "--tasks", "links"
    result = cli("evaluate", tmp_path / "graph.txt", *options)
    assert result.stdout.split()[-2:] == ["link_test_edges", "1"]
    assert "tested on only 1 edge" in result.stderr
