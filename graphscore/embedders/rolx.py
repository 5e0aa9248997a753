"""RolX: each node's membership in a small number of structural roles."""

import warnings
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.graphs.graph import Graph
from graphscore.graphs.refex import compute_recursive_features
from graphscore.kernels.threads import limit_blas_threads
from graphscore.logging_utils import format_count, logger
from graphscore.parameters import Count

_TYPICAL_FEATURES = 24


class RolX(Embedder):
    """Factorize recursive structural features V as G H with G, H ≥ 0; G is the embedding.

    V consists of each node's degree, the internal and boundary edges of its egonet, and recursive
    neighborhood sums and means of these (ReFeX). Multiplicative updates from an NNDSVDa
    initialization minimize ‖V − G H‖², and the rows of H are scaled to unit norm. The number of
    roles is at most the rank of V, usually 10 to 30; the remaining components are 0.

    With F features, the cost is O(m^1.5) for triangles, O(F m) for V, and O(n F d) per iteration.

    References
    ----------
    Henderson et al., "RolX: Structural Role Extraction & Mining in Large Graphs", KDD 2012.

    Examples
    --------
    >>> path = Graph.from_edges([(0, 1), (1, 2), (2, 3), (3, 4)])
    >>> roles = RolX().embed(path, dimension=2)
    >>> np.allclose(roles, roles[::-1])
    True
    """

    name: ClassVar[str] = "rolx"
    search_space: ClassVar[SearchSpace] = {
        "generations": Interval(1, 10),
        "logarithm": [True, False],
    }

    generations: Annotated[Count, Field(le=20)] = 10
    """Maximum number of feature generations, including the local features."""
    logarithm: bool = True
    """Factorize log(1 + V). Otherwise the largest sums, and thus the hubs, dominate the roles."""
    iterations: Count = 200
    """Maximum number of multiplicative updates; they stop earlier on convergence."""

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Compute the role memberships of each node."""
        from sklearn.decomposition import NMF
        from sklearn.exceptions import ConvergenceWarning

        features = compute_recursive_features(graph, self.generations)
        features = np.log1p(features) if self.logarithm else features / features.max()
        # Importing scikit-learn can load another BLAS library, which must also be limited.
        with limit_blas_threads(threads), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            feature_rank = np.linalg.matrix_rank(features.T @ features, rtol=1e-12, hermitian=True)
            n_roles = min(dimension, int(feature_rank))
            random_state = int(np.random.default_rng(seed).integers(2**32))
            model = NMF(
                n_roles,
                init="nndsvda",
                solver="mu",
                max_iter=self.iterations,
                random_state=random_state,
            )
            memberships = model.fit_transform(features) * np.linalg.norm(model.components_, axis=1)
        if n_roles < dimension:
            logger.info(f"rolx found {format_count(n_roles, 'role')}; the other components are 0")
        return np.pad(memberships.astype(np.float32), ((0, 0), (0, dimension - n_roles)))

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded training time."""
        updates = min(self.iterations, 100) * n_nodes * (8 + min(dimension, _TYPICAL_FEATURES))
        return 0.01 + 4e-7 * n_edges + 6e-9 * updates

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, excluding the graph."""
        return n_nodes * (64.0 * _TYPICAL_FEATURES + 4 * dimension) + 100.0 * n_edges
