"""Test `NodeEmbedder` with recommendations, existing vectors, new nodes and searches."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import graphscore as gs
from graphscore.embedders.core.base import Embedder
from graphscore.embedders.hope import HOPE
from graphscore.errors import InputError, ParameterError

GRAPH = gs.datasets.load("karate")
OLD_GRAPH = GRAPH.subgraph(~GRAPH.nodes.isin([4, 15]))


def test_search_embeds_once_for_each_setting():
    dimensions = []

    def embed_adjacency(graph, dimension, seed):
        dimensions.append(dimension)
        return graph.adjacency[:, :dimension].toarray()

    pipeline = make_pipeline(gs.NodeEmbedder(embed_adjacency, graph=GRAPH), LogisticRegression())
    grid = {"logisticregression__tol": [0.1, 0.01, 0.001], "nodeembedder__dimension": [2, 4]}
    GridSearchCV(clone(pipeline), grid, cv=3).fit(GRAPH.labels.index, GRAPH.labels)
    assert dimensions == [2, 4]
    model = clone(pipeline[0]).set_params(dimension=2).fit()
    model.embedding_[:] = np.nan
    assert np.isfinite(clone(model).fit_transform([0])).all()
    assert dimensions == [2, 4]
    clone(model).set_params(seed=1).fit()
    clone(model).set_params(graph=OLD_GRAPH).fit()
    assert dimensions == [2, 4, 2, 2]
    with pytest.raises(NotFittedError):
        clone(model).transform([0])


def test_new_nodes_are_folded_in():
    model = gs.NodeEmbedder("hope", 4, graph=OLD_GRAPH).fit()
    expected = gs.update_embedding(GRAPH, model.vectors_).values
    with pytest.raises(InputError, match="no nodes 4"):
        model.transform([4])
    np.testing.assert_array_equal(model.transform(GRAPH), expected)
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(restored.update(GRAPH).transform([4, 0]), expected[[4, 0]])
    np.testing.assert_array_equal(model.set_params(graph=GRAPH).transform([15]), expected[[15]])


def test_existing_vectors_are_not_trained(tmp_path):
    vectors = gs.embed(OLD_GRAPH, "hope", 4)
    gs.write_embedding(vectors, path := tmp_path / "vectors.parquet")
    for source in (vectors, vectors.to_pandas(), path, str(path)):
        rows = clone(gs.NodeEmbedder(source)).fit_transform([33, 0])
        np.testing.assert_array_equal(rows, vectors.sel(node=[33, 0]))
    expected = gs.update_embedding(GRAPH, vectors)
    np.testing.assert_array_equal(gs.NodeEmbedder(vectors).fit_transform(GRAPH), expected)
    for parameters in ({"dimension": 8}, {"q": 0.5}):
        with pytest.raises(ParameterError, match=next(iter(parameters))):
            gs.NodeEmbedder(vectors, **parameters).fit()


def test_ranking_rows_keep_their_parameters():
    def hope(graph, dimension, seed):
        return graph.adjacency[:, :dimension].toarray()

    algorithms = {"swept": "hope", "instance": HOPE(similarity="adamic_adar"), "function": hope}
    parameters = {"swept": {"similarity": ["katz", "common_neighbours"]}}
    results = gs.select(GRAPH, algorithms, [4], 1, parameters=parameters, progress=False)
    source = results.encoding["graphscore_source"]
    for _, row in results.gs.ranking().iterrows():
        model = clone(gs.NodeEmbedder(row, graph=GRAPH))
        if row["algorithm"] == "function":
            with pytest.raises(ParameterError, match="not a registered method"):
                model.fit()
        else:
            np.testing.assert_array_equal(
                model.fit().vectors_, source.load_embedding(row.embedding)
            )
    np.testing.assert_array_equal(gs.NodeEmbedder(results).fit().vectors_, results.gs.embedding())


class LabelIndicator(Embedder):
    """Vectors that contain every label that training sees."""

    name = "label-indicator"

    def train(self, graph, dimension, seed, threads):
        labels = (2.0 * graph.labels - 1).reindex(graph.nodes, fill_value=0)
        return np.outer(labels, np.ones(dimension))

    def training_nodes(self, graph, seed):
        return graph.nodes.get_indexer(graph.labels.index)


def test_cross_validation_hides_the_test_labels(caplog):
    graph = gs.with_attributes(GRAPH, labels=np.arange(GRAPH.n_nodes) % 2)
    pipeline = make_pipeline(
        gs.NodeEmbedder(LabelIndicator(), 2, graph=graph), LogisticRegression()
    )
    assert cross_val_score(pipeline, graph.nodes, graph.labels, cv=3).mean() <= 0.55
    model = clone(pipeline[0]).fit(graph.nodes[:10])
    assert model.vectors_.trained_on.values.tolist() == [True] * 10 + [False] * 24
    gs.NodeEmbedder(model.vectors_).fit(graph.nodes[:6])
    assert "labels of 4 nodes outside X" in caplog.text


def test_a_missing_file_of_vectors_is_named():
    with pytest.raises(InputError, match=r"absent\.parquet does not exist"):
        gs.NodeEmbedder("absent.parquet").fit([0, 1])
