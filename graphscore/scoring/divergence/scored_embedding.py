"""The exact and the sampled divergence of one embedding: the same α search on different pairs."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphscore.errors import FitError
from graphscore.limits import get_available_memory
from graphscore.logging_utils import logger
from graphscore.scoring.divergence.alpha_search import AlphaSearch
from graphscore.scoring.divergence.curve import CurvePoint, Fitter
from graphscore.scoring.divergence.graph_targets import GraphTargets
from graphscore.scoring.divergence.nearest_neighbors import find_nearest_pairs
from graphscore.scoring.divergence.pairs import Model, PairPass, PairSet, list_all_partners
from graphscore.scoring.divergence.quantization import check_quantization
from graphscore.scoring.divergence.refinement import (
    FitLine,
    find_plateau,
    has_sharp_minimum,
    locate_minimum,
)
from graphscore.scoring.divergence.sampling import PairSampler, reduce_noise
from graphscore.scoring.divergence.uncertainty import (
    estimate_missed_fraction,
    estimate_sampling_error,
)

INITIAL_SAMPLE_SIZE = 1024
_SMALL_DIVERGENCE = 2e-3
"""The tolerance is relative to at least this divergence, so 5% allows an error of 1e-4."""
_MAX_SAMPLE_SIZE = 65_536
_BYTES_PER_DRAW = 0.3
"""Per node; it is below 1 because the nodes of a leaf share their partners."""
_MISSED_WEIGHT_SENSITIVITY = 1.5
"""The largest observed relative error of the divergence per unit of missed weight fraction."""
_EXACT_PRECISION, _SAMPLED_PRECISION = 2e-4, 5e-3
_PILOT_DRAWS, _PILOT_PRECISION = 192, 0.1
"""The pilot sample only locates the minimum."""
_LARGE_NODE_COUNT, _LARGE_GRAPH_BIAS = 300_000, 1e-3
"""Above this node count, the initial size can have this bias. If less is allowed, half as many
draws again cost much less than a second sample."""
_MODEL_FRACTION = 0.8125
"""The fraction of a sample that is drawn under the model of the previous one."""
_PLATEAU_FRACTION = 0.3
"""The fraction of the tolerance that the height of a plateau may take."""
_SHARED_PASS_NODES = 25_000
"""From this node count, distances are usually recomputed, so several α share a pass."""


def can_sample(n_nodes: int, size: int | None = None) -> bool:
    """Return whether the first sample, or a later one of `size`, costs less than all pairs."""
    return (2 * INITIAL_SAMPLE_SIZE if size is None else 4 * size) < n_nodes


def count_draws(n_nodes: int, size: int = INITIAL_SAMPLE_SIZE) -> int:
    """Return the maximum number of partners to draw per leaf."""
    return size + size // 2 * (n_nodes > _LARGE_NODE_COUNT)


def estimate_sample_bytes(n_nodes: int, size: int = INITIAL_SAMPLE_SIZE) -> float:
    """Estimate the memory of a pair sample."""
    return _BYTES_PER_DRAW * n_nodes * count_draws(n_nodes, size)


class SearchResult(NamedTuple):
    """The best point, all evaluated points, and the bias-corrected divergence with its error."""

    best: CurvePoint
    curve: list[CurvePoint]
    divergence: float
    error: float = 0.0
    is_refined: bool = False
    """Whether `best` is the minimum of a `FitLine`."""
    plateau_height: float | None = None
    """If `best` is the first point of a plateau, the range of the divergence on it."""

    @property
    def is_sharp(self) -> bool:
        """Whether the curve has a sharp minimum at `best`."""
        return self.is_refined or has_sharp_minimum(self.curve, self.best)

    @property
    def has_stiff_flat_minimum(self) -> bool:
        """Whether nearly all weight is on nearest neighbors, which a sample must then list."""
        return self.best.fit.stiff and not self.is_sharp


@dataclass(frozen=True, eq=False)
class ScoredEmbedding:
    """One centered embedding, with the graph's targets and the backend that sums its pairs."""

    targets: GraphTargets
    points: np.ndarray
    max_distance: float
    median_distance: float
    """The median distance, divided by `max_distance`."""
    threads: int
    open_pass: Callable[[PairSet], AbstractContextManager[PairPass]]

    def score_exact(self) -> SearchResult:
        """Minimize the divergence on all pairs."""
        codes = self.targets.degrees.codes
        pairs = PairSet(self.points, self.max_distance, codes, list_all_partners(len(codes)))
        with self.open_pass(pairs) as run_pass:
            search = self._create_search(
                self._create_fitter(run_pass), _EXACT_PRECISION, is_sampled=False
            )
            best = search.run(self.median_distance)
        check_quantization(self.points, best.alpha)
        return SearchResult(best, search.points, best.divergence)

    def score_sampled(
        self, adjacency: sparse.csr_array, tolerance: float, seed: int
    ) -> SearchResult:
        """Minimize the divergence on samples of increasing size, until `tolerance` is met.

        The points are in the order of `compute_spatial_order`, and `adjacency` in the graph's.
        """
        n_nodes, size, result = len(self.points), INITIAL_SAMPLE_SIZE, None
        sampler, rng = None, np.random.default_rng([seed, 2])
        while can_sample(n_nodes, None if result is None else size):
            if result is None:
                sampler = self._create_sampler(adjacency, size, size + size // 4)
                result = self._search_pilot_sample(sampler, tolerance, rng)
                sampler = None if result.has_stiff_flat_minimum else sampler
            sampler = sampler or self._create_sampler(adjacency, size, 4 * size)
            is_strict = _compute_allowed_error(result.divergence, tolerance) < _LARGE_GRAPH_BIAS
            draw_count = count_draws(n_nodes, size) if is_strict else size
            result = self._score_sample(sampler, draw_count, tolerance, result, rng)
            check_quantization(self.points, result.best.alpha)
            missed_fraction = estimate_missed_fraction(
                result.best.fit, self.points, self.max_distance, rng, self.threads
            )
            missed_error = _MISSED_WEIGHT_SENSITIVITY * missed_fraction * result.divergence
            result = result._replace(error=result.error + missed_error)
            error_ratio = result.error / _compute_allowed_error(result.divergence, tolerance)
            if error_ratio <= 1:
                return self._limit_to_baseline(result)
            size *= 2 if error_ratio < 2.2 else 4
            if missed_error > result.error / 10:
                sampler = None  # search for more nearest neighbors
            # The factor covers the nearest pairs, which grow with the sample, and the fits.
            required_bytes = 4 * estimate_sample_bytes(n_nodes, size)
            if size > _MAX_SAMPLE_SIZE or required_bytes > get_available_memory():
                return _report_unmet_tolerance(self._limit_to_baseline(result), tolerance)
        del sampler
        return self.score_exact()

    def _limit_to_baseline(self, result: SearchResult) -> SearchResult:
        baseline = self.targets.baseline
        if self.targets.alpha_step is None and result.divergence > baseline.divergence:
            return result._replace(best=baseline, divergence=baseline.divergence)
        return result

    def _search_pilot_sample(
        self, sampler: PairSampler, tolerance: float, rng: np.random.Generator
    ) -> SearchResult:
        with self.open_pass(sampler.draw(_PILOT_DRAWS, rng)) as run_pass:
            search = self._create_search(self._create_fitter(run_pass), _PILOT_PRECISION)
            best = search.run(self.median_distance)
            check_quantization(self.points, best.alpha)
            max_height = _compute_allowed_error(best.divergence, _PLATEAU_FRACTION * tolerance)
            plateau = find_plateau(search.points, best, max_height)
            best, height = plateau if plateau and not self.targets.alpha_step else (best, None)
            reduce_noise([point.fit for point in search.points if point.alpha > 0], run_pass)
        return SearchResult(best, search.points, best.divergence, plateau_height=height)

    def _score_sample(
        self,
        sampler: PairSampler,
        size: int,
        tolerance: float,
        previous: SearchResult,
        rng: np.random.Generator,
    ) -> SearchResult:
        """Score a sample of `size` draws, which `previous`, the result of a smaller one, guides."""
        best, model, model_size = previous.best, None, 0
        if not previous.has_stiff_flat_minimum:
            model = Model(best.alpha, best.fit.to_model().log_t)
            model_size = round(_MODEL_FRACTION * size / 2) * 2
        pairs = sampler.draw(size - model_size, rng, model, model_size)
        with self.open_pass(pairs) as run_pass:
            fitter = self._create_fitter(run_pass)
            result = self._refit_plateau(previous, fitter, tolerance)
            if result is None and previous.is_sharp and not self.targets.alpha_step:
                result = self._refine_minimum(previous, fitter, tolerance)
            return result or self._repeat_search(previous, fitter, tolerance)

    def _create_sampler(
        self, adjacency: sparse.csr_array, size: int, candidate_count: int
    ) -> PairSampler:
        points, degrees = self.points, self.targets.degrees
        adjacency = _select_nodes(adjacency, self.targets.order)
        nearest_pairs = find_nearest_pairs(
            points, degrees.codes, adjacency, size // 64, candidate_count, self.threads
        )
        nearest_pairs += adjacency
        del adjacency
        nearest_pairs += nearest_pairs.T
        node_degrees = degrees.target_degrees.sum(axis=0)
        return PairSampler(
            points, self.max_distance, degrees.codes, node_degrees, nearest_pairs, self.threads
        )

    def _refit_plateau(
        self, previous: SearchResult, fitter: Fitter, tolerance: float
    ) -> SearchResult | None:
        """Fit only the first α of a plateau, which samples best; return None if that fails."""
        if (height := previous.plateau_height) is None:
            return None
        fit = previous.best.fit
        best = CurvePoint(fit.restart(fit.alpha, fit.unknowns), _get_precision(tolerance))
        # A small sample is too low at large α, which can imitate a plateau.
        max_change = _compute_allowed_error(previous.divergence, _PLATEAU_FRACTION * tolerance)
        if not fitter.converge([best]) or abs(best.divergence - previous.divergence) > max_change:
            return None
        result = self._estimate_error(best, fitter, (1 - _PLATEAU_FRACTION) * tolerance)
        return result._replace(
            curve=[best if point is previous.best else point for point in previous.curve],
            divergence=max(result.divergence - height / 2, 0.0),
            error=result.error + height,
            plateau_height=height,
        )

    def _refine_minimum(
        self, previous: SearchResult, fitter: Fitter, tolerance: float
    ) -> SearchResult | None:
        """Refine the minimum of `previous` on other pairs; return None if that fails."""
        precision = _get_precision(tolerance)
        located = locate_minimum(previous.best, previous.curve, fitter, precision)
        if located is None:
            return None
        line, best = located
        result = self._estimate_error(best, fitter, tolerance, line)
        if not line.is_accurate_at(result.best.alpha):
            return None
        # Near the minimum, the smaller sample's bias would be visible in the curve.
        curve = [point for point in previous.curve if abs(point.alpha / line.center - 1) > 0.2]
        curve += [*line.points, result.best]
        return result._replace(curve=sorted(curve, key=lambda point: point.alpha), is_refined=True)

    def _repeat_search(
        self, previous: SearchResult, fitter: Fitter, tolerance: float
    ) -> SearchResult:
        """Search on other pairs. Only the points far below the previous minimum are reused."""
        baseline, precision = self.targets.baseline, _get_precision(tolerance)
        # The t of a stiff fit depend on which near pairs were drawn, and are a poor start.
        points = [point for point in previous.curve if not point.fit.stiff]
        reused_points = [point for point in points if 0 < point.alpha < previous.best.alpha / 2]
        search = self._create_search(fitter, precision)
        best = search.run(self.median_distance, reused_points, [point.fit for point in points])
        is_baseline_lowest = best is baseline
        if is_baseline_lowest and len(search.points) > 1:
            # The exact baseline may be lower only because the sampled points are biased.
            best = min(search.points[1:], key=lambda point: point.divergence)
        is_fitted = best not in reused_points and best.table is not None and best.converged
        if best is not baseline and not is_fitted:
            best = CurvePoint(best.fit.restart(best.alpha, best.fit.unknowns), precision)
            best = best if fitter.converge([best]) else baseline
        if best is baseline:
            error = precision * best.divergence if is_baseline_lowest else math.inf
            return SearchResult(best, search.points, best.divergence, error)
        return self._estimate_error(best, fitter, tolerance)._replace(curve=search.points)

    def _estimate_error(
        self, best: CurvePoint, fitter: Fitter, tolerance: float, line: FitLine | None = None
    ) -> SearchResult:
        max_error = _compute_allowed_error(best.divergence, tolerance - 2 * best.precision)
        best, bias, error = estimate_sampling_error(best, fitter, max_error, line)
        divergence = max(best.divergence - bias, 0.0)
        error += _compute_allowed_error(divergence, best.precision)
        return SearchResult(best, [], divergence, error)

    def _create_fitter(self, run_pass: PairPass) -> Fitter:
        is_large = len(self.points) >= _SHARED_PASS_NODES
        return Fitter(run_pass, self.targets.blocks, self.threads if is_large else 1)

    def _create_search(
        self, fitter: Fitter, precision: float, is_sampled: bool = True
    ) -> AlphaSearch:
        baseline, step = self.targets.baseline, self.targets.alpha_step
        alphas_per_pass = 2 if len(self.points) >= _SHARED_PASS_NODES else 1
        return AlphaSearch(baseline, fitter, step, alphas_per_pass, precision, is_sampled)


def _select_nodes(adjacency: sparse.csr_array, nodes: np.ndarray) -> sparse.csr_array:
    """Return `adjacency[nodes][:, nodes]`, given that the other nodes have no edges."""
    indices = np.zeros(adjacency.shape[0], adjacency.indices.dtype)
    indices[nodes] = np.arange(len(nodes))
    arrays = adjacency.data, indices[adjacency.indices], adjacency.indptr
    selected = sparse.csr_array(arrays, (len(indices), len(nodes)))[nodes]
    selected.sort_indices()
    return selected


def _get_precision(tolerance: float) -> float:
    return min(_SAMPLED_PRECISION, tolerance / 10)


def _compute_allowed_error(divergence: float, tolerance: float) -> float:
    return tolerance * max(divergence, _SMALL_DIVERGENCE)


def _report_unmet_tolerance(result: SearchResult, tolerance: float) -> SearchResult:
    if math.isinf(result.error):
        raise FitError('the fit did not converge on a sample of pairs; use method="exact"')
    logger.warning(
        f"the largest sample within the size and memory limits has error={result.error:.2g}, "
        f"above the tolerance of {tolerance:g} times the divergence"
    )
    return result
