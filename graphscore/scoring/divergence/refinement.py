"""The refinement of a sharp minimum, located on a small sample, on a larger sample.

The logarithms of the expected table and of t are nearly linear in α over a few percent. Two fits
that share their passes therefore give the divergence at every α near them.
"""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from graphscore.scoring.divergence.alpha_search import interpolate_start
from graphscore.scoring.divergence.blocks import Blocks
from graphscore.scoring.divergence.curve import CurvePoint, Fitter
from graphscore.scoring.divergence.fit import Fit

_HALF_GAP = 0.04
"""The two fits are at α · (1 ± this value)."""
_MAX_OFFSET = 0.1
"""The largest relative distance from their center at which the line is accurate."""
_MAX_MOVE = 0.4
_MAX_MOVES = 4
_MAX_PASSES_PER_MOVE = 12
_PARABOLA_STEP = 0.01


def has_sharp_minimum(curve: Sequence[CurvePoint], best: CurvePoint) -> bool:
    """Return whether the weight inside communities crosses the observed weight near `best`."""
    near_points = [point for point in curve if best.alpha / 2 <= point.alpha <= best.alpha * 2]
    return any(
        left.log_odds_ratio < 0 < right.log_odds_ratio
        for left, right in itertools.pairwise(near_points)
    )


def find_plateau(
    curve: Sequence[CurvePoint], best: CurvePoint, max_height: float
) -> tuple[CurvePoint, float] | None:
    """Return the first point and the height of a plateau around `best`, if there is one.

    On a plateau, the divergence is within `max_height` of the minimum over two doublings of α.
    """

    def is_low(point: CurvePoint) -> bool:
        return point.alpha > 0 and point.divergence - best.divergence <= max_height

    for _, group in itertools.groupby(curve, is_low):
        points = list(group)
        if is_low(best) and best in points and points[-1].alpha >= 4 * points[0].alpha:
            return points[0], max(point.divergence for point in points) - best.divergence
    return None


class FitLine:
    """Two fits on either side of `center`, and the model at other α by interpolation."""

    def __init__(
        self, center: float, create_fit: Callable[[float], Fit], blocks: Blocks, precision: float
    ) -> None:
        self.center, self._blocks = center, blocks
        self.points = [
            CurvePoint(create_fit(center * (1 + offset)), precision)
            for offset in (-_HALF_GAP, _HALF_GAP)
        ]

    @property
    def has_tables(self) -> bool:
        """Whether both fits are accurate enough to interpolate."""
        low, high = self.points
        is_comparable = low.fit.is_one_sided == high.fit.is_one_sided
        return is_comparable and math.isfinite(low.error_bound + high.error_bound)

    def is_accurate_at(self, alpha: float) -> bool:
        """Return whether `alpha` is near enough to `center`."""
        return abs(alpha / self.center - 1) <= _MAX_OFFSET

    def interpolate_fit(self, alpha: float) -> Fit:
        """Return a fit that starts from the interpolated t."""
        low, high = (point.fit for point in self.points)
        fraction = (alpha - low.alpha) / (high.alpha - low.alpha)
        return high.restart(alpha, low.unknowns + fraction * (high.unknowns - low.unknowns))

    def find_minimum(self, point: CurvePoint | None = None) -> CurvePoint:
        """Minimize the divergence on the line, or on the parallel line through `point`."""
        low, high = self.points
        point = point or low
        table, origin = point.table, point.alpha
        assert table is not None
        assert low.table is not None
        assert high.table is not None
        slopes = np.log((high.table + 1e-30) / (low.table + 1e-30)) / (high.alpha - low.alpha)

        def compute_table(alpha: float) -> np.ndarray:
            factors = np.exp(np.clip(slopes * (alpha - origin), -10, 10))
            return self._blocks.balance_margins(table * factors)

        alpha, step = self.center if point is low else origin, _PARABOLA_STEP * self.center
        min_alpha, max_alpha = self.center * (1 - _MAX_MOVE), self.center * (1 + _MAX_MOVE)
        for _ in range(4):
            left, middle, right = (
                self._blocks.compute_divergence(compute_table(alpha + offset))
                for offset in (-step, 0, step)
            )
            move = step * (left - right) / 2 / max(left + right - 2 * middle, 1e-30)
            alpha = min(max(alpha + move, min_alpha), max_alpha)
            if abs(move) < 2 * step:
                break
        minimum = CurvePoint(self.interpolate_fit(alpha), point.precision)
        minimum.set_table(compute_table(alpha), self._blocks)
        return minimum


def locate_minimum(
    best: CurvePoint, curve: list[CurvePoint], fitter: Fitter, precision: float
) -> tuple[FitLine, CurvePoint] | None:
    """Move a line from `best` until it is near the minimum; return None if that fails.

    `curve` has the fits of a search on other pairs. The returned fits have not converged.
    """
    blocks = fitter.blocks
    line = FitLine(
        best.alpha,
        lambda alpha: best.fit.restart(alpha, interpolate_start(alpha, curve)),
        blocks,
        precision,
    )
    for _ in range(_MAX_MOVES):
        for _ in range(_MAX_PASSES_PER_MOVE):
            fitter.advance(line.points)
            if line.has_tables:
                break
            if any(point.fit.stiff for point in line.points):
                for point in line.points:
                    point.fit.make_stiff()
        else:
            return None
        minimum = line.find_minimum()
        if line.is_accurate_at(minimum.alpha):
            for point in line.points:
                point.fit.clear_history()
            return line, minimum
        line = FitLine(minimum.alpha, line.interpolate_fit, blocks, precision)
    return None
