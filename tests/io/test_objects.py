import igraph
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import graphscore as gs
from graphscore.errors import InputError
from graphscore.io.coercion import as_communities, with_attributes
from tests.samples import planted


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("method", "module"),
    [("igraph", "igraph"), ("networkx", "networkx"), ("pyg", "torch_geometric")],
)
def test_library_round_trip(method, module, directed):
    pytest.importorskip(module)
    graph = gs.Graph.from_edges([("b", "a"), ("b", "007")], [1.5, 2], directed, nodes=["isolated"])
    assert gs.as_graph(getattr(graph, f"to_{method}")()).fingerprint == graph.fingerprint


def test_frames_matrices_and_lists():
    graph, _ = planted(weighted=True)
    dense = graph.adjacency.toarray()
    frame = graph.to_pandas()
    triples = list(frame.itertuples(index=False, name=None))
    for source in (
        frame,
        frame.iloc[::-1, ::-1],
        triples,
        sparse.coo_matrix(dense),
        dense,
        pd.DataFrame(dense),
    ):
        assert gs.as_graph(source).fingerprint == graph.fingerprint
    upper = sparse.triu(sparse.coo_array(dense))
    assert gs.as_graph(upper).directed
    assert gs.as_graph(upper, directed=False).fingerprint == graph.fingerprint
    assert gs.as_graph(graph, directed=True).n_edges == 2 * graph.n_edges


def test_networkx_nodes_may_be_tuples():
    networkx = pytest.importorskip("networkx")
    graph = gs.as_graph(networkx.grid_2d_graph(2, 3))
    assert (graph.n_edges, graph.nodes[0]) == (7, (0, 0))
    assert gs.as_graph(networkx.MultiGraph([(0, 1), (0, 1)])).n_edges == 1


def test_igraph_clustering_is_joined_on_vertex_names():
    source = igraph.Graph.TupleList([("z", "y"), ("y", "a")])
    clustering = igraph.VertexClustering(source, [0, 0, 1])
    assert as_communities(clustering, gs.as_graph(source)).tolist() == [1, 0, 0]


def test_features_and_labels_round_trip_through_pyg():
    pytest.importorskip("torch_geometric")
    graph = with_attributes(gs.as_graph([("a", "b"), ("b", "c")]), np.eye(3), {"a": 0, "c": 1})
    restored = gs.as_graph(graph.to_pyg())
    assert restored.fingerprint == graph.fingerprint
    assert restored.labels.to_dict() == {"a": 0, "c": 1}


@pytest.mark.parametrize(
    "invalid",
    [None, 5, {}, [], [1, 2], np.ones((5, 4)), np.full((5, 2), 0.5), -np.eye(3), pd.DataFrame()],
)
def test_invalid_objects_are_rejected(invalid):
    with pytest.raises(InputError):
        gs.as_graph(invalid)


def embed_smoothed_noise(graph, dimension, seed, steps=0):
    vectors = np.random.default_rng(seed).normal(size=(graph.n_nodes, dimension))
    for _ in range(steps):
        vectors = graph.adjacency @ vectors / 8
    return vectors


def test_estimator_matches_embed_and_selects_rows_by_id():
    graph, _ = planted()
    model = clone(gs.NodeEmbedder(embed_smoothed_noise, 4, seed=3, steps=1))
    vectors = model.fit_transform(graph)
    assert np.array_equal(vectors, gs.embed(graph, embed_smoothed_noise, 4, 3, steps=1))
    assert np.array_equal(model.transform([7, 2]), vectors[[7, 2]])
    assert np.array_equal(model.transform(graph), vectors)
    with pytest.raises(InputError, match="no nodes 999"):
        model.transform([999])


def test_grid_search_sets_algorithm_parameters():
    graph, communities = planted()
    pipeline = make_pipeline(
        gs.NodeEmbedder(embed_smoothed_noise, 8, graph=graph), LogisticRegression()
    )
    search = GridSearchCV(pipeline, {"nodeembedder__steps": [0, 3]}, cv=2)
    assert search.fit(graph.nodes.to_numpy(), communities).best_params_ == {
        "nodeembedder__steps": 3
    }
