"""Public functions that read and write embeddings."""

import json
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from graphscore.graphs.node_arrays import create_embedding_array
from graphscore.graphs.node_ids import as_ids, format_ids, get_indexer
from graphscore.io.coercion import load_unaligned_vectors
from graphscore.io.files import InputFile, as_path, translate_read_errors
from graphscore.io.formats import EmbeddingRequest
from graphscore.io.formats.npy import get_ids_path as get_ids_path
from graphscore.io.formats.npy import has_same_ids
from graphscore.io.formats.npy import write_ids as write_ids
from graphscore.io.formats.zarr import is_own_zarr, read_trained_on_coordinate
from graphscore.io.options import VectorOptions
from graphscore.io.output_guard import (
    check_replaceable,
    declare_output,
    has_same_content,
    remove_sidecar,
)
from graphscore.io.outputs import open_output, to_storable_ids
from graphscore.io.registry import EMBEDDING_FORMATS, read_embedding_file
from graphscore.io.similarity_files import get_similarity_path, read_similarity, write_similarity
from graphscore.io.types import EmbeddingLike, PathLike, ReaderOption
from graphscore.logging_utils import logger

if TYPE_CHECKING:
    import xarray as xr


def read_embedding(
    path: PathLike,
    format: str | None = None,
    *,
    dimension: int | None = None,
    **options: ReaderOption,
) -> "xr.DataArray":
    """Read an embedding from a file.

    Parameters
    ----------
    path : str or path-like
        The file or fsspec URL, optionally compressed, or a Zarr or Parquet directory.
    format : str, optional
        "word2vec", "word2vec-binary", "csv", "tsv", "parquet", "json", "npy", "zarr" or "raw". By
        default it follows from the suffix, with "word2vec" as the fallback. Most formats
        are also detected from the content.
    dimension : int, optional
        The expected dimension. It is required for raw float32, which has no shape.
    **options
        `node_id` selects the id column of a table, by name or by 1-based number, and `components`
        its vector columns, as "FIRST:LAST". For text: `encoding`, `separator`, `header`, `skip`
        and `decimal`.

    Returns
    -------
    xarray.DataArray
        The vectors, with dimensions (node, component). If the file has no ids, there is no `node`
        coordinate, and other functions take the rows to be in `graph.nodes` order. Vectors that
        were trained on labels have the boolean coordinate `trained_on`. The attribute
        `similarity` is the one that `write_embedding` recorded, or else "cosine".

    Raises
    ------
    InputError
        If the file is missing or malformed, or its dimension differs from `dimension`.
    ParameterError
        If `format` or an option is unknown, or an option does not apply to the format.

    Examples
    --------
    >>> import tempfile
    >>> import graphscore as gs
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     gs.write_embedding({"a": [0.5, 1.5], "b": [2.5, 3.5]}, f"{directory}/vectors.emb")
    ...     vectors = gs.read_embedding(f"{directory}/vectors.emb")
    >>> vectors.sel(node="b").values.tolist()
    [2.5, 3.5]
    """
    request = EmbeddingRequest(VectorOptions(**dict[str, Any](options)), dimension)
    values, ids, _ = read_embedding_file(path, format, request)
    nodes = pd.RangeIndex(len(values)) if ids is None else ids
    vectors = create_embedding_array(values, nodes, _read_trained_on(InputFile(path), nodes))
    vectors.attrs["similarity"] = read_similarity(InputFile(path))
    return vectors.drop_vars("node") if ids is None else vectors


