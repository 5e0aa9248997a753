"""Validation and normalization of the vectors that the scores receive."""

import math

import numpy as np

from graphscore.errors import InputError
from graphscore.kernels.scratch import allocate_scratch, generate_row_blocks


def validate_shape(vectors: np.ndarray, node_count: int) -> None:
    """Raise `InputError` unless `vectors` has `node_count` rows and at least one column."""
    if vectors.ndim != 2 or len(vectors) != node_count or vectors.shape[1] == 0:
        raise InputError(
            f"vectors must have a row for each of {node_count:,} nodes and at least one column, "
            f"got shape {vectors.shape}"
        )


def validate_finite(vectors: np.ndarray, rows: np.ndarray | slice = slice(None)) -> None:
    """Raise `InputError` if `vectors[rows]` contains NaN or infinity."""
    if not (is_finite := np.isfinite(vectors[rows])).all():
        invalid_rows = np.arange(len(vectors))[rows][~is_finite.all(axis=1)]
        raise InputError(
            f"the embedding contains NaN or infinity in {len(invalid_rows):,} of its vectors, "
            f"first in row {invalid_rows.min()}"
        )


def center_points(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `vectors[rows]` as float32, centered and scaled into [−1, 1].

    The center is a median, because a single outlier can move the mean far from all other points.
    """
    blocks = list(generate_row_blocks(len(rows), vectors.shape[1]))
    max_magnitude = np.max([np.abs(vectors[rows[block]]).max() for block in blocks]).astype(float)
    if not np.isfinite(max_magnitude):
        validate_finite(vectors, rows)
        raise InputError("the embedding contains values outside the range of float64")
    # Scaling by a power of two is exact, and prevents overflow in the squares.
    scale = math.ldexp(0.5, -max(math.frexp(max_magnitude)[1], -1000))
    center = np.median(vectors[rows[:: -(-len(rows) // 255)]] * np.float64(scale), axis=0)
    points = allocate_scratch((len(rows), vectors.shape[1]), np.float32)
    for block in blocks:
        points[block] = vectors[rows[block]] * np.float64(scale) - center
    if max_offset := max(points.max(), -points.min()):
        for block in blocks:
            points[block] /= max_offset
            points[block] *= np.abs(points[block]) > 1e-12  # subnormal squares are slow
    return points
