import mmap
import shutil

import dask.array
import numpy as np
import pytest
import xarray as xr

import graphscore as gs
from graphscore.errors import LimitError
from graphscore.kernels import scratch
from tests.samples import planted
from tests.scoring.dense import create_community_vectors


@pytest.fixture
def force_files(monkeypatch):
    def lower_limits():
        monkeypatch.setattr(scratch, "_BLOCK_BYTES", 4096)
        monkeypatch.setattr(scratch, "_MAX_MEMORY_FRACTION", 0)

    return lower_limits


def test_take_rows_matches_indexing_in_a_file(force_files):
    force_files()
    matrix = np.random.default_rng(0).random((1000, 7))
    rows = np.random.default_rng(1).integers(1000, size=900)
    result = scratch.take_rows(matrix, rows)
    assert isinstance(result.base.base.obj, mmap.mmap)
    np.testing.assert_array_equal(result, matrix[rows])


def test_array_above_memory_and_disk_is_refused():
    with pytest.raises(LimitError, match="TMPDIR"):
        scratch.allocate_scratch((2**30, 2**20), np.float32)


def test_full_disk_uses_memory(force_files, monkeypatch):
    force_files()
    usage = shutil.disk_usage(".")._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert scratch.allocate_scratch((1000, 7), np.float32).flags.owndata


@pytest.mark.parametrize("method", ["exact", "sampled"])
@pytest.mark.parametrize("source", ["zarr", "dask"])
def test_score_of_chunked_vectors_in_files(force_files, tmp_path, method, source):
    graph, communities = planted(10, 220, 0.05, 0.001)
    vectors = create_community_vectors(communities)
    expected = gs.score(graph, vectors, communities, method=method).summary()
    order = np.random.default_rng(0).permutation(graph.n_nodes)
    values = dask.array.from_array(vectors[order], chunks=(300, 3))
    embedding = xr.DataArray(values, {"node": graph.nodes[order]}, ("node", "component"))
    if source == "zarr":
        gs.write_embedding(embedding, embedding := tmp_path / "vectors.zarr")
    force_files()
    assert gs.score(graph, embedding, communities, method=method).summary() == expected


def test_concatenate_columns_matches_numpy():
    rng = np.random.default_rng(0)
    rows = [(rng.random(size), rng.integers(9, size=2 * size, dtype="i1")) for size in (3, 0, 50)]
    for result, parts in zip(
        scratch.concatenate_columns(rows), zip(*rows, strict=True), strict=True
    ):
        np.testing.assert_array_equal(result, np.concatenate(parts), strict=True)
