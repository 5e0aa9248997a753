"""A fusion of two factorizations, structural features and node features."""

from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy import sparse

from graphscore.embedders.core.derived import DerivedEmbedder, Parent
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.factorization.base import get_scaled_adjacency
from graphscore.embedders.netmf import NetMF
from graphscore.embedders.prone import ProNE
from graphscore.embedders.sgc import SGC
from graphscore.graphs.graph import Graph
from graphscore.graphs.profiles import compute_profiles
from graphscore.kernels.threads import limit_blas_threads
from graphscore.linalg.dense import normalize_rows
from graphscore.linalg.sparse_products import SparseOperator, invert_nonzero, scale_matrix
from graphscore.linalg.svd import compute_principal_components, compute_randomized_svd
from graphscore.parameters import NonNegative


class Recipe(NamedTuple):
    """The weights of the fusion. Those that `Ensemble` also has are documented there."""

    prone_weight: float
    sharpness: float
    degree_exponent: float
    role_weight: float
    role_fraction: float
    """The fraction of the components that holds roles."""


_RECIPES = {
    "classification": Recipe(0.5, 1.0, 0.05, 0.45, 0.28),
    "general": Recipe(0.6, 1.25, 0.09, 0.12, 0.125),
    "clustering": Recipe(0.5, 1.4, 0.02, 0.0, 0.0),
    "links": Recipe(1.25, 0.85, 0.12, 0.0, 0.0),
}
_MIN_PARENT_DIMENSION = 128


class Ensemble(DerivedEmbedder):
    """Fuses NetMF, ProNE, structural roles and any node features.

    Most components hold positions: the principal components of those embeddings, and of SGC if
    the graph has features, smoothed over the neighbors. The others hold roles: structural profiles
    and the leading eigenvectors of the adjacency matrix. Roles help a classifier and distort
    distances, so each `recipe` weights them differently. All recipes share their parents.

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> Ensemble(recipe="links").embed(load_karate(), 8).shape
    (34, 8)
    """

    name: ClassVar[str] = "ensemble"
    is_thread_invariant: ClassVar[bool] = True
    vector_similarity: ClassVar[Literal["cosine", "dot", "euclidean"]] = "cosine"
    search_space: ClassVar[SearchSpace] = {
        "sharpness": Interval(0.75, 2.5),
        "degree_exponent": Interval(0.0, 0.2),
        "role_weight": Interval(0.02, 1.0, log=True),
    }

    recipe: Literal["classification", "general", "clustering", "links"] = "classification"
    """The task that the vectors serve; "general" serves all three well."""
    sharpness: Annotated[float, Field(ge=0, le=4)] | None = None
    """The power of the singular values by which the positions are scaled. Higher values favor
    coarse communities. By default the recipe's."""
    degree_exponent: Annotated[float, Field(ge=0, le=1)] | None = None
    """Each position has the norm degree^(−exponent), which brings hubs near all other nodes.
    By default the recipe's."""
    role_weight: Annotated[float, Field(ge=0, le=100)] | None = None
    """The weight of each of the two role blocks, relative to positions. By default the recipe's."""
    feature_weight: NonNegative = 1.5
    """The weight of the node features, relative to NetMF. 0 ignores them."""

    def get_parents(self, dimension: int) -> list[Parent]:
        """Return NetMF and ProNE."""
        size = max(dimension, _MIN_PARENT_DIMENSION)
        return [Parent(NetMF(), size), Parent(ProNE(), size)]

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded time, including the parents."""
        parents = self.get_parents(dimension)
        fusion = 0.01 + 2e-7 * n_edges + 2.5e-10 * n_nodes * parents[0].dimension ** 2
        return fusion + sum(item.estimate_seconds(n_nodes, n_edges, size) for item, size in parents)

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, excluding the graph."""
        return 24.0 * n_nodes * max(dimension, _MIN_PARENT_DIMENSION) + 120 * n_edges

    def combine(
        self, graph: Graph, parents: list[np.ndarray], dimension: int, seed: int, threads: int
    ) -> np.ndarray:
        """Return the positions, followed by the roles."""
        recipe, undirected = self._get_recipe(), graph.undirected()
        adjacency = get_scaled_adjacency(undirected)
        blocks = list(parents)
        weights = [1.0, recipe.prone_weight]
        if graph.features is not None and self.feature_weight > 0:
            method = SGC(concatenate=self.recipe == "classification")
            width = parents[0].shape[1]
            blocks.append(method.embed_from_parents(undirected, [], width, seed, threads))
            weights.append(self.feature_weight)
        role_count = int(recipe.role_fraction * dimension)
        position_count = dimension - role_count
        vectors = np.zeros((graph.n_nodes, dimension), np.float32)
        with limit_blas_threads(1):
            positions = compute_principal_components(
                blocks, position_count, recipe.sharpness, threads, weights
            )
            step = scale_matrix(adjacency, invert_nonzero(adjacency.sum(axis=1)))
            positions = normalize_rows(
                SparseOperator(step, threads)(positions, addend=positions), threads
            )
            norms = np.maximum(np.diff(adjacency.indptr), 1.0) ** -recipe.degree_exponent
            norms /= np.sqrt(np.mean(norms**2))
            np.multiply(
                positions[:, :position_count],
                norms.astype(np.float32)[:, None],
                out=vectors[:, :position_count],
            )
            del positions
            if role_count:
                roles = _compute_roles(graph, adjacency, role_count, seed, threads)
                vectors[:, position_count:] = np.float32(recipe.role_weight) * roles
        return vectors

    def _get_recipe(self) -> Recipe:
        overrides = self.model_dump(include=set(Recipe._fields), exclude_none=True)
        recipe = _RECIPES[self.recipe]._replace(**overrides)
        if recipe.role_weight == 0:
            return recipe._replace(role_fraction=0)
        return recipe._replace(
            role_fraction=recipe.role_fraction or _RECIPES["general"].role_fraction
        )


def _compute_roles(
    graph: Graph, adjacency: sparse.csr_array, count: int, seed: int, threads: int
) -> np.ndarray:
    """Return `count` columns: profiles and eigenvectors, each of root-mean-square norm 1."""
    profiles = compute_profiles(graph).astype(np.float32)
    profiles[graph.isolated] = 0
    profile_count = min(profiles.shape[1], (count + 1) // 2)
    blocks = [profiles]
    if profile_count < profiles.shape[1]:
        blocks = [
            compute_principal_components(blocks, profile_count, 1, threads)[:, :profile_count]
        ]
    if (rank := count - profile_count) > 0:
        multiply = SparseOperator(adjacency, threads)
        vectors = compute_randomized_svd(
            multiply, multiply, graph.n_nodes, rank, 1, 1, seed, threads
        )
        vectors = vectors[:, :rank]
        # The square root of each norm keeps a few hubs from taking all of the variance.
        vectors *= invert_nonzero(np.sqrt(np.linalg.norm(vectors, axis=1)))[:, None]
        blocks.append(vectors - vectors.mean(axis=0, dtype=np.float64).astype(np.float32))
    return np.hstack(
        [block / (np.sqrt(np.square(block).sum() / len(block)) or 1) for block in blocks]
    )
