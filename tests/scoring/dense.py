"""Reference implementation of the score: its definition, in dense float64."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import jensenshannon, pdist, squareform
from scipy.special import logsumexp


def compute_log_kernel(vectors):
    distances = squareform(pdist(np.asarray(vectors, float)))
    return np.log(np.maximum(1 - distances / distances.max(), 2.0**-40))


def fit_by_scaling(weights, vectors, alpha, loops=False):
    """Compute p_ij by alternately rescaling rows and columns."""
    logs = alpha * compute_log_kernel(vectors)
    np.fill_diagonal(logs, 0 if loops else -np.inf)
    out_degrees, in_degrees = weights.sum(axis=1), weights.sum(axis=0)
    expected = np.exp(logs - logsumexp(logs, axis=1, keepdims=True)) * np.outer(
        out_degrees > 0, in_degrees > 0
    )
    for _ in range(20_000):
        expected *= (out_degrees / np.maximum(expected.sum(axis=1), 1e-300))[:, None]
        expected *= in_degrees / np.maximum(expected.sum(axis=0), 1e-300)
        if np.abs(expected.sum(axis=1) - out_degrees).sum() < 1e-7 * out_degrees.sum():
            return expected
    raise AssertionError("the dense fit did not converge")


def fit_by_newton(weights, vectors, alpha, loops=False):
    """Compute p_ij of an undirected graph by Newton's method, with continuation in α."""
    logs, target_degrees = compute_log_kernel(vectors), weights.sum(axis=1)
    np.fill_diagonal(logs, -np.inf)
    log_t = previous_log_t = np.log(target_degrees / target_degrees.sum() ** 0.5)
    for current_alpha in (
        alpha / 1.25 ** np.arange(np.log(alpha) / np.log(1.25) + 9, dtype=int)[::-1]
    ):
        log_t, previous_log_t = log_t + 1.25 * (log_t - previous_log_t), log_t
        for _ in range(500):
            exponents = log_t[:, None] + log_t + current_alpha * logs
            residual = logsumexp(exponents, axis=1) - np.log(target_degrees)
            if np.abs(residual).max() > 2:
                log_t = log_t - residual / 2
                continue
            expected = np.exp(exponents)
            if np.abs(residual).max() < 1e-4:
                break
            degrees = expected.sum(axis=1)
            step = np.linalg.solve(
                expected + np.diag(degrees * (1 + 1e-9)), target_degrees - degrees
            )
            log_t = log_t + step / max(1, np.abs(step).max())
        else:
            raise AssertionError("the dense fit did not converge")
    return expected


def compute_divergence(
    graph, communities, vectors, alpha, convention="default", split=False, fit=fit_by_scaling
):
    has_edges = ~graph.isolated
    weights = graph.adjacency.toarray()[has_edges][:, has_edges]
    if convention == "default":
        weights /= weights[weights > 0].mean()
    expected = fit(weights, vectors[has_edges], alpha, convention == "cge")
    membership = communities[has_edges, None] == np.unique(communities[has_edges])
    is_inside = np.eye(membership.shape[1], dtype=bool)
    is_between = ~is_inside if graph.directed else np.triu(~is_inside)

    def extract_cells(matrix):
        table = membership.T @ (matrix if graph.directed else np.triu(matrix)) @ membership
        table = table if graph.directed else table + table.T - np.diag(table.diagonal())
        return [
            table[part] + 1
            for part in ([is_inside, is_between] if split else [is_inside | is_between])
        ]

    parts = zip(extract_cells(weights), extract_cells(expected), strict=True)
    return np.mean([jensenshannon(observed, model) ** 2 for observed, model in parts])


def minimize_divergence(graph, communities, vectors, split=False, max_alpha=40):
    def evaluate_alpha(alpha):
        return compute_divergence(graph, communities, vectors, alpha, split=split)

    grid = np.append(0, np.geomspace(0.25, max_alpha, 16))
    values = [evaluate_alpha(alpha) for alpha in grid]
    best = np.argmin(values)
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return min(
        values[best], minimize_scalar(evaluate_alpha, bounds=bounds, options={"xatol": 1e-3}).fun
    )


def create_community_vectors(communities, dimension=4, noise=0.5, seed=0):
    """Return a random center per community plus Gaussian noise per node."""
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(communities.max() + 1, dimension))
    return centers[communities] + noise * rng.normal(size=(len(communities), dimension))
