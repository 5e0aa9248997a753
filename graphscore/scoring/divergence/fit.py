"""The fit of the Geometric Chung-Lu model at one α, with one pass over the pairs per step.

The t that reproduce the degrees minimize a convex function of log t, whose gradient is the degree
error.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphscore.scoring.divergence.blocks import Blocks
from graphscore.scoring.divergence.lbfgs import History
from graphscore.scoring.divergence.pairs import Model, Sums
from graphscore.scoring.divergence.preconditioner import compute_preconditioned_step, map_pairs

MAX_PASSES = 150
_MAX_DEGREE_ERROR = 0.03
_HEAVY_PAIR_FRACTION = 0.02
_MAX_UNFITTED_NODE_PASSES = 20
_MAX_ONE_SIDED_PASSES = 10
_DAMPING = 0.8
"""An unpreconditioned step multiplies each t by (target / expected degree) to this power."""
_SHARED_DAMPING = 0.45
"""An error of one node needs a full step. One that its community shares is corrected from both
endpoints of most pairs, so the step is reduced by this fraction."""


@dataclass(frozen=True, eq=False)
class Degrees:
    """The targets of a fit: one row of weighted degrees, or rows of out-degrees and in-degrees."""

    target_degrees: np.ndarray
    codes: np.ndarray
    loops: bool
    """Whether K_ii is 1."""

    @cached_property
    def active_indices(self) -> np.ndarray:
        """The flat indices of the unknowns. A sink or a source has t = 0 in one row."""
        return np.flatnonzero(self.target_degrees)

    @cached_property
    def active_targets(self) -> np.ndarray:
        """The target degree of each unknown."""
        # Degrees below 1e-12 vanish in float32 sums, and are negligible in every block.
        return np.maximum(self.target_degrees.take(self.active_indices), 1e-12)

    @cached_property
    def unknown_indices(self) -> np.ndarray:
        """The index of the unknown for each flat index of `target_degrees`."""
        return np.cumsum(self.target_degrees > 0) - 1

    @cached_property
    def heavy_pair_thresholds(self) -> np.ndarray:
        """The expected weight above which a pair is heavy, for each node."""
        return np.where(
            self.target_degrees > 0,
            _HEAVY_PAIR_FRACTION * np.maximum(self.target_degrees, 1e-12),
            np.inf,
        )

    @cached_property
    def _active_codes(self) -> np.ndarray:
        return self.codes[self.active_indices % len(self.codes)].astype(np.intp)

    def average_by_community(self, values: np.ndarray) -> np.ndarray:
        """Replace each unknown's value by its community's mean, weighted by target degree."""
        codes, targets = self._active_codes, self.active_targets
        return (np.bincount(codes, values * targets) / np.bincount(codes, targets))[codes]

    def compute_chung_lu_start(self) -> np.ndarray:
        """Compute the unknowns of the Chung-Lu model with self-loops and no geometry."""
        return np.log2(self.active_targets / math.sqrt(self.target_degrees[0].sum()))

    def expand(self, unknowns: np.ndarray) -> np.ndarray:
        """Return `unknowns` in the shape of `target_degrees`, with −∞ where t = 0."""
        if len(unknowns) == self.target_degrees.size:
            return unknowns.reshape(self.target_degrees.shape)
        log_t = np.full(self.target_degrees.shape, -np.inf)
        log_t.put(self.active_indices, unknowns)
        return log_t


class Fit:
    """The state of an iterative fit.

    Sum the pairs for `to_model()`, pass the sums to `update`, and repeat until `error` is small.
    """

    def __init__(
        self,
        degrees: Degrees,
        alpha: float,
        start: np.ndarray,
        half: int = 0,
        stiff: bool = False,
        is_sampled: bool = False,
    ) -> None:
        self.degrees, self.alpha, self.half = degrees, alpha, half
        self.unknowns = start
        """The current estimate of log₂ t, one step after the last summed point."""
        self.stiff = stiff
        """Whether unpreconditioned steps converge slowly, so that passes also list heavy pairs."""
        self.is_sampled = is_sampled
        """Whether the pairs are a sample, whose noise makes node errors nearly independent."""
        self.error = math.inf
        """The mean relative degree error at the last summed point: the larger of the means by
        weight and by node."""
        self.has_unfitted_node = False
        """Whether a node of significant degree has a large error in t. The mean error does not show
        it, and it would double with each doubling of α until the fit could not converge."""
        self.passes = 0
        self._has_accurate_start = False
        self.clear_history()

    @property
    def is_one_sided(self) -> bool:
        """Whether to fit one-sided degrees, which are not the gradient of an objective.

        A stiff fit needs the objective, and one-sided out-degrees and in-degrees have no solution.
        """
        return self.is_sampled and not self.stiff and len(self.degrees.target_degrees) == 1

    @property
    def max_table_error(self) -> float:
        """The maximum degree error at which the divergence is evaluated."""
        return _MAX_DEGREE_ERROR * (3 if self.is_sampled and not self.stiff else 1)

    def make_stiff(self) -> None:
        """Continue as a stiff fit. The state of a one-sided fit is discarded, except for t."""
        if self.is_one_sided:
            self.error = math.inf
            self.clear_history()
        self.stiff = True

    def restart(self, alpha: float, start: np.ndarray, half: int = 0) -> Fit:
        """Return a new fit for other pairs, which is stiff if this one is."""
        fit = Fit(self.degrees, alpha, start, half, self.stiff, is_sampled=True)
        fit._has_accurate_start = True
        return fit

    def clear_history(self) -> None:
        """Free the L-BFGS history, which is large. The fit can resume without it."""
        self._errors: list[float] = []
        self._previous_point: np.ndarray | None = None
        self._history: History | None = None

    def to_model(self) -> Model:
        """Return the model to sum in the next pass."""
        # Extrapolated t are often far too large, and would make most near pairs heavy.
        has_thresholds = self.stiff and (self.passes or self._has_accurate_start)
        thresholds = self.degrees.heavy_pair_thresholds if has_thresholds else None
        log_t = self.degrees.expand(self.unknowns)
        return Model(self.alpha, log_t, self.half, thresholds, self.is_one_sided)

    def update(self, sums: Sums, blocks: Blocks) -> np.ndarray | None:
        """Take one step, and return the expected table unless the summed point is inaccurate."""
        self.passes += 1
        expected, table = sums.degrees.take(self.degrees.active_indices), sums.table
        targets = self.degrees.active_targets
        if self.degrees.loops:
            loop_weights = np.exp2(np.minimum(2 * self.unknowns, 60))
            loop_table = np.diag(np.bincount(self.degrees.codes, loop_weights))
            expected, table = expected + loop_weights, table + loop_table
        # Scaling all t by one factor needs no pass, so the total weight is always corrected.
        scale = targets.sum() / expected.sum()
        point = self.unknowns + math.log2(scale) / 2
        # The objective is then −Σ w log t. If it increased, backtrack.
        previous = self._previous_point
        if (
            previous is not None
            and not self.is_one_sided
            and np.einsum("i,i", point - previous, targets) < -1e-6 * targets.sum()
        ):
            self.unknowns = previous + 0.4 * (self.unknowns - previous)
            self._errors, self.stiff = [], True
            return None
        self._update_unknowns(point, expected * scale, sums, scale)
        if self.is_one_sided and self.passes >= _MAX_ONE_SIDED_PASSES:
            self.make_stiff()
        if self.error > self.max_table_error:
            return None
        balanced = blocks.balance_margins(table * scale)
        if self.degrees.loops:
            # A self-loop counts as one endpoint in a degree, but as a whole edge in its block.
            balanced += loop_table * (balanced.diagonal() / table.diagonal())
        return balanced

    def _update_unknowns(
        self, point: np.ndarray, expected: np.ndarray, sums: Sums, scale: float
    ) -> None:
        targets = self.degrees.active_targets
        absolute_errors = np.abs(expected - targets)
        self.error = max(
            absolute_errors.sum() / targets.sum(),
            np.minimum(absolute_errors / targets, 1).mean(),
        )
        residual = np.log2(np.maximum(expected / targets, 1e-60))
        if self.error > 1.5 or scale < 0.1:
            # A few pairs have most of the weight. The square-root step cannot overshoot.
            self.unknowns, self._errors, self._previous_point = point - residual / 2, [], None
            return
        if not self.stiff and len(self._errors) >= 2 and self.error > self._errors[-1] / 2:
            self._errors = []
            self.make_stiff()
        self._history = history = self._history or History(len(point))
        history.record(point, residual, len(self._errors))
        self._previous_point = point if math.isfinite(self.error) else None
        # If the L-BFGS step is not a descent direction, repeat it without the history.
        for n_steps in len(self._errors), 0:
            remaining_residual = history.apply_first_loop(targets, n_steps)
            if self.stiff and (self.passes > 1 or self._has_accurate_start):
                heavy_pairs = sums.heavy_pairs
                if len(targets) < self.degrees.target_degrees.size:
                    heavy_pairs = map_pairs(heavy_pairs, self.degrees.unknown_indices)
                heavy_weights = sums.heavy_weights * np.float32(scale)
                tolerance = min(self.error, 1) / 10
                initial_step = compute_preconditioned_step(
                    heavy_pairs, heavy_weights, expected, remaining_residual, tolerance
                )
            elif self.is_sampled:
                shared_residual = self.degrees.average_by_community(remaining_residual)
                initial_step = _SHARED_DAMPING * shared_residual - remaining_residual
            else:
                initial_step = -_DAMPING * remaining_residual
            self.unknowns = history.apply_second_loop(initial_step, targets, n_steps)
            if n_steps == 0 or np.einsum("i,i", self.unknowns - point, expected - targets) < 0:
                break
        is_unfitted = (np.abs(initial_step) > 3) & (absolute_errors > 1e-4 * targets.sum())
        self.has_unfitted_node = (
            self.stiff and self.passes < _MAX_UNFITTED_NODE_PASSES and bool(is_unfitted.any())
        )
        self._errors = [*self._errors[:n_steps], self.error] if math.isfinite(self.error) else []
