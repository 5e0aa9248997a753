"""A store accumulates: no run hides the finished cells of another."""

import functools
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphscore as gs
from graphscore.errors import GraphscoreError, ParameterError, StoreError
from graphscore.grid.errors import KILL_HINT, WORKER_DEATH
from graphscore.studies.plan import plan_study
from graphscore.studies.run import RunOptions, run_search
from tests.study_helpers import create_study, draw_noise, raise_error, smooth


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def list_finished(results):
    return set(results.gs.tidy().query("status == 'ok'")["cell"])


def export_vectors(cli, *options):
    result = cli("export", "out", "-o", "best.parquet", *options)
    assert result.exit_code == 0, result.stderr
    return gs.read_embedding("best.parquet").values


def test_second_select_keeps_the_first_reachable(cli, edges_path):
    first = gs.select(edges_path, [smooth], [4, 8], 2, "out")
    second = gs.select(edges_path, [draw_noise], [2], 1, "out")
    results = gs.open_results("out")
    assert list_finished(results) == list_finished(first) | list_finished(second)
    assert results.algorithm.values.tolist() == ["draw_noise", "smooth"]
    xr.testing.assert_equal(results.divergence.sel(first.indexes), first.divergence)
    plain = xr.open_zarr("out/results.zarr", consolidated=False)
    np.testing.assert_array_equal(plain.divergence, results.divergence)
    xr.testing.assert_identical(gs.open_results("out", run=1), first)
    np.testing.assert_array_equal(export_vectors(cli), results.gs.embedding())
    np.testing.assert_array_equal(
        export_vectors(cli, "--algorithm", "smooth"), first.gs.embedding()
    )
    np.testing.assert_array_equal(export_vectors(cli, "--run", 2), second.gs.embedding())
    assert cli("report", "out", "-o", "page.html", "--projection", "pca").exit_code == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "smooth" in page and "draw_noise" in page


def test_other_parameters_stay_reachable(edges_path):
    tables = [{"steps": [1, 2]}, {"steps": [2, 5]}, {"steps": 7}, {}]
    runs = [gs.run_study(create_study(edges_path, smooth=table), "out") for table in tables]
    results = gs.open_results("out")
    assert list_finished(results) == set().union(*map(list_finished, runs))
    assert results.algorithm.values.tolist() == ["smooth", "smooth@3", "smooth@2"]
    swept = results.divergence.sel(algorithm="smooth@2", steps=[1, 2])
    np.testing.assert_array_equal(swept.squeeze(), runs[0].divergence.squeeze())
    assert len(results.gs.ranking()) == 5


def test_changed_code_supersedes_its_earlier_cells(edges_path):
    gs.run_study(create_study(edges_path, {"own": draw_noise}, [2, 4]), "out")
    draw_noise_twice = lambda graph, dimension, seed: 2 * draw_noise(graph, dimension, seed)  # noqa: E731
    functools.update_wrapper(draw_noise_twice, draw_noise)
    latest = gs.run_study(create_study(edges_path, {"own": draw_noise_twice}), "out")
    xr.testing.assert_identical(gs.open_results("out"), latest)


def test_incomparable_scores_are_not_ranked_together(cli, edges_path):
    first = gs.run_study({**create_study(edges_path), "score": {"split": True}}, "out")
    second = gs.run_study(create_study(edges_path, [draw_noise]), "out")
    xr.testing.assert_identical(gs.open_results("out"), second)
    np.testing.assert_array_equal(
        export_vectors(cli, "--algorithm", "smooth"), first.gs.embedding()
    )


