"""Ranks from losses: the tie rules of `compare`, the ranking table and the report."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def compute_ranks(losses: ArrayLike, margins: ArrayLike | None = None) -> np.ndarray:
    """Return ranks from 1, lowest loss first and NaN last.

    Without `margins`, ranks are distinct, and equal losses are ranked in input order. With
    `margins`, a loss joins the preceding tie group if its interval, loss ± margin, overlaps that
    of the group's lowest loss. A group shares its lowest rank, and NaN gets rank `len(losses)`.

    >>> compute_ranks([0.3, 0.1, 0.1]).tolist()
    [3, 1, 2]
    >>> compute_ranks([0.20, 0.21, 0.5], margins=0.01).tolist()
    [1, 1, 3]
    """
    losses = np.asarray(losses, float)
    order = np.argsort(losses, stable=True)
    ranks = np.empty(len(losses), int)
    ranks[order] = np.arange(1, len(losses) + 1)
    if margins is None:
        return ranks
    lower_bounds, upper_bounds = losses - np.asarray(margins), losses + np.asarray(margins)
    group_start = order[0]
    for index in order[1:]:
        if lower_bounds[index] > upper_bounds[group_start]:
            group_start = index
        ranks[index] = ranks[group_start]
    return np.where(np.isnan(losses), len(losses), ranks)


def compute_block_ranks(losses: pd.DataFrame) -> pd.DataFrame:
    """Rank the rows in each column from 1. Equal losses share their mean rank, and NaN is last."""
    return losses.rank(na_option="bottom")


def compute_mean_ranks(losses: pd.DataFrame) -> pd.DataFrame:
    """Rank the candidates (rows) on each graph (column), and aggregate over the graphs.

    Ranks are those of `compute_block_ranks`. The columns of the result are `mean_rank`,
    `wins` (graphs with the lowest loss) and `graphs` (graphs with a loss).
    """
    columns = {
        "mean_rank": compute_block_ranks(losses).mean(axis=1),
        "wins": (losses == losses.min()).sum(axis=1),
        "graphs": losses.count(axis=1),
    }
    return pd.DataFrame(columns, losses.index)
