"""JSON: node-link graphs, as NetworkX, D3 and Cytoscape write them, and labels or vectors by id."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.io.adjacency import collect_attributes, convert_edges_to_graph
from graphscore.io.files import InputFile, translate_read_errors
from graphscore.io.formats import EmbeddingFormat, EmbeddingRequest, GraphFormat, LabelFormat
from graphscore.io.formats._markup import MARKUP_OPTIONS, find_endpoints, select_node_ids
from graphscore.io.options import GraphOptions, LabelOptions
from graphscore.io.records import Vectors, convert_label_array, create_vectors
from graphscore.io.text.values import parse_ids
from graphscore.limits import check_memory


def _is_json(file: InputFile) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:', file.peek_text()))


def _load_json(file: InputFile) -> Any:
    data = file.read_text()
    value_count = sum(map(data.count, (b",", b"{", b"[")))
    check_memory(f"reading {file.origin}", 6 * len(data) + 120 * value_count)
    with translate_read_errors(file.origin, "JSON"):
        return json.loads(data)


def _read_graph(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    document = _load_json(file)
    with translate_read_errors(file.origin, 'node-link JSON, with "nodes" and "links" or "edges"'):
        content = {**document}.get("elements", document)
        records = content["nodes"], content["links" if "links" in content else "edges"]
        nodes, edges = ([{**item}.get("data", item) for item in items] for items in records)
        # Without ids, D3's links refer to indices in the node list.
        keys = [str(node.get("id", index)) for index, node in enumerate(nodes)]
        endpoint_keys = [str(edge.pop(name)) for edge in edges for name in ("source", "target")]
        has_ids = all("id" in node for node in nodes)
    node_attributes = collect_attributes(nodes) | {"id": keys}
    return convert_edges_to_graph(
        select_node_ids(node_attributes, ["id"] if has_ids else ["name", "id"], options, file),
        find_endpoints(keys, endpoint_keys, file),
        collect_attributes(edges, 1),
        document.get("directed") is True,
        options,
        directed,
        file.origin,
        node_attributes,
    )


def _load_mapping(file: InputFile) -> tuple[list[Any], pd.Index | None]:
    """Return the values and ids of an object, or the items of an array."""
    document = _load_json(file)
    values = list(document.values()) if isinstance(document, dict) else document
    if not isinstance(values, list) or not values:
        raise InputError(f"{file.origin} must be a non-empty JSON object or array")
    for value in values:
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, dict | list) for item in items):
            raise InputError(f"{file.origin} has nested JSON; expected a value or a list per id")
    return values, parse_ids(list(document)) if isinstance(document, dict) else None


def _read_labels(file: InputFile, options: LabelOptions) -> pd.Series:
    values, ids = _load_mapping(file)
    labels = convert_label_array(np.fromiter(values, object), file.origin)
    labels = labels if ids is None else labels.set_axis(ids.rename("node"))
    return labels.explode().infer_objects()


def _read_vectors(file: InputFile, request: EmbeddingRequest) -> Vectors:
    return create_vectors(*_load_mapping(file), file.origin)


FORMATS = [
    GraphFormat(
        "json", (".json", ".cyjs"), _read_graph, None, _is_json, MARKUP_OPTIONS, overridable=True
    ),
    EmbeddingFormat("json", (".json",), _read_vectors, None, _is_json, ("encoding",)),
    LabelFormat("json", (".json",), _read_labels, None, _is_json, ("encoding",)),
]
