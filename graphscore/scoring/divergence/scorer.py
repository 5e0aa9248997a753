"""`Scorer`: the per-graph preparation of the divergence, and the score of each embedding."""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Annotated, Any, ClassVar, Literal, Protocol

import numpy as np
from pydantic import Field
from scipy import sparse

from graphscore.errors import InputError, LimitError, ParameterError
from graphscore.graphs.graph import Graph
from graphscore.kernels.scratch import take_rows
from graphscore.limits import check_memory, get_available_memory
from graphscore.logging_utils import create_progress_bar, logger
from graphscore.parameters import Count, Integer, NonNegative, Parameters, Seed, validate_parameter
from graphscore.scoring.divergence.diameter import compute_diameter
from graphscore.scoring.divergence.graph_targets import GraphTargets
from graphscore.scoring.divergence.local_score import PairSample
from graphscore.scoring.divergence.pairs import (
    BandRunner,
    BandSums,
    ModelBatch,
    PairPass,
    PairSet,
    ThreadRunner,
)
from graphscore.scoring.divergence.quantization import (
    QuantizationError,
    find_quantization_scale,
    quantize_points,
)
from graphscore.scoring.divergence.result import Score, build_score
from graphscore.scoring.divergence.scored_embedding import (
    ScoredEmbedding,
    SearchResult,
    can_sample,
    count_draws,
    estimate_sample_bytes,
)
from graphscore.scoring.divergence.spatial_order import compute_spatial_order
from graphscore.scoring.points import center_points, validate_shape

AUTO_EXACT_NODES = 40_000
MAX_EXACT_HOURS = 24
_SAMPLED_CACHE_FRACTION = 0.5
"""Of `memory`. A sample has few passes, so allocating a larger cache costs what it saves."""
_OUTER_LEAVES = 64
"""A sampled score searches only this many leaves for the diameter, because pruning is ineffective
for points on a sphere."""


class ScoreOptions(Parameters):
    """The options of the divergence and the local score."""

    name: ClassVar[str] = "score"

    convention: Literal["default", "ged", "cge"] = "default"
    """The definition to use. `ged` and `cge` reproduce the authors' tools of those names."""
    split: bool = False
    """Whether to average the separate divergences inside and between communities."""
    method: Literal["auto", "exact", "sampled"] = "auto"
    """Whether to sum all pairs or a sample. `auto` chooses by node count and `memory`."""
    seed: Seed = 0
    """The seed of all samples."""
    tolerance: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The target relative error of a sampled score."""
    memory: NonNegative = 1.0
    """The gigabytes of distances that one score may cache between passes."""
    local_samples: Annotated[Integer, Field(ge=100, le=10**7)] = 30_000
    """The number of edges, and of non-edges, in the local score's sample."""


class DistributedBackend(Protocol):
    """Remote workers that sum the bands of a `PairSet`."""

    def wait_for_threads(self) -> int:
        """Wait until there is a worker, and return the total thread count."""

    def open_runner(self, pairs: PairSet) -> AbstractContextManager[BandRunner]:
        """Send `pairs` to the workers, and release them on exit."""


def choose_method(n_nodes: int, memory: float) -> str:
    """Return "exact" for small graphs or if all distances fit in `memory` GB, else "sampled"."""
    return "exact" if n_nodes <= AUTO_EXACT_NODES or 2 * n_nodes**2 <= memory * 1e9 else "sampled"


def estimate_seconds(
    n_nodes: int, dimension: int, method: str | None = None, memory: float = 1.0
) -> float:
    """Estimate the single-thread time of one score of an undirected graph."""
    method = method or choose_method(n_nodes, memory)
    n_pairs = _estimate_pair_count(n_nodes, method)
    n_fits, n_passes = 150 if method == "sampled" else 45, 25
    n_passes = 2 if 4 * n_pairs <= memory * 1e9 else n_passes
    return 0.005 + 1e-5 * n_nodes + n_pairs * (n_passes * (dimension + 20) + 16 * n_fits) * 1.1e-11


def estimate_bytes(n_nodes: int, dimension: int, method: str | None, sides: int = 1) -> float:
    """Estimate the memory of one score, excluding the vectors, block tables and distance cache."""
    is_sampled = (method or choose_method(n_nodes, 1.0)) == "sampled"
    bytes_per_node = 4 * dimension * (1 + is_sampled) + 800 * sides
    return n_nodes * bytes_per_node + is_sampled * estimate_sample_bytes(n_nodes)


