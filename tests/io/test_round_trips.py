"""Every writer either round-trips exactly or raises, and never leaves a partial file."""

import os
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphscore as gs
from graphscore.errors import InputError
from graphscore.graphs.node_arrays import create_embedding_array
from graphscore.graphs.node_ids import format_ids
from graphscore.io.coercion import as_labels, as_vectors
from graphscore.io.label_files import write_communities
from graphscore.io.outputs import open_output
from tests.samples import planted

SIMPLE_IDS = [
    "NA",
    "null",
    "007",
    "7",
    "-3",
    "1.0",
    "1e5",
    "0.5",
    "Zoë",
    "C#",
    "source",
    "target",
    "node",
]
SPECIAL_IDS = [
    "New York",
    " pad ",
    'say "hi"',
    "a,b",
    "a;b",
    "#tag",
    "%x",
    "a\tb",
    "a\nb",
    "<&>",
    "\u00a0x",
]
TEXT_IDS = st.sampled_from(SIMPLE_IDS + SPECIAL_IDS) | st.text(max_size=3)
IDS = st.one_of(
    st.lists(strategy, min_size=3, max_size=6, unique=True)
    for strategy in (
        st.sampled_from(SIMPLE_IDS),
        st.sampled_from(SIMPLE_IDS + SPECIAL_IDS),
        TEXT_IDS,
        st.integers(),
    )
)
GRAPH_SUFFIXES = [
    "txt",
    "csv",
    "tsv",
    "csv.gz",
    "csv.zst",
    "parquet",
    "adjlist",
    "gml",
    "graphml",
    "net",
]
EMBEDDING_SUFFIXES = ["emb", "bin", "csv", "tsv", "parquet", "npy", "zarr"]


def try_write(write, content, path, ids):
    """Return whether the write succeeded. `SIMPLE_IDS` must never be rejected."""
    try:
        write(content, path)
    except InputError as error:
        assert "cannot keep" in str(error)
        assert not set(ids) <= set(SIMPLE_IDS)
        assert not (path.suffix in (".csv", ".graphml") and set(ids) <= {*SIMPLE_IDS, *SPECIAL_IDS})
        return False
    return True


@pytest.mark.parametrize("suffix", GRAPH_SUFFIXES)
@given(ids=IDS, directed=st.booleans(), weight=st.sampled_from([1, 0.1, 1.234, 1e9, 1e-300]))
def test_graph_round_trip(tmp_path, suffix, ids, directed, weight):
    edges = list(zip(ids[2:], ids[1:], strict=False))
    weights = None if suffix == "adjlist" else [weight] * len(edges)
    graph = gs.Graph.from_edges(edges, weights, directed, nodes=ids)
    if try_write(gs.write_graph, graph, path := tmp_path / f"g.{suffix}", ids):
        restored = gs.read_graph(path, directed if suffix in ("txt", "adjlist") else None)
        assert restored.fingerprint == graph.fingerprint


@pytest.mark.parametrize(("suffix", "first_id"), [("mtx", 1), ("npz", 0), ("mat", 0)])
def test_matrix_formats_require_consecutive_ids(tmp_path, suffix, first_id):
    for directed in (False, True)[: 1 + (suffix != "mat")]:
        graph = gs.Graph.from_edges(np.array([[0, 1], [2, 1]]) + first_id, [0.1, 3], directed)
        gs.write_graph(graph, tmp_path / f"g.{suffix}")
        assert gs.read_graph(tmp_path / f"g.{suffix}").fingerprint == graph.fingerprint
    with pytest.raises(InputError, match="cannot keep"):
        gs.write_graph([(5, 6)], tmp_path / f"g.{suffix}")