def write_embedding(
    vectors: EmbeddingLike, path: PathLike, format: str | None = None, *, overwrite: bool = False
) -> None:
    """Write an embedding to a file atomically, preserving its ids.

    A `.npy` file gets its ids in the sidecar file NAME.ids.txt. Vectors that were trained on
    labels get the sidecar file FILE.trained-on.json, so that tasks never test on those nodes.
    An attribute `similarity` other than "cosine" is recorded in FILE.similarity.json.

    Parameters
    ----------
    vectors : EmbeddingLike
        A DataArray, DataFrame, array, tensor, dict of vectors, gensim `KeyedVectors` or path.
    path : str or path-like
        The output file. A suffix `.gz`, `.bz2`, `.xz` or `.zst` compresses it.
    format : str, optional
        One of the formats of `read_embedding`. By default it follows from the suffix, with
        "word2vec" as the fallback.
    overwrite : bool, default False
        Whether to replace a file that graphscore did not write as an embedding, or as its sidecar.

    Raises
    ------
    InputError
        If `vectors` is invalid, the format cannot represent the ids, or the write fails.

    Examples
    --------
    >>> import tempfile
    >>> import graphscore as gs
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     gs.write_embedding({"a": [0.5, 1.5], "b": [2.5, 3.5]}, f"{directory}/vectors.parquet")
    """
    path = as_path(path)
    vectors = read_embedding(vectors) if isinstance(vectors, str | os.PathLike) else vectors
    values, ids, _ = load_unaligned_vectors(vectors)
    writer = EMBEDDING_FORMATS.require_writer(EMBEDDING_FORMATS.get_format(path, format))
    if ids is not None:
        check_ids(ids := to_storable_ids(ids), path, format)
    with declare_output(path, "embedding", overwrite, partial(_is_own_output, path, format, ids)):
        writer(values, ids, path)
        _write_trained_on(vectors, ids, path)
        write_similarity(vectors, path)


def check_embedding_output(path: PathLike, format: str | None, ids: pd.Index) -> None:
    """Reject an output that `write_embedding` may not replace. Call it before a long training."""
    path, ids = as_path(path), to_storable_ids(ids)
    sidecar_paths = [_get_trained_on_path(path), get_similarity_path(path)]
    if EMBEDDING_FORMATS.get_format(path, format).name == "npy" and not has_same_ids(ids, path):
        sidecar_paths.append(get_ids_path(path))
    recognize = partial(_is_own_output, path, format, ids)
    check_replaceable(path, "embedding", *sidecar_paths, recognize=recognize)


def check_ids(ids: pd.Index, path: PathLike, format: str | None = None) -> None:
    """Reject ids that the embedding format cannot represent. Call it before a long training."""
    if validate_ids := EMBEDDING_FORMATS.get_format(as_path(path), format).id_validator:
        validate_ids(ids)


def _is_own_output(path: Path, format: str | None, ids: pd.Index | None) -> bool:
    """Return whether `path` has vectors of exactly `ids`, serialized as graphscore would."""
    file_format = EMBEDDING_FORMATS.get_format(path, format)
    if ids is None or file_format.name == "npy":
        return ids is not None and has_same_ids(ids, path)
    values, file_ids, _ = read_embedding_file(
        path, file_format.name, EmbeddingRequest(VectorOptions(), None)
    )
    if file_ids is None or not format_ids(file_ids).equals(format_ids(ids)):
        return False
    if path.is_dir():
        return is_own_zarr(path)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as directory:
        copy_path, writer = (
            Path(directory, path.name),
            EMBEDDING_FORMATS.require_writer(file_format),
        )
        # Text does not record the precision of its values.
        for dtype in np.float32, np.float64:
            writer(values.astype(dtype), ids, copy_path)
            if has_same_content(path, copy_path):
                return True
    return False


def _get_trained_on_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.trained-on.json")


def _read_trained_on(file: InputFile, nodes: pd.Index) -> np.ndarray | None:
    """Return the row indices of the nodes whose labels were used in training, if recorded."""
    if (rows := read_trained_on_coordinate(file)) is not None:
        return rows
    sidecar = file.join(_get_trained_on_path(file.path).name, is_sibling=True)
    if sidecar.get_type() != "file":
        return None
    with translate_read_errors(sidecar.origin, "a list of node ids"):
        training_ids = as_ids(json.loads(sidecar.read()))
        return np.flatnonzero(get_indexer(nodes, training_ids) >= 0)


def _write_trained_on(vectors: Any, ids: pd.Index | None, path: Path) -> None:
    sidecar_path = _get_trained_on_path(path)
    if "trained_on" not in getattr(vectors, "coords", ()):
        remove_sidecar(sidecar_path)
        return
    nodes = pd.RangeIndex(vectors.trained_on.size) if ids is None else ids
    with open_output(sidecar_path) as file:
        file.write(json.dumps(nodes[vectors.trained_on.to_numpy()].tolist()).encode())
    logger.info(f"keep {sidecar_path} with the vectors: it excludes training nodes from test sets")