def estimate_cache_bytes(n_nodes: int, method: str | None, memory: float = 1.0) -> float:
    """Estimate the size of the distance cache, which is unused if it holds under a quarter."""
    method = method or choose_method(n_nodes, memory)
    n_pairs = _estimate_pair_count(n_nodes, method)
    if method == "sampled":
        return min(4 * n_pairs, _SAMPLED_CACHE_FRACTION * memory * 1e9)
    return min(4 * n_pairs, memory * 1e9) if n_pairs <= memory * 1e9 else 0.0


def _estimate_pair_count(n_nodes: int, method: str) -> float:
    n_partners = n_nodes / 2
    if method == "sampled":
        n_partners = min(n_partners, 1.1 * count_draws(n_nodes))
    return n_nodes * n_partners


def _extract_pattern(graph: Graph) -> sparse.csr_array:
    """Return the boolean undirected adjacency, which shares its indices with the graph's."""
    adjacency = graph.undirected().adjacency
    arrays = np.ones(adjacency.nnz, bool), adjacency.indices, adjacency.indptr
    return sparse.csr_array(arrays, adjacency.shape)


class Scorer:
    """Score embeddings of one graph. It is immutable, so threads and processes can share it.

    Parameters
    ----------
    graph : Graph
        The graph. Isolated nodes are excluded from the model.
    communities : numpy.ndarray
        One integer community code per node.
    convention, split, method, seed
        See `ScoreOptions`.
    **options
        `tolerance`, `memory` and `local_samples`; see `ScoreOptions`.

    Attributes
    ----------
    method : str
        ``"exact"`` or ``"sampled"``, after resolving ``"auto"``.

    Raises
    ------
    ParameterError
        If an option is invalid.
    InputError
        If `graph` has no edges, or `communities` has the wrong shape or only one community.
    FitError
        If the model cannot reproduce the degrees, as for a star.
    """

    def __init__(
        self,
        graph: Graph,
        communities: np.ndarray,
        convention: str = "default",
        split: bool = False,
        method: str = "auto",
        seed: int = 0,
        **options: float,
    ) -> None:
        values: dict[str, Any] = {**options, "convention": convention, "split": split}
        values.update(method=method, seed=seed)
        self._options = validated = ScoreOptions(**values)
        if convention == "cge" and graph.directed:
            raise ParameterError(
                'convention="cge" requires an undirected graph; use "ged" or "default"'
            )
        if np.shape(communities) != (graph.n_nodes,):
            raise InputError(
                f"communities must have one entry for each of {graph.n_nodes:,} nodes, "
                f"got shape {np.shape(communities)}"
            )

        self._targets = targets = GraphTargets(
            graph, np.asarray(communities), convention, validated.split
        )
        self._sample = PairSample(graph, targets.order, validated.local_samples, validated.seed)
        self._n_rows = graph.n_nodes
        self._n_nodes = len(targets.order)
        if method == "auto":
            method = choose_method(self._n_nodes, self._options.memory)
            logger.info(f"using the {method} score for {self._n_nodes:,} nodes")
        self.method = method
        self._adjacency = _extract_pattern(graph) if method == "sampled" else None

    def estimate_seconds(self, dimension: int) -> float:
        """Estimate the single-thread time of one score."""
        seconds = estimate_seconds(self._n_nodes, dimension, self.method, self._options.memory)
        return seconds * len(self._targets.degrees.target_degrees)

    def estimate_bytes(self, dimension: int) -> float:
        """Estimate the peak memory of one score, excluding the vectors and cached distances."""
        sides = len(self._targets.degrees.target_degrees)
        table_bytes = 16 * self._targets.blocks.observed.nbytes
        return estimate_bytes(self._n_nodes, dimension, self.method, sides) + table_bytes

    def score(
        self,
        vectors: np.ndarray,
        threads: int = 1,
        *,
        cluster: DistributedBackend | None = None,
        progress: bool = False,
    ) -> Score:
        """Compute the divergence and the local score of one embedding.

        Parameters
        ----------
        vectors : numpy.ndarray
            One row per node, in the order of ``graph.nodes``.
        threads : int, default 1
            The number of local threads. It does not affect the result.
        cluster : DistributedBackend, optional
            Workers that sum the pairs instead of this process.
        progress : bool, default False
            Whether to show a progress bar on standard error.

        Returns
        -------
        Score
            Both scores and their diagnostics.

        Raises
        ------
        InputError
            If `vectors` has the wrong shape, or contains NaN or infinity.
        LimitError
            If the estimated memory or time exceeds its limit.
        """
        threads = validate_parameter("threads", threads, Count)
        self._validate_input(vectors, cluster.wait_for_threads() if cluster else threads)
        open_pass = functools.partial(self._open_pass, threads, cluster, progress)
        targets, sample = self._targets, self._sample
        points = center_points(vectors, targets.order)
        distances = sample.compute_distances(points)
        nonzero_distances = distances[distances > 0][::8]
        median_distance = float(np.median(nonzero_distances)) if len(nonzero_distances) else 0.0

        def score_points(points: np.ndarray, scale: float = 1.0) -> Score:
            outer_leaves = None if self._adjacency is None else _OUTER_LEAVES
            max_distance = compute_diameter(points, threads, outer_leaves)
            factor = scale / (max_distance or 1)
            embedding = ScoredEmbedding(
                targets, points, max_distance, median_distance * factor or 1.0, threads, open_pass
            )
            result = self._search(embedding)
            models = (point.fit.to_model() for point in result.curve)
            local = sample.compute_min_loss(models, distances * factor)
            return build_score(targets, result, local, self.method)

        if self._adjacency is not None and can_sample(len(points)):
            order = compute_spatial_order(points, targets.degrees.codes, threads)
            targets, sample = targets.permute(order), sample.permute(order)
            if scale := find_quantization_scale(points, median_distance):
                points = quantize_points(points, order, scale)
                with suppress(QuantizationError):
                    return score_points(points, scale)
                points = center_points(vectors, self._targets.order)
            points = take_rows(points, order)
        return score_points(points)

    def _search(self, embedding: ScoredEmbedding) -> SearchResult:
        if embedding.max_distance == 0:
            baseline = embedding.targets.baseline
            return SearchResult(baseline, [baseline], baseline.divergence)
        if self._adjacency is None:
            return embedding.score_exact()
        return embedding.score_sampled(self._adjacency, self._options.tolerance, self._options.seed)

    def _validate_input(self, vectors: np.ndarray, threads: int) -> None:
        validate_shape(vectors, self._n_rows)
        description = f"the {self.method} score of {self._n_nodes:,} nodes"
        check_memory(description, self.estimate_bytes(0))  # copies of the vectors can be on disk
        hours = self.estimate_seconds(vectors.shape[1]) / threads / 3600
        if self.method == "exact" and hours > MAX_EXACT_HOURS:
            raise LimitError(
                f"{description} would take about {hours:,.0f} hours, above the limit of "
                f'{MAX_EXACT_HOURS} hours; use method="sampled", or more threads or workers'
            )

    @contextmanager
    def _open_pass(
        self, threads: int, cluster: DistributedBackend | None, progress: bool, pairs: PairSet
    ) -> Iterator[PairPass]:
        with ExitStack() as stack:
            if cluster:
                runner = stack.enter_context(cluster.open_runner(pairs))
            else:
                memory = self._options.memory * 1e9
                if pairs.listed_pairs is not None:
                    memory *= _SAMPLED_CACHE_FRACTION
                if min(memory, 4 * pairs.pair_count) > 2**28:
                    memory = min(memory, get_available_memory() / 2)
                runner = ThreadRunner(pairs, threads, memory)
            if not progress:
                yield functools.partial(pairs.run_pass, runner=runner)
                return
            # The number of passes is unknown, so the bar shows the pair count and the current α.
            bar = stack.enter_context(
                create_progress_bar("scoring", None, " pairs", unit_scale=True)
            )

            def run_with_progress(batch: ModelBatch) -> Iterator[BandSums]:
                bar.set_postfix_str(f"α = {batch.alphas[-1]:.3g}", refresh=False)
                for band, sums in enumerate(runner(batch)):
                    bar.update(pairs.count_band_pairs(band))
                    yield sums

            yield functools.partial(pairs.run_pass, runner=run_with_progress)
