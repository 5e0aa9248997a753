"""Per-row learning rate factors that compensate for unequal update frequencies.

Sampling updates a node in proportion to its degree. With one learning rate, the vectors of hubs
are dominated by gradient noise while those of low-degree nodes stay near their initial values.
Dividing each row's rate by the square root of its frequency equalizes the accumulated noise, as
AdaGrad does, and does not change the stationary points of the loss.
"""

from typing import NamedTuple

import numpy as np

_MAX_SCALE = 4.0


class RateScales(NamedTuple):
    """The float32 learning rate factor of each input row and of each output row."""

    inputs: np.ndarray
    outputs: np.ndarray


UNSCALED = RateScales(np.empty(0, np.float32), np.empty(0, np.float32))
"""A factor of 1 for every row."""


def compute_mean_frequency(frequencies: np.ndarray) -> float:
    """Compute the mean of the frequencies above the minimum, which excludes isolated nodes."""
    above_minimum = frequencies[frequencies > frequencies.min()]
    return float((above_minimum if len(above_minimum) else frequencies).mean())


def compute_rate_scales(relative_frequencies: np.ndarray, exponent: float) -> np.ndarray:
    """Compute `relative_frequencies`^−`exponent`, at most `_MAX_SCALE`."""
    scales = np.maximum(relative_frequencies, np.finfo(np.float32).eps) ** -exponent
    return np.minimum(scales, _MAX_SCALE).astype(np.float32)


def compute_node_scales(frequencies: np.ndarray, exponent: float) -> RateScales:
    """Compute the factors for a loss with one input row and one output row per node."""
    scales = compute_rate_scales(frequencies / compute_mean_frequency(frequencies), exponent)
    return RateScales(scales, scales)
