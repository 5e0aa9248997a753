"""Run other implementations of ProNE and Laplacian eigenmaps at d = 128.

Each runner returns the seconds of the embedding, excluding input and output, and the vectors.
"""

from pathlib import Path

import numpy as np
from scipy import linalg, sparse, special

import graphscore as gs
from experiments.benchmarks.quality import TimedRun
from experiments.benchmarks.walk_peers import run_script

_PRONE_SCRIPT = """
import contextlib, runpy, sys, time, numpy, scipy.sparse, threadpoolctl
ProNE = runpy.run_path(sys.argv[1])["ProNE"]
adjacency = scipy.sparse.csr_matrix(scipy.sparse.load_npz("graph.npz"))
model = ProNE.__new__(ProNE)
model.dimension, model.node_number = 128, adjacency.shape[0]
numpy.random.seed(int(sys.argv[2]))
with contextlib.redirect_stdout(sys.stderr), threadpoolctl.threadpool_limits(1):
    start = time.perf_counter()
    initial = model.pre_factorization(adjacency, adjacency)
    vectors = model.chebyshev_gaussian(adjacency, initial, 10, 0.2, 0.5)
print(time.perf_counter() - start)
numpy.save("out", vectors)
"""
_SCIKIT_NETWORK_SCRIPT = """
import time, numpy, scipy.sparse, threadpoolctl
from sknetwork.embedding import Spectral
adjacency = scipy.sparse.csr_matrix(scipy.sparse.load_npz("graph.npz"))
with threadpoolctl.threadpool_limits(1):
    start = time.perf_counter()
    vectors = Spectral(128).fit_transform(adjacency)
print(time.perf_counter() - start)
numpy.save("out", vectors)
"""


def run_authors_prone(
    python: Path, source: Path, directory: Path, graph: gs.Graph, seed: int
) -> TimedRun:
    """Run the authors' `proNE.py`, at `source`, with its defaults on one thread."""
    sparse.save_npz(directory / "graph", graph.adjacency, compressed=False)
    return run_script(python, directory, _PRONE_SCRIPT, source, seed)


def run_scikit_network(python: Path, directory: Path, graph: gs.Graph) -> TimedRun:
    """Run scikit-network's `Spectral` with its defaults on one thread."""
    sparse.save_npz(directory / "graph", graph.adjacency, compressed=False)
    return run_script(python, directory, _SCIKIT_NETWORK_SCRIPT)


def compute_scipy_prone(graph: gs.Graph, dimension: int = 128) -> np.ndarray:
    """Compute ProNE in float32 SciPy with three power iterations. No node may be isolated."""
    adjacency = graph.adjacency.astype(np.float32)
    matrix = sparse.diags_array(1 / adjacency.sum(axis=1)) @ adjacency
    noise = matrix.sum(axis=0) ** 0.75
    matrix.data = np.log(matrix.data * noise.sum() / noise[matrix.indices])
    transpose = matrix.T.tocsr()
    block = np.random.default_rng(0).standard_normal((graph.n_nodes, dimension + 10), np.float32)
    for _ in range(3):
        block = linalg.lu(transpose @ (matrix @ block), permute_l=True)[0]
    basis = linalg.qr(matrix @ block, mode="economic")[0]
    _, values, rotation = linalg.svd(transpose @ basis, full_matrices=False)
    initial = _normalize_rows(basis @ rotation[:dimension].T * np.sqrt(values[:dimension]))

    identity = sparse.eye_array(graph.n_nodes, dtype=np.float32)
    looped = adjacency + identity
    shifted = 0.8 * identity - sparse.diags_array(1 / looped.sum(axis=1)) @ looped
    weights = (2 * (-1) ** np.arange(10) * special.iv(np.arange(10), 0.5)).tolist()
    previous, current = initial, 0.5 * (shifted @ (shifted @ initial)) - initial
    total = weights[0] / 2 * previous + weights[1] * current
    for weight in weights[2:]:
        previous, current = current, shifted @ (shifted @ current) - 2 * current - previous
        total += weight * current
    left, values, _ = linalg.svd(looped @ (initial - total), full_matrices=False)
    return _normalize_rows(left * np.sqrt(values))


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
