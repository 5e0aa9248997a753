import gzip
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import graphscore as gs
from graphscore.errors import InputError, ParameterError
from graphscore.io import formats
from graphscore.io.registry import FormatRegistry

JSON_FORMAT_MODULE = """
import json

from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import as_ids
from graphscore.io.formats import EmbeddingFormat, GraphFormat
from graphscore.io.outputs import write_lines
from graphscore.io.records import create_vectors


def read_graph(file, options, directed):
    return Graph.from_edges(json.loads(file.read())["edges"], directed=bool(directed))


def write_graph(graph, path):
    write_lines(path, [json.dumps({"edges": graph.to_pandas().iloc[:, :2].values.tolist()})])


def has_edges_key(file):
    return file.peek().startswith(b'{"edges"')


def read_vectors(file, request):
    ids, values = json.loads(file.read())
    return create_vectors(values, as_ids(ids), file.origin)


def write_vectors(values, ids, path):
    write_lines(path, [json.dumps([ids.tolist(), values.tolist()])])


FORMATS = [
    GraphFormat("json-edges", (".jedges",), read_graph, write_graph, has_edges_key),
    EmbeddingFormat("json-vectors", (".jvec",), read_vectors, write_vectors),
]
"""

JSON_FORMAT_SCRIPT = """
from pathlib import Path

from click.testing import CliRunner

import graphscore as gs
from graphscore.cli.main import main
from graphscore.io import formats

formats.__path__.append("plugins")


def run_convert(*arguments):
    return CliRunner().invoke(main, ["convert", *arguments], catch_exceptions=False)


graph = gs.as_graph([("a", "b"), ("b", "c")])
gs.write_graph(graph, "by_suffix.jedges.gz")
gs.write_graph(graph, "by_content.txt", "json-edges")
assert run_convert("by_suffix.jedges.gz", "edges.csv").exit_code == 0
assert run_convert("edges.csv", "converted.jedges").exit_code == 0
for name in ("by_content.txt", "converted.jedges"):
    assert Path(name).read_text().startswith('{"edges"')
for name in ("by_suffix.jedges.gz", "by_content.txt", "edges.csv", "converted.jedges"):
    assert gs.read_graph(name).fingerprint == graph.fingerprint
assert "header does not apply" in run_convert("converted.jedges", "out.csv", "--header").stderr

gs.write_embedding({"a": [0.5, 1.5]}, "vectors.csv")
assert run_convert("vectors.csv", "vectors.jvec").exit_code == 0
assert Path("vectors.jvec").read_text().strip() == '[["a"], [[0.5, 1.5]]]'
assert gs.read_embedding("vectors.jvec").equals(gs.read_embedding("vectors.csv"))
"""


def run_script(script, working_directory):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, cwd=working_directory, env=environment, text=True)


def test_new_format_is_one_module(tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/edges_json.py").write_text(JSON_FORMAT_MODULE)
    run_script(JSON_FORMAT_SCRIPT, tmp_path)


def test_discovery_imports_no_slow_library(tmp_path):
    script = (
        "import sys; import graphscore as gs; gs.write_graph([(1, 2)], 'g.txt');"
        "gs.read_graph('g.txt'); gs.write_embedding({1: [0.5]}, 'e.emb');"
        "print({'igraph', 'zarr', 'xarray', 'scipy.io', 'numba'} & set(sys.modules))"
    )
    assert run_script(script, tmp_path).strip() == "set()"


def test_duplicate_suffix_is_rejected(tmp_path, monkeypatch):
    (tmp_path / "second_csv.py").write_text(
        "from graphscore.io.formats import GraphFormat\n"
        "FORMATS = [GraphFormat('second', ('.csv',), None)]"
    )
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    with pytest.raises(ValueError, match=r"'second'.*suffix of the format 'csv'"):
        FormatRegistry(formats.GraphFormat, "edgelist").get_format(tmp_path / "edges.csv")


def test_sniffer_overrides_the_suffix_but_not_an_explicit_graph_format(tmp_path):
    gs.write_graph([("a", "b")], path := tmp_path / "graph.csv", "gml")
    assert list(gs.read_graph(path).nodes) == ["a", "b"]
    with pytest.raises(InputError, match="cannot be read as XML"):
        gs.read_graph(path, format="graphml")


@pytest.mark.parametrize("format", ["npy", "zarr", "word2vec-binary"])
def test_embedding_formats_are_detected_from_content(tmp_path, format):
    gs.write_embedding({"a": [0.1, 1.5]}, path := tmp_path / "vectors.csv", format)
    assert np.allclose(gs.read_embedding(path), [[0.1, 1.5]])
    with pytest.raises(ParameterError, match="skip does not apply"):
        gs.read_embedding(path, skip=1)


def test_read_only_format_is_rejected_for_writing(tmp_path):
    with pytest.raises(InputError, match=r"gexf is read-only.*graphml"):
        gs.write_graph([(1, 2)], tmp_path / "graph.gexf")


def test_sniffers_and_reader_read_a_pipe_once(tmp_path):
    os.mkfifo(path := tmp_path / "edges.txt.gz")
    threading.Thread(target=path.write_bytes, args=[gzip.compress(b"1 2\n")], daemon=True).start()
    assert gs.read_graph(path).n_edges == 1
