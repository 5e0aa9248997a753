"""`gs.score` and `gs.compare`."""

import numpy as np
import pandas as pd
import pytest

import graphscore as gs
from tests.samples import planted
from tests.scoring.dense import create_community_vectors

GRAPH, COMMUNITIES = planted()
GOOD, POOR = (
    pd.DataFrame(create_community_vectors(COMMUNITIES, noise=noise), GRAPH.nodes)
    for noise in (0.3, 3)
)


def test_compare_ranks_best_first():
    table = gs.compare(GRAPH, {"poor": POOR, "good": GOOD, "shuffled": GOOD[::-1]})
    assert table["rank"].to_dict() == {"good": 1, "shuffled": 1, "poor": 3}
    assert list(table.index) == ["good", "shuffled", "poor"]
    assert table.divergence["poor"] == gs.score(GRAPH, POOR, gs.ecg(GRAPH)).divergence


def test_diagnostics_use_the_input_community_names():
    result = gs.score(GRAPH, GOOD, pd.Series(np.array(list("dcba"))[COMMUNITIES], GRAPH.nodes))
    assert result.observed.loc["d", "c"] == GRAPH.adjacency[:30, 30:60].sum()
    assert set(result.communities.index) == set(result.expected.columns) == set("abcd")


def test_common_nodes(caplog):
    candidates = {"part": GOOD[10:][::-1], "array": POOR.to_numpy()}
    with pytest.raises(gs.GraphscoreError, match="no vector for 10 nodes"):
        gs.compare(GRAPH, candidates, COMMUNITIES)
    table = gs.compare(GRAPH, candidates, COMMUNITIES, common_nodes=True)
    subgraph = GRAPH.subgraph(np.arange(120) >= 10)
    assert table.equals(
        gs.compare(subgraph, {"part": GOOD[10:], "array": POOR[10:]}, COMMUNITIES[10:])
    )
    assert "excluded 10" in caplog.text
    with pytest.raises(gs.GraphscoreError, match="no edge joins"):
        gs.compare(GRAPH, {"a": GOOD[:60], "b": GOOD[60:]}, common_nodes=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"tolerence": 0.1}, "tolerance"), ({"method": "fast"}, "sampled"), ({"client": 1}, "Dask")],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(gs.GraphscoreError, match=message):
        gs.score(GRAPH, GOOD, **options)


def test_compare_requires_an_embedding():
    with pytest.raises(gs.GraphscoreError, match="at least one embedding"):
        gs.compare(GRAPH, {})
