import numpy as np
import pandas as pd
import pytest

from graphscore.results.combined import compute_combined_margins, compute_combined_scores
from graphscore.results.ranking import compute_mean_ranks, compute_ranks


def test_an_undefined_local_score_is_ignored():
    scores = compute_combined_scores([0.01, np.nan, 0.03], [np.nan] * 3)
    np.testing.assert_allclose(scores, [1, np.nan, 2])


@pytest.mark.parametrize(
    ("divergence", "error", "expected"),
    [
        ([0.03, 0.01, 0.01], 0, [3, 1, 1]),
        ([0.020, 0.021, 0.05], 0.001, [1, 1, 3]),
        # Overlap is not transitive: the third interval overlaps the second, but not the first.
        ([0.010, 0.013, 0.016], 0.002, [1, 1, 3]),
    ],
)
def test_overlapping_intervals_share_a_rank(divergence, error, expected):
    local = [0.1] * 3
    margins = compute_combined_margins(divergence, local, [error] * 3)
    assert compute_ranks(compute_combined_scores(divergence, local), margins).tolist() == expected


def test_ranks_without_margins_are_distinct_and_nan_is_last():
    assert compute_ranks([np.nan, 2, 1, 1, np.nan]).tolist() == [4, 3, 1, 2, 5]


@pytest.mark.parametrize("shape", [(1, 4), (7, 1), (7, 20)])
def test_mean_ranks_average_ties(shape):
    values = np.random.default_rng(0).choice([np.nan, 0, 1, 2, 3], shape)
    losses = pd.DataFrame(values)
    filled = losses.fillna(np.inf).to_numpy()
    lower_counts = (filled[:, None] > filled).sum(axis=1)
    expected = pd.DataFrame(lower_counts + ((filled[:, None] == filled).sum(axis=1) + 1) / 2)
    table = compute_mean_ranks(losses)
    assert table["mean_rank"].equals(expected.mean(axis=1))
    assert table["wins"].equals(((lower_counts == 0) & losses.notna()).sum(axis=1))
    assert table["graphs"].equals(losses.count(axis=1))
