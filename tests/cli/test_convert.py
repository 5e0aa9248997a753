import subprocess
import sys

import pytest

import graphscore as gs


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edges.csv").write_text("from,to,calls,minutes\n007,7,1,2\n7,New York,3,4\n")
    (tmp_path / "v.emb").write_text("2 2\n007 0.5 1.5\n7 2.5 3.5\n")
    return tmp_path


def test_convert_graphs(cli, working_directory):
    result = cli("convert", "edges.csv", "g.graphml")
    assert (result.exit_code, "--weight" in result.stderr) == (2, True)
    assert (
        cli("convert", "edges.csv", "g.graphml", "--weight", "minutes", "--directed").exit_code == 0
    )
    graph = gs.read_graph("g.graphml")
    assert graph.directed
    assert graph.to_pandas().to_numpy().tolist() == [["007", "7", 2], ["7", "New York", 4]]
    assert "cannot keep 'New York'" in cli("convert", "g.graphml", "g.edgelist").stderr
    assert cli("convert", "g.graphml", "g.mtx", "--renumber", 1).exit_code == 0
    assert (working_directory / "g.ids.txt").read_text() == "007\n7\nNew York\n"
    assert cli("convert", "karate", "karate.txt").exit_code == 0
    assert gs.read_graph("karate.txt").n_edges == 78


def test_convert_embeddings_and_labels(cli, working_directory):
    assert cli("convert", "v.emb", "v.npy").exit_code == 0
    assert cli("convert", "v.npy", "v.csv").exit_code == 0
    assert cli("convert", "v.csv", "v.parquet", "--kind", "embedding").exit_code == 0
    assert gs.read_embedding("v.parquet").equals(gs.read_embedding("v.emb"))
    assert cli("convert", "v.emb", "w.csv", "--directed").exit_code == 2
    assert (
        cli("convert", "edges.csv", "l.csv", "--kind", "labels", "--label-column", "to").exit_code
        == 0
    )
    assert gs.read_labels("l.csv").to_dict() == {"007": "7", "7": "New York"}


def test_an_input_is_never_overwritten(cli, working_directory):
    original_bytes = (working_directory / "v.emb").read_bytes()
    (working_directory / "link.emb").symlink_to("v.emb")
    for output in "v.emb", "./link.emb", working_directory:
        assert "overwritten" in cli("convert", "v.emb", output).stderr
    assert (working_directory / "v.emb").read_bytes() == original_bytes


def test_files_are_loaded_without_slow_imports(working_directory):
    code = (
        "import sys; from graphscore.io.coercion import *;"
        "as_vectors('v.emb', as_graph([('007', '7')])); as_graph('edges.csv', weight=3);"
        "print({'xarray', 'igraph', 'sklearn', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
