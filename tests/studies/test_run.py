import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphscore as gs
from graphscore.errors import LimitError, ParameterError
from tests.study_helpers import (
    create_study,
    draw_noise,
    kill_process,
    raise_error,
    record_call,
    sleep_forever,
    smooth,
)


def test_a_toml_study_has_the_documented_axes(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(
        "seed = 3\n[graphs.abcd]\nn = 200\nxi = [0.1, 0.3]\nsamples = 2\n"
        '[embeddings]\nalgorithms = ["node2vec", "hope"]\ndimensions = [4, 8]\nrepeats = 2\n'
        "[embeddings.node2vec]\nq = [0.5, 2]\nwalks = 2\n",
        encoding="utf-8-sig",
    )
    results = gs.run_study(path, tmp_path / "out")
    sizes = {"xi": 2, "sample": 2, "algorithm": 2, "q": 2, "dimension": 2, "repeat": 2}
    assert dict(results.sizes) == sizes
    assert (results.status == "ok").all() and results.attrs["seed"] == 3
    hope, walks = (results.divergence.sel(algorithm=name) for name in ("hope", "node2vec"))
    assert (hope.sel(q=0.5) == hope.sel(q=2)).all()
    assert len(np.unique(walks)) == walks.size
    assert len(results.gs.tidy()) == 32 + 16
    xr.testing.assert_identical(results, gs.open_results(tmp_path / "out"))


def test_cell_equals_embed_and_score(edges_path, tmp_path):
    cell = gs.run_study(create_study(edges_path), tmp_path / "out").squeeze()
    vectors = gs.embed(edges_path, smooth, 4, seed=cell.seed.item())
    assert cell.gs.embedding().equals(vectors)
    score = gs.score(edges_path, vectors)
    assert (cell.divergence, cell.local, cell.alpha) == (score.divergence, score.local, score.alpha)


def test_plain_pandas_and_xarray_open_the_store(edges_path, tmp_path):
    results = gs.run_study(create_study(edges_path), tmp_path / "out")
    store_path, graph = tmp_path / "out", gs.read_graph(edges_path)
    assert json.loads((store_path / "graphscore.json").read_text())["format_version"] == 2
    plain = xr.open_zarr(store_path / "results.zarr", consolidated=False)
    assert plain.divergence.values.item() == results.divergence.item()
    vectors = xr.open_zarr(
        store_path / f"embeddings/{results.embedding.item()}.zarr", consolidated=False
    )
    assert vectors.node.values.tolist() == graph.nodes.tolist()
    stored = pd.read_parquet(store_path / f"graphs/{results.graph_key.item()}/edges.parquet")
    assert gs.as_graph(stored).fingerprint == graph.fingerprint
    partition = pd.read_parquet(store_path / f"partitions/{results.partition_key.item()}.parquet")
    assert partition["community"].tolist() == gs.ecg(graph).tolist()


def test_a_rerun_computes_only_what_is_missing(edges_path, tmp_path, list_calls):
    store_path = tmp_path / "out"
    first = gs.run_study(create_study(edges_path, [record_call], [4], repeats=2), store_path)
    wider = create_study(edges_path, [draw_noise, record_call], [2, 4], repeats=3)
    assert gs.estimate_study(wider, store_path)["missing"].sum() == 10
    second = gs.run_study(wider, store_path)
    assert len(list_calls()) == 6
    xr.testing.assert_equal(first.divergence, second.divergence.sel(first.indexes))
    xr.testing.assert_equal(second.divergence, gs.run_study(wider).divergence)

    before = len(list_calls())
    split = gs.run_study({**wider, "score": {"split": True}}, store_path)
    assert len(list_calls()) == before and (split.divergence != second.divergence).all()
    shutil.rmtree(store_path / f"embeddings/{first.embedding.values.flat[0]}.zarr")
    gs.run_study(wider, store_path)
    assert len(list_calls()) == before + 1


def test_a_changed_graph_or_function_is_never_stale(edges_path, tmp_path):
    def create_scaled_algorithm(factor):
        def embed_scaled(graph, dimension, seed):
            return smooth(graph, dimension, seed) * [1, 1, 1, factor]

        return embed_scaled

    def compute_divergence(algorithm):
        return gs.run_study(
            create_study(edges_path, [algorithm]), tmp_path / "out"
        ).divergence.item()

    first = compute_divergence(create_scaled_algorithm(1))
    assert compute_divergence(create_scaled_algorithm(9)) != first
    edges_path.write_text(edges_path.read_text() + "0,59\n1,58\n")
    assert compute_divergence(create_scaled_algorithm(1)) != first


def test_failures_are_recorded_and_can_be_retried(edges_path, tmp_path, monkeypatch):
    failing, store_path = create_study(edges_path, [raise_error, smooth, "sine"]), tmp_path / "out"
    results = gs.run_study(failing, store_path).squeeze()
    assert results.status.values.tolist() == ["failed", "ok", "skipped"]
    assert results.message[0] == "ZeroDivisionError: injected failure"
    assert results.divergence.isnull().values.tolist() == [True, False, True]
    monkeypatch.setenv("IS_FIXED", "1")
    assert gs.run_study(failing, store_path).status.values.flat[0] == "failed"
    assert gs.run_study(failing, store_path, retry_failed=True).status.values.flat[0] == "ok"


def test_a_graph_that_cannot_be_scored_fails_only_its_own_cells(edges_path, tmp_path):
    (tmp_path / "star.txt").write_text("".join(f"hub leaf{item}\n" for item in range(9)))
    results = gs.run_study(create_study({"files": [tmp_path / "star.txt", edges_path]}))
    assert results.status.values.ravel().tolist() == ["failed", "ok"]


def test_a_cell_that_hangs_or_dies_does_not_stop_the_rest(edges_path):
    reference = gs.run_study(
        create_study(edges_path)
    )  # which also compiles, outside the time limit
    results = gs.run_study(
        {**create_study(edges_path, [sleep_forever, kill_process, smooth]), "time_limit": 6}
    ).squeeze()
    assert results.status.values.tolist() == ["failed", "failed", "ok"]
    assert "time limit of 6 s" in results.message[0].item()
    assert "signal 9" in results.message[1].item()
    assert results.divergence[2] == reference.divergence.item()


def test_axis_is_prefixed_when_another_algorithm_fixes_the_parameter(edges_path):
    algorithms = {"a": smooth, "b": smooth}
    shared = gs.run_study(
        create_study(edges_path, algorithms, a={"steps": [1, 2]}, b={"steps": [2, 5]})
    )
    assert shared.status.squeeze().values.tolist() == [
        ["ok", "ok", "skipped"],
        ["skipped", "ok", "ok"],
    ]
    assert "a_steps" in gs.run_study(create_study(edges_path, algorithms, a={"steps": [1, 2]})).dims


def test_abcd_lists_and_planted_communities(tmp_path):
    abcd = {"community_sizes": [60, 40], "xi": [0.1, 0.2], "gamma": [2.2, 2.8], "samples": 2}
    graphs = {"abcd": {**abcd, "fixed_sequences": True}, "communities": "planted"}
    results = gs.run_study(create_study(graphs, keep=False), tmp_path / "out")
    assert results.graph_key.dims == ("xi", "gamma", "sample")
    first, second = (results.sel(xi=0.1, gamma=2.2, sample=item).gs for item in (0, 1))
    assert first.communities().value_counts().tolist() == [60, 40]
    assert first.graph().fingerprint != second.graph().fingerprint
    assert not (tmp_path / "out/embeddings").exists()


def test_tasks_become_variables():
    tasks = {"splits": 1, "clusters": [5], "operators": []}
    graphs = {"abcd": {"n": 150}}
    results = gs.run_study(
        {**create_study(graphs, [smooth, draw_noise], [8], repeats=2), "tasks": tasks}
    )
    assert results.gs.best("algorithm", "kmeans_ami").algorithm.item() == "smooth"
    assert results.aligned_cosine.notnull().all()
    assert results.gs.correlation().loc["kmeans_ami", "divergence"] < -0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sed": 1}, "Did you mean 'seed'"),
        ({"graphs": {"abcd": {"sampels": 2}}}, "Did you mean 'samples'"),
        ({"graphs": {"file": ["a"]}}, "Did you mean 'files'"),
        ({"graphs": {"abcd": {"xi": [0.1, 0.1]}}}, "distinct"),
        ({"graphs": {"abcd": {}, "datasets": ["cora"]}}, "either"),
        ({"score": {"splitt": True}}, "Did you mean 'split'"),
        ({"embeddings": {"algorithm": ["hope"], "dimensions": [4]}}, "Did you mean 'algorithms'"),
        ({"embeddings": {"algorithms": ["hope"], "dimensions": [0]}}, "dimensions"),
        ({"embeddings": {"algorithms": ["hope"], "dimensions": 4, "hop": {}}}, "mean 'hope'"),
        ({"embeddings": {"algorithms": "line", "dimensions": 4, "line": {"ordr": 1}}}, "'order'"),
    ],
)
def test_invalid_keys_are_reported_before_anything_is_written(change, message, tmp_path):
    with pytest.raises(ParameterError, match=message):
        gs.run_study({**create_study({"abcd": {"n": 100}}), **change}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_classification_without_labels_is_rejected_before_embedding(edges_path, list_calls):
    with pytest.raises(ParameterError, match="needs labels"):
        gs.run_study(
            {**create_study(edges_path, [record_call]), "tasks": {"names": ["classification"]}}
        )
    assert list_calls() == []


def test_too_many_cells_are_rejected():
    with pytest.raises(LimitError, match="cells"):
        gs.run_study(create_study({"abcd": {"n": 100}}, repeats=10**9))


def test_variance_decomposition_matches_reference_sums():
    results = gs.run_study(
        create_study({"abcd": {"n": 100, "xi": [0.1, 0.3], "samples": 3}}, repeats=2)
    )
    values = results.divergence.squeeze().values
    by_graph = values.mean(axis=2, keepdims=True)
    by_point = values.mean(axis=(1, 2), keepdims=True)
    parts = results.gs.variance().squeeze()
    assert parts.SS_G.item() == pytest.approx(2 * ((by_graph - by_point) ** 2).sum())
    assert parts.SS_E.item() == pytest.approx(((values - by_graph) ** 2).sum())
    assert parts.r_E.item() == pytest.approx(parts.SS_E / ((values - by_point) ** 2).sum())
    summary = results.gs.summary().squeeze()
    np.testing.assert_allclose(summary["std"], values.reshape(2, -1).std(axis=1, ddof=1))
    assert results.gs.timing().loc[4, "smooth"] == pytest.approx(results.embed_seconds.mean())
    assert results.gs.best("xi").xi.item() == [0.1, 0.3][by_point.argmin()]


def test_paths_may_name_a_variable(edges_path, monkeypatch):
    monkeypatch.setenv("GRAPHS", str(edges_path.parent))
    assert gs.run_study(create_study(f"$GRAPHS/{edges_path.name}"))["status"].item() == "ok"
    monkeypatch.delenv("GRAPHS")
    with pytest.raises(gs.GraphscoreError, match=r"\$GRAPHS"):
        gs.run_study(create_study(f"$GRAPHS/{edges_path.name}"))
