"""GraphML and GEXF, which share one XML reader."""

import re
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import format_ids
from graphscore.io.adjacency import Attributes, collect_attributes, convert_edges_to_graph
from graphscore.io.files import InputFile, translate_read_errors
from graphscore.io.formats import GraphFormat
from graphscore.io.formats._graph_output import iterate_edges
from graphscore.io.formats._markup import (
    MARKUP_OPTIONS,
    find_endpoints,
    reject_mixed_directions,
    select_node_ids,
)
from graphscore.io.options import GraphOptions
from graphscore.io.outputs import reject_ids, write_lines
from graphscore.limits import check_memory

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# GraphML's `directed` is an XML Schema boolean. GEXF has a third type, "mutual".
_EDGE_TYPES = {"true": "directed", "1": "directed", "false": "undirected", "0": "undirected"}
_OPTIONS = MARKUP_OPTIONS[1:]  # XML declares its own encoding


def _is_xml(file: InputFile) -> bool:
    return bool(re.match(r"\s*<(\?xml|graphml|gexf)\b", file.peek_text()))


def _read_graph(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    from xml.etree import ElementTree

    data, path = file.read(), file.origin
    check_memory(f"reading {path}", 4 * len(data) + 300 * (data.count(b"<") + data.count(b"=")))
    with translate_read_errors(path, "XML"):
        root = ElementTree.fromstring(data)
    graphs = root.findall(".//{*}graph")
    if len(graphs) != 1 or root.find(".//{*}hyperedge") is not None:
        raise InputError(
            f"{path} must contain 1 graph and no hyperedges; its graph count is {len(graphs)}"
        )
    nodes, edges = root.findall(".//{*}node"), root.findall(".//{*}edge")
    node_attributes = _collect_attributes(root, nodes, "node")
    edge_attributes = _collect_attributes(root, edges, "edge")
    if options.weight is None and any(map(_has_dynamic_weight, edges)):
        raise InputError(f"{path} has edges whose weight changes over time; pass --unweighted")
    keys = [node.get("id") for node in nodes]
    endpoint_keys = [edge.get(name) for edge in edges for name in ("source", "target")]
    endpoints = find_endpoints(keys, endpoint_keys, file)
    # igraph generates the XML ids n0, n1, …, and stores the user's ids as `name` or `id`.
    is_from_igraph = b"Created by igraph" in data[:1000]
    if is_from_igraph and options.node_id is None:
        node_attributes.setdefault("id", range(len(keys)))
    elif options.node_id != "id" or "id" not in node_attributes:
        node_attributes["id"] = keys
    ids = select_node_ids(node_attributes, ["name", "id"][not is_from_igraph :], options, file)
    default = graphs[0].get("edgedefault") or graphs[0].get("defaultedgetype") or "undirected"
    declared = [edge.get("directed") or edge.get("type") or default for edge in edges] or [default]
    types = np.array([_EDGE_TYPES.get(name.lower(), name.lower()[:20]) for name in declared])
    if unknown := set(types.tolist()) - {"directed", "undirected", "mutual"}:
        raise InputError(f"{path} has the unknown edge direction {unknown.pop()!r}")
    reject_mixed_directions(types[types != "mutual"] == "directed", directed, file)
    # A mutual edge is a pair of opposite arcs, which is how a directed graph takes a non-arc.
    directed = "undirected" not in types if directed is None else directed
    if root.tag.endswith("gexf") and "weight" in edge_attributes:  # Gephi omits weights of 1
        edge_attributes["weight"] = [weight or 1 for weight in edge_attributes["weight"]]
    is_arc = (types == "directed")[: len(edges)]
    return convert_edges_to_graph(
        ids, endpoints, edge_attributes, is_arc, options, directed, path, node_attributes
    )


def _has_dynamic_weight(edge: Element) -> bool:
    """Return whether a GEXF edge has different weights in different intervals."""
    return len({item.get("value") for item in edge.iter() if item.get("for") == "weight"}) > 1


def _collect_attributes(root: Element, elements: list[Element], tag: str) -> Attributes:
    """Collect GraphML's `data` or GEXF's `attvalue` elements, with their declared defaults."""
    keys = [key for key in root.findall("{*}key") if key.get("for", "all") in (tag, "all")]
    keys += root.findall(f".//{{*}}attributes[@class='{tag}']/{{*}}attribute")
    names = {
        key.get("id"): key.get("attr.name") or key.get("title") or key.get("id") for key in keys
    }
    records = []
    for element in elements:
        record: dict = {name: value for name in ("weight", "label") if (value := element.get(name))}
        for child in element.iter():
            if (key_id := child.get("key") or child.get("for")) and key_id in names:
                name = "weight" if names[key_id] == "Weight" and child.get("for") else names[key_id]
                record[name] = child.get("value", child.text)
        records.append(record)
    attributes = collect_attributes(records)
    for key in keys:
        if (default := key.findtext("{*}default")) is not None:
            name = str(names[key.get("id")])
            attributes[name] = map(methodcaller("get", name, default), records)
    return attributes


def _write_graphml(graph: Graph, path: Path) -> None:
    from xml.sax.saxutils import quoteattr

    invalid_id = r"^$|[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
    reject_ids(graph.nodes, invalid_id, "GraphML", "it is empty or has characters invalid in XML")
    ids = [quoteattr(node) for node in format_ids(graph.nodes)]
    weight_template = '<data key="weight">{!r}</data>' * graph.weighted
    write_lines(
        path,
        ['<?xml version="1.0" encoding="UTF-8"?>'],
        ['<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'],
        ['<key id="weight" for="edge" attr.name="weight" attr.type="double"/>'] * graph.weighted,
        [f'<graph edgedefault="{"directed" if graph.directed else "undirected"}">'],
        (f"<node id={node}/>" for node in ids),
        (
            f"<edge source={ids[source]} target={ids[target]}>"
            f"{weight_template.format(weight)}</edge>"
            for source, target, weight in iterate_edges(graph)
        ),
        ["</graph>", "</graphml>"],
    )


FORMATS = [
    GraphFormat(
        "graphml",
        (".graphml",),
        _read_graph,
        _write_graphml,
        _is_xml,
        _OPTIONS,
        overridable=True,
    ),
    GraphFormat("gexf", (".gexf",), _read_graph, options=_OPTIONS, overridable=True),
]
