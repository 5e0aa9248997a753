"""The error of a sampled divergence relative to the exact one."""

import math

import numpy as np

from graphscore.kernels.scratch import take_rows
from graphscore.scoring.divergence.curve import CurvePoint, Fitter
from graphscore.scoring.divergence.distances import LEAF
from graphscore.scoring.divergence.fit import Fit
from graphscore.scoring.divergence.pairs import (
    Model,
    PairSet,
    ThreadRunner,
    list_all_partners,
)
from graphscore.scoring.divergence.refinement import FitLine

_ROUNDS = [((1, 2), 4.303), ((3, 4), 2.776)]
"""The splits of each round, and Student's 95% quantile for all splits so far. On a large graph the
first round suffices."""
_AUDIT_NODE_COUNT = 16 * LEAF


def estimate_sampling_error(
    best: CurvePoint,
    fitter: Fitter,
    max_error: float,
    line: FitLine | None = None,
) -> tuple[CurvePoint, float, float]:
    """Return the minimum, its bias, and the half-width of a 95% interval after removing the bias.

    The model is refitted on both halves of the sample, for several splits. Two halves differ by
    twice the whole sample's standard error, and their mean increases with the bias. More splits are
    added if they could reduce the half-width to `max_error`. If `best` is the minimum of
    `line`, the whole sample is fitted in the same passes, and α is minimized for every fit.
    """
    fit, divergences, error_bound = best.fit, [], 0.0
    whole_points = (
        [CurvePoint(fit.restart(fit.alpha, fit.unknowns), best.precision)] if line else []
    )
    for splits, t_quantile in _ROUNDS:
        half_points = [
            CurvePoint(fit.restart(fit.alpha, fit.unknowns, half), best.precision)
            for split in splits
            for half in (split, -split)
        ]
        points = half_points + whole_points
        fitter.converge(points, max_passes=15)
        error_bound = max(error_bound, *(point.error_bound for point in points))
        if math.isinf(error_bound):
            return best, 0.0, math.inf
        divergences += [
            (line.find_minimum(point) if line else point).divergence for point in half_points
        ]
        half_width = t_quantile * math.sqrt(np.mean(np.diff(divergences)[::2] ** 2) / 4)
        best = line.find_minimum(*whole_points) if line else best
        # The bias equals the increase if it is proportional to 1 / size. With heavy-tailed pair
        # weights it decays more slowly, and up to three times the increase was observed.
        increase = float(np.mean(divergences)) - best.divergence
        systematic_error = error_bound + 1.25 * abs(increase)
        if not half_width / 2 < max_error - systematic_error < half_width:
            break
    return best, 1.75 * increase, half_width + systematic_error


def estimate_missed_fraction(
    fit: Fit, points: np.ndarray, max_distance: float, rng: np.random.Generator, threads: int
) -> float:
    """Estimate the fraction of weight on nodes whose heaviest pairs are not in the sample.

    Splitting the sample cannot detect these. A random subset of the nodes is paired with all nodes,
    and a node counts if its expected degree then exceeds twice its target.
    """
    order = rng.permutation(len(points))
    partners = list_all_partners(len(points))
    partners.spans[_AUDIT_NODE_COUNT // LEAF :] = 0
    pairs = PairSet(
        take_rows(points, order), max_distance, np.zeros(len(points), np.int32), partners
    )
    model = Model(fit.alpha, fit.to_model().log_t[:, order])
    (sums,) = pairs.run_pass([model], ThreadRunner(pairs, threads, 0))
    target_degrees = fit.degrees.target_degrees[:, order[:_AUDIT_NODE_COUNT]]
    is_missed = sums.degrees[:, :_AUDIT_NODE_COUNT] > 2 * target_degrees
    return float(target_degrees[is_missed].sum() / target_degrees.sum())
