from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from graphscore.embedders.core.registry import make_embedder
from graphscore.embedders.neural import samplers
from graphscore.errors import NotApplicableError, ParameterError
from graphscore.io.coercion import with_attributes
from tests.samples import planted

METHODS = [
    *((name, {}) for name in ("gcn", "gat", "gin", "fastgcn", "graphsaint", "graphsage")),
    ("clustergcn", {"parts": 4, "parts_per_batch": 2}),
    ("graphsage", {"aggregator": "pool"}),
    ("graphsage", {"aggregator": "lstm", "first_fan_out": 5, "second_fan_out": 5}),
]


@pytest.fixture(scope="module")
def graph():
    """Three groups with sparse features that are weakly correlated with the group."""
    graph, group = planted(3, 60, inside=0.15, between=0.005)
    probabilities = np.where(np.arange(30) % 3 == group[:, None], 0.2, 0.07)
    return with_attributes(
        graph, np.random.default_rng(1).random(probabilities.shape) < probabilities, group
    )


@pytest.fixture
def torch():
    pytest.importorskip("torch_geometric")
    return pytest.importorskip("torch")


@pytest.mark.parametrize(("name", "parameters"), METHODS)
def test_label_training_converges_without_global_rng(torch, graph, name, parameters):
    state = torch.get_rng_state()
    training = make_embedder(name, epochs=60, **parameters).fit(graph, 16)
    assert training.test_accuracy > 0.7
    assert training.curves.loss.iloc[-5:].mean() < training.curves.loss.iloc[:5].mean()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(("name", "parameters"), METHODS[:7])
def test_link_training_recovers_groups_without_labels(torch, graph, name, parameters):
    method = make_embedder(name, objective="links", epochs=40, **parameters)
    nearest = NearestNeighbors(n_neighbors=1).fit(method.embed(graph, 16)).kneighbors()[1][:, 0]
    assert np.mean(graph.labels.to_numpy()[nearest] == graph.labels) > 0.8
    assert method.training_nodes(graph, 0) is None


def test_vectors_depend_only_on_training_node_labels(torch, graph):
    method = make_embedder("gcn", epochs=5)
    training_nodes, training = method.training_nodes(graph, 0), method.fit(graph, 4)
    assert not set(training_nodes) & set(training.split.test)
    is_unused = ~np.isin(np.arange(graph.n_nodes), training_nodes)
    changed = replace(graph, labels=graph.labels.mask(is_unused, (graph.labels + 1) % 3))
    assert np.array_equal(method.embed(changed, 4), training.vectors)


def test_gcn_matches_its_formula_and_gradient(torch, graph):
    from graphscore.embedders.neural import layers

    def create_layers():
        return [layers.Convolution(30, 5), layers.Convolution(5, 3)]

    network = layers.Network(create_layers, 0, "cpu", np.random.default_rng(0))
    batch = samplers.FullBatchSampler(
        samplers.normalize_adjacency(graph.adjacency)
    ).build_evaluation_batch(np.array([9, 100]))
    output = network(graph.features[batch.nodes], batch)[1]
    with_self_loops = torch.tensor(graph.adjacency.toarray() + np.eye(graph.n_nodes)).float()
    operator = with_self_loops / torch.outer(with_self_loops.sum(0), with_self_loops.sum(0)).sqrt()
    hidden = (operator @ torch.tensor(graph.features.toarray()) @ network.first.weight).relu()
    expected = (operator @ hidden @ network.second.weight)[[9, 100]]
    assert torch.allclose(output, expected, atol=1e-5)
    gradients = [torch.autograd.grad(y.sum(), network.first.weight)[0] for y in (output, expected)]
    assert torch.allclose(*gradients, atol=1e-5)


@pytest.mark.parametrize("name", ["gcn", "gin", "graphsage", "fastgcn", "graphsaint"])
def test_sparse_products_match_message_passing(torch, graph, name, monkeypatch):
    from graphscore.embedders.neural import layers

    method = make_embedder(name, epochs=5, device="cpu")
    vectors = method.embed(graph, 4)
    for layer_type in layers.Convolution, layers.Sage, layers.Isomorphism:
        monkeypatch.delattr(layer_type, "propagate_by_product")
    np.testing.assert_allclose(vectors, method.embed(graph, 4), atol=1e-5)


def test_split_has_requested_sizes():
    graph, group = planted(3, 800, inside=0.005, between=0)
    split = make_embedder("gcn").split_nodes(graph := with_attributes(graph, labels=group), 0)
    assert np.bincount(group[split.train]).tolist() == [20, 20, 20]
    assert (len(split.validation), len(split.test)) == (500, 1000)
    assert len(np.unique(np.concatenate(split))) == 1560
    with pytest.raises(NotApplicableError, match="too few"):
        make_embedder("gcn", test=2000).split_nodes(graph, 0)
    with pytest.raises(NotApplicableError, match="classes"):
        make_embedder("gcn", objective="labels").split_nodes(replace(graph, labels=None), 0)
    with pytest.raises(ParameterError, match="only to training on labels"):
        make_embedder("gcn", objective="links", validation=5).split_nodes(graph, 0)


def extract_second_layer(batch, n_nodes):
    """Return the last block of `batch`, indexed by the node indices of the graph."""
    block = batch.blocks[1].tocoo()
    endpoints = (batch.nodes[block.row], batch.nodes[block.col])
    return sparse.coo_array((block.data, endpoints), (n_nodes, n_nodes)).toarray()


def test_fastgcn_is_unbiased(graph):
    operator, rng = samplers.normalize_adjacency(graph.adjacency), np.random.default_rng(0)
    sampler = samplers.LayerSampler(operator, 3, samples=30)
    mean = (
        sum(extract_second_layer(sampler.sample_batch(np.arange(3), rng), 180) for _ in range(300))
        / 300
    )
    assert np.allclose(mean[:3], operator[:3].toarray(), rtol=0.3)


@pytest.mark.parametrize("kind", ["walk", "edge", "node"])
def test_graphsaint_is_unbiased(graph, kind):
    sampler = samplers.SubgraphSampler(graph.adjacency, kind, 120, 2, np.random.default_rng(0))
    sampler.batches_per_epoch = len(sampler.subgraphs)
    batches = list(sampler.iter_batches(np.arange(180), False, np.random.default_rng(0)))
    messages = (
        sum(extract_second_layer(batch, 180) for batch in batches) / sampler.node_counts[:, None]
    )
    assert np.isclose(messages, sampler.operator.toarray()).mean() > 0.999
    weights = pd.concat(pd.Series(batch.loss_weights, batch.outputs) for batch in batches)
    assert np.allclose(weights.groupby(level=0).sum() / len(batches), 1 / 180)


def test_sampled_neighbors_are_distinct_and_adjacent(graph):
    sampled = samplers.sample_row_entries(graph.adjacency, 4, np.random.default_rng(0)).toarray()
    assert (sampled <= graph.adjacency.toarray()).all()
    assert np.array_equal(sampled.sum(1), np.minimum(graph.adjacency.sum(1), 4))
