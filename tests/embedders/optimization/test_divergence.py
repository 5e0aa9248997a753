import numpy as np
import pytest

import graphscore as gs
from graphscore.embedders.core.contract import add_test_attributes
from graphscore.embedders.core.registry import make_embedder
from graphscore.errors import FitError
from tests.samples import planted


@pytest.mark.parametrize(
    "name", ["verse", "line", "sdne", "node2vec", "deepwalk", "harp", "gemsec", "sine", "struc2vec"]
)
def test_excessive_learning_rate_fails_as_diverged(name):
    graph = add_test_attributes(planted()[0])
    with pytest.raises(FitError, match=f"{name} diverged"):
        make_embedder(name, learning_rate=1).embed(graph, 16)


@pytest.mark.parametrize("objective", ["labels", "links"])
def test_neural_loss_far_above_its_initial_value_fails_as_diverged(objective):
    pytest.importorskip("torch_geometric")
    embedder = make_embedder("gcn", learning_rate=1000, epochs=3, objective=objective)
    with pytest.raises(FitError, match="gcn diverged"):
        embedder.embed(add_test_attributes(planted()[0]), 16)


def test_user_function_may_return_large_coordinates():
    def draw_large_vectors(graph, dimension, seed):
        return 1e11 * np.random.default_rng(seed).normal(size=(graph.n_nodes, dimension))

    assert gs.embed(planted()[0], draw_large_vectors, 4).max() > 1e11
