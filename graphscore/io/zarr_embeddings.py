"""The Zarr layout of an embedding, shared by stores and the `.zarr` file format."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from graphscore.io.outputs import to_storable_ids

# 8 MB of float32, which suits object stores and bounds the copies that the codecs make.
_VALUES_PER_CHUNK = 2**21


def encode_zarr_embedding(
    vectors: np.ndarray,
    nodes: pd.Index | None,
    trained_on: np.ndarray | None = None,
    attributes: Mapping[str, object] | None = None,
    group_attributes: dict[str, Any] | None = None,
) -> Iterator[tuple[str, bytes]]:
    """Yield the files of a Zarr group that xarray opens as `vectors` (node, component).

    Every chunk is written, with a CRC-32C. One chunk of `vectors` is in memory at a time.

    Parameters
    ----------
    vectors : numpy.ndarray
        Floating-point array of shape (node count, dimension).
    nodes : pandas.Index or None
        The node id of each row, or None to omit the `node` coordinate.
    trained_on : numpy.ndarray, optional
        Row indices of the nodes whose labels were used in training; stored as a boolean coordinate.
    attributes : mapping, optional
        JSON-serializable attributes of the `vectors` array.
    group_attributes : dict, optional
        JSON-serializable attributes of the group.

    Yields
    ------
    tuple of str and bytes
        The relative path and the content of each file.
    """
    import zarr
    from zarr.codecs import Crc32cCodec, ZstdCodec

    row_count, dimension = vectors.shape
    vector_attributes: dict[str, Any] = dict(attributes or {})
    coordinates = {}
    if nodes is not None:
        ids = to_storable_ids(nodes)
        coordinates["node"] = np.array(ids, np.int64 if ids.dtype.kind == "i" else "T")
    if trained_on is not None:
        coordinates["trained_on"] = np.isin(np.arange(row_count), trained_on)
        vector_attributes["coordinates"] = "trained_on"

    files: dict[str, Any] = {}
    group = zarr.create_group(zarr.storage.MemoryStore(files), attributes=group_attributes)
    for name, values in coordinates.items():
        group.create_array(
            name,
            data=values,
            compressors=[ZstdCodec(), Crc32cCodec()],
            dimension_names=["node"],
            config={"write_empty_chunks": True},
        )
    chunk_size = min(row_count, max(1, _VALUES_PER_CHUNK // dimension))
    array = group.create_array(
        "vectors",
        shape=vectors.shape,
        dtype=vectors.dtype,
        chunks=(chunk_size, dimension),
        compressors=[Crc32cCodec()],  # trained vectors are nearly incompressible
        fill_value=np.nan,
        dimension_names=["node", "component"],
        attributes=vector_attributes,
        config={"write_empty_chunks": True},
    )
    for start in range(0, row_count, chunk_size):
        array[start : start + chunk_size] = vectors[start : start + chunk_size]
        for path in list(files):
            yield path, files.pop(path).to_bytes()
