"""ProNE's spectral propagation, which can refine any embedding."""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import sparse

from graphscore.kernels.rows import allocate_padded_zeros
from graphscore.linalg.dense import map_row_blocks
from graphscore.linalg.sparse_products import SparseOperator, pad_columns, scale_matrix, sum_rows
from graphscore.linalg.svd import compute_thin_svd

_MAX_FILTER_ERROR, _MAX_DEGREE = 2e-3, 12


class SpectralFilter:
    """The map from X to UΣ^½ of B(I − exp(−θZ))X.

    B = A + I, L = I − P with P = (D + I)⁻¹B, and Z = ½(L − μI)² − I.
    """

    def __init__(self, adjacency: sparse.csr_array, threads: int, mu: float, theta: float) -> None:
        with_loops = adjacency + sparse.eye_array(adjacency.shape[0], format="csr")
        degrees = sum_rows(with_loops)
        # B = (D + I)P, so the filter is one polynomial in P, followed by a scaling of the rows.
        self._transition = SparseOperator(scale_matrix(with_loops, 1 / degrees), threads)
        self._polynomial = _fit_filter(mu, theta)
        self._scales = (degrees / degrees.mean()).astype(np.float32)[:, None]
        self._threads = threads

    def __call__(self, block: np.ndarray, spare: np.ndarray, rank: int) -> np.ndarray:
        """Return the result in one of two padded blocks of one shape. Both are overwritten."""
        filtered = self._transition.apply_polynomial(self._polynomial, block, spare)

        def rescale(rows: slice) -> None:
            filtered[rows] *= self._scales[rows]

        map_row_blocks(rescale, len(filtered), self._threads)
        return compute_thin_svd([filtered], rank, 0.5, self._threads, out=filtered)


def propagate_spectrally(
    adjacency: sparse.csr_array,
    block: np.ndarray,
    rank: int,
    threads: int,
    mu: float = 0.2,
    theta: float = 0.5,
) -> np.ndarray:
    """Apply the `SpectralFilter` to a copy of `block`, and return a padded block."""
    blocks = pad_columns(block), allocate_padded_zeros(*block.shape)
    return SpectralFilter(adjacency, threads, mu, theta)(*blocks, rank)


def _fit_filter(mu: float, theta: float) -> Polynomial:
    """Return the polynomial of lowest degree that approximates the filter on P's spectrum."""

    def evaluate(x: np.ndarray) -> np.ndarray:
        return x * (1 - np.exp(-theta * ((1 - x - mu) ** 2 / 2 - 1)))

    grid = np.linspace(-1, 1, 101)
    for degree in range(2, _MAX_DEGREE + 1):
        series = Chebyshev.interpolate(evaluate, degree)
        if np.abs(series(grid) - evaluate(grid)).max() < _MAX_FILTER_ERROR * np.ptp(evaluate(grid)):
            break
    return series.convert(kind=Polynomial).trim(1e-12)
