"""Delimited text: space-separated edge lists and labels, and CSV and TSV for all content.

The readers infer the separator, so these formats differ only in their writers.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.io.files import InputFile
from graphscore.io.formats import (
    EmbeddingFormat,
    EmbeddingRequest,
    Format,
    GraphFormat,
    LabelFormat,
)
from graphscore.io.formats._graph_output import create_edge_frame, warn_if_directed
from graphscore.io.options import (
    EDGE_COLUMN_OPTIONS,
    TEXT_OPTIONS,
    VECTOR_COLUMN_OPTIONS,
    GraphOptions,
)
from graphscore.io.outputs import (
    check_csv_text,
    check_unquoted_ids,
    open_output,
    write_columns,
    write_csv,
)
from graphscore.io.records import Vectors, create_vector_frame
from graphscore.io.text.edge_columns import infer_bipartite, select_columns
from graphscore.io.text.edge_lists import read_edge_list
from graphscore.io.text.label_tables import LABEL_TEXT_OPTIONS, read_label_text
from graphscore.io.text.tables import Table
from graphscore.io.text.vector_tables import parse_vectors

_EDGE_OPTIONS = (*TEXT_OPTIONS, *EDGE_COLUMN_OPTIONS)
VECTOR_TEXT_OPTIONS = (*TEXT_OPTIONS, *VECTOR_COLUMN_OPTIONS)


def read_vector_text(file: InputFile, request: EmbeddingRequest) -> Vectors:
    """Read word2vec text or a delimited table of vectors."""
    return parse_vectors(file.read_text(), file.origin, request.options, request.is_features)


def _is_ambiguous_without_header(frame: pd.DataFrame) -> bool:
    """Return whether the reader needs the column names. Many other tools reject a comment."""
    if "weight" in frame and ((frame.weight % 1 == 0) & (frame.weight < 2**53)).all():
        frame = frame.astype(np.int64)
    try:
        table = Table(frame.set_axis(range(frame.shape[1]), axis="columns"), "")
        select_columns(table, GraphOptions())
        return infer_bipartite(table, (0, 1), [pd.Index(frame.source), pd.Index(frame.target)])
    except InputError:
        return True


def _write_edge_list(graph: Graph, path: Path) -> None:
    check_unquoted_ids(graph.nodes, "an edge list")
    frame = create_edge_frame(graph, path)
    with open_output(path) as file:
        if graph.nodes.dtype.kind != "i" or _is_ambiguous_without_header(frame):
            file.write(f"# {' '.join(frame.columns)}\n".encode())
        write_columns(file, [pa.array(frame[name]) for name in frame], " ")
    warn_if_directed(graph, path)


def _write_label_text(frame: pd.DataFrame, path: Path) -> None:
    frame = frame.dropna() if "node" in frame else frame.fillna("NA")
    text_columns = [name for name in frame if frame[name].dtype.kind not in "iuf"]
    for name in text_columns:
        check_unquoted_ids(pd.Index(frame[name]), "plain text")
    with open_output(path) as file:
        if text_columns:
            file.write((" ".join(frame.columns) + "\n").encode())
        write_columns(file, [pa.array(frame[name]) for name in frame], " ")


def _create_csv_formats(name: str, separator: str) -> list[Format]:
    def write_graph(graph: Graph, path: Path) -> None:
        check_csv_text(graph.nodes)
        frame = create_edge_frame(graph, path)
        write_csv(frame.assign(type="Directed") if graph.directed else frame, path, separator)

    def write_vectors(values: np.ndarray, ids: pd.Index | None, path: Path) -> None:
        write_csv(create_vector_frame(values, ids), path, separator)

    suffixes, write_labels = (f".{name}",), partial(write_csv, separator=separator)
    return [
        GraphFormat(
            name, suffixes, read_edge_list, write_graph, options=_EDGE_OPTIONS, overridable=True
        ),
        EmbeddingFormat(
            name,
            suffixes,
            read_vector_text,
            write_vectors,
            options=VECTOR_TEXT_OPTIONS,
            overridable=True,
            id_validator=check_csv_text,
        ),
        LabelFormat(name, suffixes, read_label_text, write_labels, options=LABEL_TEXT_OPTIONS),
    ]


FORMATS = [
    GraphFormat(
        "edgelist",
        (".edgelist", ".edges", ".ncol"),
        read_edge_list,
        _write_edge_list,
        options=_EDGE_OPTIONS,
        overridable=True,
    ),
    LabelFormat(
        "text", (), read_label_text, _write_label_text, options=LABEL_TEXT_OPTIONS, overridable=True
    ),
    *_create_csv_formats("csv", ","),
    *_create_csv_formats("tsv", "\t"),
]