@pytest.mark.parametrize("suffix", EMBEDDING_SUFFIXES)
@given(ids=IDS, dimension=st.integers(1, 3), is_integral=st.booleans())
def test_embedding_round_trip(tmp_path, suffix, ids, dimension, is_integral):
    values = np.random.default_rng(dimension).normal(size=(len(ids), dimension)).astype(np.float32)
    values = values.round() if is_integral else values
    if try_write(
        gs.write_embedding, dict(zip(ids, values, strict=True)), tmp_path / f"e.{suffix}", ids
    ):
        restored = gs.read_embedding(tmp_path / f"e.{suffix}")
        assert list(format_ids(restored.indexes["node"])) == list(map(str, ids))
        assert np.array_equal(restored, values)


@pytest.mark.parametrize("suffix", ["txt", "csv", "parquet"])
@given(ids=IDS)
def test_label_round_trip(tmp_path, suffix, ids):
    labels = pd.Series(np.arange(len(ids)) % 2, ids)
    if try_write(write_communities, labels, tmp_path / f"l.{suffix}", ids):
        restored = gs.read_labels(tmp_path / f"l.{suffix}")
        assert list(format_ids(restored.index)) == list(map(str, ids))
        assert restored.tolist() == labels.tolist()


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+cmd", "-2+3", " =1"])
def test_csv_writers_reject_formulas(tmp_path, text):
    for write, content in [
        (gs.write_graph, [(text, "b")]),
        (gs.write_embedding, {text: [0.5]}),
        (write_communities, pd.Series([0], [text])),
        (write_communities, pd.Series([text], [5])),
    ]:
        with pytest.raises(InputError, match="formula"):
            write(content, tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_failed_write_preserves_the_old_file(tmp_path):
    (path := tmp_path / "out.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), open_output(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_unrelated_directory_is_not_replaced(tmp_path):
    (tmp_path / "e.zarr").mkdir()
    (tmp_path / "e.zarr/thesis.tex").write_text("unrelated")
    with pytest.raises(InputError, match="not overwritten"):
        gs.write_embedding(np.eye(2), tmp_path / "e.zarr")


def corrupt_bytes(data, rng):
    offset = rng.randrange(len(data))
    return rng.choice(
        [
            data[:offset],
            data[offset:],
            data[:offset] + rng.randbytes(1) + data[offset + 1 :],
            data[:offset]
            + rng.choice([b'"', b"\n", b",", b" ", b"-", b"#", b"9" * 12])
            + data[offset:],
            data[:offset] + data[offset + rng.randrange(1, 12) :],
        ]
    )


@pytest.mark.parametrize(
    "name",
    [f"g.{suffix}" for suffix in [*GRAPH_SUFFIXES, "mtx", "npz", "mat"]]
    + [f"e.{suffix}" for suffix in EMBEDDING_SUFFIXES[:-1]]
    + ["l.txt", "l.csv", "l.parquet"],
)
def test_corrupt_files_raise_only_graphscore_errors(tmp_path, name):
    graph, communities = planted(2, 4, inside=0.9, weighted=name != "g.adjlist")
    path, rng = tmp_path / name, random.Random(name)
    if name.startswith("g"):
        shifted = graph.to_pandas() + ([1, 1, 0] if name == "g.mtx" else 0)
        gs.write_graph(shifted, path)
    elif name.startswith("e"):
        gs.write_embedding(create_embedding_array(np.eye(8, 3) + 0.25, graph.nodes), path)
    else:
        write_communities(pd.Series(communities), path)
    read = {"g": lambda file, _: gs.read_graph(file), "e": as_vectors, "l": as_labels}[name[0]]
    original, rejected_count = path.read_bytes(), 0
    round_count = int(os.environ.get("GRAPHSCORE_DAMAGE_ROUNDS", 30)) // (
        15 if name == "g.mat" else 1
    )
    for data in [b"\0", *(corrupt_bytes(original, rng) for _ in range(round_count))]:
        path.write_bytes(data)
        try:
            read(path, graph)
        except gs.GraphscoreError:
            rejected_count += 1
    assert rejected_count
