import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import graphscore as gs
from graphscore.io import records
from graphscore.io.atomic import write_files
from graphscore.io.zarr_embeddings import encode_zarr_embedding


@pytest.mark.parametrize("ids", [[5, 7, 9], ["a", "007", "Zoë"]])
def test_xarray_reads_vectors_coordinates_and_attributes(tmp_path, ids):
    url, vectors = tmp_path / "e.zarr", np.eye(3, 2, dtype=np.float32)
    write_files(url, encode_zarr_embedding(vectors, pd.Index(ids), np.array([1]), {"seed": 3}))
    array = xr.load_dataset(url, engine="zarr", consolidated=False)["vectors"]
    assert array.dims == ("node", "component")
    assert np.array_equal(array, vectors)
    assert array.node.values.tolist() == ids
    assert array.trained_on.values.tolist() == [False, True, False]
    assert array.attrs == {"seed": 3}


def test_each_chunk_is_read_once(tmp_path, monkeypatch):
    values = np.random.default_rng(0).random((1000, 4), np.float32)
    dataset = xr.Dataset({"vectors": (("node", "component"), values)})
    dataset.to_zarr(
        tmp_path / "v.zarr", encoding={"vectors": {"chunks": (1000, 1)}}, consolidated=False
    )
    keys, read = [], zarr.storage.LocalStore.get

    async def record_read(store, key, *arguments, **options):
        keys.append(key)
        return await read(store, key, *arguments, **options)

    monkeypatch.setattr(records, "_LOAD_BYTES", 1600)
    monkeypatch.setattr(zarr.storage.LocalStore, "get", record_read)
    np.testing.assert_array_equal(gs.read_embedding(tmp_path / "v.zarr"), values)
    assert sum(key.startswith("vectors/c/") for key in keys) == 4
