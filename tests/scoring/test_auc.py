import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from graphscore.scoring.auc import compute_auc_loss


@pytest.mark.parametrize("weighted", [False, True])
def test_matches_scikit_learn_with_ties(weighted):
    rng = np.random.default_rng(0)
    scores = np.append(rng.integers(3, 12, 50), rng.integers(9, size=80)).astype(np.float32)
    weights = rng.dirichlet(np.ones(50)) if weighted else None
    sample_weight = np.append(weights, np.ones(80)) if weighted else None
    expected = 1 - roc_auc_score(np.arange(130) < 50, scores, sample_weight=sample_weight)
    assert compute_auc_loss(scores[:50], scores[50:], weights) == pytest.approx(expected)


def test_scores_within_tie_tolerance_count_half():
    positives, negatives = np.array([[1.0], [1.001]], np.float32)
    assert compute_auc_loss(positives, negatives) == 1
    assert compute_auc_loss(positives, negatives, tie_tolerance=0.01) == 0.5
