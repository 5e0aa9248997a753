"""Adjacency lists and Cytoscape's SIF: each line is a node followed by its neighbors."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from graphscore.errors import InputError
from graphscore.graphs.graph import SIDE_PREFIXES, Graph
from graphscore.graphs.node_ids import format_ids
from graphscore.io.files import InputFile
from graphscore.io.formats import GraphFormat
from graphscore.io.formats._graph_output import warn_if_directed
from graphscore.io.options import GraphOptions
from graphscore.io.outputs import check_unquoted_ids, reject_ids, write_lines
from graphscore.io.text.rows import Rows, split_rows
from graphscore.io.text.separators import WHITESPACE
from graphscore.io.text.values import parse_ids, quote_value
from graphscore.logging_utils import logger

_LIST_FIELD = rb'(#.*\n)*+[^\s"]+(\t[^\t\n]+[ ,][^\t\n]+\n|[:,;\t] ?["\[{]| \[| \w+,)'
# A line below the first whose one field of neighbors is in brackets, or is a list of integers.
_LATER_LIST_FIELD = rb'(?m)^\w+([:,;\t] ?"?\[.*\]"?|\t\d+(, ?\d+)+)\r?$'
_HEADER = r"(node|source|vertex|id)(.?id)? (neighbou?rs|targets|adjacen\w+|adj.?list|friends)"
_QUOTED_ITEM = rb"""(?<=[\[{ ])('[^'"\n]+'|"[^",\[{\n]+")(?=[,\]}])"""
_SIF_TYPE_HEADER = r"(interaction|relation(ship)?|edge)?[ _]?type|interaction|relation(ship)?"
_LIST_SYNTAX = bytes.maketrans(b'[]{}",;', b" " * 7)
_OPTIONS = ("encoding", "skip", "weight", "bipartite")


def split_neighbor_lists(rows: Rows, start: int = 1) -> tuple[pd.Index, pd.Index, pd.Index]:
    """Return the sources, targets and first fields of rows whose neighbors begin at `start`."""
    heads = rows.get_fields(0)
    if (row := pc.index(heads, "").as_py()) >= 0:
        raise rows.create_error(row, "the node is missing")
    if pc.all(pc.ends_with(heads, ":")).as_py():  # both `a: b c` and `a b c` are common
        heads = pc.utf8_slice_codeunits(heads, 0, -1)
    lists = pc.list_slice(rows.fields, start).combine_chunks()
    is_neighbor = pc.not_equal(lists.flatten(), "")
    ids = parse_ids(pa.chunked_array([*heads.chunks, lists.flatten().filter(is_neighbor)]))
    sources = ids[pc.list_parent_indices(lists).filter(is_neighbor).to_numpy()]
    return sources, ids[len(rows) :], ids[: len(rows)]


def _create_graph(rows: Rows, start: int, options: GraphOptions, directed: bool | None) -> Graph:
    options.reject_weight_name("an adjacency list")
    sources, targets, nodes = split_neighbor_lists(rows, start)
    if options.bipartite and not (nodes := format_ids(nodes)).str.startswith(SIDE_PREFIXES).all():
        nodes = SIDE_PREFIXES[0] + nodes
    return Graph.from_endpoints(
        sources, targets, None, bool(directed), nodes=nodes, bipartite=bool(options.bipartite)
    )


def _read_graph(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    data, separator = file.read_text(), options.separator
    # The neighbors may be a list in one field: `a<tab>b c`, `a,"b,c"` or `a: [b, c]`.
    head = data[:65536]
    has_later_list = re.search(_LATER_LIST_FIELD, head) and not re.search(rb"\t[^\t\n]+\t", head)
    if separator is None and (has_later_list or re.match(_LIST_FIELD, data)):
        data, separator = _strip_list_syntax(data), WHITESPACE
    rows = split_rows(data, file.origin, separator, skip=options.skip)
    if len(rows) > 1 and re.fullmatch(_HEADER, " ".join(rows.sample[0]), re.I):
        logger.info(f"{file.origin}: line {rows.line_numbers[0]} is the header")
        rows = rows[1:]
    _reject_annotated_neighbors(rows)
    return _create_graph(rows, 1, options, directed)


def _reject_annotated_neighbors(rows: Rows) -> None:
    """Reject an arrow, or a field such as `b:0.5` or `b,c` that starts with another line's node."""
    nodes = {row[0].removesuffix(":") for row in rows.sample}
    heads = rows.get_fields(0)
    for index, row in enumerate(rows.sample):
        for field in row[1:]:
            prefix, *rest = re.split("[,;:]", field, maxsplit=1)
            is_suspect = (rest and prefix in nodes) or field in ("->", "--", "=>")
            if is_suspect and field not in nodes and pc.index(heads, field).as_py() < 0:
                message = f"{quote_value(field)} is not a node id; an adjacency list has only ids"
                raise rows.create_error(index, f"{message}, so write weights as an edge list")


def _strip_list_syntax(data: bytes) -> bytes:
    """Replace brackets and separators with spaces. A quoted item of a list stays one field."""
    parts = re.split(_QUOTED_ITEM, data)
    parts[::2] = [part.translate(_LIST_SYNTAX) for part in parts[::2]]
    parts[1::2] = [b'"%s"' % part[1:-1] for part in parts[1::2]]
    return b"".join(parts)


def _read_sif(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    data = file.read_text()
    separator = "\t" if re.search(rb"\t *\S", data) else WHITESPACE
    rows = split_rows(data, file.origin, separator, skip=options.skip)
    types = ["".join(row[1:2]) for row in rows.sample]
    if re.fullmatch(_SIF_TYPE_HEADER, types[0], re.I) and types[1:] and types[0] not in types[1:]:
        raise rows.create_error(0, "SIF has no header; pass --graph-format tsv, or --skip 1")
    lacks_target = pc.and_(pc.not_equal(rows.get_fields(1), ""), pc.equal(rows.get_fields(2), ""))
    if (row := pc.index(lacks_target, True).as_py()) >= 0:
        raise rows.create_error(row, "expected a source, an interaction type and targets")
    return _create_graph(rows, 2, options, directed)


def _write_graph(graph: Graph, path: Path) -> None:
    if graph.weighted:
        raise InputError("an adjacency list cannot store weights; --unweighted drops them")
    check_unquoted_ids(graph.nodes, "an adjacency list")
    reject_ids(graph.nodes, ":$", "an adjacency list", "a trailing colon is parsed as a separator")
    ids = format_ids(graph.nodes).to_numpy(object)
    matrix = graph.adjacency if graph.directed else sparse.triu(graph.adjacency, format="csr")
    rows = np.split(ids[matrix.indices], matrix.indptr[1:-1])
    write_lines(path, (" ".join([node, *row]) for node, row in zip(ids, rows, strict=True)))
    warn_if_directed(graph, path)


FORMATS = [
    GraphFormat(
        "adjlist",
        (".adjlist", ".adj"),
        _read_graph,
        _write_graph,
        options=("separator", *_OPTIONS),
        overridable=True,
    ),
    GraphFormat("sif", (".sif",), _read_sif, options=_OPTIONS),
]
