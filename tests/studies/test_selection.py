import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import graphscore as gs
from graphscore.embedders.ensemble import Ensemble
from graphscore.errors import GraphscoreError, NoScoreError, ParameterError
from graphscore.grid import submission
from graphscore.results.expected_loss import FEATURES, compute_expected_losses
from graphscore.results.recommendation import explain_recommendation
from graphscore.scoring.metrics.divergence import DivergenceMetric
from graphscore.studies import memory_plan
from graphscore.studies.selection import choose_dimensions
from graphscore.studies.vectors import VectorProvider
from tests.study_helpers import draw_noise, raise_error, record_call, smooth


def test_structure_outranks_noise(edges_path):
    results = gs.select(edges_path, [draw_noise, smooth], [4, 8], repeats=2)
    assert results.divergence.dims == ("graph", "algorithm", "dimension", "repeat")
    table = results.gs.ranking()
    assert table["algorithm"].tolist() == ["smooth", "smooth", "draw_noise", "draw_noise"]
    means = results.divergence.mean(["graph", "repeat"]).to_series()
    assert table["divergence"][0] == pytest.approx(means["smooth", table["dimension"][0]])


@pytest.mark.parametrize(
    ("small", "recommended"),
    [
        ([0.100, 0.104, 0.108], 4),  # within the standard error
        ([0.120, 0.124, 0.128], 8),  # clearly worse
        ([0.050, 0.100, 0.900], 8),  # high variance
    ],
)
def test_the_smallest_dimension_that_is_not_clearly_worse_is_recommended(
    edges_path, small, recommended
):
    results = gs.select(edges_path, [smooth], [4, 8, 16])
    results.divergence[0, 0] = [small, [0.096, 0.100, 0.104], [0.2, 0.204, 0.208]]
    assert results.gs.recommendation("divergence")["dimension"] == recommended


@pytest.mark.parametrize(
    ("goal", "criterion"), [("roles", "structural"), ("link_distance_auc", "link_distance_auc")]
)
def test_goal_picks_the_score_that_ranks(edges_path, goal, criterion):
    options = {"parameters": {"smooth": {"steps": [1, 4]}}, "goal": goal}
    table = gs.select(edges_path, [smooth], [4, 8], repeats=1, **options).gs.ranking()
    assert table["score"].equals(table[criterion])
    assert (table[criterion] * (1 if goal == "roles" else -1)).is_monotonic_increasing


def test_goal_extends_the_requested_tasks(edges_path):
    results = gs.select(edges_path, [smooth], [4], 1, goal="reconstruction", tasks="links")
    assert {"reconstruction", "link_distance_auc"} <= set(results.gs.metrics())
    with pytest.raises(ParameterError, match="Did you mean 'classification'"):
        gs.select(edges_path, goal="clasification")
    with pytest.raises(ParameterError, match="has no labels"):
        gs.select(edges_path, goal="logistic_macro_f1_50")


def test_default_dimensions_shrink_with_the_graph_and_with_the_cost():
    def choose(n_nodes):
        return choose_dimensions(
            SimpleNamespace(n_nodes=n_nodes, n_edges=5 * n_nodes), ["node2vec"]
        )

    assert choose(34) == [2, 4, 8, 16]
    assert choose(1000) == [8, 16, 32, 64, 128]
    assert choose(1_000_000) == [32, 128]


def test_adaptive_search_is_reproducible_and_resumes(tmp_path, monkeypatch):
    graph, _ = gs.abcd(n=300, seed=1)
    results = gs.select(graph, workers=1)
    table = results.gs.ranking().drop(columns="seconds")
    stored = gs.select(graph, workers=3, store=tmp_path / "store")
    pd.testing.assert_frame_equal(table, stored.gs.ranking().drop(columns="seconds"))
    assert table["has_signal"].all() and table["score"][0] == 0
    assert sorted(table["best_for"].sum()) == ["classification", "clustering", "links"]

    pick = results.gs.recommendation()
    expected = gs.embed(graph, pick["algorithm"], pick["dimension"], pick["seed"])
    assert results.gs.embedding().equals(expected) and stored.gs.embedding().equals(expected)
    monkeypatch.setattr(VectorProvider, "get_vectors", None)
    resumed = gs.select(graph, store=tmp_path / "store").gs.ranking()
    pd.testing.assert_frame_equal(table, resumed.drop(columns="seconds"))


def test_a_long_cell_uses_idle_threads_and_gives_the_same_result(monkeypatch):
    graph, _ = gs.abcd(n=2500, seed=1)
    monkeypatch.setattr(submission, "_MIN_SECONDS_FOR_THREADS", 0)
    thread_counts, combine = [], Ensemble.combine

    def record_threads(self, graph, *arguments):
        thread_counts.extend(arguments[-1:] * (graph.n_nodes == 2500))
        return combine(self, graph, *arguments)

    monkeypatch.setattr(Ensemble, "combine", record_threads)
    first, second = (gs.select(graph, ["ensemble"], [16], 1, workers=n) for n in (1, 3))
    assert thread_counts == [1, 3]
    assert first[["checksum", "divergence"]].equals(second[["checksum", "divergence"]])


@pytest.mark.parametrize(
    ("capacity", "expected_methods", "expected_dimension"),
    [
        (1e12, ["ensemble", "netmf", "prone"], 128),
        (3e9, ["prone"], 128),
        (1.8e9, ["prone"], 32),
        (1e8, ["ensemble", "netmf", "prone"], 128),
    ],
)
def test_the_search_is_planned_within_memory(
    monkeypatch, capacity, expected_methods, expected_dimension
):
    monkeypatch.setattr(memory_plan, "_get_capacity_bytes", lambda: capacity)
    graph = SimpleNamespace(n_nodes=1_000_000, n_edges=5_000_000)
    plan = memory_plan.restrict_to_memory(graph, ["ensemble", "netmf", "prone"], 128)
    assert plan == (expected_methods, expected_dimension)


