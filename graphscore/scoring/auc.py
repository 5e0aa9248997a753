"""The area under the ROC curve, for the local score and the proxy score."""

import numpy as np

from graphscore.kernels.jit import kernel


def compute_auc_loss(
    positive_scores: np.ndarray,
    negative_scores: np.ndarray,
    weights: np.ndarray | None = None,
    tie_tolerance: float = 0.0,
) -> float:
    """Compute 1 − AUC: the probability that a negative example scores above a positive one.

    `weights` belong to the positive examples and sum to 1; the default is uniform. Scores within
    `tie_tolerance` of each other are tied, and a tie counts as one half.
    """
    order = np.argsort(positive_scores)
    sorted_weights = np.zeros(len(order)) if weights is None else weights[order]
    doubled_count, weighted_loss = _count_inversions(
        positive_scores[order], sorted_weights, np.sort(negative_scores), tie_tolerance
    )
    if weights is None:  # the integer count has no accumulated rounding error
        return doubled_count / len(order) / (2 * len(negative_scores))
    return weighted_loss


@kernel(allocates=False)
def _count_inversions(
    positives: np.ndarray, weights: np.ndarray, negatives: np.ndarray, tolerance: float
) -> tuple[int, float]:
    """Return twice the number of inverted pairs, and their weighted fraction. Inputs are sorted."""
    left = right = doubled_count = 0
    weighted_loss = 0.0
    for index in range(len(positives)):
        while left < len(negatives) and negatives[left] < positives[index] - tolerance:
            left += 1
        while right < len(negatives) and negatives[right] <= positives[index] + tolerance:
            right += 1
        doubled_count += 2 * len(negatives) - left - right
        weighted_loss += weights[index] * (1 - (left + right) / (2 * len(negatives)))
    return doubled_count, weighted_loss
