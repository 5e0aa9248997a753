"""The result of scoring one embedding, with its diagnostics."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from graphscore.scoring.divergence.graph_targets import GraphTargets
from graphscore.scoring.divergence.scored_embedding import SearchResult


@dataclass(frozen=True, eq=False)
class Score:
    """How well an embedding explains a graph. Lower is better for `divergence` and `local`.

    Attributes
    ----------
    divergence : float
        The Jensen–Shannon divergence between the observed and the expected edge weight inside and
        between communities.
    alpha : float
        The α that minimizes the divergence.
    local : float
        1 − AUC of the model as a classifier of edges against non-edges. NaN for a complete graph.
    baseline : float
        The divergence at α = 0, which is that of an uninformative embedding.
    error : float
        The half-width of a 95% confidence interval for `divergence`; 0 when exact.
    method : str
        ``"exact"`` or ``"sampled"``.
    curve : pandas.Series
        The divergence at each evaluated α. Values far above the minimum are approximate.
    observed : pandas.DataFrame
        The edge weight from each community (row) to each community (column), largest first.
    expected : pandas.DataFrame
        The same table under the model at `alpha`.
    communities : pandas.DataFrame
        One row per community, with the columns ``nodes``, ``observed_inside``, ``expected_inside``
        and ``share``, its fraction of the divergence. Sorted by decreasing ``share``.

    Examples
    --------
    >>> import graphscore as gs
    >>> graph, communities = gs.abcd(n=300, seed=0)
    >>> result = gs.score(graph, np.eye(5)[communities], communities)
    >>> result.divergence < result.baseline
    True
    >>> list(result.summary())
    ['divergence', 'alpha', 'local', 'baseline', 'error']
    """

    divergence: float
    alpha: float
    local: float
    baseline: float
    error: float
    method: str
    curve: pd.Series = field(repr=False)
    observed: pd.DataFrame = field(repr=False)
    expected: pd.DataFrame = field(repr=False)
    communities: pd.DataFrame = field(repr=False)

    def summary(self) -> dict[str, float]:
        """Return the scalar results.

        Returns
        -------
        dict of str to float
            `divergence`, `alpha`, `local`, `baseline` and `error`.
        """
        names = "divergence", "alpha", "local", "baseline", "error"
        return {name: getattr(self, name) for name in names}


def build_score(targets: GraphTargets, result: SearchResult, local: float, method: str) -> Score:
    """Build a `Score`, with its diagnostic tables, from a search result."""
    best, curve, divergence, error, *_ = result
    assert best.table is not None
    blocks, names = targets.blocks, pd.Index(targets.original_codes, name="community")
    observed, expected = blocks.to_cells(blocks.observed), blocks.to_cells(best.table)
    contributions = blocks.compute_contributions(best.table)
    order = np.argsort(-contributions, stable=True)
    columns = {
        "nodes": np.bincount(targets.degrees.codes),
        "observed_inside": observed.diagonal(),
        "expected_inside": expected.diagonal(),
        "share": contributions / max(contributions.sum(), 1e-300),
    }
    alphas = pd.Index([point.alpha for point in curve], name="alpha")
    return Score(
        divergence=float(divergence),
        alpha=float(best.alpha),
        local=float(local),
        baseline=targets.baseline.divergence,
        error=float(error),
        method=method,
        curve=pd.Series([point.divergence for point in curve], alphas, name="divergence"),
        observed=pd.DataFrame(observed, names, names, copy=False),
        expected=pd.DataFrame(expected, names, names, copy=False),
        communities=pd.DataFrame(
            {name: values[order] for name, values in columns.items()}, names[order]
        ),
    )
