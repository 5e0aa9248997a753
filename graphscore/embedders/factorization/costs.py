"""One-thread times of the linear algebra routines, measured on an AMD EPYC (Zen 5)."""

_CACHE_BYTES = 16e6


def estimate_product_seconds(n_nodes: int, n_edges: int, width: float) -> float:
    """Estimate the time of multiplying the adjacency matrix by a block of `width` columns."""
    width = max(width, 16)
    miss_fraction = max(1 - _CACHE_BYTES / (4 * n_nodes * width), 0)
    return (1.2e-10 + 3e-10 * miss_fraction) * (n_edges + n_nodes) * (width + 8)


def estimate_thin_svd_seconds(n_nodes: int, width: float) -> float:
    """Estimate the time of orthonormalizing or decomposing a block of `width` columns."""
    width = max(width, 16)
    return n_nodes * width * (1e-9 + 4e-11 * width) + width**2 * (8e-8 + 2e-10 * width)


def estimate_setup_seconds(n_nodes: int, n_edges: int, width: float) -> float:
    """Estimate the time of scaling the matrices, and of allocating and normalizing the blocks."""
    return 0.002 + 8e-8 * n_edges + 1e-8 * n_nodes * max(width, 16)
