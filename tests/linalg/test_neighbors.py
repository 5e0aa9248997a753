"""Compare the exact top-k search with a dense float64 search."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from graphscore.errors import InputError
from graphscore.linalg import neighbors
from graphscore.linalg.neighbors import SIMILARITIES, find_top_k


def compute_similarities(vectors, queries, similarity):
    vectors, queries = vectors.astype(np.float64), queries.astype(np.float64)
    if similarity == "euclidean":
        return -cdist(queries, vectors)
    products = (queries[:, None] * vectors).sum(axis=2)
    norms = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(vectors, axis=1))
    return products if similarity == "dot" else products / np.where(norms > 0, norms, 1)


def draw_vectors(distribution, dimension, rng):
    vectors = rng.normal(size=(701, dimension))
    if distribution == "clusters":  # The differences are far below the quantization step.
        vectors = 1e-5 * vectors + rng.normal(size=(3, dimension))[rng.integers(3, size=701)]
    elif distribution == "scales":
        vectors *= 10.0 ** rng.integers(-30, 30, size=(701, 1))
    elif distribution == "ties":
        vectors = vectors[rng.integers(20, size=701)] * rng.integers(2, size=(701, 1))
    return vectors.astype(np.float32)


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("distribution", ["normal", "clusters", "scales", "ties"])
@pytest.mark.parametrize("dimension", [1, 2, 33])
def test_search_matches_dense_search(similarity, distribution, dimension, monkeypatch):
    monkeypatch.setattr(neighbors, "_BLOCK_ELEMENTS", 100 * dimension)
    rng = np.random.default_rng(dimension)
    vectors = draw_vectors(distribution, dimension, rng)
    queries, candidates = vectors[:150], rng.permutation(701)[:600]
    excluded = sparse.random_array((150, 701), density=0.2, format="csr", rng=rng)
    expected = compute_similarities(vectors, queries, similarity)
    expected[excluded.nonzero()] = -np.inf
    expected[:, np.setdiff1d(np.arange(701), candidates)] = -np.inf
    order = np.argsort(-expected, axis=1, stable=True)[:, :7]

    indices, scores = find_top_k(
        vectors, queries, 7, similarity, candidates=candidates, excluded=excluded, threads=2
    )

    np.testing.assert_allclose(scores, np.take_along_axis(expected, order, 1), rtol=1e-13)
    np.testing.assert_allclose(scores, np.take_along_axis(expected, indices, 1), rtol=1e-13)
    assert all(len(set(row)) == 7 for row in indices)
    if distribution in ("normal", "ties") and dimension > 2:
        np.testing.assert_array_equal(indices, order)


def test_missing_candidates_are_padded():
    vectors = np.array([[1, 0], [0, 1], [0, 0]], np.float32)
    indices, scores = find_top_k(vectors, vectors, 3, excluded=sparse.eye_array(3, format="csr"))
    assert indices.tolist() == [[1, 2, -1], [0, 2, -1], [0, 1, -1]]
    assert np.isnan(scores[:, 2]).all()
    assert (find_top_k(vectors, vectors, 1, candidates=np.array([], int))[0] == -1).all()


def test_invalid_vectors_are_rejected():
    vectors = np.ones((3, 2), np.float32)
    with pytest.raises(InputError, match="dimension 1, expected 2"):
        find_top_k(vectors, vectors[:, :1], 1)
    with pytest.raises(InputError, match="finite"):
        find_top_k(vectors * np.nan, vectors, 1)
