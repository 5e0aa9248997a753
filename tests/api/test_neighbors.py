"""Test `find_neighbors` and `graphscore neighbors`."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.neighbors import NearestNeighbors

import graphscore as gs
from graphscore.cli.main import main
from graphscore.errors import InputError, ParameterError

RATINGS = [(1, 1), (1, 2), (2, 2), (2, 3), (3, 4)]
VECTORS = {
    **{"right:4": [9, 0], "right:3": [1, 1], "right:2": [2, 1], "right:1": [1, 3]},
    **{"left:1": [1, 1], "left:2": [0, 1], "left:3": [1, 0]},
}


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
def test_neighbors_match_scikit_learn(similarity):
    vectors = np.random.default_rng(0).normal(size=(300, 20)).astype(np.float32)
    table = gs.find_neighbors(vectors, k=4, similarity=similarity)
    distances, expected = (
        NearestNeighbors(n_neighbors=4, metric=similarity).fit(vectors).kneighbors()
    )
    assert list(table) == ["node", "rank", "neighbor", "similarity"]
    assert table["node"].tolist() == np.repeat(range(300), 4).tolist()
    assert table["rank"].tolist() == [1, 2, 3, 4] * 300
    assert table["neighbor"].tolist() == expected.ravel().tolist()
    offset = similarity == "cosine"
    np.testing.assert_allclose(table["similarity"], offset - distances.ravel(), atol=1e-5)


def test_side_and_edges_restrict_the_candidates():
    graph = gs.Graph.from_edges(RATINGS, bipartite=True)
    table = gs.find_neighbors(VECTORS, "left:1", graph=graph, side="right", exclude_edges=True)
    assert table["neighbor"].tolist() == ["right:3", "right:4"]
    table = gs.find_neighbors(VECTORS, ["left:1"], side="left")
    assert table["neighbor"].tolist() == ["left:2", "left:3"]
    assert gs.find_neighbors(VECTORS, []).empty


def test_only_outgoing_edges_are_excluded():
    graph = gs.Graph.from_edges([("a", "b"), ("c", "a")], directed=True)
    table = gs.find_neighbors(np.eye(3), "a", graph=graph, exclude_edges=True)
    assert table["neighbor"].tolist() == ["c"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"nodes": ["1"]}, InputError, "no nodes '1'"),
        ({"k": 0}, ParameterError, "k should be"),
        ({"side": "top"}, ParameterError, "unknown side"),
        ({"side": "left", "vectors": np.eye(2)}, InputError, "bipartite=True"),
        ({"similarity": "cos"}, ParameterError, "Did you mean 'cosine'"),
        ({"exclude_edges": True}, ParameterError, "requires graph"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, error, message):
    with pytest.raises(error, match=message):
        gs.find_neighbors(**{"vectors": VECTORS} | arguments)


def test_command_prints_and_writes_the_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gs.write_embedding(VECTORS, "vectors.csv")
    pd.DataFrame(RATINGS, columns=["source", "target"]).to_csv("ratings.csv", index=False)
    (tmp_path / "nodes.txt").write_text("left:1\r\n")

    def run_command(arguments):
        return CliRunner().invoke(main, ["neighbors", "vectors.csv", *arguments.split()])

    filters = "--graph ratings.csv --bipartite --side right --exclude-edges"
    rows = json.loads(run_command(f"left:1 {filters} --similarity dot --json").stdout)
    assert rows[0] == {"node": "left:1", "rank": 1, "neighbor": "right:4", "similarity": 9}
    assert run_command("left:1 -k 1").stdout.split()[4:] == ["left:1", "1", "right:3", "1"]
    assert run_command(f"--nodes-file nodes.txt {filters} -o table.csv").exit_code == 0
    assert pd.read_csv("table.csv")["neighbor"].tolist() == ["right:3", "right:4"]
    assert "also an input" in run_command("-o vectors.csv").stderr
    assert "requires --graph" in run_command("--bipartite").stderr


@pytest.mark.parametrize("suffix", ["emb", "bin", "csv.gz", "tsv", "parquet", "npy", "zarr"])
def test_similarity_survives_export(suffix, tmp_path):
    vectors = gs.embed(gs.Graph.from_edges(RATINGS, bipartite=True), "hope+pca", 2)
    gs.write_embedding(vectors, path := tmp_path / f"vectors.{suffix}")
    gs.write_embedding(path, tmp_path / "copy.csv")
    assert gs.find_neighbors(tmp_path / "copy.csv").attrs["similarity"] == "euclidean"
    gs.write_embedding(VECTORS, path)
    assert gs.read_embedding(path).attrs["similarity"] == "cosine"


def test_invalid_similarity_file_is_rejected(tmp_path):
    gs.write_embedding(VECTORS, tmp_path / "vectors.csv")
    (tmp_path / "vectors.csv.similarity.json").write_text('"manhattan"')
    with pytest.raises(InputError, match="contains 'manhattan'"):
        gs.read_embedding(tmp_path / "vectors.csv")


def test_stores_keep_the_similarity_and_the_methods_of_earlier_runs(tmp_path):
    graph = gs.datasets.load("karate")
    options = {"dimensions": [4], "repeats": 1, "store": tmp_path / "store", "progress": False}
    own = gs.embed(graph, "hope", 4).assign_attrs(similarity="dot")
    gs.select(graph, {"reduced": "hope+pca"}, **options)
    gs.select(graph, ["hope"], embeddings={"own": own}, **options)
    results = gs.open_results(tmp_path / "store")
    for label, expected in {"reduced": "euclidean", "own": "dot"}.items():
        assert results.sel(algorithm=[label]).gs.embedding().attrs["similarity"] == expected
    reduced = results.sel(algorithm=["reduced"]).gs
    model = gs.NodeEmbedder(reduced.recommendation()).fit(graph)
    np.testing.assert_array_equal(model.embedding_, reduced.embedding())
