"""Points of the curve of the divergence over α, and the passes that fit them."""

import math
from dataclasses import dataclass

import numpy as np

from graphscore.kernels.threads import map_blocks
from graphscore.limits import get_available_memory
from graphscore.scoring.divergence.blocks import Blocks
from graphscore.scoring.divergence.fit import MAX_PASSES, Fit
from graphscore.scoring.divergence.pairs import PairPass, Sums
from graphscore.scoring.divergence.preconditioner import estimate_step_bytes

_MAX_RELAXED_PRECISION = 2e-3
_SENSITIVITY = 0.2
"""Empirically, a degree error e changes a divergence G by less than this factor times e·√G."""


@dataclass(eq=False)
class CurvePoint:
    """The fit at one α, and its current divergence."""

    fit: Fit
    precision: float
    """The relative error allowed in a converged divergence, for the fit and separately for α."""
    divergence: float = math.inf
    log_odds_ratio: float = math.nan
    table: np.ndarray | None = None
    _table_error: float = math.inf
    _extrapolated_error: float = math.inf

    @property
    def alpha(self) -> float:
        """The α of the fit."""
        return self.fit.alpha

    def set_table(self, table: np.ndarray, blocks: Blocks) -> None:
        """Record the expected table, and the values that follow from it."""
        previous_divergence, previous_error = self.divergence, self._table_error
        self.table, self.divergence = table, blocks.compute_divergence(table)
        self._table_error, self._extrapolated_error = self.fit.error, math.inf
        # Independent errors of the nodes mostly cancel in the table, so the general bound is loose.
        # If they decrease geometrically, the last change bounds the remaining ones.
        is_contracting = self.fit.error < previous_error / 3 < math.inf
        if self.fit.is_sampled and not self.fit.stiff and is_contracting:
            ratio = self.fit.error / previous_error
            self._extrapolated_error = 2 * ratio * abs(self.divergence - previous_divergence)
        self.log_odds_ratio = blocks.compute_log_odds_ratio(table)

    @property
    def error_bound(self) -> float:
        """The bound on the divergence's error that follows from the degree error."""
        # The residual of a stiff fit doubles in the start of the next α, so its limit is lower.
        if self.fit.has_unfitted_node or self.fit.error > self.fit.max_table_error / (
            3 if self.fit.stiff else 1
        ):
            return math.inf
        bound = _SENSITIVITY * self.fit.error * (math.sqrt(self.divergence) + self.fit.error)
        return min(bound, max(self._extrapolated_error, bound / 8))

    @property
    def converged(self) -> bool:
        """Whether the divergence is within `precision`."""
        # The precision is relaxed for slow fits, whose last digits take many passes.
        relaxed_precision = max(
            self.precision,
            min(self.precision * (self.fit.passes / 10) ** 2, _MAX_RELAXED_PRECISION),
        )
        max_error = self.precision * (2 if self.fit.is_sampled else 1)
        degrees_match = self.fit.error < max(_MAX_RELAXED_PRECISION, max_error)
        max_bound = relaxed_precision * self.divergence + 1e-9
        return degrees_match and self.error_bound <= max_bound < math.inf


@dataclass(frozen=True)
class Fitter:
    """Fits points to one set of pairs. `threads` update their fits, without affecting them."""

    run_pass: PairPass
    blocks: Blocks
    threads: int = 1

    def advance(self, points: list[CurvePoint]) -> None:
        """Run one pass over the pairs, and update each point's fit by one step."""

        def update_point(item: tuple[CurvePoint, Sums]) -> None:
            point, sums = item
            if (table := point.fit.update(sums, self.blocks)) is not None:
                point.set_table(table, self.blocks)

        results = self.run_pass([point.fit.to_model() for point in points])
        if (threads := min(self.threads, len(points))) > 1:
            step_bytes = max(
                estimate_step_bytes(sums.degrees.size, len(sums.heavy_weights)) for sums in results
            )
            threads = max(1, min(threads, get_available_memory() // step_bytes))
        map_blocks(update_point, zip(points, results, strict=True), threads)

    def converge(self, points: list[CurvePoint], max_passes: int = MAX_PASSES) -> bool:
        """Run up to `max_passes` passes, and return whether all points converged."""
        for _ in range(max_passes):
            if not (pending := [point for point in points if not point.converged]):
                break
            self.advance(pending)
        for point in points:
            point.fit.clear_history()
        return all(point.converged for point in points)
