"""The search over α: bracket the minimum on a geometric sequence, then refine each local minimum.

Passes over the pairs dominate the cost. Each fit therefore starts from the t of the neighboring α,
and runs only until its divergence can be ordered relative to theirs.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from graphscore.errors import FitError
from graphscore.logging_utils import logger
from graphscore.scoring.divergence.curve import CurvePoint, Fitter
from graphscore.scoring.divergence.fit import MAX_PASSES, Fit

GRID_END = 10.0
MAX_ALPHA = 2.0**22
_PLATEAU_TOLERANCE = 1e-3
_CUBIC_TOLERANCE = 1e-3
_MAX_ROUNDS, _MAX_MINIMA = 30, 3
_STIFF_ALPHA = 64


class AlphaSearch:
    """A minimization of the divergence over α.

    `baseline` is the converged fit at α = 0. `step` restricts α to its multiples, up to `GRID_END`.
    `alphas_per_pass` above 1 saves time when each pass recomputes the distances.
    """

    def __init__(
        self,
        baseline: CurvePoint,
        fitter: Fitter,
        step: float | None,
        alphas_per_pass: int,
        precision: float,
        is_sampled: bool = False,
    ) -> None:
        self._is_sampled = is_sampled
        self._baseline, self._fitter, self._precision = baseline, fitter, precision
        self._step, self._alphas_per_pass = step, alphas_per_pass
        self.points = [] if step else [baseline]
        self._bracket_points: list[CurvePoint] = []
        self._previous_fits: dict[float, Fit] = {}
        self._min_failed_alpha = math.inf
        """The lowest α at which the fit did not converge."""

    def run(
        self,
        median_distance: float,
        previous_points: Sequence[CurvePoint] = (),
        previous_fits: Sequence[Fit] = (),
    ) -> CurvePoint:
        """Return the point with the lowest divergence.

        `median_distance` is relative to the maximum distance. Bracketing continues from
        `previous_points`, the low-α points of a search on other pairs, which are refitted to these
        pairs only if they can affect the result. A fit at the α of one of `previous_fits` starts
        from its t.
        """
        self._previous_fits = {fit.alpha: fit for fit in previous_fits}
        self.points += previous_points
        self._bracket_points += previous_points
        max_previous_alpha = max((point.alpha for point in previous_points), default=0)
        bracket_alphas = (
            alpha
            for alpha in self._generate_bracket_alphas(median_distance)
            if alpha > max_previous_alpha
        )
        while not self._is_bracketed(median_distance) and (alpha := next(bracket_alphas, None)):
            # Larger α are added singly: each may be unnecessary, and needs an accurate start from
            # the previous fit.
            extra_count = self._alphas_per_pass - 1 if alpha < GRID_END else 0
            alphas = [alpha, *itertools.islice(bracket_alphas, extra_count)]
            self._add_points(alphas)
            self._bracket_points += self.points[-len(alphas) :]
            if self._has_new_sign_change():
                # A minimum below this α may complete the bracket, which avoids the next doubling.
                alphas = _interpolate_zero_crossing(self.points[-1], self.points[-2])
                self._add_points(alphas[: self._alphas_per_pass])
        for _ in range(_MAX_ROUNDS):
            if not (alphas := self._propose_alphas()):
                self._fit_pending(converge_best=True)
                if not (alphas := self._propose_alphas()):
                    break
            self._add_points(alphas)
        self._fit_pending(converge_best=True)
        if not self.points:
            raise FitError(
                f"the fit did not reproduce the degrees in {MAX_PASSES} passes at any α of the grid"
            )
        best = self._get_best()
        if best is self.points[-1] and self._min_failed_alpha < math.inf:
            logger.warning(
                f"the model could not be fitted at α = {self._min_failed_alpha:.3g}, where the "
                "divergence was still decreasing, so the score may be too high"
            )
        return best

    def _generate_bracket_alphas(self, median_distance: float) -> Iterator[float]:
        if self._step or not self._is_sampled:
            yield self._step or 0.25
        # Each fit costs a sample several passes, and a minimum below the first α is still found.
        alpha = 2.0 if self._is_sampled and not self._step else 1.0
        while alpha < (GRID_END if self._step else MAX_ALPHA):
            yield alpha
            # The divergence is nearly constant while α · median_distance is small, unless outliers
            # make the fit stiff.
            is_small_alpha = not self._step and alpha * median_distance < 0.1
            alpha *= 4 if is_small_alpha and not self.points[-1].fit.stiff else 2
        yield GRID_END if self._step else MAX_ALPHA

    def _is_bracketed(self, median_distance: float) -> bool:
        """Return whether the curve has clearly increased, or has been flat for two doublings."""
        if self._min_failed_alpha < math.inf:
            return True
        min_alpha = max(GRID_END, 4 / median_distance)
        if self._step or len(self._bracket_points) < 3 or self.points[-1].alpha < min_alpha:
            return False
        first, second, third = (point.divergence for point in self._bracket_points[-3:])
        flat_ratio = 1 - _PLATEAU_TOLERANCE
        if third > 1.25 * self._get_best().divergence:
            return third >= self.points[-2].divergence * flat_ratio
        return second >= first * flat_ratio and third >= second * flat_ratio

    def _has_new_sign_change(self) -> bool:
        candidates = self.points[-2:] if self._is_sampled else self.points[-1:]
        if self._step or len(self.points) < 3 or self._get_best() not in candidates:
            return False
        return self.points[-2].log_odds_ratio < 0 < self.points[-1].log_odds_ratio

    def _get_best(self) -> CurvePoint:
        return min(self.points, key=lambda point: point.divergence)

    def _add_points(self, alphas: list[float]) -> None:
        new_points = []
        for alpha in alphas:
            # A sampled fit loses more passes by becoming stiff late than by starting stiff.
            max_alpha = alpha * (2 if self._is_sampled else 1)
            stiff = alpha >= _STIFF_ALPHA or any(
                point.fit.stiff for point in self.points if 0 < point.alpha < max_alpha
            )
            if previous_fit := self._previous_fits.pop(alpha, None):
                fit = previous_fit.restart(alpha, previous_fit.unknowns)
            else:
                start = interpolate_start(alpha, [self._baseline, *self.points])
                fit = Fit(self._baseline.fit.degrees, alpha, start, 0, stiff, self._is_sampled)
            new_points.append(CurvePoint(fit, self._precision))
        self.points = sorted(self.points + new_points, key=lambda point: point.alpha)
        self._fit_pending(converge_best=False)

    def _fit_pending(self, converge_best: bool) -> None:
        """Fit until the points' order is certain and, if `converge_best`, the best converges."""
        while self.points:
            best = self._get_best()
            pending = [
                point
                for index, point in enumerate(self.points)
                if not point.converged
                and ((converge_best and point is best) or self._is_order_uncertain(index))
            ]
            if converge_best and best.table is None and best not in pending:
                pending.append(best)
            for point in self.points:
                if point not in pending and point is not self._baseline:
                    point.fit.clear_history()
                    point.table = point.table if point is best else None
            if not pending:
                return
            if failed := [point.alpha for point in pending if point.fit.passes >= MAX_PASSES]:
                self._min_failed_alpha = limit = min(failed)
                self.points = [point for point in self.points if point.alpha < limit]
            else:
                self._fitter.advance(pending[:4])

    def _is_order_uncertain(self, index: int) -> bool:
        point = self.points[index]
        if point.error_bound == math.inf:
            return True
        competitors = {self._get_best(), *self.points[max(index - 1, 0) : index + 2]} - {point}
        gaps = (abs(point.divergence - other.divergence) for other in competitors)
        return any(3 * point.error_bound > gap for gap in gaps)

    def _propose_alphas(self) -> list[float]:
        """Return new α near each local minimum that could be below the best point."""
        proposals: list[tuple[float, list[float]]] = []
        for index, point in enumerate(self.points):
            values = [other.divergence for other in self.points[max(index - 1, 0) : index + 2]]
            lower_bound = point.divergence - (max(values) - point.divergence)
            threshold = self._get_best().divergence * (1 - self._precision)
            if point.divergence == min(values) and lower_bound < threshold:
                proposals.append((point.divergence, self._refine_minimum(index)))
        # On a plateau, the fits' errors create local minima, which would multiply in every round.
        alphas = [alpha for _, near in sorted(proposals)[:_MAX_MINIMA] for alpha in near]
        evaluated = {point.alpha for point in self.points}
        return sorted({alpha for alpha in alphas if alpha < self._min_failed_alpha} - evaluated)

    def _refine_minimum(self, index: int) -> list[float]:
        """Return the next α to evaluate near a point that is lower than both neighbors."""
        point, step = self.points[index], self._step
        if index == len(self.points) - 1:
            return [point.alpha - step] if step and point.alpha > step else []
        left, right = self.points[max(index - 1, 0)], self.points[index + 1]
        if index == 0:
            return [2 * step] if step else [right.alpha / 4] if right.alpha > 0.02 else []
        other = left if point.log_odds_ratio > 0 else right
        is_unrefined = all(_compute_relative_gap(end, point) > 0.4 for end in (left, right))
        if is_unrefined and not step and point.log_odds_ratio * other.log_odds_ratio < 0:
            return _interpolate_zero_crossing(point, other)[: self._alphas_per_pass]
        # The nearest points approximate a sharp minimum better than the two enclosing points.
        window = self.points[max(index - 2, 0) : index + 3]
        nearest = sorted(window, key=lambda neighbor: _compute_relative_gap(neighbor, point))
        alpha, improvement = _find_parabola_minimum(point, *nearest[1:3])
        wider = left if point.alpha - left.alpha > right.alpha - point.alpha else right
        if not left.alpha < alpha < right.alpha:
            alpha, improvement = point.alpha + 0.38 * (wider.alpha - point.alpha), math.inf
        if step:
            alpha = round(alpha / step) * step
            if left.alpha < alpha < right.alpha and alpha != point.alpha:
                return [alpha]
            return [point.alpha - step, point.alpha + step]
        tolerance = self._precision * point.divergence + 1e-9
        if max(left.divergence, right.divergence) - point.divergence < 2 * tolerance:
            return []
        if improvement > tolerance:
            return [alpha]
        # Accept a negligible predicted improvement only if the interpolated points are close.
        if _compute_relative_gap(nearest[2], point) >= 0.15:
            return [point.alpha * (0.93 if wider is left else 1.07)]
        # On a steep, asymmetric curve, even near points can give a parabola the wrong minimum.
        alpha, improvement = _find_cubic_minimum(nearest[:4])
        is_significant = improvement > max(tolerance, _CUBIC_TOLERANCE * point.divergence + 1e-9)
        return [alpha] if is_significant and left.alpha < alpha < right.alpha else []


