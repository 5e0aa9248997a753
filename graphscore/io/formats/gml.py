"""GML, which igraph parses."""

import re
import tempfile
from pathlib import Path

from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import format_ids
from graphscore.io.files import InputFile, translate_read_errors
from graphscore.io.formats import GraphFormat
from graphscore.io.formats._graph_output import iterate_edges
from graphscore.io.formats._markup import MARKUP_OPTIONS, select_node_ids
from graphscore.io.objects import convert_igraph_edges
from graphscore.io.options import GraphOptions
from graphscore.io.outputs import reject_ids, write_lines
from graphscore.limits import check_memory


def _is_gml(file: InputFile) -> bool:
    return bool(re.match(r"(\s*(#|Creator|Version).*\n)*\s*graph\s*\[", file.peek_text()))


def _read_graph(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    import igraph

    text = file.read_text().decode()
    check_memory(f"reading {file.origin}", 30 * len(text))
    # igraph stores every attribute for every node or edge.
    names = {match[1] for match in re.finditer(r'"[^"]*"|\b([A-Za-z]\w*)', text)}
    check_memory(f"reading {file.origin}", 24 * len(names) * text.count("["))
    with translate_read_errors(file.origin, "GML"), tempfile.TemporaryFile() as decoded_file:
        # igraph does not decode the numeric entities that NetworkX writes.
        decoded_file.write(re.sub(r"&#([0-9]{1,7});", _decode_entity, text).encode())
        decoded_file.seek(0)
        graph = igraph.Graph.Read_GML(decoded_file)
        node_attributes = {name: graph.vs[name] for name in graph.vs.attributes()}
        if options.weight is None and {"value"} == {"value", "weight"} & {*graph.es.attributes()}:
            options = options.model_copy(update={"weight": "value"})
    ids = select_node_ids(node_attributes, ["name", "label", "id"], options, file)
    return convert_igraph_edges(graph, ids, options, directed, file.origin)


def _decode_entity(entity: re.Match[str]) -> str:
    character = chr(int(entity[1]))
    return {"&": "&amp;", '"': "&quot;"}.get(character, character)


def _escape_text(text: str) -> str:
    return "".join(
        char if " " <= char <= "~" and char not in '&"' else f"&#{ord(char)};" for char in text
    )


def _write_graph(graph: Graph, path: Path) -> None:
    reject_ids(graph.nodes, r"^$|\x00", "GML", "empty strings and NUL cannot be represented")
    weight_template = " weight {:.17e}" * graph.weighted
    write_lines(
        path,
        ["graph [", f"  directed {int(graph.directed)}"],
        (
            f'  node [ id {index} label "{_escape_text(node)}" ]'
            for index, node in enumerate(format_ids(graph.nodes))
        ),
        (
            f"  edge [ source {source} target {target}{weight_template.format(weight)} ]"
            for source, target, weight in iterate_edges(graph)
        ),
        ["]"],
    )


FORMATS = [
    GraphFormat(
        "gml", (".gml",), _read_graph, _write_graph, _is_gml, MARKUP_OPTIONS, overridable=True
    )
]
