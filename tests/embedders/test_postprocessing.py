"""Post-processing steps against dense references, and their syntax in the API and the CLI."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.decomposition import PCA

import graphscore as gs
from graphscore.embedders.core.contract import check_embedder
from graphscore.embedders.core.registry import make_embedder
from graphscore.embedders.core.steps import STEP_NAMES
from graphscore.errors import InputError, ParameterError
from tests.study_helpers import draw_noise

NODE_COUNT = 40


@pytest.fixture
def graph():
    """Directed and weighted; the last node is isolated."""
    rng = np.random.default_rng(0)
    edges = np.argwhere(np.tri(NODE_COUNT - 1, k=-1) * rng.random((NODE_COUNT - 1,) * 2) > 0.8)
    return gs.Graph.from_edges(edges, rng.uniform(1, 9, len(edges)), True, nodes=range(NODE_COUNT))


@pytest.fixture
def vectors():
    return np.random.default_rng(1).normal(2, 1, (NODE_COUNT, 5)) * np.arange(1, 6)


def normalize(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def get_dense_adjacency(graph):
    adjacency = (graph.adjacency + graph.adjacency.T).toarray()
    return adjacency / adjacency[adjacency > 0].mean()


def test_unit_matches_reference(graph, vectors):
    vectors[3] = 0
    np.testing.assert_allclose(gs.postprocess(graph, vectors, "unit"), normalize(vectors), 1e-6)


def test_smooth_matches_reference(graph, vectors):
    adjacency, centered = get_dense_adjacency(graph), normalize(vectors - vectors.mean(axis=0))
    transition = adjacency / np.maximum(adjacency.sum(axis=1, keepdims=True), 1e-300)
    expected = normalize(centered + transition @ centered)
    np.testing.assert_allclose(gs.postprocess(graph, vectors, "smooth"), expected, atol=1e-5)


def test_smooth_fills_zero_rows_only_from_neighbors(graph, vectors):
    vectors[[5, -1]] = 0
    norms = np.linalg.norm(gs.postprocess(graph, vectors, "smooth"), axis=1)
    np.testing.assert_allclose(norms[[5, -1]], [1, 0], atol=1e-6)


def test_propagate_matches_reference(graph, vectors):
    identity = np.eye(NODE_COUNT)
    with_loops = get_dense_adjacency(graph) + identity
    shifted = 0.8 * identity - with_loops / with_loops.sum(axis=1, keepdims=True)
    kernel = identity - linalg.expm(-0.5 * (shifted @ shifted / 2 - identity))
    left, values, _ = linalg.svd(with_loops @ kernel @ normalize(vectors), full_matrices=False)
    expected = pdist(normalize(left * np.sqrt(values)))
    actual = pdist(gs.postprocess(graph, vectors, "propagate"))
    np.testing.assert_allclose(actual, expected, atol=0.03)


@pytest.mark.parametrize("dimension", [1, 3, 5])
def test_pca_matches_scikit_learn(graph, vectors, dimension):
    actual = gs.postprocess(graph, vectors, "pca", dimension)
    np.testing.assert_allclose(actual, PCA(dimension).fit_transform(vectors), atol=1e-4)


def test_pca_preserves_components_of_small_variance(graph, vectors):
    actual = gs.postprocess(graph, vectors * [1, 1, 1, 1, 1e4], "pca").values
    np.testing.assert_allclose(
        actual.std(axis=0), PCA().fit_transform(vectors * [1, 1, 1, 1, 1e4]).std(axis=0), 1e-2
    )


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales_give_the_same_result_or_an_error(graph, vectors, scale):
    for steps in "unit", "smooth", "propagate", "pca+unit":
        expected = gs.postprocess(graph, vectors, steps)
        np.testing.assert_allclose(
            gs.postprocess(graph, scale * vectors, steps), expected, atol=1e-3
        )
    with pytest.raises(InputError, match="range of float32"):
        gs.postprocess(graph, scale * vectors, "pca")


@pytest.mark.parametrize("step", STEP_NAMES)
def test_constant_vectors_give_finite_results(graph, step):
    for value in 0, 3:
        assert np.isfinite(gs.postprocess(graph, np.full((NODE_COUNT, 3), value), step)).all()


def test_threads_do_not_change_the_result_and_the_input_is_intact():
    rng = np.random.default_rng(0)
    graph = gs.Graph.from_edges(rng.integers(10_000, size=(30_000, 2)), nodes=range(10_000))
    vectors = rng.random((10_000, 16), np.float32)
    original = vectors.copy()
    first, second = (gs.postprocess(graph, vectors, STEP_NAMES, 8, threads) for threads in (1, 2))
    assert first.equals(second) and np.array_equal(vectors, original)


def test_rows_are_joined_by_id_and_keep_trained_on(graph, vectors):
    embedding = gs.postprocess(graph, vectors, "unit")
    embedding.coords["trained_on"] = "node", np.arange(NODE_COUNT) < 10
    actual = gs.postprocess(graph, embedding[:1:-1], "smooth")
    subgraph = graph.subgraph(np.arange(NODE_COUNT) >= 2)
    np.testing.assert_array_equal(actual, gs.postprocess(subgraph, embedding.values[2:], "smooth"))
    assert actual.node[actual.trained_on].values.tolist() == list(range(2, 10))


@pytest.mark.parametrize("algorithm", ["hope+pca+unit", "fastrp+propagate", "deepwalk+smooth"])
def test_contract(algorithm):
    check_embedder(algorithm)


def test_every_syntax_gives_the_same_vectors(graph):
    parent = gs.embed(graph, "hope", 8, similarity="katz")
    expected = gs.postprocess(graph, parent, "pca+smooth", 4)
    parameters = {"similarity": "katz", "parent_dimension": 8}
    estimator = gs.NodeEmbedder("hope+pca", 4, postprocess="smooth", **parameters)
    for actual in (
        gs.embed(graph, "hope+pca+smooth similarity=katz parent_dimension=8", 4),
        gs.embed(graph, "hope", 4, postprocess=["pca", "smooth"], **parameters),
        gs.embed(graph, make_embedder("HOPE+PCA"), 4, postprocess="smooth", **parameters),
        clone(estimator).fit(graph).vectors_,
    ):
        assert actual.equals(expected) and actual.algorithm == "hope+pca+smooth"
    assert make_embedder("hope", postprocess="none") == make_embedder("hope")


def test_function_keeps_its_own_postprocess_parameter(graph):
    def fill(graph, dimension, seed, postprocess=0):
        return np.full((graph.n_nodes, dimension), postprocess)

    assert (gs.embed(graph, fill, 2, postprocess=7) == 7).all()
    assert gs.embed(graph, draw_noise, 2, postprocess="unit").algorithm == "draw_noise+unit"


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        ("hope+smoth", "Did you mean 'smooth'"),
        ("hope+", "unknown post-processing step ''"),
        ("hope+unit q=1", "unknown hope parameter 'q'"),
        ("hope postprocess=true", "steps must be names"),
        ("hope+unit parent_dimension=8", "requires the step 'pca'"),
        ("hope+pca parent_dimension=2", "cannot increase the dimension from 2 to 4"),
        ("hope+pca parent_dimension=0", "parent_dimension should be greater"),
    ],
)
def test_invalid_specification_is_rejected(graph, algorithm, message):
    with pytest.raises(ParameterError, match=message):
        gs.embed(graph, algorithm, 4)


def test_invalid_arguments_are_rejected(graph, vectors):
    with pytest.raises(ParameterError, match="requires the step 'pca'"):
        gs.postprocess(graph, vectors, "unit", 2)
    with pytest.raises(ParameterError, match="at least one step"):
        gs.postprocess(graph, vectors, [])
    with pytest.raises(InputError, match="shares no node"):
        gs.postprocess(graph, pd.DataFrame([[1.0]], index=["unknown"]), "unit")


def test_commands_agree_and_protect_their_inputs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    embed = "embed", "karate", "-a", "hope", "-d", 4, "--set", "similarity=katz"
    cli(*embed, "-o", "raw.npy")
    cli(*embed, "--postprocess", "smooth+pca", "-o", "direct.npy")
    postprocess = "postprocess", "karate", "raw.npy", "--steps", "smooth", "--steps", "pca"
    cli(*postprocess, "-o", "processed.npy")
    assert gs.read_embedding("processed.npy").equals(gs.read_embedding("direct.npy"))
    for output in "raw.npy", "raw.npy.gz":
        result = cli(*postprocess, "-o", output)
        assert result.exit_code == 2 and "also an input" in result.stderr
