"""The structural score: whether nodes with similar structural roles have nearby vectors.

The score is 1 − ρ, where ρ is Spearman's correlation, over node pairs, between the distance of the
vectors and the distance of the structural profiles. 0 is best, and unrelated vectors score 1.
"""

import numpy as np
import pandas as pd

from graphscore.errors import NotApplicableError
from graphscore.graphs.graph import Graph
from graphscore.graphs.profiles import compute_profiles
from graphscore.parameters import Seed, validate_parameter
from graphscore.scoring.points import validate_finite, validate_shape

# With this many pairs, the standard error of ρ is at most 0.0023.
_PAIR_COUNT = 200_000
_BLOCK_VALUES = 2**18


class StructuralScorer:
    """Compute the structural score of embeddings of one graph, on the same pairs for all of them.

    Parameters
    ----------
    graph : Graph
        The graph. Isolated nodes are ignored.
    seed : int, default 0
        The seed of the pair sample.

    Raises
    ------
    NotApplicableError
        If fewer than three nodes have edges, or if all structural profiles are equal.

    Examples
    --------
    >>> import graphscore as gs
    >>> graph, _ = gs.abcd(n=300, seed=0)
    >>> StructuralScorer(graph, seed=0).score(compute_profiles(graph)) < 1e-6
    True
    """

    def __init__(self, graph: Graph, seed: int = 0) -> None:
        rng = np.random.default_rng(validate_parameter("seed", seed, Seed))
        self.n_nodes = graph.n_nodes
        # An isolated node has no role, and often no vector.
        nodes = np.flatnonzero(~graph.isolated)
        if len(nodes) < 3:
            raise NotApplicableError(
                f"the structural score requires at least 3 nodes with edges, got {len(nodes)}"
            )
        self._pairs = nodes[_sample_pairs(len(nodes), rng)].astype(np.int32)
        self._ranks = _rank_distances(compute_profiles(graph), self._pairs)
        if not self._ranks.any():
            raise NotApplicableError(
                f"all {len(nodes):,} nodes with edges have the same structural profile, "
                "so the structural score is undefined"
            )

    def score(self, vectors: np.ndarray) -> float:
        """Compute the structural score of one embedding.

        The score is invariant to translation, rotation and scaling.

        Parameters
        ----------
        vectors : numpy.ndarray
            One row per node, in the order of ``graph.nodes``.

        Returns
        -------
        float
            1 − ρ, between 0 and 2. Lower is better.

        Raises
        ------
        InputError
            If `vectors` has the wrong shape, or contains NaN or infinity.
        """
        validate_shape(vectors, self.n_nodes)
        validate_finite(vectors)
        return max(0.0, 1 - float(np.sum(self._ranks * _rank_distances(vectors, self._pairs))))


def _sample_pairs(n_nodes: int, rng: np.random.Generator) -> np.ndarray:
    """Return all pairs, or a uniform sample of `_PAIR_COUNT`, with shape (2, pair_count)."""
    if n_nodes * (n_nodes - 1) // 2 <= _PAIR_COUNT:
        return np.array(np.triu_indices(n_nodes, 1))
    sources = np.sort(rng.integers(n_nodes, size=_PAIR_COUNT))
    return np.array([sources, (sources + rng.integers(1, n_nodes, _PAIR_COUNT)) % n_nodes])


def _rank_distances(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the ranks of the pair distances, centered and of norm 1; zeros if all are tied."""
    # Scaling by a power of two is exact, and prevents overflow and underflow in the squares.
    exponent = np.frexp(max(points.max(initial=0), -points.min(initial=0)))[1]
    block_size, squares = _BLOCK_VALUES // max(points.shape[1], 1) + 1, np.empty(pairs.shape[1])
    for start in range(0, len(squares), block_size):
        sources, targets = pairs[:, start : start + block_size]
        differences = np.subtract(points[sources], points[targets], dtype=np.float64)
        differences *= 2.0 ** -float(max(exponent, -1000))
        squares[start : start + block_size] = np.einsum("ij,ij->i", differences, differences)
    ranks = pd.Series(squares).rank().to_numpy() - (len(squares) + 1) / 2
    return ranks / (np.sqrt(np.square(ranks).sum()) or 1)
