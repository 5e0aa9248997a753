"""SciPy sparse matrices in .npz files."""

import io
import zipfile
from pathlib import Path

from scipy import sparse

from graphscore.graphs.graph import Graph
from graphscore.io.adjacency import convert_matrix_to_graph
from graphscore.io.files import InputFile, check_declared_node_count, translate_read_errors
from graphscore.io.formats import GraphFormat
from graphscore.io.formats._graph_output import (
    check_consecutive_ids,
    warn_if_directed_and_symmetric,
)
from graphscore.io.options import MATRIX_OPTIONS, GraphOptions
from graphscore.io.outputs import open_output
from graphscore.limits import check_memory


def parse_npz(data: bytes, path: str) -> sparse.coo_array:
    """Load a sparse matrix, validating its uncompressed size, its shape and its indices."""
    with translate_read_errors(path, "a SciPy sparse matrix"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
        check_memory(f"reading {path}", 4 * byte_count)
        matrix = sparse.load_npz(io.BytesIO(data))
        check_declared_node_count(matrix.shape[0], data, path)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        return sparse.coo_array(matrix)


def _read_graph(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    options.reject_weight_name("the format npz")
    matrix = parse_npz(data := file.read(), file.origin)
    check_declared_node_count(max(matrix.shape), data, file.origin)
    return convert_matrix_to_graph(matrix, file.origin, options, directed)


def _write_graph(graph: Graph, path: Path) -> None:
    check_consecutive_ids(graph, 0, "a SciPy matrix")
    with open_output(path) as file:
        sparse.save_npz(file, graph.adjacency)
    warn_if_directed_and_symmetric(graph, path)


FORMATS = [GraphFormat("npz", (".npz",), _read_graph, _write_graph, options=MATRIX_OPTIONS)]
