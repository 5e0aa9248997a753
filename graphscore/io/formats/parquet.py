"""Parquet tables of edges, vectors or labels, as one file or as a Spark or Hive directory."""

import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.io.files import InputFile, translate_read_errors
from graphscore.io.formats import EmbeddingFormat, EmbeddingRequest, GraphFormat, LabelFormat
from graphscore.io.formats._graph_output import create_edge_frame
from graphscore.io.options import (
    EDGE_COLUMN_OPTIONS,
    VECTOR_COLUMN_OPTIONS,
    GraphOptions,
    LabelOptions,
)
from graphscore.io.outputs import write_parquet
from graphscore.io.records import Vectors, create_vector_frame
from graphscore.io.text.edge_tables import parse_edge_table
from graphscore.io.text.label_tables import convert_frame_to_labels
from graphscore.io.text.tables import Table
from graphscore.io.text.vector_tables import convert_frame_to_vectors
from graphscore.limits import check_memory

_SUFFIXES = (".parquet", ".pq")
_SPARK_VECTOR_FIELDS = ["type", "size", "indices", "values"]


def _list_parts(directory: InputFile) -> list[str]:
    """Return the data files. Spark and Hive start the names of all others with `_` or `.`."""
    return [name for name in directory.list_files() if not re.search(r"(^|/)[_.]", name)]


def _is_parquet(file: InputFile) -> bool:
    if data := file.peek():
        return data.startswith(b"PAR1") and data.endswith(b"PAR1")
    parts = _list_parts(file)
    return bool(parts) and all(re.search(r"\.parquet$|(^|/)\d+_\d+$", name) for name in parts)


def _read_table(file: InputFile) -> pa.Table:
    """Read in small batches, because a dictionary can expand far beyond the declared size."""
    import pyarrow.parquet as pq

    source = pa.BufferReader(file.read())
    with translate_read_errors(file.origin, "Parquet"):
        reader = pq.ParquetFile(source, page_checksum_verification=True)
        metadata = reader.metadata
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
        declared = sum(24 * chunk.num_values + chunk.total_uncompressed_size for chunk in chunks)
        check_memory(f"reading {file.origin}", declared)
        probe = next(reader.iter_batches(16, use_threads=False), None)
        row_bytes = probe.nbytes // len(probe) + 1 if probe else 1
        check_memory(f"reading {file.origin}", 2 * row_bytes * metadata.num_rows)
        batches = []
        for batch in reader.iter_batches(min(2**16, 1 + 2**26 // row_bytes)):
            batches.append(batch)
            check_memory(f"reading {file.origin}", 2 * batch.nbytes * len(batches))
        table = pa.Table.from_batches(batches, reader.schema_arrow)
        table.validate(full=True)
        return table


def _read_frame(file: InputFile) -> tuple[pd.DataFrame, dict[bytes, bytes]]:
    """Return the table and its schema metadata. Hive's `key=value` partitions are categories."""
    tables = []
    for name in _list_parts(file) if file.get_type() == "directory" else [""]:
        table = _read_table(file.join(name) if name else file)
        for key, value in re.findall(r"([^/=]+)=([^/]*)/", name):
            if key not in table.column_names:
                values = pa.repeat(unquote(value), len(table)).dictionary_encode()
                table = table.append_column(key, values)
        tables.append(table)
    if not tables:
        raise InputError(f"{file.origin} is a directory without Parquet files")
    with translate_read_errors(file.origin, "a directory of Parquet files with one schema"):
        table = pa.concat_tables(tables)
    with translate_read_errors(file.origin, "Parquet"):
        for index, field in enumerate(table.schema):
            if pa.types.is_struct(field.type) and field.type.names == _SPARK_VECTOR_FIELDS:
                if table[index].flatten()[2].null_count < len(table):
                    raise InputError(f"{file.origin}: {field.name!r} has sparse Spark vectors")
                table = table.set_column(index, field.name, table[index].flatten()[-1])
        return table.to_pandas(split_blocks=True), table.schema.metadata or {}


def _read_graph(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    frame, metadata = _read_frame(file)
    if directed is None and metadata.get(b"directed") == b"true":
        directed = True
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    return parse_edge_table(Table(frame, file.origin), options, directed).create_graph()


def _write_graph(graph: Graph, path: Path) -> None:
    write_parquet(create_edge_frame(graph, path), path, directed=str(graph.directed).lower())


def _read_vectors(file: InputFile, request: EmbeddingRequest) -> Vectors:
    return convert_frame_to_vectors(
        _read_frame(file)[0], file.origin, request.options, request.is_features
    )


def _write_vectors(values: np.ndarray, ids: pd.Index | None, path: Path) -> None:
    write_parquet(create_vector_frame(values, ids), path)


def _read_labels(file: InputFile, options: LabelOptions) -> pd.Series:
    return convert_frame_to_labels(_read_frame(file)[0], file.origin, options)


FORMATS = [
    GraphFormat("parquet", _SUFFIXES, _read_graph, _write_graph, _is_parquet, EDGE_COLUMN_OPTIONS),
    EmbeddingFormat(
        "parquet",
        _SUFFIXES,
        _read_vectors,
        _write_vectors,
        _is_parquet,
        VECTOR_COLUMN_OPTIONS,
        overridable=True,
    ),
    LabelFormat(
        "parquet",
        _SUFFIXES,
        _read_labels,
        write_parquet,
        _is_parquet,
        ("node", "column", "label_separator"),
    ),
]