def test_parameters_reach_every_recipe_of_the_adaptive_search(edges_path):
    results = gs.select(edges_path, parameters={"ensemble": {"sharpness": 2}}, divergence=False)
    general = results.sel(algorithm=["ensemble recipe=general"], dimension=[16])
    seed = general.gs.recommendation()["seed"]
    expected = gs.embed(edges_path, "ensemble", 16, seed, recipe="general", sharpness=2)
    assert general.gs.embedding().equals(expected)


def test_only_the_finalist_gets_an_expensive_divergence(edges_path, monkeypatch):
    monkeypatch.setattr(DivergenceMetric, "estimate_seconds", lambda *arguments: 100.0)

    def has_divergence(**options):
        table = gs.select(edges_path, [draw_noise, smooth], [4], 1, **options).gs.ranking()
        return table.reindex(columns=["divergence"])["divergence"].notna().tolist()

    assert has_divergence() == [True, False]
    assert has_divergence(divergence=True) == has_divergence(goal="divergence") == [True, True]
    assert has_divergence(divergence=False) == [False, False]


def test_labels_overrule_the_label_free_ranking():
    graph, _ = gs.abcd(n=600, seed=0)
    classes = np.arange(600) % 3
    informative = np.eye(3)[classes] + np.random.default_rng(0).normal(0, 0.2, (600, 3))
    options = {"algorithms": ["netmf"], "dimensions": [16], "embeddings": {"mine": informative}}
    labels = pd.Series(classes, graph.nodes).iloc[:120]
    unlabeled = gs.select(gs.with_attributes(graph, labels=labels), repeats=1, **options)
    assert unlabeled.gs.recommendation()["algorithm"] == "netmf"

    results = gs.select(graph, labels=labels, repeats=1, **options)
    pick = results.gs.recommendation()
    assert pick["algorithm"] == "mine" and pick["label_f1"] > 0.95 > 10 * pick["label_f1_error"]
    np.testing.assert_allclose(results.gs.embedding(), informative, rtol=1e-6)
    assert "On 120 labeled nodes" in explain_recommendation(results.gs.ranking())


def test_few_labels_count_less_than_many():
    def get_loss_gap(label_count, second_f1):
        cells = pd.DataFrame(
            {
                **{name: [0.2, 0.5] for name in FEATURES},
                "specification": "",
                "dimension": 128,
                "label_f1": [0.55, second_f1],
                "label_count": label_count,
            }
        )
        return compute_expected_losses(cells, "classification").diff().iloc[1]

    assert get_loss_gap(10, 0.7) > 0 > get_loss_gap(3000, 0.7)
    assert get_loss_gap(10, 1.0) < 0


def test_tuning_adds_reproducible_variants_of_the_free_parameters():
    graph, _ = gs.abcd(n=200, seed=0)
    options = {"parameters": {"netmf": {"negatives": 1}}, "tune": 6}
    first, second = (gs.select(graph, ["netmf"], [8], 1, workers=n, **options) for n in (1, 2))
    table = first.gs.ranking()
    assert table["algorithm"].equals(second.gs.ranking()["algorithm"])
    pattern = r"netmf( window=\d+ smoothing=[\d.]+)?"
    assert len(table) > 2 and table["algorithm"].str.fullmatch(pattern).all()
    variant = table[table["algorithm"] != "netmf"].iloc[0]
    expected = gs.embed(graph, variant["algorithm"], 8, variant["seed"], negatives=1)
    assert first.sel(algorithm=[variant["algorithm"]]).gs.embedding().equals(expected)
    with pytest.raises(ParameterError, match="search_space"):
        gs.select(graph, [smooth], [8], tune=True)


def test_every_run_under_a_budget_makes_progress(edges_path, tmp_path, list_calls):
    options = {"algorithms": [record_call], "dimensions": [4, 8], "store": tmp_path / "out"}
    for count in 1, 2:
        results = gs.select(edges_path, budget=1e-6, workers=1, **options)
        assert (results.status == "ok").sum() == count == 6 - (results.status == "pending").sum()
    assert (gs.select(edges_path, **options).status == "ok").all() and len(list_calls()) == 6


def test_compare_can_rank_as_select_does(edges_path):
    graph = gs.read_graph(edges_path)
    embeddings = {f"{steps} steps": smooth(graph, 8, 0, steps) for steps in (0, 6, 2)}
    table = gs.select(graph, [], embeddings=embeddings, goal="links").gs.ranking()
    compared = gs.compare(graph, embeddings, goal="links")
    assert list(compared.index) == list(table["algorithm"]) and compared.index[-1] == "0 steps"
    np.testing.assert_allclose(compared["expected_loss"], table["score"], atol=1e-3)


def test_select_raises_when_every_cell_fails(edges_path):
    with pytest.raises(NoScoreError, match="injected failure"):
        gs.select(edges_path, [raise_error], [4])
    with pytest.raises(GraphscoreError, match="community"):
        gs.select(edges_path, [smooth], [4], communities=np.zeros(60, int))


def test_a_script_needs_no_main_guard(edges_path, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import graphscore as gs\n"
        "def get_rows(graph, dimension, seed):\n"
        "    return graph.adjacency[:, :dimension].toarray()\n"
        f"results = gs.select({str(edges_path)!r}, [get_rows], [30], repeats=1, time_limit=200)\n"
        "print(results.status.item())\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout == "ok\n"
