"""The Artificial Benchmark for Community Detection (Kamiński, Prałat and Théberge, 2021)."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from graphscore.errors import ParameterError
from graphscore.graphs.generators.sequences import (
    compute_power_law,
    draw_degrees,
    draw_sizes,
    is_graphical,
)
from graphscore.graphs.generators.wiring import (
    generate_chung_lu_edges,
    generate_configuration_edges,
)
from graphscore.graphs.graph import Graph
from graphscore.kernels.jit import kernel
from graphscore.kernels.random import create_random_state, draw_below
from graphscore.limits import MAX_EDGES, MAX_NODES, check_limit, check_memory
from graphscore.logging_utils import format_count, logger
from graphscore.parameters import (
    Count,
    Fraction,
    Integer,
    NonNegative,
    Parameters,
    Seed,
    validate_parameter,
)

Size = Annotated[Count, Field(le=MAX_NODES)]
Attempts = Annotated[Count, Field(le=100_000)]
Sizes = Annotated[
    tuple[Size, ...],
    Field(min_length=1),
    BeforeValidator(lambda values: values.tolist() if hasattr(values, "tolist") else values),
]

_DEGREES, _SIZES, _ROUNDING, _WIRING = range(4)
# If a larger fraction of stubs exceeds community capacity, the requested mixing is not achieved.
_MAX_OVERFLOW_FRACTION = 0.05
_BYTES_PER_EDGE, _BYTES_PER_NODE = 90, 100


class ABCD(Parameters):
    """Parameters of a random graph with power-law degrees and planted communities.

    A fraction ξ of each node's degree belongs to a background graph on all nodes, and the
    remainder to its community. The defaults are those of "Evaluating Node Embeddings of Complex
    Networks".

    Parameters
    ----------
    **values
        Values of the fields, by name.

    Raises
    ------
    ParameterError
        If a field is unknown, out of range or inconsistent with another.

    Examples
    --------
    >>> graph, membership = ABCD(n=300).generate(seed=0)
    >>> np.bincount(membership).tolist()
    [90, 75, 60, 45, 30]
    """

    name: ClassVar[str] = "abcd"
    version: ClassVar[int] = 1
    """Increment when the result for a fixed seed changes, to invalidate stored results."""

    n: Annotated[Size, Field(ge=2)] = 10_000
    """Number of nodes. Inferred from `degrees` or `community_sizes` if either is set."""
    gamma: NonNegative = 2.5
    """Power-law exponent of the degrees."""
    min_degree: Size | None = None
    """Minimum degree. Defaults to 5, or less below 100 nodes."""
    max_degree: Size | None = None
    """Maximum degree. Defaults to the natural cutoff n^(1/(γ−1)), capped by community size."""
    degrees: Sizes | None = None
    """Explicit degree of each node, instead of the power law."""
    beta: NonNegative | None = None
    """Power-law exponent of the community sizes; 1.5 if only a size bound is set.

    If neither is set, five communities have 30, 25, 20, 15 and 10% of the nodes.
    """
    min_community: Size | None = None
    """Minimum community size. Defaults to 50, or less in small graphs."""
    max_community: Size | None = None
    """Maximum community size. Defaults to n^(3/4), which is 1,000 for 10,000 nodes."""
    community_sizes: Sizes | None = None
    """Explicit community sizes, instead of the power law. They must sum to `n - outliers`."""
    xi: Fraction | None = None
    """Fraction of edges in the background graph. Defaults to 0.2 unless `mu` is set."""
    mu: Fraction | None = None
    """Fraction of edges between communities, instead of `xi`."""
    model: Literal["configuration", "chung-lu"] = "configuration"
    """Edge model. Degrees are exact in the configuration model, and expected values in Chung-Lu."""
    variant: Literal["global", "local"] = "global"
    """`local` uses the same `mu` for every community; `global` uses the same ξ."""
    outliers: Annotated[Integer, Field(ge=0)] = 0
    """Number of nodes with only background edges. If nonzero, they form community 0."""
    degree_attempts: Attempts = 1000
    """Maximum draws of the degree sequence before an odd sum is corrected."""
    size_attempts: Attempts = 1000
    """Maximum draws of the community sizes before the closest is adjusted to the required sum."""

    def __init__(self, /, **values: Any) -> None:
        if "n" not in values and (degrees := values.get("degrees")) is not None:
            values["n"] = len(validate_parameter("abcd degrees", degrees, Sizes))
        elif "n" not in values and (sizes := values.get("community_sizes")) is not None:
            outliers = validate_parameter("abcd outliers", values.get("outliers", 0), Integer)
            values["n"] = sum(validate_parameter("abcd community_sizes", sizes, Sizes)) + outliers
        super().__init__(**values)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        self._check_exclusive("xi", "mu")
        self._check_exclusive("degrees", "gamma", "min_degree", "max_degree", "degree_attempts")
        self._check_exclusive(
            "community_sizes", "beta", "min_community", "max_community", "size_attempts"
        )
        if self.variant == "local" and self.mu is None:
            raise ValueError("variant='local' requires mu, not xi")
        if self.outliers and (self.mu is not None or self.model != "configuration"):
            raise ValueError(
                f"outliers={self.outliers:,} requires xi (not mu), variant='global' "
                "and model='configuration'"
            )
        if self.outliers >= self.n:
            raise ValueError(f"outliers ({self.outliers:,}) must be less than n ({self.n:,})")
        if self.degrees and len(self.degrees) != self.n:
            raise ValueError(f"n is {self.n:,}, but degrees has length {len(self.degrees):,}")
        if self.community_sizes and (total := sum(self.community_sizes) + self.outliers) != self.n:
            raise ValueError(f"community_sizes and outliers sum to {total:,}, but n is {self.n:,}")
        for quantity, limit in ("degree", self.n - 1), ("community", self.n - self.outliers):
            low, high = getattr(self, f"min_{quantity}"), getattr(self, f"max_{quantity}")
            if low and high and low > high:
                raise ValueError(f"min_{quantity} ({low:,}) is above max_{quantity} ({high:,})")
            if (high or low or 0) > limit:
                bound = f"{'max' if high else 'min'}_{quantity}"
                raise ValueError(
                    f"{bound} ({high or low:,}) must be at most {limit:,} for {self.n:,} nodes"
                )
        return self

    def _check_exclusive(self, field: str, *others: str) -> None:
        for other in others if getattr(self, field) is not None else ():
            if getattr(self, other) != ABCD.model_fields[other].default:
                raise ValueError(f"specify {field} or {other}, not both")

    def draw_sequences(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw the target degrees and the community sizes.

        Parameters
        ----------
        seed : int
            Random seed; corresponds to `sequences_seed` of `generate`.

        Returns
        -------
        degrees : ndarray of shape (n,)
            The target degree of each node.
        sizes : ndarray
            The community sizes, in descending order.

        Examples
        --------
        >>> ABCD(n=100).draw_sequences(seed=0)[1].tolist()
        [30, 25, 20, 15, 10]
        """
        check_memory("this ABCD graph", _BYTES_PER_NODE * self.n)
        sizes = self._draw_sizes(np.random.default_rng([seed, _SIZES]))
        if self.degrees:
            return np.array(self.degrees), sizes
        low, high = self._get_degree_bounds(sizes[0])
        rng = np.random.default_rng([seed, _DEGREES])
        return draw_degrees(self.n, self.gamma, low, high, self.degree_attempts, rng), sizes

    def estimate_edge_count(self) -> float:
        """Estimate the number of edges without sampling.

        Returns
        -------
        float
            The expected edge count; a slight overestimate if the community sizes are random.

        Examples
        --------
        >>> ABCD(degrees=[4] * 100).estimate_edge_count()
        200.0
        """
        if self.degrees:
            return sum(self.degrees) / 2
        largest = (self._get_fixed_sizes() or self._get_size_bounds()[1:])[0]
        values, probabilities = compute_power_law(self.gamma, *self._get_degree_bounds(largest))
        return self.n * float(values @ probabilities) / 2

    def _get_degree_bounds(self, largest_community: int) -> tuple[int, int]:
        low = self.min_degree or min(5, max(1, self.n // 20), self.max_degree or 5)
        cutoff = round(self.n ** (1 / max(1, self.gamma - 1)))
        return low, self.max_degree or max(low, min(cutoff, largest_community - 1))

    def _draw_sizes(self, rng: np.random.Generator) -> np.ndarray:
        if sizes := self._get_fixed_sizes():
            return np.array(sizes)
        total, beta = self.n - self.outliers, 1.5 if self.beta is None else self.beta
        return draw_sizes(total, beta, *self._get_size_bounds(), self.size_attempts, rng)

    def _get_fixed_sizes(self) -> list[int]:
        """Return the community sizes in descending order, or an empty list if they are random."""
        if self.beta is not None or self.min_community or self.max_community:
            return []
        total = self.n - self.outliers
        percents = np.array([0, 30, 55, 75, 90, 100] if total >= 50 else [0, 60, 100])
        default_sizes = np.diff(np.unique(total * percents // 100)).tolist()
        return sorted(self.community_sizes or default_sizes, reverse=True)

    def _get_size_bounds(self) -> tuple[int, int]:
        """Return the size bounds. The defaults fit the degrees and allow the required sum."""
        min_size = 2 * (self.min_degree or 5)
        max_size = max(
            round(self.n**0.75), 2 * (self.min_community or min_size), self.max_degree or 0
        )
        high = self.max_community or min(self.n - self.outliers, max_size)
        return self.min_community or max(1, min(max(min_size, min(50, high // 4)), high // 2)), high

    def generate(self, seed: int, sequences_seed: int | None = None) -> tuple[Graph, np.ndarray]:
        """Generate a graph and its planted communities.

        Parameters
        ----------
        seed : int
            Random seed.
        sequences_seed : int, optional
            Seed of the target degrees and community sizes; defaults to `seed`. Graphs with the
            same `sequences_seed` share both sequences.

        Returns
        -------
        graph : Graph
            An undirected graph with node ids 0..n−1.
        membership : ndarray of int32, shape (n,)
            Each node's community, numbered by descending size after the outliers, if any.

        Raises
        ------
        ParameterError
            If no simple graph satisfies the parameters.
        LimitError
            If the graph exceeds the edge limit or the available memory.

        Examples
        --------
        >>> ABCD(degrees=[4] * 100).generate(seed=0)[0]
        <Graph: 100 nodes, 200 edges, undirected>
        """
        seed = validate_parameter("seed", seed, Seed)
        if sequences_seed is None:
            sequences_seed = seed
        degrees, sizes = self.draw_sequences(
            validate_parameter("sequences_seed", sequences_seed, Seed)
        )
        nodes = np.argsort(-degrees, stable=True)
        degrees = degrees[nodes]
        self._check_degrees(degrees)
        rng, state = np.random.default_rng([seed, _ROUNDING]), create_random_state(seed, _WIRING)
        communities = self._assign_communities(degrees, sizes, rng, state)
        sizes, community_xi = (
            np.bincount(communities),
            self._compute_community_xi(degrees, communities),
        )
        internal_degrees = _clip_internal_degrees(
            (1 - community_xi[communities]) * degrees, sizes[communities] - 1, degrees
        )
        if self.model == "configuration":
            internal_degrees = _round_internal_degrees(internal_degrees, communities, rng)
            edges = generate_configuration_edges(
                np.maximum(degrees, internal_degrees), internal_degrees, communities, state
            )
        else:
            counts = _round_randomly(np.bincount(communities, internal_degrees) / 2, rng)
            background = degrees * community_xi[communities] if community_xi.any() else degrees
            edges = generate_chung_lu_edges(degrees, counts, communities, background, state)
        _warn_about_deviations(edges, degrees, communities, community_xi)
        membership = np.empty(self.n, np.int32)
        membership[nodes] = communities
        return replace(Graph.from_indices(edges[:, 0], edges[:, 1], nodes), name="abcd"), membership

    def _check_degrees(self, degrees: np.ndarray) -> None:
        stubs = int(degrees.sum())
        check_limit("edges", stubs // 2, MAX_EDGES)
        check_memory("this ABCD graph", _BYTES_PER_EDGE * stubs / 2 + _BYTES_PER_NODE * self.n)
        exact = self.model == "configuration"
        if exact and stubs % 2:
            raise ParameterError(f"the sum of degrees must be even, got {stubs:,}")
        if degrees[0] >= self.n or (exact and not is_graphical(degrees)):
            raise ParameterError(
                f"no simple graph on {self.n:,} nodes has these degrees: the sequence is not "
                f"graphical. Decrease the largest degrees (maximum {degrees[0]:,})"
            )

    @property
    def _xi(self) -> float:
        return 0.2 if self.xi is None else self.xi

    def _assign_communities(
        self, degrees: np.ndarray, sizes: np.ndarray, rng: np.random.Generator, state: np.ndarray
    ) -> np.ndarray:
        """Assign nodes, by descending degree, to random free slots of large enough communities."""
        regular = np.ones(self.n, np.bool_)
        xi, n_regular, concentration = self._xi, sizes.sum(), np.square(sizes / sizes.sum()).sum()
        if self.outliers:
            regular[self._select_outliers(degrees, rng)] = False
            concentration *= n_regular * xi / (n_regular * xi + self.outliers)
        internal_fraction = 1 - (xi * (1 - concentration) if self.mu is None else self.mu)
        slots = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        n_eligible = np.searchsorted(
            -sizes, -(internal_fraction * degrees[regular] + 1), side="right"
        )
        # If all eligible communities are full, use the next largest one.
        _assign_slots(slots, np.cumsum(sizes)[np.maximum(n_eligible - 1, slots)], state)
        communities = np.zeros(self.n, np.int32)
        communities[regular] = slots + (self.outliers > 0)
        return communities

    def _select_outliers(self, degrees: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        n_background = np.minimum(1, self._xi * degrees).sum()
        limit = n_background + self.outliers - n_background * self.outliers / self.n - 1
        eligible = np.flatnonzero(degrees <= limit)
        if len(eligible) < self.outliers:
            raise ParameterError(
                f"only {format_count(len(eligible), 'node')} can be outliers, but "
                f"outliers={self.outliers:,}: the other degrees are too high for the background "
                f"graph at xi={self._xi:g}. Increase xi"
            )
        outlier_nodes = rng.choice(eligible, self.outliers, replace=False)
        if (outlier_volume := degrees[outlier_nodes].sum()) > self._xi * (
            degrees.sum() - outlier_volume
        ):
            logger.warning("outliers have most of the background degree, so they form a community")
        return outlier_nodes

    def _compute_community_xi(self, degrees: np.ndarray, communities: np.ndarray) -> np.ndarray:
        """Compute ξ for each community."""
        volume_fractions = np.bincount(communities, degrees) / degrees.sum()
        if not self.mu:
            community_xi = np.full(len(volume_fractions), self._xi if self.mu is None else 0.0)
            community_xi[0] = 1 if self.outliers else community_xi[0]
            return community_xi
        # The probability that a background edge leaves the community.
        exit_probabilities = 1 - (
            volume_fractions
            if self.variant == "local"
            else np.full_like(volume_fractions, volume_fractions @ volume_fractions)
        )
        if self.mu >= exit_probabilities.min():
            raise ParameterError(
                f"mu={self.mu:g} is infeasible: it must be below {exit_probabilities.min():.3f}, "
                "the fraction of edges between these communities in a random graph"
            )
        return self.mu / exit_probabilities


def _clip_internal_degrees(
    internal_degrees: np.ndarray, capacity: np.ndarray, degrees: np.ndarray
) -> np.ndarray:
    """Clip `internal_degrees` to `capacity`, the number of other nodes in the community."""
    overflow = np.maximum(internal_degrees - capacity, 0)
    if (fraction := overflow.sum() / degrees.sum()) > _MAX_OVERFLOW_FRACTION:
        raise ParameterError(
            f"the communities are too small for the degrees: {fraction:.0%} of all edges exceed "
            "their community's capacity. Increase the community sizes or decrease the degrees"
        )
    if n_clipped := int(np.sum(overflow >= 1)):
        logger.warning(
            f"no community is large enough for the degree of {format_count(n_clipped, 'node')}; "
            "moved the excess edges to the background graph"
        )
    return internal_degrees - overflow


def _warn_about_deviations(
    edges: np.ndarray, degrees: np.ndarray, communities: np.ndarray, community_xi: np.ndarray
) -> None:
    """Warn if the edge count or the mixing deviates from the parameters."""
    if (n_dropped := int(degrees.sum()) // 2 - len(edges)) > 0:
        logger.warning(
            f"dropped {format_count(n_dropped, 'edge')} to avoid self-loops and duplicates"
        )
    background = community_xi * np.bincount(communities, degrees)
    expected = background @ (1 - background / (background.sum() or 1)) / degrees.sum()
    observed = np.mean(communities[edges[:, 0]] != communities[edges[:, 1]])
    if observed > expected + 0.02 + 2 / np.sqrt(len(edges)):
        logger.warning(
            f"{observed:.0%} of the edges are between communities, expected {expected:.0%}: "
            "the communities are too small for the highest degrees. Decrease max_degree"
        )


def _round_randomly(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply unbiased stochastic rounding to `values`."""
    return (values + rng.random(len(values))).astype(np.int64)


def _round_internal_degrees(
    internal_degrees: np.ndarray, communities: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Round to integers; each community's first node is rounded so that the sum is even."""
    stubs, first_nodes = (
        _round_randomly(internal_degrees, rng),
        np.unique(communities, return_index=True)[1],
    )
    stubs[first_nodes] = internal_degrees[first_nodes]
    stubs[first_nodes] += np.bincount(communities, stubs).astype(np.int64) % 2
    return stubs


@kernel(allocates=False)
def _assign_slots(slots: np.ndarray, limits: np.ndarray, state: np.ndarray) -> None:
    for node in range(len(slots)):
        swap_index = node + draw_below(state, limits[node] - node)
        slots[node], slots[swap_index] = slots[swap_index], slots[node]