def test_other_graphs_stay_reachable_until_pruned(cli, edges_path, tmp_path):
    gs.write_graph(gs.datasets.load("karate"), "club.csv")
    first = gs.run_study(create_study(edges_path), "out")
    second = gs.run_study(create_study("club.csv", [draw_noise]), "out")
    xr.testing.assert_identical(gs.open_results("out"), second)
    xr.testing.assert_identical(gs.open_results("out", graph="edges"), first)
    for options in ["--graph", "edges"], ["--where", "graph=edges"]:
        np.testing.assert_array_equal(export_vectors(cli, *options), first.gs.embedding())
    assert cli("export", "out", "--algorithm", "smooth", "-o", "other.emb").exit_code == 2
    with pytest.raises(ParameterError, match="Choose from: 2, 1"):
        gs.open_results("out", run=7)
    listed = json.loads(cli("store", "list", "out", "--json").stdout)
    assert [(row["run"], row["graphs"], row["ok"]) for row in listed] == [
        (2, ["club"], 1),
        (1, ["edges"], 1),
    ]
    assert "Removed 0 artifacts" in cli("store", "prune", "out").stdout
    assert "Would remove 4" in cli("store", "prune", "out", "--run", 2, "--dry-run").stdout
    assert len(second.gs.embedding()) == 34
    assert "Removed 4" in cli("store", "prune", "out", "--run", 2).stdout
    xr.testing.assert_identical(gs.open_results("out"), first)
    assert len(pd.read_parquet("out/cells.parquet")) == 1
    assert cli("store", "verify", "out").exit_code == 0
    assert cli("store", "prune", "out", "--run", 1).exit_code == 2


def test_unsuccessful_runs_change_nothing(edges_path, tmp_path):
    expected = gs.select(edges_path, [smooth], [4], 1, "out")
    published = (tmp_path / "out/results.zarr/zarr.json").read_bytes()
    star = [("hub", f"leaf{index}") for index in range(9)]
    for graph, algorithm in (star, smooth), (edges_path, raise_error):
        with pytest.raises(GraphscoreError):
            gs.select(graph, [algorithm], [2], 1, "out")
        xr.testing.assert_identical(gs.open_results("out"), expected)
        assert (tmp_path / "out/results.zarr/zarr.json").read_bytes() == published


def test_damaged_layout_of_an_earlier_run_is_reported(edges_path, tmp_path):
    studies = [create_study(edges_path, dimensions=[dimension]) for dimension in (2, 4)]
    for study in studies:
        gs.run_study(study, "out")
    expected = gs.open_results("out")
    (tmp_path / "out/layouts/1.parquet").unlink()
    with pytest.raises(StoreError, match=r"1\.parquet is missing"):
        gs.open_results("out")
    gs.run_study(studies[0], "out")
    xr.testing.assert_equal(gs.open_results("out"), expected)


class GrowingSearch:
    """Evaluates one plan after another, and raises KeyboardInterrupt for a plan of None."""

    def __init__(self, *plans):
        self.plan, self._plans = plans[0], list(plans)

    def ask(self):
        if not self._plans:
            return []
        if (plan := self._plans.pop(0)) is None:
            raise KeyboardInterrupt
        self.plan = plan
        return plan.cells

    def tell(self, trials):
        assert (trials["status"] == "ok").all()


def test_adaptive_search_is_one_run_and_its_attributes_win(cli, edges_path):
    wide = create_study(edges_path, dimensions=[2, 4])
    plans = [plan_study(create_study(edges_path)), plan_study({**wide, "score": {"paper": True}})]
    for criterion in "local", "divergence":
        expected = run_search(GrowingSearch(*plans), RunOptions("out"), rank_by=criterion)
        xr.testing.assert_identical(gs.open_results("out"), expected)
        assert len(json.loads(cli("store", "list", "out", "--json").stdout)) == 1
    with pytest.raises(KeyboardInterrupt):
        run_search(
            GrowingSearch(plan_study(create_study(edges_path, [draw_noise])), None),
            RunOptions("out"),
        )
    assert list_finished(expected) < list_finished(gs.open_results("out"))
    assert "has not finished" in cli("export", "out", "-o", "best.emb").stderr


