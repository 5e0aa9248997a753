"""Trained, derived and precomputed candidates, and a strategy other than the grid."""

import pickle
from typing import ClassVar

import numpy as np
import pytest

import graphscore as gs
from graphscore.embedders.core.derived import DerivedEmbedder, Parent
from graphscore.embedders.core.registry import make_embedder
from graphscore.scoring.metrics.divergence import DivergenceMetric
from graphscore.studies.plan import plan_study
from graphscore.studies.run import RunOptions, run_search
from tests.study_helpers import create_study, draw_noise, record_call, smooth


class Doubled(DerivedEmbedder):
    name: ClassVar[str] = "doubled"

    def get_parents(self, dimension):
        return [Parent(make_embedder(record_call), dimension)]

    def combine(self, graph, parents, dimension, seed, threads):
        return 2 * parents[0]


class RepeatTheLeader:
    """Runs every candidate once, and then repeats only the best."""

    def __init__(self, plan):
        self.plan = plan
        self.batch = [cell for cell in plan.cells if cell.repeat == 0]

    def ask(self):
        return self.batch

    def tell(self, trials):
        leader = trials.sort_values("divergence").iloc[0]
        repeats = [cell for cell in self.plan.cells if cell.label == leader["algorithm"]][1:]
        self.batch = repeats if leader["repeat"] == 0 else []


@pytest.mark.parametrize("use_store", [True, False])
def test_derived_candidate_reuses_its_parent(edges_path, tmp_path, list_calls, use_store):
    store = tmp_path / "store" if use_store else None
    results = gs.run_study(create_study(edges_path, [Doubled, record_call], repeats=2), store)
    assert (results.status == "ok").all() and len(list_calls()) == 2
    derived = results.sel(algorithm="doubled", repeat=1)
    expected = gs.embed(edges_path, Doubled, 4, derived.seed.item())
    assert derived.divergence.item() == gs.score(edges_path, expected).divergence


def test_precomputed_candidate_has_one_cell_and_no_link_metric(edges_path):
    graph = gs.read_graph(edges_path)
    vectors = smooth(graph, 6, 0).astype(np.float32)
    tasks = {"splits": 1, "clusters": [3]}
    results = gs.run_study(
        {**create_study(edges_path, repeats=2, files={"file": vectors}), "tasks": tasks}
    )
    cells = results.gs.tidy().set_index("algorithm")
    assert cells["dimension"].tolist() == [4, 4, 6]
    assert cells["link_distance_auc"].isna().tolist() == [False, False, True]
    assert cells.loc["file", "divergence"] == gs.score(graph, vectors).divergence


def test_function_that_ignores_the_graph_gets_no_link_metric(edges_path):
    saved = smooth(gs.read_graph(edges_path), 4, 0)

    def load_saved(graph, dimension, seed):
        return saved

    study = {**create_study(edges_path, [smooth, load_saved]), "tasks": {"names": "links"}}
    results = gs.run_study(study).squeeze()
    assert (results.status == "ok").all()
    assert results.link_distance_auc.isnull().values.tolist() == [False, True]
    with pytest.raises(gs.GraphscoreError, match="ignores the graph"):
        gs.evaluate(edges_path, algorithm=load_saved, dimension=4, tasks="links")


def test_labels_change_only_the_cells_that_read_them(edges_path, tmp_path, monkeypatch):
    def run(**entry):
        study = create_study({"files": [{"path": edges_path, **entry}]}, ["hope"])
        return gs.run_study({**study, "tasks": {"names": "clustering"}}, tmp_path / "store")

    unlabeled = run()
    monkeypatch.setattr(gs.Embedder, "embed", None)
    monkeypatch.setattr(DivergenceMetric, "compute", None)
    scores = []
    for name, period in ("true", 20), ("shuffled", 1):
        rows = "".join(f"{node},c{node // period % 3}\n" for node in range(60))
        (tmp_path / f"{name}.csv").write_text(f"node,label\n{rows}")
        labeled = run(labels=tmp_path / f"{name}.csv")
        assert labeled.embedding.item() == unlabeled.embedding.item()
        scores.append(labeled.kmeans_ami.item())
    assert scores[0] > 0.5 > scores[1]


def test_results_without_a_store_return_vectors_and_still_pickle(edges_path):
    results = gs.run_study(create_study(edges_path, [lambda *arguments: smooth(*arguments)]))
    subset = results.sel(dimension=[4]).copy(deep=True)
    expected = gs.embed(edges_path, smooth, 4, results.seed.item())
    assert subset.gs.embedding().equals(expected) and subset.gs.graph().n_nodes == 60
    assert pickle.loads(pickle.dumps(results)).equals(results)


def test_strategy_chooses_cells_from_earlier_trials(edges_path):
    plan = plan_study(create_study(edges_path, [draw_noise, smooth], repeats=3))
    results = run_search(RepeatTheLeader(plan), RunOptions()).squeeze()
    assert results.status.values.tolist() == [["ok", "pending", "pending"], ["ok", "ok", "ok"]]
