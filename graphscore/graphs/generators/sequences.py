"""Power-law sequences of degrees and community sizes, in descending order."""

import numpy as np

from graphscore.errors import ParameterError
from graphscore.logging_utils import logger


def draw_degrees(
    n_nodes: int, exponent: float, low: int, high: int, attempts: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw degrees with P(k) ∝ k^−exponent on [low, high], retrying until their sum is even."""
    values, probabilities = compute_power_law(exponent, low, high)
    for _ in range(attempts):
        counts = rng.multinomial(n_nodes, probabilities)
        if counts @ values % 2 == 0:
            break
    degrees = np.repeat(values, counts)
    if degrees.sum() % 2:
        logger.warning("decreased the largest degree by 1 to make the sum of degrees even")
        degrees[-1] -= 1
    return -np.sort(-degrees)


def draw_sizes(
    total: int, exponent: float, low: int, high: int, attempts: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw sizes with P(k) ∝ k^−exponent on [low, high] that sum to `total`."""
    if -(-total // high) > total // low:
        raise ParameterError(
            f"no community sizes in [{low:,}, {high:,}] sum to {total:,}; "
            "decrease min_community or increase max_community"
        )
    values, probabilities = compute_power_law(exponent, low, high)
    bounds, batch_size = (
        np.cumsum(probabilities)[:-1],
        int(1.2 * total / (values @ probabilities)) + 8,
    )
    best, min_excess = values, high
    for _ in range(attempts):
        sizes = values[:0]
        while sizes.sum() < total:
            sizes = np.append(sizes, values[np.searchsorted(bounds, rng.random(batch_size))])
        sizes = sizes[: np.searchsorted(np.cumsum(sizes), total) + 1]
        if (excess := sizes.sum() - total) < min_excess:
            best, min_excess = sizes, excess
        if excess == 0:
            break
    sizes = rng.permutation(best)[: total // low]
    while deficit := total - sizes.sum():
        adjustable = np.flatnonzero(sizes < high if deficit > 0 else sizes > low)
        sizes[rng.permutation(adjustable)[: abs(deficit)]] += np.sign(deficit)
    return -np.sort(-sizes)


def is_graphical(degrees: np.ndarray) -> bool:
    """Test by the Erdős-Gallai theorem whether a simple graph has the descending `degrees`."""
    sums = np.concatenate([[0], np.cumsum(degrees)])
    # Only the k with d_k ≥ k can fail.
    k = np.flatnonzero(degrees > np.arange(len(degrees))) + 1
    at_least_k = np.searchsorted(-degrees, -k, side="right")
    upper_bounds = k * (at_least_k - 1) + sums[-1] - sums[at_least_k]
    return bool(sums[-1] % 2 == 0 and np.all(sums[k] <= upper_bounds))


def compute_power_law(exponent: float, low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the integers in [low, high] and their power-law probabilities."""
    values = np.arange(low, high + 1)
    weights = (values / low) ** -exponent
    return values, weights / weights.sum()
