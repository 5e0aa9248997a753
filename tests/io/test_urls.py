import functools
import http.server
import json
import threading
from pathlib import Path

import click
import fsspec
import numpy as np
import pytest
from click.testing import CliRunner

import graphscore as gs
from graphscore.cli.graph_input import add_graph_input
from graphscore.cli.score import score_embeddings
from graphscore.errors import InputError

GRAPH = gs.Graph.from_edges([("a", "b"), ("b", "c")])
VECTORS = {"c": [0.5, 1.5], "a": [2.5, 3.5], "b": [4.5, 5.5]}


@pytest.fixture
def directory(tmp_path):
    (directory := tmp_path / "my_files").mkdir()
    (directory / "parts").mkdir()
    for name in ("edges.csv.gz", "parts/part-0.parquet"):
        gs.write_graph(GRAPH, directory / name)
    for name in ("vectors.npy", "vectors.zarr"):
        gs.write_embedding(VECTORS, directory / name)
    return directory


@pytest.fixture
def server_url(directory):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("protocol", ["file", "memory"])
def test_files_directories_and_sidecars(directory, protocol):
    if protocol == "memory":
        fsspec.filesystem("memory").put(str(directory), str(directory), recursive=True)
    url = f"{protocol}://{directory}"
    for name in ("edges.csv.gz", "parts"):
        assert gs.read_graph(f"{url}/{name}").fingerprint == GRAPH.fingerprint
    for name in ("vectors.npy", "vectors.zarr"):
        assert np.array_equal(gs.read_embedding(f"{url}/{name}").sel(node="c"), VECTORS["c"])
    with pytest.raises(InputError, match=f"{url}/absent.csv does not exist"):
        gs.read_graph(f"{url}/absent.csv")


def test_http_query_is_not_a_suffix_and_is_not_shown(server_url):
    pytest.importorskip("aiohttp")
    graph = gs.read_graph(f"{server_url}/edges.csv.gz?token=secret")
    assert (graph.fingerprint, graph.name) == (GRAPH.fingerprint, "edges")
    assert list(gs.read_embedding(f"{server_url}/vectors.npy").node) == list(VECTORS)
    with pytest.raises(InputError, match=r"absent\.csv does not exist") as error:
        gs.read_graph(f"{server_url}/absent.csv?token=secret")
    assert "secret" not in str(error.value)


def test_unknown_protocol_is_an_input_error():
    with pytest.raises(InputError, match="cannot be read as a URL"):
        gs.read_graph("unknown://edges.csv")


def test_score_command_reads_urls(directory):
    karate = gs.datasets.load("karate")
    gs.write_graph(karate, directory / "karate.csv")
    gs.write_embedding(karate.adjacency.toarray(), directory / "karate.npy")
    karate.labels.to_csv(directory / "communities.txt")
    outputs = []
    for root in directory, f"file://{directory}":
        arguments = [f"{root}/karate.csv", f"{root}/karate.npy", "-c", f"{root}/communities.txt"]
        result = CliRunner().invoke(
            score_embeddings, [*arguments, "--json"], catch_exceptions=False
        )
        outputs.append(json.loads(result.stdout)[0]["divergence"])
    assert outputs[0] == outputs[1]


def test_encoding_applies_to_every_text_input(tmp_path):
    texts = [
        "Москва Киев\nКиев Минск\nМинск Рига\nРига Тула\nТула Москва",
        "Москва 0.5 1.5\nКиев 2.5 0.5\nМинск 1.5 3.5\nРига 4.5 0.5\nТула 0.5 5.5",
        "Москва 0\nКиев 0\nМинск 1\nРига 1\nТула 1",
    ]
    graph, vectors, labels = paths = [str(tmp_path / f"{index}.txt") for index in range(3)]
    for path, text in zip(paths, texts, strict=True):
        Path(path).write_text(text, "cp1251")
    graphs = []
    command = click.command("load")(add_graph_input(lambda graph: graphs.append(graph)))
    for invoked, arguments in [
        (score_embeddings, [vectors, "-c", labels]),
        (command, ["--features", vectors, "--labels", labels, "--label-separator", "none"]),
    ]:
        result = CliRunner().invoke(
            invoked, [graph, *arguments, "--encoding", "cp1251"], catch_exceptions=False
        )
        assert result.exit_code == 0
    assert (graphs[0].features.nnz, graphs[0].labels["Минск"]) == (10, 1)
