import errno
import json
import os
import sys
import threading
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import graphscore as gs
from graphscore.errors import StoreError
from graphscore.graphs.node_arrays import create_embedding_array
from graphscore.io import zarr_embeddings
from graphscore.store import artifacts
from graphscore.store.store import Store
from tests.study_helpers import create_study, smooth


@pytest.fixture(params=["directory", "object store"])
def store(request, tmp_path):
    prefix = "" if request.param == "directory" else "memory:/"
    return Store.open_or_create(
        f"{prefix}{tmp_path}/out [1]".replace(" [1]", " [1]" * (not prefix))
    )


@pytest.mark.parametrize("directed", [False, True])
def test_graphs_and_embeddings_round_trip(store, directed):
    edges_path = [("NA", "007"), ("7", "New York"), ("Zoë", "NA"), ("=1+1", "7")]
    graph = replace(
        gs.Graph.from_edges(edges_path, [0.1, 2, 3, 1e9], directed, nodes=["alone"]),
        features=sparse.csr_array(np.eye(7, 9, dtype=np.float32)),
        labels=pd.Series(["x", "y", "x"], index=["7", "7", "NA"]),
    )
    artifacts.save_graph(store, "g", graph)
    loaded = artifacts.load_graph(store, "g")
    assert loaded.fingerprint == graph.fingerprint and loaded.labels.equals(graph.labels)
    vectors, trained_on = gs.embed(graph, smooth, 3).values, np.array([0, 2])
    timed = artifacts.TimedVectors(vectors, 1.5, "checksum")
    attributes = {"seed": 4, "similarity": "dot"}
    assert artifacts.save_embedding(store, "e", timed, graph.nodes, trained_on, **attributes)
    expected = create_embedding_array(vectors, graph.nodes, trained_on, seconds=1.5, **attributes)
    assert artifacts.load_embedding(store, "e").identical(expected)


def test_embedding_of_several_chunks_round_trips(store, monkeypatch):
    monkeypatch.setattr(zarr_embeddings, "_VALUES_PER_CHUNK", 12)
    vectors = np.random.default_rng(0).random((10, 3), np.float32)
    artifacts.save_embedding(store, "e", artifacts.TimedVectors(vectors, 0, ""), pd.RangeIndex(10))
    np.testing.assert_array_equal(artifacts.load_embedding(store, "e"), vectors)
    rows = np.array([9, 0, 8, 1])
    np.testing.assert_array_equal(artifacts.load_vectors(store, "e", rows), vectors[rows])


def test_an_interrupted_write_is_not_visible(store):
    def iter_files():
        yield "vectors/zarr.json", b"partial"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.write_directory("embeddings/e.zarr", iter_files())
    assert not artifacts.has_embedding(store, "e")
    assert artifacts.list_embedding_keys(store) == set()


def test_first_complete_directory_is_kept(store):
    assert store.write_directory("embeddings/e.zarr", [("a/b", b"first")])
    assert not store.write_directory("embeddings/e.zarr", [("a/b", b"second")])
    assert store.read_file("embeddings/e.zarr/a/b") == b"first"


def test_writer_that_outlives_its_run_publishes_nothing(store):
    def iter_files():
        yield "vectors/zarr.json", b"first"
        first_run.close()
        with store.lock():
            yield "vectors/c/0/0", b"second"

    with ExitStack() as first_run:
        locked = first_run.enter_context(store.lock())
        locked.write_file("cells.parquet", b"kept")
        if store.is_local:  # on an object store, the files that were already written remain
            with pytest.raises(StoreError):
                locked.write_directory("embeddings/e.zarr", iter_files())
    with pytest.raises(StoreError):
        locked.write_file("cells.parquet", b"late")
    with pytest.raises(StoreError):
        locked.write_directory("embeddings/e.zarr", [("zarr.json", b"late")])
    with pytest.raises(StoreError):
        locked.remove("cells.parquet")
    assert not artifacts.has_embedding(store, "e") and store.read_file("cells.parquet") == b"kept"


@pytest.mark.skipif(sys.platform != "linux", reason="uses renameat2")
def test_replaced_directory_is_never_absent(tmp_path):
    store, is_done, absent_count = Store.open_or_create(tmp_path), threading.Event(), 0
    store.write_directory("results.zarr", [("zarr.json", b"0")])

    def replace_repeatedly():
        for _ in range(200):
            store.write_directory("results.zarr", [("zarr.json", b"1")], replace=True)
        is_done.set()

    threading.Thread(target=replace_repeatedly).start()
    while not is_done.is_set():
        absent_count += not (tmp_path / "results.zarr").exists()
    assert absent_count == 0


def test_a_second_run_is_rejected_until_the_first_ends(store, edges_path):
    with store.lock(), pytest.raises(StoreError, match="another run"):
        gs.run_study(create_study(edges_path), store.location)
    assert gs.run_study(create_study(edges_path), store.location).status.item() == "ok"


def test_other_directories_and_newer_formats_are_rejected(edges_path, tmp_path):
    for location in tmp_path, edges_path:
        with pytest.raises(StoreError, match="not a graphscore store"):
            gs.run_study(create_study(edges_path), location)
    assert [item.name for item in tmp_path.iterdir()] == ["edges.csv"]
    (tmp_path / "graphscore.json").write_text(json.dumps({"format_version": 99, "id": ""}))
    with pytest.raises(StoreError, match="upgrade graphscore"):
        gs.open_results(tmp_path)


def test_a_full_disk_leaves_a_store_that_opens_and_resumes(edges_path, tmp_path, monkeypatch):
    def fail_after_three_writes(descriptor):
        if len(writes) > 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        writes.append(descriptor)

    store_path, writes = tmp_path / "out", []
    gs.run_study(create_study(edges_path), store_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_after_three_writes)
        with pytest.raises(StoreError, match="No space left"):
            gs.run_study(create_study(edges_path, repeats=20), store_path)
    statuses = gs.open_results(store_path).status.values.ravel()
    assert statuses[0] == "ok" and set(statuses) == {"ok", "pending"}
    assert (gs.run_study(create_study(edges_path, repeats=20), store_path).status == "ok").all()
