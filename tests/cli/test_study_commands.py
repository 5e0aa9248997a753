import json
import sys

import numpy as np
import pandas as pd

import graphscore as gs


def test_select_then_export_on_the_command_line(cli, edges_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grid = "--algorithms", "hope,node2vec", "--dimensions", "4,8", "--repeats", 2, "--workers", 1
    result = cli("select", edges_path, *grid)
    assert result.exit_code == 0 and result.stdout.splitlines()[-1].startswith("Recommended: ")
    rows = json.loads(cli("select", edges_path, *grid, "--json").stdout)
    assert [row["rank"] for row in rows] == [1, 2, 3, 4]
    assert {"divergence", "alpha", "local", "baseline", "error"} < rows[0].keys()
    (recommended_row,) = (row for row in rows if row["recommended"])
    expected = gs.embed(
        edges_path,
        recommended_row["algorithm"],
        recommended_row["dimension"],
        recommended_row["seed"],
    )
    for name in "best.emb", "best.csv", "best.parquet", "best.npy":
        assert cli("export", "edges.graphscore", "-o", name).exit_code == 0
        assert gs.read_embedding(name).equals(expected)

    cli("export", "edges.graphscore", "-o", "hope.csv", "--algorithm", "hope", "--dimension", 8)
    assert gs.read_embedding("hope.csv").shape == (60, 8)
    cli("export", "edges.graphscore", "--table", "-o", "cells.csv")
    assert len(pd.read_csv("cells.csv")) == 8
    assert cli("export", "edges.graphscore", "-o", "edges.graphscore/cells.parquet").exit_code == 2
    assert cli("export", "edges.graphscore", "-o", "x.csv", "--dimension", 5).exit_code == 2


def test_random_graph_is_reported_to_have_no_signal(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    is_edge = np.random.default_rng(0).random((200, 200)) < 0.04
    np.savetxt("random.txt", np.argwhere(np.triu(is_edge, 1)), "%d")
    grid = "--algorithms", "prone", "--dimensions", "8,16", "--repeats", 1
    assert cli("select", "random.txt", *grid).stdout.startswith("No signal")
    rows = json.loads(cli("select", "random.txt", *grid, "--json").stdout)
    assert [row["has_signal"] for row in rows] == [False, False]
    page = (tmp_path / "random.graphscore/report.html").read_text(encoding="utf-8")
    assert "No signal" in page and "Use prone" not in page


def test_select_ranks_files_and_local_functions_on_labels(cli, edges_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "local_method.py").write_text("from tests.study_helpers import smooth")
    (tmp_path / "labels.csv").write_text("".join(f"{i},c{i // 20}\n" for i in range(0, 60, 2)))
    gs.write_embedding(gs.embed(edges_path, "prone", 6), "mine.emb")
    result = cli(
        *("select", edges_path, "--algorithms", "local_method:smooth", "--dimensions", 1),
        *("--embedding", "mine.emb", "--labels", "labels.csv", "--tasks", "links", "--json"),
    )
    first, second = json.loads(result.stdout)
    assert (first["algorithm"], first["dimension"], first["has_signal"]) == ("mine.emb", 6, True)
    assert first["label_f1"] > 0.8 > second["label_f1"]
    assert first["link_distance_auc"] is None and second["link_distance_auc"] > 0


def test_select_and_export_agree_if_an_earlier_run_is_better(cli, edges_path, tmp_path):
    options = "--repeats", 1, "--store", tmp_path / "store"
    first = cli("select", edges_path, "--algorithms", "prone", "--dimensions", 8, *options)
    second = cli("select", edges_path, "--algorithms", "hope", "--dimensions", 1, *options)
    assert "earlier runs" not in first.stderr
    assert "Recommended: prone at dimension 8" in second.stdout and "hope" in second.stdout
    assert "alone recommends hope at dimension 1" in second.stderr and "--run 2" in second.stderr
    export = "export", tmp_path / "store", "-o", tmp_path / "best.emb"
    assert "wrote prone at dimension 8" in cli(*export).stderr
    assert "wrote hope at dimension 1" in cli(*export, "--run", 2).stderr


def test_exit_codes(cli, edges_path, tmp_path):
    store = "--store", tmp_path / "out", "--workers", 1, "--repeats", 1
    bad = cli("select", edges_path, "--algorithms", "hopee", *store)
    assert bad.exit_code == 2 and "Did you mean 'hope'" in bad.stderr and not bad.stdout
    katz = "--set", "hope.similarity=katz", "--set", "hope.decay=[0.01,5]"
    partial_failure = cli(
        "select", edges_path, "--algorithms", "hope", "--dimensions", 4, *katz, *store
    )
    assert partial_failure.exit_code == 1 and "1 cell failed" in partial_failure.stderr


def test_embed_on_the_command_line(cli, edges_path, tmp_path):
    output = tmp_path / "vectors.emb"
    assert (
        cli("embed", edges_path, "-d", 4, "--set", "q=0.5", "--seed", 2, "-o", output).exit_code
        == 0
    )
    assert gs.read_embedding(output).equals(gs.embed(edges_path, "node2vec", 4, 2, q=0.5))
    assert cli("embed", edges_path, "-o", edges_path).exit_code == 2
    assert cli("embed", edges_path, "--set", "qq=1", "-o", output).exit_code == 2


def test_a_dry_run_counts_cells_and_writes_nothing(cli, tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(
        '[graphs.abcd]\nxi = [0.1, 0.2]\n[embeddings]\nalgorithms = ["hope"]\ndimensions = [8, 16]'
    )
    result = cli("run", path, "--store", tmp_path / "out", "--dry-run")
    assert "4 cells on 2 graphs, 4 to run" in result.stdout and not (tmp_path / "out").exists()
