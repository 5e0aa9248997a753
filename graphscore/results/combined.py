"""The combined score: the divergence and the local score, relative to one graph's best."""

import numpy as np
from numpy.typing import ArrayLike

# Added to both scores, so that the ratios are bounded when the best score is near 0.
_OFFSET = 0.01


def compute_combined_scores(divergence: ArrayLike, local: ArrayLike) -> np.ndarray:
    """Return the mean of both scores, each divided by its minimum. The optimum is 1.

    A score that is NaN for all candidates is ignored, such as `local` on a complete graph.
    Otherwise a candidate with a NaN score gets NaN.

    >>> compute_combined_scores([0.01, 0.03], [0.09, 0.04]).tolist()
    [1.5, 1.5]
    """
    components = [np.asarray(values, float) + _OFFSET for values in (divergence, local)]
    ratios = [
        component / np.nanmin(component)
        for component in components
        if not np.isnan(component).all()
    ]
    return np.mean(ratios, axis=0) if ratios else components[0]


def compute_combined_margins(
    divergence: ArrayLike, local: ArrayLike, error: ArrayLike
) -> np.ndarray:
    """Convert `error`, the half-width of the divergence's interval, to the combined scale."""
    weight = 1 if np.isnan(local).all() else 0.5
    return weight * np.asarray(error, float) / (np.asarray(divergence, float).min() + _OFFSET)
