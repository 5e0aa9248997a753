"""k-means against a float64 reference and scikit-learn."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from graphscore.linalg import kmeans
from graphscore.linalg.kmeans import assign_clusters, compute_group_means, fit_kmeans


def create_blobs(point_count=400, blob_count=6, dimension=5, seed=0):
    rng = np.random.default_rng(seed)
    centers = 2 * rng.normal(size=(blob_count, dimension))
    points = rng.choice(centers, point_count) + rng.normal(size=(point_count, dimension))
    return (points - points.mean(axis=0)).astype(np.float32)


def fit_reference(points, cluster_count, rng, iteration_count, candidate_count):
    squares = cdist(points, points, "sqeuclidean")
    indices = []
    for _ in range(cluster_count):
        weights = squares[indices].min(axis=0) if indices else np.ones(len(points))
        candidates = rng.choice(len(points), candidate_count, p=weights / weights.sum())
        indices.append(min(candidates, key=lambda index: squares[[*indices, index]].min(0).sum()))
    labels = squares[indices].argmin(axis=0)
    for _ in range(iteration_count):
        centers = [points[labels == cluster].mean(axis=0) for cluster in range(cluster_count)]
        labels = cdist(points, centers).argmin(axis=1)
    return centers, labels


def compute_inertia(points, result):
    return np.square(points - result.centers[result.labels]).sum()


@pytest.mark.parametrize("max_iterations", [1, 3, 100])
@pytest.mark.parametrize(("cluster_count", "candidate_count"), [(1, 1), (4, 1), (6, 4), (15, 8)])
def test_matches_reference(cluster_count, candidate_count, max_iterations):
    points = create_blobs()
    centers, labels = fit_reference(
        points, cluster_count, np.random.default_rng(1), max_iterations, candidate_count
    )
    result = fit_kmeans(
        points,
        cluster_count,
        np.random.default_rng(1),
        max_iterations=max_iterations,
        tolerance=0,
        candidate_count=candidate_count,
    )
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_allclose(result.centers, centers, atol=1e-5)
    assert 1 <= result.iteration_count <= max_iterations


def test_stops_at_fixed_point_or_tolerance():
    points = create_blobs(2000, blob_count=1)
    strict, loose = (
        fit_kmeans(points, 8, np.random.default_rng(0), tolerance=tolerance)
        for tolerance in (0, 0.1)
    )
    assert loose.iteration_count < strict.iteration_count < 300
    np.testing.assert_array_equal(compute_group_means(points, strict.labels, 8), strict.centers)


def test_mean_inertia_matches_scikit_learn():
    points, seeds = create_blobs(1000, blob_count=20), range(10)
    results = [fit_kmeans(points, 20, np.random.default_rng(seed)) for seed in seeds]
    expected = np.mean([KMeans(20, random_state=seed).fit(points).inertia_ for seed in seeds])
    assert np.mean([compute_inertia(points, result) for result in results]) < 1.01 * expected


def test_assigns_new_points_across_blocks():
    centers = fit_kmeans(create_blobs(), 6, np.random.default_rng(0)).centers
    points = create_blobs(10_000, seed=1)
    expected = cdist(points, centers).argmin(axis=1)
    np.testing.assert_array_equal(assign_clusters(points, centers), expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("distinct_count", [1, 3])
def test_duplicate_points_share_a_cluster(distinct_count):
    points = np.repeat(create_blobs(distinct_count), 50, axis=0)
    result = fit_kmeans(points, 8, np.random.default_rng(0))
    assert len(np.unique(result.labels)) == distinct_count
    assert not np.ptp(result.labels.reshape(distinct_count, 50), axis=1).any()
    assert result.iteration_count < 10


@pytest.mark.parametrize(("relocate_empty", "expected_count"), [(True, 3), (False, 2)])
def test_empty_cluster_relocation(relocate_empty, expected_count, monkeypatch):
    points = np.array([[-11], [-9], [8], [9], [13]], np.float32)
    initial_state = points[[0, 2, 2]], np.array([0, 0, 1, 1, 1])
    monkeypatch.setattr(kmeans, "_seed_clusters", lambda *_: initial_state)
    result = fit_kmeans(points, 3, np.random.default_rng(0), relocate_empty=relocate_empty)
    assert len(np.unique(result.labels)) == expected_count
    assert result.centers[2, 0] == (13 if relocate_empty else 0)
