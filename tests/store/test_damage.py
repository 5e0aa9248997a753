"""A flipped bit, a missing file or a failed write is caught or harmless, and a rerun repairs it."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

import graphscore as gs
from graphscore.embedders.core.registry import make_embedder
from graphscore.errors import StoreError
from graphscore.results.diagnostics import load_diagnostics
from graphscore.store import artifacts
from graphscore.store.checksums import DamagedFileError
from graphscore.store.local_backend import LocalBackend
from graphscore.store.maintenance import verify_store
from graphscore.store.store import Store
from graphscore.store.tables import load_table, save_table
from graphscore.studies.candidates import TrainedCandidate
from graphscore.studies.vectors import VectorProvider
from tests.study_helpers import create_study, record_call, smooth

ABCD_GRAPHS = {"abcd": {"n": 60, "community_sizes": [30, 30]}, "communities": "planted"}


def draw_unseeded(graph, dimension, seed):
    return smooth(graph, dimension, None)


def flip_bit(content, offset, bit=0):
    return content[:offset] + bytes([content[offset] ^ 1 << bit]) + content[offset + 1 :]


def read_contents(location):
    """Return everything that a reader can obtain from a store, except the times."""
    results = gs.open_results(location)
    graph = results.gs.graph()
    diagnostics = load_diagnostics(results, results.gs.recommendation()["cell"])
    return {
        "table": results.drop_vars(["embed_seconds", "score_seconds"]).gs.tidy().to_csv(),
        "vectors": results.gs.embedding().to_pandas().to_csv(),
        "graph": (graph.fingerprint, None if graph.labels is None else graph.labels.to_dict()),
        "communities": results.gs.communities().to_dict(),
        "diagnostics": diagnostics.divergence,
    }


def list_files(directory):
    paths = (path for path in sorted(directory.rglob("*")) if path.is_file())
    return [path for path in paths if not path.name.startswith(".")]


def test_every_flipped_byte_of_a_table_is_caught_or_harmless(tmp_path):
    store, table = Store.open_or_create(tmp_path), pa.table({"node": ["a"], "value": [0.5]})
    save_table(store, "t.parquet", table, {"seed": 3})
    content, harmless_count = store.read_file("t.parquet"), 0
    for offset in range(len(content)):
        store.read_file = lambda name, offset=offset: flip_bit(content, offset, offset % 8)
        try:
            loaded, metadata = load_table(store, "t.parquet")
        except DamagedFileError as error:
            assert "t.parquet" in str(error)
        else:
            assert loaded.equals(table) and metadata == {"seed": 3}
            harmless_count += 1
    assert harmless_count <= len("graphscore-crc32:")


def test_flipped_bit_in_an_embedding_is_caught_or_harmless(tmp_path):
    store, vectors = Store.open_or_create(tmp_path), np.float32([[1, 2], [3, 4]])
    timed, nodes = artifacts.TimedVectors(vectors, 1.5, "0"), pd.Index(["a", "b"])
    artifacts.save_embedding(store, "e", timed, nodes, np.array([1]))
    expected = artifacts.load_embedding(store, "e")
    for path in list_files(tmp_path / "embeddings"):
        content = path.read_bytes()
        # One CRC covers each file but the group's own, whose checksum is embedded.
        for offset in range(0, len(content), 1 if path.parent.name == "e.zarr" else 37):
            path.write_bytes(flip_bit(content, offset, offset % 8))
            try:
                artifacts.verify_embedding(store, "e")
            except DamagedFileError as error:
                assert str(path) in str(error)
            else:
                assert artifacts.load_embedding(store, "e").identical(expected)
        path.write_bytes(content)


@pytest.mark.parametrize(("graphs", "fault"), [("file", "flip"), ("abcd", "remove")])
def test_each_damaged_file_is_named_and_restored(graphs, fault, edges_path, tmp_path):
    study, location = (
        create_study(ABCD_GRAPHS if graphs == "abcd" else edges_path),
        tmp_path / "out",
    )
    gs.run_study(study, location)
    expected, paths = read_contents(location), list_files(location)
    is_copy = [path.relative_to(location).parts[0] == "results.zarr" for path in paths]
    # graphscore never reads results.zarr, and all its files are verified in one way.
    paths = [path for path, copy in zip(paths, is_copy, strict=True) if not copy] + [
        location / "results.zarr/divergence/zarr.json"
    ]
    assert len(paths) >= 13
    for path in paths:
        if fault == "flip":
            path.write_bytes(flip_bit(path.read_bytes(), path.stat().st_size // 3))
        else:
            path.unlink()
        (problem,) = verify_store(Store(location)).problems
        assert path.name in problem and str(path.parent) in problem
        if path.parent.name == "diagnostics":
            assert read_contents(location) == expected
        elif "results.zarr" not in str(path):
            with pytest.raises(StoreError, match=path.name):
                read_contents(location)
        gs.run_study(study, location)
        assert verify_store(Store(location)).problems == []
        assert read_contents(location) == expected, path


def test_export_names_damaged_vectors_and_only_those_are_recomputed(
    cli, edges_path, tmp_path, list_calls
):
    study, location = create_study(edges_path, [record_call], repeats=3), tmp_path / "out"
    key = gs.run_study(study, location).gs.recommendation()["embedding"]
    shutil.rmtree(location / f"embeddings/{key}.zarr/node")
    result = cli("export", location, "-o", tmp_path / "best.emb")
    assert result.exit_code == 2 and f"{key}.zarr/node/zarr.json is missing" in result.stderr
    assert not (tmp_path / "best.emb").exists()
    result = cli("store", "verify", location)
    assert result.exit_code == 1 and key in result.stdout
    gs.run_study(study, location)
    assert len(list_calls()) == 4 and cli("store", "verify", location).exit_code == 0

    (location / "cells.parquet").write_bytes(b"damaged")
    assert (gs.run_study(study, location).status == "ok").all() and len(list_calls()) == 4
    assert (location / "cells.parquet.damaged").read_bytes() == b"damaged"


def test_each_write_may_fail(tmp_path, monkeypatch):
    def wrap_method(method):
        def fail_or_call(*arguments):
            if next(write_counter) == failing_index:
                failed_names.add(arguments[1].split("/")[0])
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return method(*arguments)

        return fail_or_call

    for name in "write_file", "write_directory":
        monkeypatch.setattr(LocalBackend, name, wrap_method(getattr(LocalBackend, name)))
    first, second = (create_study(ABCD_GRAPHS, dimensions=[dimension]) for dimension in (2, 4))

    def run_both(location):
        for study in first, second:
            gs.run_study(study, location)

    # `save_results` takes most of a run's time, and one variable exercises the same write.
    save_results = artifacts.save_results
    monkeypatch.setattr(
        artifacts,
        "save_results",
        lambda store, results: save_results(store, results[["status"]].drop_vars(results.coords)),
    )
    write_counter, failing_index, failed_names = itertools.count(), None, set()
    run_both(tmp_path / "expected")
    expected, write_count = read_contents(tmp_path / "expected"), next(write_counter)
    for failing_index in range(write_count):
        location, write_counter = tmp_path / str(failing_index), itertools.count()
        try:
            run_both(location)
        except StoreError as error:
            assert "No space left" in str(error)
        else:
            assert next(write_counter) <= failing_index  # the number of saves depends on timing
            continue
        if (location / "layout.parquet").exists():
            assert "failed" not in gs.open_results(location).status
        run_both(location)
        assert read_contents(location) == expected, failing_index
        assert verify_store(Store(location)).problems == []
    assert failed_names == {path.name for path in (tmp_path / "expected").glob("[!.]*")}


def test_metrics_never_describe_another_computation(edges_path, tmp_path):
    def assert_consistent(results):
        score = gs.score(edges_path, results.gs.embedding(), split=results is split_results)
        assert score.divergence == results.divergence.item()

    study, location = create_study(edges_path, [draw_unseeded]), tmp_path / "out"
    split_study = {**study, "score": {"split": True}}
    key = gs.run_study(study, location).embedding.item()
    split_results = gs.run_study(split_study, location)
    shutil.rmtree(location / f"embeddings/{key}.zarr")
    assert_consistent(gs.run_study(study, location))
    with pytest.raises(StoreError, match="recomputed with other values"):
        split_results.gs.embedding()
    split_results = gs.run_study(split_study, location)
    assert_consistent(split_results)


def test_metrics_of_discarded_vectors_are_reused_only_if_reproducible(edges_path, tmp_path):
    study = create_study(edges_path, [smooth, draw_unseeded], keep=False)
    first = gs.run_study(study, tmp_path / "out").squeeze()
    second = gs.run_study({**study, "score": {"paper": True}}, tmp_path / "out").squeeze()
    assert second.status.values.tolist() == ["ok", "ok"]
    for name in "checksum", "divergence":
        assert (first[name] == second[name]).values.tolist() == [True, False]


def test_worker_that_saves_second_uses_the_stored_vectors(edges_path, tmp_path):
    def embed_while_another_worker_saves(graph, dimension, seed):
        timed = artifacts.TimedVectors(np.ones((graph.n_nodes, 2), np.float32), 0.0, "first")
        artifacts.save_embedding(Store(tmp_path / "out"), os.environ["KEY"], timed, graph.nodes)
        return smooth(graph, dimension, seed)

    candidate = TrainedCandidate(make_embedder(embed_while_another_worker_saves), 2)
    provider = VectorProvider(Store.open_or_create(tmp_path / "out"), keep=True, use_cache=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEY", candidate.get_embedding_key("graph", 0))
        result = provider.get_vectors(candidate, gs.read_graph(edges_path), "graph", 0)
    assert result.checksum == "first" and (result.vectors == 1).all()


def test_plain_xarray_verifies_the_chunk_checksums(edges_path, tmp_path):
    key = gs.run_study(create_study(edges_path), tmp_path / "out").embedding.item()
    path = Path(tmp_path, f"out/embeddings/{key}.zarr")
    (chunk := path / "vectors/c/0/0").write_bytes(flip_bit(chunk.read_bytes(), 5))
    with pytest.raises(ValueError, match="checksum"):
        xr.open_zarr(path, consolidated=False).load()
