"""Points rounded to int16, whose distances take half of the time and memory of float32 points.

The distances between the rounded points are exact. Rounding changes a distance by about 2e-5 of
the largest radius, which perturbs K by α times that.
"""

import math

import numpy as np

from graphscore.kernels.scratch import allocate_scratch, generate_row_blocks

_MAX_ALPHA = 2048
"""At this α, rounding perturbs each K by at most about 4%, independently and without a bias."""
_MAX_RADIUS = math.isqrt(2**31 - 1) // 2
"""Every squared distance then fits in int32."""
_MIN_MEDIAN_DISTANCE = 0.05
"""Relative to the largest radius. Below it, outliers would leave the others too few digits."""


class QuantizationError(Exception):
    """The best α is too large for int16 points."""


def check_quantization(points: np.ndarray, alpha: float) -> None:
    """Raise `QuantizationError` if `points` are too coarse for a model with `alpha`."""
    if points.dtype == np.int16 and alpha > _MAX_ALPHA:
        raise QuantizationError


def find_quantization_scale(points: np.ndarray, median_distance: float) -> float | None:
    """Return the factor for `quantize_points`, or None if `points` need float32."""
    radius = math.sqrt(np.einsum("ij,ij->i", points, points).max())
    if not 0 < _MIN_MEDIAN_DISTANCE * radius <= median_distance:
        return None
    return (_MAX_RADIUS - 1 - math.sqrt(points.shape[1]) / 2) / radius


def quantize_points(points: np.ndarray, rows: np.ndarray, scale: float) -> np.ndarray:
    """Return `points[rows]` times `scale` as int16, padded to an even number of columns."""
    dimension = points.shape[1]
    quantized = allocate_scratch((len(rows), dimension + dimension % 2), np.int16)
    for block in generate_row_blocks(*quantized.shape):
        quantized[block, :dimension] = np.rint(points.take(rows[block], axis=0) * np.float32(scale))
    return quantized
