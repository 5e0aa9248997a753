"""Post-processing steps: their syntax, their cost, and their application to any vectors."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy import sparse

from graphscore.errors import InputError, ParameterError, format_unknown_name
from graphscore.graphs.graph import Graph
from graphscore.kernels.rows import allocate_padded_zeros
from graphscore.kernels.threads import limit_blas_threads
from graphscore.linalg.dense import compute_gram, normalize_rows, transform_rows
from graphscore.linalg.propagation import propagate_spectrally
from graphscore.linalg.sparse_products import (
    SparseOperator,
    invert_nonzero,
    scale_matrix,
    scale_to_unit_mean,
)
from graphscore.linalg.svd import decompose_gram

STEPS_VERSION = 1
"""Increment when a step gives other vectors, to invalidate stored results."""
STEP_NAMES = ("unit", "smooth", "propagate", "pca")
GRAPH_STEPS = frozenset({"smooth", "propagate"})
"""The steps that read the edges."""

type StepsLike = str | Sequence[str] | None
"""Step names in order, as a list or joined by "+". None and "none" mean no steps."""


def parse_steps(steps: object) -> tuple[str, ...]:
    """Return the validated step names of a `StepsLike`."""
    items = [] if steps is None else [steps] if isinstance(steps, str) else steps
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise ParameterError(f"post-processing steps must be names such as 'smooth', got {steps!r}")
    names = tuple(name.strip().lower() for item in items for name in item.split("+"))
    if names == ("none",):
        return ()
    for name in names:
        if name not in STEP_NAMES:
            message = format_unknown_name("post-processing step", name, STEP_NAMES)
            raise ParameterError(f"{message}, joined by '+'")
    return names


def validate_output_dimension(steps: Sequence[str], input_dimension: int, dimension: int) -> None:
    """Raise `ParameterError` unless `steps` can map `input_dimension` to `dimension`."""
    if dimension > input_dimension:
        raise ParameterError(
            f"post-processing cannot increase the dimension from {input_dimension} to {dimension}"
        )
    if dimension < input_dimension and "pca" not in steps:
        raise ParameterError(
            f"reducing the dimension from {input_dimension} to {dimension} requires the step 'pca'"
        )


def estimate_step_seconds(
    steps: Sequence[str], n_nodes: int, n_edges: int, input_dimension: int
) -> float:
    """Estimate the single-threaded time of `apply_steps`."""
    row_pass = 2e-9 * n_nodes * input_dimension
    product = 3e-10 * (n_nodes + n_edges) * input_dimension
    rotation = 5e-11 * (n_nodes + 3 * input_dimension) * input_dimension**2
    seconds = {
        "unit": row_pass,
        "smooth": 3 * row_pass + product,
        "propagate": 3 * row_pass + 5 * product + rotation,
        "pca": row_pass + rotation,
    }
    return row_pass + sum(seconds[step] for step in steps)


def estimate_step_bytes(
    steps: Sequence[str], n_nodes: int, n_edges: int, input_dimension: int
) -> float:
    """Estimate the peak memory of `apply_steps`, excluding its arguments."""
    block_bytes = 4.0 * n_nodes * (input_dimension + 16)
    gram_bytes = 160 * input_dimension**2 if {"propagate", "pca"} & set(steps) else 0
    edge_bytes = 100 * n_edges if GRAPH_STEPS.intersection(steps) else 0
    return (3 if "propagate" in steps else 2) * block_bytes + gram_bytes + edge_bytes


def apply_steps(
    graph: Graph, vectors: np.ndarray, steps: Sequence[str], dimension: int, threads: int = 1
) -> np.ndarray:
    """Return `dimension` float32 columns, which do not depend on `threads`.

    `vectors` is not modified. The first "pca" step reduces its columns to `dimension`.
    """
    width = vectors.shape[1]
    validate_output_dimension(steps, width, dimension)
    # Scaling by a power of two is exact, and keeps squares within the range of float32.
    exponent = int(np.frexp(max(vectors.max(), -vectors.min()))[1])
    block = allocate_padded_zeros(*vectors.shape)
    np.ldexp(vectors, -exponent, out=block[:, :width], casting="same_kind")
    adjacency = _get_adjacency(graph) if GRAPH_STEPS.intersection(steps) else None
    with limit_blas_threads(1):
        for step in steps:
            if step == "pca":
                block, width = _project(block, width, dimension, threads), dimension
                continue
            if step == "smooth":
                block = _smooth(adjacency, block, threads)
            elif step == "propagate":
                block = propagate_spectrally(
                    adjacency, normalize_rows(block, threads), width, threads
                )
            block, exponent = normalize_rows(block, threads), 0
    with np.errstate(over="ignore"):
        result = np.ldexp(block[:, :width], exponent)
    if exponent and not (np.isfinite(result).all() and result.any() == block.any()):
        raise InputError(
            "the principal components exceed the range of float32; rescale the vectors"
        )
    return result


def _get_adjacency(graph: Graph) -> sparse.csr_array:
    """Return the symmetric adjacency matrix, with mean weight 1."""
    adjacency = graph.undirected().adjacency
    return scale_to_unit_mean(adjacency) if graph.weighted else adjacency


def _smooth(adjacency: sparse.csr_array, block: np.ndarray, threads: int) -> np.ndarray:
    """Return X + PX for the centered unit rows X. Centering leaves out the zero rows."""
    is_nonzero = block.any(axis=1)
    mean = block.sum(axis=0, dtype=np.float64) / max(int(is_nonzero.sum()), 1)
    block -= mean.astype(np.float32)
    block[~is_nonzero] = 0
    normalize_rows(block, threads)
    transition = scale_matrix(adjacency, invert_nonzero(adjacency.sum(axis=1)))
    return SparseOperator(transition, threads)(block, addend=block)


def _project(block: np.ndarray, width: int, dimension: int, threads: int) -> np.ndarray:
    """Return the `dimension` leading principal components of the first `width` columns."""
    block -= block.mean(axis=0, dtype=np.float64).astype(np.float32)
    gram = compute_gram([block], threads)[:width, :width]
    # The shift changes no eigenvector, and keeps components of small variance from being zeroed.
    gram += 1e-5 * gram.trace() * np.eye(width)
    rotation = np.zeros((block.shape[1], dimension))
    rotation[:width] = decompose_gram(gram, dimension, 1)
    return transform_rows([block], rotation, threads)


def get_step_similarity(steps: Sequence[str]) -> Literal["cosine", "euclidean"]:
    """Return "euclidean" after "pca", which preserves only distances; other steps normalize."""
    return "euclidean" if steps[-1] == "pca" else "cosine"
