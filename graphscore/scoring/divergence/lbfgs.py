"""L-BFGS on log₂ t, with `residual` = log₂(expected / target degree) in place of the gradient.

One step of the two-loop recursion is `record`, `apply_first_loop`, the caller's preconditioned step
for the remaining residual, and `apply_second_loop`.
"""

import numpy as np

from graphscore.kernels.jit import kernel, subroutine

HISTORY_SIZE = 6


class History:
    """The last point and residual, and a ring buffer of their differences.

    `n_steps` counts the differences since the last restart. Unused rows take no memory.
    """

    def __init__(self, size: int) -> None:
        self._point = self._residual = np.empty(0)
        self._differences = np.empty((HISTORY_SIZE, 2, size), np.float32)
        self._factors = np.empty((HISTORY_SIZE, 2))

    def record(self, point: np.ndarray, residual: np.ndarray, n_steps: int) -> None:
        """Add a point and its residual, without copying them."""
        if n_steps:
            step, residual_change = self._differences[(n_steps - 1) % HISTORY_SIZE]
            np.subtract(point, self._point, out=step)
            np.subtract(residual, self._residual, out=residual_change)
        self._point, self._residual = point, residual

    def apply_first_loop(self, target_degrees: np.ndarray, n_steps: int) -> np.ndarray:
        """Return the residual, minus the component that earlier steps explain."""
        residual = self._residual.copy()
        _subtract_components(residual, target_degrees, n_steps, self._differences, self._factors)
        return residual

    def apply_second_loop(
        self, initial_step: np.ndarray, target_degrees: np.ndarray, n_steps: int
    ) -> np.ndarray:
        """Correct `initial_step` with the history, and return the next point."""
        step = initial_step.copy()
        if n_steps:
            _correct_step(
                step, initial_step, target_degrees, n_steps, self._differences, self._factors
            )
        step += self._point
        return step


@subroutine(reorder=True)
def _compute_weighted_dot(left: np.ndarray, right: np.ndarray, weights: np.ndarray) -> float:
    product = 0.0
    for index in range(len(left)):
        product += weights[index] * left[index] * right[index]
    return product


@kernel(allocates=False)
def _subtract_components(
    residual: np.ndarray,
    target_degrees: np.ndarray,
    n_steps: int,
    differences: np.ndarray,
    factors: np.ndarray,
) -> None:
    for age in range(min(n_steps, HISTORY_SIZE)):
        row = (n_steps - 1 - age) % HISTORY_SIZE
        step, residual_change = differences[row, 0], differences[row, 1]
        curvature = _compute_weighted_dot(step, residual_change, target_degrees)
        factors[age, 0] = 1 / curvature if curvature > 0 else 0.0
        factor = factors[age, 0] * _compute_weighted_dot(step, residual, target_degrees)
        factors[age, 1] = factor
        for index in range(len(residual)):
            residual[index] -= factor * residual_change[index]


@kernel(allocates=False)
def _correct_step(
    step: np.ndarray,
    initial_step: np.ndarray,
    target_degrees: np.ndarray,
    n_steps: int,
    differences: np.ndarray,
    factors: np.ndarray,
) -> None:
    for age in range(min(n_steps, HISTORY_SIZE) - 1, -1, -1):
        row = (n_steps - 1 - age) % HISTORY_SIZE
        product = _compute_weighted_dot(differences[row, 1], step, target_degrees)
        factor = factors[age, 1] + factors[age, 0] * product
        for index in range(len(step)):
            step[index] -= factor * differences[row, 0, index]
    previous_step = differences[(n_steps - 1) % HISTORY_SIZE, 0]
    for index in range(len(step)):
        # Low-degree nodes barely affect the curvature, so limit each correction to about three
        # times the node's previous step.
        max_correction = 0.5 + 3 * abs(previous_step[index])
        correction = min(max(step[index] - initial_step[index], -max_correction), max_correction)
        step[index] = initial_step[index] + correction