def interpolate_start(alpha: float, points: list[CurvePoint]) -> np.ndarray:
    """Estimate log t at `alpha` from the polynomial through the nearest points.

    Unconverged fits can distort the polynomial, so it is clipped to a margin around a line: the one
    between the two neighbors or, beyond the last point, the one from α = 0.
    """
    unknowns_by_alpha = {point.alpha: point.fit.unknowns for point in points}

    def interpolate(alphas: list[float]) -> np.ndarray:
        coefficients = [math.prod((alpha - b) / (a - b) for b in alphas if b != a) for a in alphas]
        pairs = zip(coefficients, alphas, strict=True)
        return np.sum([coefficient * unknowns_by_alpha[a] for coefficient, a in pairs], axis=0)

    nearest = sorted(unknowns_by_alpha, key=lambda other: abs(other - alpha))
    lower_alpha = max(other for other in unknowns_by_alpha if other < alpha)
    if lower_alpha == max(unknowns_by_alpha) == 0:
        return unknowns_by_alpha[0]
    if lower_alpha == max(unknowns_by_alpha):
        line, growth = interpolate([0, lower_alpha]), alpha / lower_alpha - 1
        return np.clip(interpolate(nearest[:2]), line - 12 * growth, line + 4 * growth)
    line = interpolate([lower_alpha, min(other for other in unknowns_by_alpha if other > alpha)])
    return np.clip(interpolate(nearest[:3]), line - 2, line + 2)


