"""The preconditioned step of a stiff fit, from a sparse surrogate of the model.

At large α, one pair can account for nearly all of the degree of both its nodes. Increasing one t
and decreasing the other then has almost no effect, and unpreconditioned steps need hundreds of
passes. The surrogate represents these *heavy pairs* exactly, and treats the *remainder* of a node's
degree as a function of its own t only. It is also convex, and is solved by Newton's method.
"""

import math

import numpy as np

from graphscore.kernels.jit import kernel
from graphscore.kernels.scratch import generate_row_blocks

_QUADRATIC_FRACTION = 0.25
"""When t is multiplied by m, this fraction of the node's remainder scales with m², as if those
partners were scaled too, and the other part with m. This prevents long steps from overshooting."""
_MAX_NEWTON_ITERATIONS = 12
_MAX_STEP = 4.0
_MAX_CG_ITERATIONS = 60


def estimate_step_bytes(unknown_count: int, heavy_pair_count: int) -> int:
    """Estimate the temporary memory of one step of a stiff fit."""
    return 170 * unknown_count + 16 * heavy_pair_count


def map_pairs(pairs: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `indices[pairs]` as uint32, without a copy of `pairs` in 64 bits."""
    mapped = np.empty(pairs.shape, np.uint32)
    for block in generate_row_blocks(*pairs.shape):
        mapped[block] = indices[pairs[block]]
    return mapped


def compute_preconditioned_step(
    pairs: np.ndarray,
    heavy_weights: np.ndarray,
    expected: np.ndarray,
    residual: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Compute the change in log₂ t that removes `residual` in the surrogate with heavy `pairs`."""
    ratios, linear = np.exp2(-np.clip(residual, -90, 90)), 1 - _QUADRATIC_FRACTION
    delta = np.log(2 * ratios / (linear + np.sqrt(linear**2 + 4 * _QUADRATIC_FRACTION * ratios)))
    heavy_degrees = np.zeros(len(expected))
    for block in generate_row_blocks(*pairs.shape):
        for endpoints in pairs[block].T:
            np.add.at(heavy_degrees, endpoints, heavy_weights[block].astype(float))
    if len(nodes := np.flatnonzero(heavy_degrees)):
        # The lower bound is the resolution of the float32 sums.
        remainders = np.maximum(expected[nodes] - heavy_degrees[nodes], 1e-6 * expected[nodes])
        target_degrees = (remainders + heavy_degrees[nodes]) * ratios[nodes]
        start = np.log(ratios[nodes]) / 2
        local_pairs = map_pairs(pairs, np.cumsum(heavy_degrees > 0, dtype=np.uint32) - 1)
        delta[nodes] = _solve_newton(
            local_pairs, heavy_weights, remainders, target_degrees, start, tolerance
        )
    return delta / math.log(2)


def _solve_newton(
    pairs: np.ndarray,
    heavy_weights: np.ndarray,
    remainders: np.ndarray,
    target_degrees: np.ndarray,
    delta: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Compute the change in ln t that gives `target_degrees`, starting from `delta`."""
    weights = np.empty(len(heavy_weights), np.float32)
    degrees, diagonal, step, *workspace = np.empty((6, len(delta)))

    def compute_objective(delta: np.ndarray) -> float:
        total = _evaluate_surrogate(
            pairs, heavy_weights, remainders, np.exp(delta), weights, degrees, diagonal
        )
        return total - np.einsum("i,i", target_degrees, delta)

    current_objective = compute_objective(delta)
    for _ in range(_MAX_NEWTON_ITERATIONS):
        _solve_conjugate_gradient(
            pairs, weights, diagonal, target_degrees - degrees, step, *workspace
        )
        np.clip(step, -_MAX_STEP, _MAX_STEP, out=step)
        for _ in range(8):
            if (new_objective := compute_objective(delta + step)) < current_objective:
                break
            step /= 3
        else:
            break
        delta, current_objective = delta + step, new_objective
        if np.abs(target_degrees - degrees).sum() < tolerance * target_degrees.sum():
            break
    return delta


@kernel(allocates=False)
def _evaluate_surrogate(
    pairs: np.ndarray,
    heavy_weights: np.ndarray,
    remainders: np.ndarray,
    factors: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    diagonal: np.ndarray,
) -> float:
    """Return the total weight with t scaled by `factors`, and write the gradient and Hessian."""
    total = 0.0
    for index in range(len(remainders)):
        linear = (1 - _QUADRATIC_FRACTION) * remainders[index] * factors[index]
        quadratic = _QUADRATIC_FRACTION * remainders[index] * factors[index] ** 2
        degrees[index], diagonal[index] = linear + quadratic, linear + 2 * quadratic
        total += linear + quadratic / 2
    for pair in range(len(heavy_weights)):
        source, target = pairs[pair, 0], pairs[pair, 1]
        weights[pair] = weight = heavy_weights[pair] * factors[source] * factors[target]
        for node in source, target:
            degrees[node] += weight
            diagonal[node] += weights[pair]  # as rounded, which keeps the Hessian positive definite
        total += weight
    return total


@kernel(allocates=False, reorder=True)
def _solve_conjugate_gradient(
    pairs: np.ndarray,
    weights: np.ndarray,
    diagonal: np.ndarray,
    residual: np.ndarray,
    out: np.ndarray,
    direction: np.ndarray,
    product: np.ndarray,
    inverse_diagonal: np.ndarray,
) -> None:
    """Solve the Newton system. SciPy's solver rounds differently for each BLAS thread count."""
    squared_norm = 0.0
    for index in range(len(out)):
        inverse_diagonal[index] = 1 / diagonal[index]
        out[index], direction[index] = 0, residual[index] * inverse_diagonal[index]
        squared_norm += residual[index] * direction[index]
    threshold = 1e-3 * squared_norm
    for _ in range(_MAX_CG_ITERATIONS):
        for index in range(len(out)):
            product[index] = diagonal[index] * direction[index]
        for pair in range(len(weights)):
            source, target = pairs[pair, 0], pairs[pair, 1]
            product[source] += weights[pair] * direction[target]
            product[target] += weights[pair] * direction[source]
        curvature = 0.0
        for index in range(len(out)):
            curvature += direction[index] * product[index]
        if not curvature > 0:
            return
        step_size, previous_squared_norm, squared_norm = squared_norm / curvature, squared_norm, 0.0
        for index in range(len(out)):
            out[index] += step_size * direction[index]
            residual[index] -= step_size * product[index]
            squared_norm += residual[index] ** 2 * inverse_diagonal[index]
        if squared_norm <= threshold:
            return
        for index in range(len(out)):
            direction[index] = (
                residual[index] * inverse_diagonal[index]
                + squared_norm / previous_squared_norm * direction[index]
            )
