"""The tile kernel and both skip-gram losses, compared with word2vec's gradient in NumPy."""

import heapq

import numpy as np
import pytest
from scipy.special import expit

from graphscore.embedders.skipgram.hierarchical_softmax import (
    HierarchicalSoftmax,
    build_huffman_tree,
    compute_leaf_paths,
)
from graphscore.embedders.skipgram.negative_sampling import NegativeSampling
from graphscore.embedders.skipgram.rate_scales import UNSCALED, RateScales, compute_node_scales
from graphscore.embedders.skipgram.tiles import TILES_PER_GROUP, allocate_tile_buffers, train_tiles
from graphscore.embedders.walks.sequences import compute_window_weights, concatenate_walks
from graphscore.embedders.walks.walker import END
from graphscore.kernels.random import create_random_state
from graphscore.kernels.rows import draw_padded_uniform

N_NODES = 7
FREQUENCIES = np.array([1, 2, 3, 5, 8, 13, 21]) / 53


def create_matrices(dimension, bound=0.5):
    rng = np.random.default_rng(0)
    return [draw_padded_uniform(N_NODES, dimension, -bound, bound, rng) for _ in range(2)]


@pytest.mark.parametrize("dimension", [3, 16, 40])
@pytest.mark.parametrize("n_tiles", [1, 2 * TILES_PER_GROUP + 1])
@pytest.mark.parametrize("is_scaled", [False, True])
def test_tiles_match_reference_loop(dimension, n_tiles, is_scaled):
    rng = np.random.default_rng(1)
    inputs, outputs = create_matrices(dimension, 1.0)
    rows, steps = allocate_tile_buffers(n_tiles)
    rows[:] = rng.integers(N_NODES, size=rows.shape)
    steps[:] = rng.choice([-0.02, 0, 0.05], steps.shape)
    factors = rng.uniform(0.1, 2, (2, N_NODES)) if is_scaled else np.ones((2, N_NODES))
    z, h, step_sizes = inputs.astype(float), outputs.astype(float), steps.reshape(-1, 4, 4).copy()
    for first in range(0, n_tiles, TILES_PER_GROUP):
        group = range(first, min(first + TILES_PER_GROUP, n_tiles))
        for tile in group:
            dots = z[rows[tile, :4]] @ h[rows[tile, 4:]].T - np.where(
                step_sizes[tile] > 0, 0.3, -0.2
            )
            step_sizes[tile] *= expit(-np.sign(step_sizes[tile]) * dots) * (np.abs(dots) < 2)
        for tile in group:
            left, right = z[rows[tile, :4]], h[rows[tile, 4:]]
            np.add.at(
                z, rows[tile, :4], factors[0, rows[tile, :4], None] * step_sizes[tile] @ right
            )
            np.add.at(
                h, rows[tile, 4:], factors[1, rows[tile, 4:], None] * step_sizes[tile].T @ left
            )
    scales = RateScales(*factors.astype(np.float32)) if is_scaled else UNSCALED
    train_tiles(inputs, outputs, rows, steps, n_tiles, 0.3, -0.2, 2.0, scales)
    assert inputs == pytest.approx(z, abs=1e-5) and outputs == pytest.approx(h, abs=1e-5)
    assert not inputs[:, dimension:].any()


def test_rate_scales_decrease_with_frequency_and_ignore_isolated_nodes():
    frequencies = np.array([0.001, 0.001, 0.25, 0.25, 0.25, 0.25, 4.0])
    assert compute_node_scales(frequencies, 0.5).inputs == pytest.approx([4, 4, 2, 2, 2, 2, 0.5])
    assert (compute_node_scales(frequencies, 0).inputs == 1).all()
    assert (compute_node_scales(np.full(3, 1 / 3), 0.5).inputs == 1).all()


def sample_sequence(window, shrink):
    """Sample walks of varying length, with the expected count of each (node, context) pair."""
    rng = np.random.default_rng(2)
    paths = rng.choice(N_NODES, (12_000, 14), p=FREQUENCIES).astype(np.int32)
    paths[np.arange(14) >= rng.integers(1, 20, (len(paths), 1))] = END
    counts = np.zeros((N_NODES + 1, N_NODES + 1))
    for distance in range(1, min(window, 13) + 1):
        np.add.at(
            counts,
            (paths[:, :-distance], paths[:, distance:]),
            1 - shrink * (distance - 1) / window,
        )
    weights = compute_window_weights(window, 14, shrink)
    return (
        concatenate_walks(paths, np.empty(0, np.float32), weights, create_random_state(0)),
        weights,
        (counts + counts.T)[:N_NODES, :N_NODES],
    )


