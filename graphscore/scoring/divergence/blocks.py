"""Edge weight inside and between communities, and the divergence between two such tables."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphscore.errors import InputError
from graphscore.logging_utils import format_count, logger

MAX_COMMUNITIES = 2000
MERGED = -1
_WEAK_COUPLING = 0.05
"""Below this fraction of weight between communities, degrees barely constrain its direction."""
_FLOW_ITERATIONS = 40


def sort_communities(communities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return codes 0, 1, … by decreasing community size, and the original code of each.

    Above `MAX_COMMUNITIES`, the smallest communities are merged under the original code `MERGED`.
    """
    original_codes, first_indices, codes, sizes = np.unique(communities, True, True, True)
    if len(original_codes) < 2:
        raise InputError(
            "all nodes with edges are in one community; the score compares weight inside and "
            "between communities, so pass a partition with at least 2 communities"
        )
    order = np.lexsort((first_indices, -sizes))
    codes, original_codes = np.argsort(order)[codes], original_codes[order].astype(np.int64)
    if len(original_codes) > MAX_COMMUNITIES:
        merged_code = MAX_COMMUNITIES - 1
        logger.warning(
            f"merged the {len(original_codes) - merged_code:,} smallest communities "
            f"({format_count(int(np.sum(codes >= merged_code)), 'node')}) into one, "
            f"to stay within the limit of {MAX_COMMUNITIES:,}"
        )
        codes = np.minimum(codes, merged_code)
        original_codes = np.append(original_codes[:merged_code], MERGED)
    return codes.astype(np.int32), original_codes


def _balance_net_flows(table: np.ndarray, net_flows: np.ndarray) -> np.ndarray:
    """Scale each row by a factor and its column by the inverse, to reproduce `net_flows`.

    This leaves the weight inside communities unchanged, so a fit corrects it only very slowly.
    """
    between = table - np.diag(table.diagonal())
    factors = np.ones(len(table))
    for _ in range(_FLOW_ITERATIONS):
        out_flows = factors * np.einsum("ab,b->a", between, 1 / factors) + 1e-12
        in_flows = np.einsum("ab,a->b", between, factors) / factors + 1e-12
        # The positive root of out · x − in / x = net, in a form without cancellation.
        total = np.abs(net_flows) + np.sqrt(net_flows**2 + 4 * out_flows * in_flows)
        roots = np.where(net_flows > 0, total / (2 * out_flows), 2 * in_flows / total)
        factors *= np.sqrt(np.clip(roots, 1e-2, 1e2))
    return table * factors[:, None] / factors


@dataclass(frozen=True, eq=False)
class Blocks:
    """The observed block table, and its comparison with expected tables.

    A table has a row for each source community and a column for each target community, so an
    undirected edge is counted from both endpoints.
    """

    observed: np.ndarray
    directed: bool
    split: bool
    unit: float
    """The factor applied to a table before add-one smoothing."""

    def to_cells(self, table: np.ndarray) -> np.ndarray:
        """Return `table` times `unit`, with each edge counted once in its cell."""
        cells = table * self.unit
        if not self.directed:
            cells[np.diag_indices_from(cells)] /= 2
        return cells

    def balance_margins(self, table: np.ndarray) -> np.ndarray:
        """Scale `table` toward the observed margins, which a converged fit would have.

        This cancels most of the effect of the remaining degree error on the divergence.
        """
        out_margins, in_margins = self._margins
        rows, columns = np.ones(len(table)), np.ones(len(table))
        for _ in range(3):
            rows = out_margins / (np.einsum("ab,b->a", table, columns) + 1e-300)
            if self.directed:
                columns = in_margins / (np.einsum("ab,a->b", table, rows) + 1e-300)
            else:
                rows = columns = np.sqrt(rows * columns)
        table = table * rows[:, None] * columns
        if self.directed and self.observed.trace() > (1 - _WEAK_COUPLING) * out_margins.sum():
            return _balance_net_flows(table, out_margins - in_margins)
        return table

    def compute_divergence(self, table: np.ndarray) -> float:
        """Compute the Jensen–Shannon divergence between `table` and the observed table."""
        return max(float(self._compute_summands(table).sum()), 0.0)

    def compute_log_odds_ratio(self, table: np.ndarray) -> float:
        """Compute the log odds of intra-community weight in `table`, minus the observed log odds.

        The ratio is near 0 at a sharp minimum of the divergence.
        """
        odds = [
            (np.trace(weights) + 1) / (weights.sum() - np.trace(weights) + 1)
            for weights in (table, self.observed)
        ]
        return math.log(odds[0] / odds[1])

    def compute_contributions(self, table: np.ndarray) -> np.ndarray:
        """Split the divergence by community. An off-diagonal cell counts half for each of two."""
        summands = self._compute_summands(table)
        rows, columns = np.divmod(self._cell_indices, len(table))
        return (np.bincount(rows, summands) + np.bincount(columns, summands)) / 2

    @cached_property
    def _margins(self) -> tuple[np.ndarray, np.ndarray]:
        return self.observed.sum(axis=1), self.observed.sum(axis=0)

    @cached_property
    def _cell_indices(self) -> np.ndarray:
        """The flat indices of the distinct cells, with the diagonal first."""
        size = len(self.observed)
        is_between = ~np.eye(size, dtype=bool) if self.directed else ~np.tri(size, dtype=bool)
        return np.append(np.arange(size) * (size + 1), np.flatnonzero(is_between))

    @cached_property
    def _observed_distribution(self) -> np.ndarray:
        return self._compute_distribution(self.observed)

    def _compute_distribution(self, table: np.ndarray) -> np.ndarray:
        probabilities = self.to_cells(table).take(self._cell_indices) + 1
        parts = (
            [probabilities[: len(table)], probabilities[len(table) :]]
            if self.split
            else [probabilities]
        )
        for part in parts:
            part /= part.sum() * len(parts)
        return probabilities

    def _compute_summands(self, table: np.ndarray) -> np.ndarray:
        """Compute the Jensen–Shannon divergence's summand for each cell."""
        observed, expected = self._observed_distribution, self._compute_distribution(table)
        mean = (observed + expected) / 2
        return (observed * np.log(observed / mean) + expected * np.log(expected / mean)) / 2
