"""Alignment of retrained vectors with their predecessors."""

import numpy as np
from scipy.linalg import orthogonal_procrustes


def align_vectors(
    vectors: np.ndarray, rows: np.ndarray, targets: np.ndarray, translate: bool
) -> np.ndarray:
    """Rotate and scale `vectors` so that `vectors[rows]` best matches `targets`.

    The map preserves every node's ranking of neighbors by cosine, dot product and distance. With
    `translate` it also matches the means, which preserves only the ranking by distance.
    """
    sources, targets = vectors[rows].astype(np.float64), targets.astype(np.float64)
    source_mean, target_mean = (values.mean(axis=0) * translate for values in (sources, targets))
    sources -= source_mean
    targets -= target_mean
    rotation, _ = orthogonal_procrustes(sources, targets)
    # The least-squares factor would shrink the vectors, which biases a trained classifier.
    rotation *= np.linalg.norm(targets) / (np.linalg.norm(sources) or 1)
    aligned = vectors @ rotation.astype(vectors.dtype)
    aligned += target_mean - source_mean @ rotation
    return aligned


def compute_drift(vectors: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """Return each row's displacement, relative to the RMS distance between rows of `previous`."""
    typical_distance = np.sqrt(2 * previous.var(axis=0, dtype=np.float64).sum())
    offsets = vectors - previous
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets, dtype=np.float64))
    return distances / (typical_distance or 1)
