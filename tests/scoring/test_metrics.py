"""The metric registry, and the storage of each metric under its own key."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import graphscore as gs
from graphscore.errors import ParameterError
from graphscore.results.diagnostics import load_diagnostics
from graphscore.scoring.divergence.scorer import Scorer
from graphscore.scoring.metrics.divergence import DivergenceMetric
from graphscore.scoring.metrics.proxy import ProxyMetric
from tests.study_helpers import create_study, record_call

NEW_METRIC = """
from typing import ClassVar

from graphscore.scoring.metric import Metric, Variable


class EdgeLength(Metric):
    name: ClassVar[str] = "length"
    variables: ClassVar[dict] = {"edge_length": Variable("mean edge length", "minimize")}
    power: int = 1

    def prepare(self, inputs):
        return inputs.graph.edges()[:2]

    def compute(self, state, embedding):
        left, right = (embedding.vectors[ends] for ends in state)
        return {"edge_length": float((abs(left - right) ** self.power).mean())}
"""
SCRIPT = """
import sys
from graphscore.scoring import metrics
metrics.__path__.append(sys.argv[1])

import graphscore as gs
from tests.study_helpers import create_study, draw_noise, smooth

study = create_study(sys.argv[2], [draw_noise, smooth])
results = gs.run_study({**study, "score": {"length": True, "power": 2, "divergence": False}})
print(*results.gs.ranking("edge_length")["algorithm"], "divergence" in results)
"""


def fail(*arguments, **options):
    raise AssertionError("a stored metric was recomputed")


def test_new_metric_is_one_module(tmp_path, edges_path, pytestconfig):
    (tmp_path / "length.py").write_text(NEW_METRIC)
    command = [sys.executable, "-c", SCRIPT, tmp_path, edges_path]
    result = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert result.stdout == "smooth draw_noise False\n", result.stderr


@pytest.mark.parametrize("keep", [True, False])
def test_adding_or_removing_a_metric_reuses_the_others(
    edges_path, tmp_path, monkeypatch, list_calls, keep
):
    study, store = create_study(edges_path, [record_call], keep=keep), tmp_path / "store"
    first = gs.run_study(study, store)
    monkeypatch.setattr(DivergenceMetric, "compute", fail)
    second = gs.run_study({**study, "score": {"proxy": True}}, store)
    assert second.divergence.item() == first.divergence.item() and second.proxy.notnull().all()

    monkeypatch.setattr(ProxyMetric, "compute", fail)
    third = gs.run_study({**study, "score": {"proxy": True, "divergence": False}}, store)
    assert third.proxy.item() == second.proxy.item() and "divergence" not in third
    assert len(list_calls()) == (1 if keep else 2)


def test_new_version_recomputes_only_that_metric(edges_path, tmp_path, monkeypatch):
    study = {**create_study(edges_path), "score": {"proxy": True}}
    first = gs.run_study(study, tmp_path / "store")
    monkeypatch.setattr(DivergenceMetric, "compute", fail)
    monkeypatch.setattr(ProxyMetric, "version", ProxyMetric.version + 1)
    monkeypatch.setattr(ProxyMetric, "compute", lambda *arguments: {"proxy": 7.0})
    second = gs.run_study(study, tmp_path / "store")
    assert (second.proxy.item(), second.divergence.item()) == (7, first.divergence.item())


def test_study_without_the_divergence_runs_no_clustering(edges_path, tmp_path):
    score = {"divergence": False, "structural": True}
    results = gs.run_study({**create_study(edges_path), "score": score}, tmp_path / "store")
    assert results.status.item() == "ok" and not (tmp_path / "store/partitions").exists()


def test_parameter_of_a_disabled_metric_is_rejected(edges_path):
    with pytest.raises(ParameterError, match="split is a parameter of a metric that is switched"):
        gs.run_study({**create_study(edges_path), "score": {"divergence": False, "split": True}})


def test_stored_diagnostics_equal_the_score(edges_path, tmp_path, monkeypatch):
    results = gs.run_study(create_study(edges_path), tmp_path / "store")
    expected = gs.score(edges_path, results.gs.embedding())
    monkeypatch.setattr(Scorer, "score", fail)
    diagnostics = load_diagnostics(results, results.cell.item())
    pd.testing.assert_series_equal(diagnostics.curve, expected.curve)
    np.testing.assert_array_equal(diagnostics.communities, expected.communities)
    inside = diagnostics.blocks.query("inside")
    assert sorted(inside["expected"]) == sorted(np.diag(expected.expected))
    assert diagnostics.blocks["observed"].sum() == np.triu(expected.observed).sum()
