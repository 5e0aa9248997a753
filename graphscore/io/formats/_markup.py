"""Functions for the formats that list nodes with attributes, such as GML and GraphML."""

import numpy as np
import pandas as pd

from graphscore.errors import InputError
from graphscore.graphs.node_ids import as_ids, format_id_sample, format_ids
from graphscore.io.adjacency import Attributes
from graphscore.io.files import InputFile
from graphscore.io.options import GraphOptions
from graphscore.io.text.values import parse_ids
from graphscore.logging_utils import logger

MARKUP_OPTIONS = ("encoding", "weight", "bipartite", "node_id")


def select_node_ids(
    attributes: Attributes, default_names: list[str], options: GraphOptions, file: InputFile
) -> pd.Index:
    """Return the values of `options.node_id`, or of the first default attribute that is unique."""
    for name in default_names if options.node_id is None else [options.node_id]:
        values = pd.Index(list(attributes.get(name, [None])), tupleize_cols=False)
        if values.dtype == object:  # JSON values can be unhashable
            values = values.map(str, na_action="ignore")
        if values.hasnans or values.has_duplicates or not len(values) or "" in values:
            continue
        if name != "id" and options.node_id is None and "id" in attributes:
            logger.info(
                f"{file.origin}: using {name!r} as the node id; --node-id id uses the numbers"
            )
        return parse_ids(format_ids(as_ids(values)).tolist())
    raise InputError(
        f"{file.origin}: the node attribute {options.node_id or 'id'!r} is missing or not unique; "
        f"the nodes have {format_id_sample(pd.Index(list(attributes))) or 'none'}"
    )


def find_endpoints(keys: list, endpoint_keys: list, file: InputFile) -> np.ndarray:
    """Return the (m, 2) indices in `keys` of the alternating sources and targets."""
    index = pd.Index(keys, dtype=object)
    if index.hasnans or index.has_duplicates:
        raise InputError(f"{file.origin}: a node id is missing or is a duplicate")
    if (endpoints := index.get_indexer(endpoint_keys)).min(initial=0) < 0:
        unknown_key = endpoint_keys[endpoints.argmin()]
        raise InputError(f"{file.origin}: the edge endpoint {unknown_key!r} is not a node")
    return endpoints.reshape(-1, 2)


def reject_mixed_directions(is_arc: np.ndarray, directed: bool | None, file: InputFile) -> None:
    """Reject a mix of directed and undirected edges, unless `directed` is specified."""
    if is_arc.any() and not is_arc.all() and directed is None:
        raise InputError(
            f"{file.origin} mixes directed and undirected edges; pass --directed or --undirected"
        )