def test_export_and_report_count_the_pending_cells(cli, edges_path, monkeypatch):
    def interrupt_at_dimension_2(graph, dimension, seed):
        if dimension == 2:
            while not len(pd.read_parquet("out/cells.parquet")):
                pass
            raise KeyboardInterrupt
        return smooth(graph, dimension, seed)

    with pytest.raises(KeyboardInterrupt):
        gs.run_study(create_study(edges_path, [interrupt_at_dimension_2], [8, 2]), "out", workers=2)
    monkeypatch.setattr(gs, "write_report", lambda *arguments, **options: "report.html")
    for result in cli("export", "out", "-o", "best.emb"), cli("report", "out"):
        assert result.exit_code == 0 and "1 of 2 cells is pending" in result.stderr


def test_failed_rerun_keeps_the_stored_scores(edges_path, monkeypatch):
    study = create_study(edges_path, [raise_error], keep=False)
    monkeypatch.setenv("IS_FIXED", "1")
    expected = gs.run_study(study, "out")
    monkeypatch.delenv("IS_FIXED")
    rerun = gs.run_study(create_study(edges_path, [raise_error]), "out")
    assert rerun.status.item() == "failed" and "injected failure" in rerun.message.item()
    xr.testing.assert_identical(gs.open_results("out"), expected)


@pytest.mark.parametrize("score", [{}, {"proxy": True}])
def test_added_labels_leave_the_store_intact(cli, edges_path, score, caplog):
    graph = gs.read_graph(edges_path)
    pd.Series(np.arange(graph.n_nodes) % 2, graph.nodes, name="label").to_csv("labels.csv")
    first = gs.run_study(create_study(edges_path, ["hope"]) | {"score": {"proxy": True}}, "out")
    labeled = create_study({"files": [{"path": edges_path, "labels": "labels.csv"}]}, ["hope"])
    results = gs.run_study(labeled | {"score": score}, "out")
    assert results.embed_seconds.item() == first.embed_seconds.item()
    assert len(results.gs.graph().labels) == graph.n_nodes and "missing" not in caplog.text
    assert "Removed 0 artifacts" in cli("store", "prune", "out").stdout
    assert cli("store", "verify", "out").exit_code == 0


def test_prune_keeps_the_cells_of_a_dropped_layout(cli, edges_path):
    studies = [create_study(edges_path, dimensions=[dimension]) for dimension in (2, 4)]
    for study in studies:
        gs.run_study(study, "out")
    Path("out/layouts/1.parquet").unlink()
    gs.run_study(studies[1], "out")
    output = cli("store", "prune", "out").stdout
    assert "Removed 0 artifacts" in output and "Kept 1 finished cell that no run" in output
    assert len(pd.read_parquet("out/cells.parquet")) == 2
    output = cli("store", "prune", "out", "--unlisted").stdout
    assert "Removed 2 artifacts" in output and "Removed 1 finished cell" in output
    assert len(pd.read_parquet("out/cells.parquet")) == 1


def test_later_batch_restores_the_partition(edges_path):
    study = create_study(edges_path)
    plans = [plan_study(study | {"score": {"divergence": False, "proxy": True}}), plan_study(study)]
    expected = run_search(GrowingSearch(*plans), RunOptions("out")).gs.communities()
    next(Path("out/partitions").iterdir()).unlink()
    assert run_search(GrowingSearch(*plans), RunOptions("out")).gs.communities().equals(expected)


@pytest.mark.parametrize(
    ("message", "expected"), [(WORKER_DEATH, "ok"), (KILL_HINT, "ok"), ("diverged", "failed")]
)
def test_rerun_retries_a_cell_that_was_killed(edges_path, monkeypatch, message, expected):
    def raise_message(graph, dimension, seed):
        if "IS_FIXED" not in os.environ:
            raise GraphscoreError(message)
        return smooth(graph, dimension, seed)

    assert gs.run_study(create_study(edges_path, [raise_message]), "out").status == "failed"
    monkeypatch.setenv("IS_FIXED", "1")
    assert gs.run_study(create_study(edges_path, [raise_message]), "out").status == expected
