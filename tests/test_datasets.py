import functools
import hashlib
import http.server
import threading

import pytest

import graphscore as gs
from graphscore import datasets
from graphscore.errors import InputError, ParameterError
from graphscore.io.coercion import as_communities, as_labels, as_vectors


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server that serves one dataset, "toy"."""
    (server_root := tmp_path / "server_root").mkdir()
    (server_root / "toy.txt").write_bytes(content := b"1 2\n2 3\n")
    remote_file = {"address": "toy.txt", "sha256": hashlib.sha256(content).hexdigest()}
    toy = {"toy": {"edges": "toy/edges.txt.gz", "credit": ""}}
    catalog = {"datasets": toy, "files": {"toy/edges.txt.gz": remote_file}}
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=server_root)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(datasets, "_load_catalog", lambda: catalog)
        monkeypatch.setenv("GRAPHSCORE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GRAPHSCORE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server_root / "toy.txt"
        server.shutdown()


def test_download_is_cached(mirror):
    assert datasets.load("toy").n_edges == 2
    mirror.unlink()
    assert datasets.load("toy").n_edges == 2


def test_failed_download_is_not_cached(mirror, tmp_path):
    mirror.write_text("1 2\n")
    with pytest.raises(InputError, match="checksum"):
        datasets.load("toy")
    mirror.unlink()
    with pytest.raises(InputError, match="cannot download"):
        datasets.load("toy")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_lookup_by_name_and_local_path(tmp_path):
    assert datasets.load("karate").labels.value_counts().tolist() == [17, 17]
    with pytest.raises(ParameterError, match="Did you mean 'cora'"):
        datasets.load("corra")
    gs.write_graph([(0, 1), (1, 2)], tmp_path / "local.mat")
    assert datasets.load("flickr", path=tmp_path / "local.mat").n_edges == 2


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "labels", "classes", "features"),
    [
        ("football", 115, 613, 115, 12, 0),
        ("airports", 464, 7628, 464, 51, 0),
        ("airports-paper", 464, 7595, 0, 0, 0),
        ("email-eu-core", 1005, 16064, 1005, 42, 0),
        ("email-eu-core-paper", 986, 16016, 0, 0, 0),
        ("mouse-brain", 1029, 1559, 0, 0, 0),
        ("github", 37700, 289003, 37700, 2, 0),
        ("github-paper", 37700, 288996, 0, 0, 0),
        ("cora", 2708, 5278, 2708, 7, 1433),
        ("citeseer", 3327, 4552, 3312, 6, 3703),
        ("pubmed", 19717, 44324, 19717, 3, 500),
        ("pubmed-links", 19717, 44324, 19717, 3, 0),
        ("blogcatalog", 10312, 333983, 14476, 39, 0),
        ("brazil-air-traffic", 131, 1003, 131, 4, 0),
        ("europe-air-traffic", 399, 5993, 399, 4, 0),
        ("usa-air-traffic", 1190, 13599, 1190, 4, 0),
    ],
)
def test_dataset_sizes(data, monkeypatch, name, nodes, edges, labels, classes, features):
    monkeypatch.setattr(
        datasets, "_download_file", lambda file, *_: pytest.fail(f"{file} is absent")
    )
    graph = datasets.load(name)
    assert (graph.n_nodes, graph.n_edges) == (nodes, edges)
    label_counts = (0, 0) if graph.labels is None else (len(graph.labels), graph.labels.nunique())
    assert label_counts == (labels, classes)
    assert (0 if graph.features is None else graph.features.shape[1]) == features


@pytest.mark.parametrize(
    ("graph_file", "nodes", "edges", "label_file", "classes"),
    [
        ("football/football.gml", 115, 613, "football.community", 12),
        ("airports/paper1/airports.edgelist", 464, 7595, "airports.community", 8),
        ("email-eu-core/paper1/emaileu.edgelist", 986, 16016, "emaileu.community", 11),
        ("github/paper1/github.edgelist.gz", 37700, 288996, "github.community", 64),
        ("mouse-brain/mousebrain.edgelist", 1029, 1559, "mousebrain.community", 45),
        ("cora/force2vec/cora.mtx", 2708, 5278, "cora.nodes.labels", 7),
        ("citeseer/force2vec/citeseer.mtx", 3327, 4552, "citeseer.nodes.labels", 6),
        ("blogcatalog/blogcatalog.mat", 10312, 333983, "blogcatalog.mat", 39),
    ],
)
def test_alternative_file_formats(data, graph_file, nodes, edges, label_file, classes):
    graph = gs.read_graph(
        path := data / graph_file, **{"node_id": "id"} if "gml" in graph_file else {}
    )
    assert (graph.n_nodes, graph.n_edges, graph.weighted) == (nodes, edges, False)
    assert as_labels(path.with_name(label_file), graph).nunique() == classes


def test_pubmed_citations_need_reader_options(data):
    path = data / "pubmed/Pubmed-Diabetes.DIRECTED.cites.tab.gz"
    with pytest.raises(InputError):
        gs.read_graph(path)
    graph = gs.read_graph(path, True, skip=2, source=2, target=4, weight=False)
    assert (graph.n_nodes, graph.n_edges) == (19717, 44338 - 3)


def test_reference_embedding_is_equal_in_three_layouts(data):
    graph = gs.read_graph(data / "reference/test_weights.edgelist")
    first, *others = (as_vectors(path, graph) for path in data.glob("reference/test_*.embedding"))
    assert [(first == other).all() for other in others] == [True, True]
    assert len(as_communities(data / "reference/test2col.ecg", graph)) == 115
