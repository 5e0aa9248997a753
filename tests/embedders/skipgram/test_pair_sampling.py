"""Pair sampling and the contrastive loss."""

import numpy as np
import pytest
from scipy.special import expit

from graphscore.embedders.skipgram.pair_sampling import ContrastiveLoss, EdgeSampler, draw_nodes
from graphscore.embedders.walks.walker import create_uniform_walker
from graphscore.graphs.graph import Graph
from graphscore.kernels.random import build_alias_table, create_random_state
from graphscore.kernels.rows import draw_padded_uniform


@pytest.mark.parametrize("negatives", [1, 5, 11])
def test_small_steps_follow_the_expected_gradient(negatives):
    graph = Graph.from_edges([(0, 1), (0, 2), (1, 2), (2, 3), (4, 0)], [1, 3, 1, 2, 1], True)
    sources, noise = np.array([3, 1, 2, 2, 2]) / 10, np.array([1, 1, 4, 2, 2]) / 10
    rng = np.random.default_rng(0)
    inputs, outputs = (draw_padded_uniform(5, 20, -0.5, 0.5, rng) for _ in range(2))
    z, h = inputs.astype(float), outputs.astype(float)
    sampler = EdgeSampler(build_alias_table(sources), create_uniform_walker(graph))
    loss = ContrastiveLoss(sampler, build_alias_table(noise), negatives, (0.5, -0.3))
    updates = []
    for seed in range(200):
        inputs[:], outputs[:] = z, h
        loss.train_block(inputs, outputs, 1003, 1e-5, create_random_state(seed))
        updates.append((inputs - z, outputs - h))

    matrix = graph.adjacency.toarray()
    pair_probabilities = (
        sources[:, None] * matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-9)
    )
    negative_weights = negatives * np.outer(pair_probabilities.sum(axis=1), noise)
    gradients = 1003e-5 * (
        pair_probabilities * expit(0.5 - z @ h.T) - negative_weights * expit(z @ h.T + 0.3)
    )
    for update, expected in zip(
        np.mean(updates, axis=0), (gradients @ h, gradients.T @ z), strict=True
    ):
        assert np.linalg.norm(update - expected) < 0.04 * np.linalg.norm(expected)
    assert np.array_equal(inputs[3], z[3]), "a node without out-arcs must not be updated"


def test_reused_draws_keep_their_distribution():
    weights = np.array([0.5, 0, 0.2, 0.3])
    nodes = draw_nodes(build_alias_table(weights), 200_001, create_random_state(0), reuse_count=4)
    assert np.bincount(nodes) / len(nodes) == pytest.approx(weights, abs=0.01)
