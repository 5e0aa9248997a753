"""Vector scaling, blockwise cosine similarity and subsampling, shared by the tasks."""

from collections.abc import Iterator

import numpy as np

MAX_SAMPLED_NODES = 1000
_BLOCK_ENTRIES = 2**23


def rescale_vectors(vectors: np.ndarray, norm: float = 1.0, center: bool = True) -> np.ndarray:
    """Return a float32 copy, scaled by one factor so that its root-mean-square norm is `norm`."""
    values = vectors.astype(np.float64)
    values /= np.abs(values).max() or 1
    if center:
        values -= values.mean(axis=0)
    values *= norm / (np.linalg.norm(values) / np.sqrt(len(values)) or 1)
    return values.astype(np.float32)


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Return float32 rows of unit norm; zero rows remain zero."""
    values = rescale_vectors(vectors, center=False)
    norms = np.linalg.norm(values, axis=1, keepdims=True)
    return values / np.where(norms > 0, norms, 1)


def iter_cosine_rows(vectors: np.ndarray, nodes: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the cosine similarity of each of `nodes` to all nodes, with −∞ for the node itself."""
    unit_vectors = normalize_rows(vectors)
    block_size = max(8, _BLOCK_ENTRIES // len(unit_vectors))
    for start in range(0, len(nodes), block_size):
        block = nodes[start : start + block_size]
        cosines = unit_vectors[block] @ unit_vectors.T
        cosines[np.arange(len(block)), block] = -np.inf
        yield from cosines


def subsample_rows(max_count: int, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `values`, or `max_count` rows sampled without replacement if there are more."""
    return values if len(values) <= max_count else rng.choice(values, max_count, replace=False)
