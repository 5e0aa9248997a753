import numpy as np
import pytest
from click.testing import CliRunner

import graphscore as gs
from graphscore.cli.main import main
from graphscore.errors import InputError, ParameterError
from graphscore.studies.rank_search import find_midpoints
from tests.samples import create_interactions, planted


@pytest.mark.parametrize(
    ("best", "evaluated", "expected"),
    [
        (32, [8, 32, 128], [16, 64]),
        (8, [8, 32], [4, 16]),
        (256, [128, 256], [181]),
        (1, [1, 2], []),
    ],
)
def test_find_midpoints(best, evaluated, expected):
    assert find_midpoints(best, evaluated, 256) == expected


def test_pick_beats_truncated_svd_and_exports_each_side(tmp_path):
    table, store = create_interactions(120, 80, 4), tmp_path / "store"
    graph = gs.as_graph(table, bipartite=True)
    results = gs.select(graph, goal="recommendation", repeats=2, store=store, workers=1)
    ranking, pick = results.gs.ranking(), results.gs.recommendation()
    assert set(ranking["repeats"]) == {2}
    assert ranking["popularity_recall_10"].nunique() == 1
    assert ranking.query("algorithm == @pick.algorithm")["dimension"].nunique() > 4
    plain = ranking[ranking["algorithm"].str.contains("normalization=0 ")]
    assert pick["recall_10"] >= plain["recall_10"].max() > 1.5 * pick["popularity_recall_10"]

    for side, column in ("left", "user"), ("right", "item"):
        path = tmp_path / f"{side}.csv"
        result = CliRunner().invoke(main, ["export", str(store), "--side", side, "-o", str(path)])
        assert result.exit_code == 0, result.output
        exported, ids = gs.read_embedding(path), sorted(set(table[column]))
        assert exported.node.values.tolist() == ids
        expected = results.gs.embedding().sel(node=[f"{side}:{node}" for node in ids])
        np.testing.assert_allclose(exported, expected, rtol=1e-6)


def test_extract_side_keeps_ids_that_are_not_plain_integers():
    vectors = {"left:007": [1.0], "left:7": [2.0], "right:left:a": [3.0]}
    assert gs.extract_side(vectors, "left").node.values.tolist() == ["007", "7"]
    assert gs.extract_side(vectors, "right").node.values.tolist() == ["left:a"]


def test_a_graph_without_sides_is_rejected():
    with pytest.raises(ParameterError, match="bipartite=True"):
        gs.select(planted()[0], goal="recommendation")
    with pytest.raises(InputError, match="has no sides"):
        gs.extract_side({"a": [1.0]}, "left")