def _interpolate_zero_crossing(point: CurvePoint, other: CurvePoint) -> list[float]:
    """Return the estimated root of `log_odds_ratio` between two points, and an α just past it."""
    root = point.log_odds_ratio / (point.log_odds_ratio - other.log_odds_ratio)
    root = min(max(root, 0.02), 0.7)
    return [
        point.alpha + fraction * (other.alpha - point.alpha) for fraction in (root, root + 0.08)
    ]


def _compute_relative_gap(point: CurvePoint, other: CurvePoint) -> float:
    return abs(point.alpha - other.alpha) / max(point.alpha, other.alpha)


def _find_cubic_minimum(points: list[CurvePoint]) -> tuple[float, float]:
    """Return one Newton step from the first of four points on their cubic, and its decrease."""
    if len(points) < 4 or min(point.alpha for point in points) == 0:
        return math.nan, math.nan
    offsets = [math.log(point.alpha / points[0].alpha) for point in points]
    differences = [point.divergence for point in points]
    for order in range(1, 4):
        for index in range(3, order - 1, -1):
            differences[index] -= differences[index - 1]
            differences[index] /= offsets[index] - offsets[index - order]
    slope = differences[1] - offsets[1] * (differences[2] - offsets[2] * differences[3])
    curvature = differences[2] - (offsets[1] + offsets[2]) * differences[3]
    if curvature <= 0:
        return math.nan, math.nan
    step = -slope / (2 * curvature)
    return points[0].alpha * math.exp(min(step, 1)), curvature * step**2


def _find_parabola_minimum(
    first: CurvePoint, second: CurvePoint, third: CurvePoint
) -> tuple[float, float]:
    """Return the minimizer of the parabola through three points, and its decrease from `first`.

    Both are NaN if the parabola is not convex. It is fitted over log α, where minima are more
    symmetric.
    """
    alphas = first.alpha, second.alpha, third.alpha
    has_zero = min(alphas) == 0
    x0, x1, x2 = alphas if has_zero else map(math.log, alphas)
    slope = (second.divergence - first.divergence) / (x1 - x0)
    curvature = ((third.divergence - first.divergence) / (x2 - x0) - slope) / (x2 - x1)
    if curvature <= 0:
        return math.nan, math.nan
    minimizer = (x0 + x1) / 2 - slope / (2 * curvature)
    decrease = curvature * (x0 - minimizer) ** 2
    return minimizer if has_zero else math.exp(min(minimizer, 99)), decrease
