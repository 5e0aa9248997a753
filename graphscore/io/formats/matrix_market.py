"""Matrix Market files in coordinate format."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.io.adjacency import convert_matrix_to_graph
from graphscore.io.files import InputFile, check_declared_node_count
from graphscore.io.formats import GraphFormat
from graphscore.io.formats._graph_output import (
    check_consecutive_ids,
    warn_if_directed_and_symmetric,
)
from graphscore.io.options import MATRIX_OPTIONS, GraphOptions
from graphscore.io.outputs import open_output, write_columns
from graphscore.io.text.edge_tables import parse_weights
from graphscore.io.text.matrix_tables import parse_node_numbers
from graphscore.io.text.rows import iterate_lines, split_rows
from graphscore.io.text.separators import WHITESPACE
from graphscore.io.text.tables import TextTable
from graphscore.logging_utils import format_count, logger

_BANNER = r"(?i)\s*%+ ?MatrixMarket\b"


def parse_matrix_market(data: bytes, origin: str, is_pattern: bool = False) -> sparse.coo_array:
    """Return the matrix with both triangles. `is_pattern` replaces all values with 1.

    SciPy's reader would double the entries that a "symmetric" file lists in both triangles.
    """
    banner = next(iterate_lines(data), "")
    qualifiers = banner.lower().split() if re.match(_BANNER, banner) else []
    if unsupported := {"array", "complex", "skew-symmetric"}.intersection(qualifiers):
        raise InputError(
            f"{origin}, line 1: only real coordinate matrices are supported, got {unsupported}"
        )
    rows = split_rows(data, origin, WHITESPACE, comments=True)
    size_line = rows.sample[0]
    if len(size_line) != 3 or not all(re.fullmatch("[0-9]{1,18}", cell) for cell in size_line):
        raise rows.create_error(0, "expected the counts of rows, columns and entries")
    n_rows, n_columns, n_entries = map(int, size_line)
    check_declared_node_count(max(n_rows, n_columns), data, origin)
    if n_entries != len(rows) - 1:
        raise rows.create_error(0, f"declares {n_entries:,} entries, but {len(rows) - 1:,} follow")
    if n_entries == 0:
        return sparse.coo_array((n_rows, n_columns))
    table = TextTable(rows[1:], None)
    row, column = parse_node_numbers(table, 0, n_rows), parse_node_numbers(table, 1, n_columns)
    is_pattern = is_pattern or "pattern" in qualifiers or (table.width == 2 and not qualifiers)
    values = np.ones(n_entries) if is_pattern else table.parse_numbers([2], "the weight")[:, 0]
    if n_rows == n_columns and (values < 0).any():
        parse_weights(table, 2)  # raises an error with the line number
    matrix = sparse.coo_array((values, (row, column)), (n_rows, n_columns)).tocsr()
    if is_pattern:
        matrix.data[:] = 1
    if "symmetric" not in qualifiers:
        return matrix.tocoo()
    if n_rows != n_columns:
        raise rows.create_error(0, "a symmetric matrix must be square")
    transposed = matrix[column, row]
    if (differs := (transposed != 0) & (transposed != matrix[row, column])).any():
        raise table.create_error(int(differs.argmax()), "the transposed entry has another value")
    if duplicate_count := int(((transposed != 0) & (row < column)).sum()):
        logger.warning(
            f"{origin}: merged {format_count(duplicate_count, 'edge')} listed in both triangles"
        )
    return matrix.maximum(matrix.T).tocoo()


def _has_banner(file: InputFile) -> bool:
    return bool(re.match(_BANNER, file.peek_text()))


def _read_graph(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    options.reject_weight_name("Matrix Market")
    matrix = parse_matrix_market(file.read_text(), file.origin, options.weight is False)
    row_ids, column_ids = (pd.RangeIndex(1, size + 1) for size in matrix.shape)
    return convert_matrix_to_graph(matrix, file.origin, options, directed, row_ids, column_ids)


def _write_graph(graph: Graph, path: Path) -> None:
    check_consecutive_ids(graph, 1, "Matrix Market")
    sources, targets, weights = graph.edges()
    endpoints = [sources + 1, targets + 1] if graph.directed else [targets + 1, sources + 1]
    columns = endpoints + [weights] * graph.weighted
    field = "real" if graph.weighted else "pattern"
    symmetry = "general" if graph.directed else "symmetric"
    with open_output(path) as file:
        file.write(f"%%MatrixMarket matrix coordinate {field} {symmetry}\n".encode())
        file.write(f"{graph.n_nodes} {graph.n_nodes} {graph.n_edges}\n".encode())
        write_columns(file, [pa.array(column) for column in columns], " ")
    warn_if_directed_and_symmetric(graph, path)


FORMATS = [
    GraphFormat(
        "mtx",
        (".mtx",),
        _read_graph,
        _write_graph,
        _has_banner,
        ("encoding", *MATRIX_OPTIONS),
        overridable=True,
    )
]
