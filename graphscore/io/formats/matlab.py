"""MATLAB files with the adjacency matrix in `network` and the labels in `group`."""

import subprocess
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import pandas as pd
from scipy import sparse

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.io.adjacency import convert_matrix_to_graph
from graphscore.io.files import InputFile
from graphscore.io.formats import GraphFormat, LabelFormat
from graphscore.io.formats._graph_output import (
    check_consecutive_ids,
    warn_if_directed_and_symmetric,
)
from graphscore.io.formats.npz import parse_npz
from graphscore.io.options import MATRIX_OPTIONS, GraphOptions, LabelOptions
from graphscore.io.outputs import open_output
from graphscore.io.records import AttributedGraph, convert_label_array
from graphscore.limits import check_memory


def _count_uncompressed_bytes(data: bytes) -> int:
    """Add up the sizes that the variables declare. Each starts with a type and a byte count."""
    offset, total = 128, len(data)
    while offset < len(data):
        if data[offset] == 15:  # miCOMPRESSED
            with suppress(zlib.error):
                tag = zlib.decompressobj().decompress(data[offset + 8 : offset + 1000], 8)
                total += int.from_bytes(tag[4:], "little")
        offset += 8 + int.from_bytes(data[offset + 4 : offset + 8], "little")
    return total


def _load_variable(data: bytes, path: str, *names: str) -> sparse.coo_array | None:
    """Load the first of the variables `names` that exists; `*` is the only square matrix."""
    check_memory(f"reading {path}", 6 * _count_uncompressed_bytes(data))
    # SciPy's reader crashes the process on some corrupt files, so it runs in a subprocess.
    command = [sys.executable, "-P", str(Path(__file__).with_name("_matlab_filter.py")), *names]
    process = subprocess.run(command, input=data, capture_output=True)
    if process.returncode:
        lines = process.stderr.decode(errors="replace").strip().splitlines()
        reason = lines[-1] if lines and process.returncode == 1 else "it is corrupt"
        raise InputError(f"{path} cannot be read as a MATLAB file: {reason}")
    return parse_npz(process.stdout, path) if process.stdout else None


def _read_graph(file: InputFile, options: GraphOptions, directed: bool | None) -> AttributedGraph:
    options.reject_weight_name("the format mat")
    data = file.read()
    if (matrix := _load_variable(data, file.origin, "network", "*")) is None:
        raise InputError(f"{file.origin} has no variable `network`, nor exactly one square matrix")
    graph = convert_matrix_to_graph(matrix, file.origin, options, directed)
    return AttributedGraph(graph, labels=_load_variable(data, file.origin, "group"))


def _write_graph(graph: Graph, path: Path) -> None:
    from scipy.io import savemat

    check_consecutive_ids(graph, 0, "a MATLAB matrix")
    with open_output(path) as file:
        savemat(file, {"network": graph.adjacency}, do_compression=True)
    warn_if_directed_and_symmetric(graph, path)


def _read_labels(file: InputFile, options: LabelOptions) -> pd.Series:
    if (matrix := _load_variable(file.read(), file.origin, "group", "label")) is None:
        raise InputError(f"{file.origin} has no variable `group` or `label`")
    return convert_label_array(matrix, file.origin)


FORMATS = [
    GraphFormat("mat", (".mat",), _read_graph, _write_graph, options=MATRIX_OPTIONS),
    LabelFormat("mat", (".mat",), _read_labels),
]
