"""Pajek networks and projects: *Vertices, then *Edges, *Arcs, their lists, or *Matrix."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import format_ids
from graphscore.io.adjacency import Attributes, convert_edges_to_graph
from graphscore.io.files import InputFile, check_declared_node_count
from graphscore.io.formats import GraphFormat
from graphscore.io.formats._graph_output import iterate_edges
from graphscore.io.formats._markup import MARKUP_OPTIONS, reject_mixed_directions, select_node_ids
from graphscore.io.formats.adjacency_list import split_neighbor_lists
from graphscore.io.options import GraphOptions
from graphscore.io.outputs import reject_ids, write_lines
from graphscore.io.text.edge_tables import parse_weights
from graphscore.io.text.matrix_tables import parse_node_numbers
from graphscore.io.text.rows import Rows, split_rows
from graphscore.io.text.separators import WHITESPACE
from graphscore.io.text.tables import TextTable

# The sections of a project that follow its network and contain no edges.
_PROJECT_SECTIONS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")


def _is_pajek(file: InputFile) -> bool:
    return bool(re.match(r"(?i)(\s*%.*\n)*\s*\*(vertices|network|partition)\s", file.peek_text()))


def _read_graph(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    rows = split_rows(data := file.read_text(), file.origin, WHITESPACE, comments=True)
    first_tokens = pd.Series(pd.array(rows.get_fields(0), dtype="str")).str.lower()
    starts = np.flatnonzero(first_tokens.str.startswith("*")).tolist()
    sizes: list[int] = []
    vertex_rows, sections, is_network = rows[:0], [], True
    for start, stop in zip(starts, [*starts[1:], len(rows)], strict=False):
        section, body = first_tokens[start], rows[start + 1 : stop]
        if section == "*network" or section in _PROJECT_SECTIONS:
            is_network = section == "*network"
        elif is_network and section == "*vertices":
            counts = re.match(r"(\d{1,18})( \d{1,18})?", " ".join(rows.fields[start].as_py()[1:]))
            if counts is None or sizes:
                raise rows.create_error(start, "expected one network, with its number of vertices")
            sizes, vertex_rows = [int(counts[1]), int(counts[2] or 0)], body
            check_declared_node_count(sizes[0], data, file.origin)
        elif is_network and len(body):
            if not sizes or not re.fullmatch(r"\*((arcs|edges)(list)?|matrix)", section):
                raise rows.create_error(start, f"{section} is unknown or precedes *Vertices")
            sections.append(_parse_edges(section, body, sizes[0], sizes[1], options))
    if not sections:
        raise InputError(f"{file.origin} has no *Vertices line, or no edges")
    sources, targets, weights, is_arc = map(np.concatenate, zip(*sections, strict=True))
    reject_mixed_directions(is_arc, directed, file)
    nodes = _parse_vertices(vertex_rows, sizes[0])
    if sizes[1]:  # a two-mode network lists its left nodes first
        nodes["bipartite"] = np.arange(sizes[0]) >= sizes[1]
    ids = select_node_ids(nodes, ["label", "id"], options, file)
    edges: Attributes = {"weight": weights} if (weights != 1).any() else {}
    endpoints = np.column_stack([sources, targets])
    return convert_edges_to_graph(
        ids, endpoints, edges, is_arc, options, directed, file.origin, nodes
    )


def _parse_edges(
    section: str, rows: Rows, node_count: int, left_count: int, options: GraphOptions
) -> tuple[np.ndarray, ...]:
    """Return the source and target indices, the weights, and whether each edge is directed."""
    is_arc = section.startswith("*arcs")
    if section == "*matrix":
        table = TextTable(rows, None)
        matrix = table.parse_numbers(list(range(table.width)), "the weight")
        if matrix.shape != (left_count or node_count, node_count - left_count):
            raise rows.create_error(0, f"a matrix of shape {matrix.shape} does not fit *Vertices")
        is_arc = not left_count and not np.array_equal(matrix, matrix.T)
        sources, targets = np.nonzero(matrix if is_arc or left_count else np.triu(matrix))
        weights, targets = matrix[sources, targets], targets + left_count
    elif section.endswith("list"):
        heads, neighbors, _ = split_neighbor_lists(rows)
        if (
            heads.dtype.kind != "i"
            or not heads.append(neighbors).isin(range(1, node_count + 1)).all()
        ):
            raise rows.create_error(0, f"the lists must have node numbers from 1 to {node_count:,}")
        sources, targets, weights = heads.values - 1, neighbors.values - 1, np.ones(len(heads))
    else:
        table = _create_table(rows, 3)
        sources, targets = (parse_node_numbers(table, column, node_count) for column in (0, 1))
        weights, has_weight = np.ones(len(rows)), rows.widths > 2
        is_weighted = has_weight.any() and _create_table(rows[has_weight], 3).is_numeric(2)
        if is_weighted and options.weight is not False:
            weights[has_weight] = parse_weights(_create_table(rows[has_weight], 3), 2)
    return sources, targets, weights, np.full(len(sources), is_arc)


def _create_table(rows: Rows, min_width: int) -> TextTable:
    """Create a table that accepts ragged rows; fields after `min_width` are drawing parameters."""
    return TextTable(rows, [""] * max(min_width, int(rows.widths.max())))


def _parse_vertices(rows: Rows, node_count: int) -> Attributes:
    numbers = np.arange(1, node_count + 1)
    if len(rows) == 0:
        return {"id": numbers}
    table, labels = _create_table(rows, 2), numbers.astype(str).astype(object)
    has_label = (cells := table.get_cells(1).to_numpy(object)) != ""
    labels[parse_node_numbers(table, 0, node_count)[has_label]] = cells[has_label]
    return {"id": numbers, "label": labels}


def _write_graph(graph: Graph, path: Path) -> None:
    reject_ids(graph.nodes, r'^$|["\\\x00-\x1f]', "Pajek", "the format has no escape sequences")
    weight_template = " {!r}" * graph.weighted
    write_lines(
        path,
        [f"*Vertices {graph.n_nodes}"],
        (f'{number} "{node}"' for number, node in enumerate(format_ids(graph.nodes), 1)),
        ["*Arcs" if graph.directed else "*Edges"],
        (
            f"{source} {target}{weight_template.format(weight)}"
            for source, target, weight in iterate_edges(graph, 1)
        ),
    )


FORMATS = [
    GraphFormat(
        "pajek",
        (".net", ".paj", ".pajek"),
        _read_graph,
        _write_graph,
        _is_pajek,
        MARKUP_OPTIONS,
        overridable=True,
    )
]
