import numpy as np
import pytest

from graphscore.embedders.optimization.autoencoder import Autoencoder
from graphscore.embedders.sdne import SDNE
from tests.samples import planted

HIDDEN, DIMENSION, EDGE_PENALTY, SMOOTHNESS = 7, 3, 5.0, 0.8


def create_network(directed):
    graph, _ = planted(2, 8, inside=0.5, between=0.1, directed=directed, weighted=True)
    rng = np.random.default_rng(0)
    network = Autoencoder(graph.adjacency, HIDDEN, DIMENSION, rng)
    widths = [HIDDEN, DIMENSION, HIDDEN, HIDDEN, HIDDEN, DIMENSION, HIDDEN, 1]
    tables = list(zip(network.layers + network.biases, widths, strict=True))
    for table, width in tables[4:]:
        table.values[:, :width] = rng.normal(0, 0.3, (len(table.values), width))
    network.encode_all()
    return graph.adjacency.toarray() / graph.adjacency.data.mean(), network, tables


def compute_dense_loss(matrix, parameters, batch):
    """Return the reconstruction error of `batch` and the codes of all nodes."""
    weights, biases = [*parameters[:3], parameters[3].T], [*parameters[4:7], parameters[7].T]
    layers = [matrix]
    for weight, bias in zip(weights, biases, strict=True):
        sums = layers[-1] @ weight + bias
        layers.append(np.maximum(sums, 0.2 * sums))
    errors = (layers[4] - matrix) * np.where(matrix > 0, EDGE_PENALTY, 1)
    return (errors[batch] ** 2).sum(), layers[2]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("batch", [np.arange(16), np.array([11, 2, 3, 9])])
def test_gradient_matches_finite_differences(directed, batch):
    matrix, network, tables = create_network(directed)
    parameters = [table.values[:, :width].astype(float) for table, width in tables]
    fixed_codes = compute_dense_loss(matrix, parameters, batch)[1]

    def compute_loss():
        error, codes = compute_dense_loss(matrix, parameters, batch)
        codes = np.where(np.isin(np.arange(16), batch)[:, None], codes, fixed_codes)
        return error + SMOOTHNESS * (matrix * ((codes[:, None] - codes) ** 2).sum(axis=2)).sum()

    network.add_gradient(batch, None, EDGE_PENALTY, SMOOTHNESS)
    for parameter, (table, width) in zip(parameters, tables, strict=True):
        expected = np.empty_like(parameter)
        for index in np.ndindex(parameter.shape):
            base_loss = compute_loss()
            parameter[index] += 1e-7
            expected[index] = (compute_loss() - base_loss) / 1e-7
            parameter[index] -= 1e-7
        assert table.gradient[:, :width] == pytest.approx(expected, rel=1e-3, abs=1e-3)
        assert not table.gradient[:, width:].any()


def test_sampled_gradient_is_unbiased():
    def compute_gradient(columns):
        _, network, tables = create_network(directed=True)
        network.add_gradient(np.arange(10), columns, EDGE_PENALTY, SMOOTHNESS)
        return np.concatenate([table.gradient.ravel() for table, _ in tables])

    parts = np.split(np.random.default_rng(0).permutation(16), 4)
    assert np.mean([compute_gradient(part) for part in parts], 0) == pytest.approx(
        compute_gradient(None), abs=1e-3
    )


def test_sampled_update_resets_all_gradients():
    _, network, tables = create_network(directed=True)
    batch, columns = np.array([0, 12]), np.array([5, 1, 14])
    network.add_gradient(batch, columns, EDGE_PENALTY, SMOOTHNESS)
    network.update_weights(0.01, columns, 0.0, 0.0)
    assert not any(table.gradient.any() for table, _ in tables)


def test_negatives_all_equals_sampling_every_column():
    graph, _ = planted(4, 150, inside=0.05, between=0.002)
    exact, sampled = (
        SDNE(negatives=negatives, epochs=1).embed(graph, 4) for negatives in ("all", 600)
    )
    assert np.array_equal(exact, sampled)