def assert_gradients(create_loss, sequence, logit_gradients):
    """Check both gradients: at a tiny rate, a zeroed matrix sums them and the other is constant."""
    for zeroed in 0, 1:
        matrices = create_matrices(5)
        matrices[zeroed][:] = 0
        expected = logit_gradients @ matrices[1] if zeroed == 0 else logit_gradients.T @ matrices[0]
        create_loss(matrices[1]).train(matrices[0], sequence, 3e-9, 1e-9, create_random_state(1))
        error = np.linalg.norm(matrices[zeroed] / 2e-9 - expected)
        assert error < 0.03 * np.linalg.norm(expected)


@pytest.mark.parametrize(("window", "shrink"), [(1, True), (10, True), (30, True), (6, False)])
@pytest.mark.parametrize(("negatives", "negative_weight"), [(1, 1), (5, 5)])
def test_negative_sampling_has_the_gradient_of_word2vec(window, shrink, negatives, negative_weight):
    sequence, weights, pairs = sample_sequence(window, shrink)
    # Reversed: with the sequence's frequencies, the positive and negative terms mostly cancel.
    frequencies = FREQUENCIES[::-1]
    noise = frequencies**0.75 / (frequencies**0.75).sum()
    assert_gradients(
        lambda h: NegativeSampling.prepare(h, frequencies, weights, negatives, negative_weight),
        sequence,
        (pairs - negatives * np.outer(pairs.sum(axis=1), noise)) / 2,
    )


def build_sign_matrix(tree):
    """Build a (leaves, vertices) matrix that is ±1 where the vertex is on the leaf's path."""
    offsets, vertices, signs = compute_leaf_paths(tree)
    matrix = np.zeros((len(tree.leaves), len(tree.leaves)))
    leaves = np.repeat(np.arange(len(matrix)), np.diff(offsets))
    np.add.at(matrix, (leaves, vertices), signs[: len(vertices)])
    return matrix


@pytest.mark.parametrize(("window", "shrink"), [(1, True), (10, True), (6, False)])
def test_softmax_has_the_gradient_of_word2vec(window, shrink):
    sequence, weights, pairs = sample_sequence(window, shrink)
    tree = build_huffman_tree(FREQUENCIES[::-1])
    assert_gradients(
        lambda h: HierarchicalSoftmax(h, compute_leaf_paths(tree), weights),
        sequence,
        pairs @ build_sign_matrix(tree) / 2,
    )


def compute_total_probability(tree):
    signs = build_sign_matrix(tree)
    logits = np.random.default_rng(0).normal(size=len(signs))
    return np.where(signs, expit(signs * logits), 1).prod(axis=1).sum()


@pytest.mark.parametrize("n_leaves", [2, 3, 50])
def test_huffman_tree_has_optimal_code_length(n_leaves):
    frequencies = np.random.default_rng(0).integers(1, 20, n_leaves).astype(float)
    heap, optimal_length = sorted(frequencies), 0
    while len(heap) > 1:
        merged = heapq.heappop(heap) + heapq.heappop(heap)
        optimal_length += merged
        heapq.heappush(heap, merged)
    tree = build_huffman_tree(frequencies)
    assert np.abs(build_sign_matrix(tree)).sum(axis=1) @ frequencies == optimal_length
    assert compute_total_probability(tree) == pytest.approx(1)


def test_tree_split_preserves_paths_and_total_probability():
    tree, groups = build_huffman_tree(FREQUENCIES), np.array([3, 0, 1, 2, 3, 4, 5, 6, 0, 6])
    assert np.array_equal(
        build_sign_matrix(tree.split(groups))[:, : N_NODES - 1],
        build_sign_matrix(tree)[groups, :-1],
    )
    assert compute_total_probability(tree.split(groups)) == pytest.approx(1)
