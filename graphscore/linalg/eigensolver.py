"""Leading eigenpairs of a linear operator, by Chebyshev-filtered subspace iteration.

Block iteration finds repeated eigenvalues, which are common in graphs and which Lanczos can miss.
Nearly all of its cost is in sparse matrix products, which vectorize.
"""

import numpy as np
from scipy import sparse

from graphscore.errors import FitError
from graphscore.kernels.jit import kernel
from graphscore.linalg.sparse_products import Operator, SparseOperator, pad_columns

_MAX_ITERATIONS = 200
_MAX_DEGREE = 24
_MAX_GROWTH = {np.float32: 1e5, np.float64: 1e7}
_MAX_FLOAT32_ITERATIONS = 12
_RELATIVE_ROUNDING_ERROR = 1e-13
_FLOAT32_ERROR = 3e-8


def create_product_operator(matrix: sparse.sparray, threads: int) -> Operator:
    """Create the operator `block -> matrix @ block`, for float64 or padded float32 blocks."""
    rows = matrix.tocsr()
    multiply = SparseOperator(rows, threads)
    return lambda block: multiply(block) if block.dtype == np.float32 else rows @ block


def compute_leading_eigenpairs(
    operator: Operator, size: int, count: int, tolerance: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the `count` largest eigenvalues of a positive semi-definite G, and their vectors.

    Each pair satisfies ‖Gv − λv‖ ≤ tolerance · λ, up to rounding error.
    """
    block: np.ndarray = rng.random((size, min(size, count + max(count // 4, 12)))) - 0.5
    locked_values, locked_vectors = np.empty(0), np.empty((size, 0))

    for iteration in range(_MAX_ITERATIONS):
        block = _orthonormalize(_project_out(block, locked_vectors), locked_vectors)
        image = _project_out(operator(block), locked_vectors)
        values, rotation = (array[..., ::-1].copy() for array in np.linalg.eigh(block.T @ image))
        block, image = block @ rotation, image @ rotation
        n_remaining = count - len(locked_values)
        residuals = _compute_column_norms(
            image[:, :n_remaining] - block[:, :n_remaining] * values[:n_remaining]
        )
        max_value = np.max(locked_values, initial=values[0])
        noise_floor = _RELATIVE_ROUNDING_ERROR * max_value
        residual_ratios = residuals / np.maximum(
            tolerance * values[:n_remaining], noise_floor + 1e-300
        )
        n_converged = int(np.logical_and.accumulate(residual_ratios <= 1).sum())
        locked_values = np.append(locked_values, values[:n_converged])
        locked_vectors = np.hstack([locked_vectors, block[:, :n_converged]])
        if n_converged == n_remaining:
            return locked_values, locked_vectors
        # Eigenvalues up to `cutoff` are damped. It must stay below the requested eigenvalues,
        # even if the multiplicity of one of them extends past the end of the block.
        cutoff = max(
            min(values[-1], 0.995 * values[n_remaining - 1]),
            1e-6 * values[n_converged],
            noise_floor,
        )
        growth = np.arccosh(np.maximum(2 * values[n_converged:n_remaining] / cutoff - 1, 1.001))
        required_degree = np.max(np.log(4 * np.maximum(residual_ratios[n_converged:], 1)) / growth)
        # float32 halves the memory traffic. Residuals are always computed in float64.
        allows_float32 = (
            tolerance * values[n_remaining - 1] > _FLOAT32_ERROR * max_value
            and iteration < _MAX_FLOAT32_ITERATIONS
            and 1e-9 < max_value < 1e18
        )
        dtype = np.float32 if allows_float32 else np.float64
        degree = min(np.ceil(required_degree), np.log(_MAX_GROWTH[dtype]) / growth[0], _MAX_DEGREE)
        width, convert = block.shape[1] - n_converged, pad_columns if allows_float32 else np.copy
        block, image = convert(block[:, n_converged:]), convert(image[:, n_converged:])
        block = _apply_chebyshev_filter(
            operator, locked_vectors.astype(dtype), block, image, float(cutoff), int(degree)
        )
        block = np.ascontiguousarray(block[:, :width], float)
    raise FitError(
        f"the eigensolver did not converge to tolerance={tolerance:g} in {_MAX_ITERATIONS} "
        "iterations; increase tolerance"
    )


def _apply_chebyshev_filter(
    operator: Operator,
    locked_vectors: np.ndarray,
    block: np.ndarray,
    image: np.ndarray,
    cutoff: float,
    degree: int,
) -> np.ndarray:
    """Compute T(2G/cutoff − 1) · block for the Chebyshev polynomial T of `degree`.

    `image` is G · block. `locked_vectors` are projected out, and `block` is overwritten.
    """
    previous, current = block, image * (2 / cutoff) - block
    for _ in range(degree - 1):
        image = _project_out(operator(current), locked_vectors)
        _apply_chebyshev_step(image.ravel(), current.ravel(), previous.ravel(), 4 / cutoff)
        previous, current = current, previous
    return current


def _project_out(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    if basis.size:
        block -= basis @ (basis.T @ block)
    return block


def _orthonormalize(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the span of `block` that is orthogonal to `basis`."""
    for _ in range(3):
        gram = block.T @ block
        norms = np.sqrt(gram.diagonal()) + 1e-150
        values, vectors = np.linalg.eigh(gram / norms / norms[:, None])
        # A numerically null direction gets a norm below 1; the next iteration renormalizes it.
        block = block @ (vectors / np.sqrt(np.maximum(values, 1e-14)) / norms[:, None])
        if values[0] > 1e-4:
            return block
        block = _project_out(block, basis)
    # Householder QR is several times slower, but handles linearly dependent columns.
    return np.ascontiguousarray(np.linalg.qr(np.hstack([basis, block]))[0][:, basis.shape[1] :])


def _compute_column_norms(block: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->j", block, block))


@kernel(allocates=False)
def _apply_chebyshev_step(
    image: np.ndarray, current: np.ndarray, previous: np.ndarray, scale: float
) -> None:
    for index in range(len(image)):
        previous[index] = scale * image[index] - 2 * current[index] - previous[index]
