"""Conversion of an edge table to a graph, with validation of its ids and weights."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from graphscore.graphs.edge_times import with_edge_times
from graphscore.graphs.graph import Graph, factorize_sides
from graphscore.graphs.node_ids import factorize_ids, format_id_sample, format_ids, get_indexer
from graphscore.graphs.node_kinds import is_user_name
from graphscore.io.options import GraphOptions
from graphscore.io.text.edge_columns import find_endpoint_pairs, infer_bipartite, select_columns
from graphscore.io.text.tables import Table, TextTable
from graphscore.io.text.time_columns import parse_times
from graphscore.io.text.values import quote_value, split_list
from graphscore.limits import MAX_EDGES, check_limit
from graphscore.logging_utils import logger

_INTEGRAL_NUMBER = r"(0|-?[1-9]\d{0,14})([.,](00?|0{4,}))?"  # 1.000 may be a thousand


class Edges(NamedTuple):
    """The parsed columns of an edge table, which can be freed before the graph is built."""

    endpoints: list[pd.Index]
    weights: np.ndarray | None
    times: np.ndarray | None
    directed: bool
    bipartite: bool

    def create_graph(self) -> Graph:
        """Create the graph, with one edge per row. This empties `endpoints`."""
        pa.default_memory_pool().release_unused()  # the table's memory
        endpoints, weights, times, directed, bipartite = self
        check_limit("edges", len(endpoints[0]), MAX_EDGES)
        if bipartite:
            (sources, targets, _), ids = factorize_sides([*endpoints, pd.Index([], dtype="str")])
        else:
            (sources, targets), ids = factorize_ids(endpoints)
        endpoints.clear()
        pa.default_memory_pool().release_unused()
        graph = Graph.from_indices(sources, targets, ids, weights, directed)
        if times is None:
            return graph
        rows = slice(None) if weights is None else weights > 0
        pairs = get_indexer(ids, graph.nodes)[np.stack([sources[rows], targets[rows]])]
        ranks = np.unique(times[rows], return_inverse=True)[1] + 1.0
        weights = None if weights is None else weights[rows]
        return with_edge_times(graph, pairs[0], pairs[1], ranks, weights)


def parse_edge_table(table: Table, options: GraphOptions, directed: bool | None) -> Edges:
    """Parse the columns. Ids are verbatim if `options` selects the endpoint columns."""
    source, target, weight, time = select_columns(table, options)
    is_text, names = isinstance(table, TextTable), table.names or [""] * table.width
    if options.source is None:
        _reject_lists(table, source, target)
    endpoints = [table.parse_ids(source, "the source"), table.parse_ids(target, "the target")]
    weights = None if weight is None else parse_weights(table, weight)
    if table.names or table.width > 2:
        ignored = sorted(set(range(table.width)) - {source, target, weight, time})
        logger.info(
            f"{table.origin}: endpoints in {table.describe_columns([source, target])}; "
            + ("no weights" if weight is None else f"weights in {table.describe_columns([weight])}")
            + f"; ignored {table.describe_columns(ignored)}" * bool(ignored)
        )
    if is_text and options.source is None and any(ids.dtype == "str" for ids in endpoints):
        endpoints = _normalize_ids(table, [format_ids(ids) for ids in endpoints])
    elif endpoints[0].dtype != endpoints[1].dtype:
        endpoints = [format_ids(ids) for ids in endpoints]
    bipartite = options.bipartite
    if bipartite is None:
        bipartite = infer_bipartite(table, (source, target), endpoints)
    if bipartite:
        if options.source is None and is_user_name(names[target]) > is_user_name(names[source]):
            source, target, endpoints = target, source, endpoints[::-1]
        left, right = table.describe_columns([source]), table.describe_columns([target])
        logger.info(f"{table.origin} is bipartite: {left} is left:ID, and {right} is right:ID")
    directed = _read_direction_column(table) if directed is None else directed
    times = None if time is None else parse_times(table, time)
    return Edges(endpoints, weights, times, directed, bool(bipartite))


def parse_weights(table: Table, column: int) -> np.ndarray:
    """Return a column as finite, non-negative weights."""
    weights = table.parse_numbers([column], "the weight")[:, 0]
    if weights[row := int((weights < 0).argmax())] < 0:
        message = f"the weight {weights[row]:g} is negative; --unweighted ignores the weights"
        raise table.create_error(row, message)
    return weights


def _reject_lists(table: Table, source: int, target: int) -> None:
    """Reject targets that are lists of ids, unless the sources have the same form."""
    sources, targets = table.get_sample(source), table.get_sample(target)
    if all(re.fullmatch(r"[^:]+:|\d+ \d+", cell) for cell in sources):
        raise table.create_error(0, "this is a list of neighbors. Pass --graph-format adjlist")
    has_plain_sources = all(split_list(cell, " ,;|") == [cell] for cell in sources)
    ids = {*sources, *targets}
    has_named_target = find_endpoint_pairs([table.normalized_names[c] for c in (source, target)])
    for row, cell in enumerate(targets if has_plain_sources else []):
        items = split_list(cell, " ,;|")
        is_list = len(items) > 1 and (ids.issuperset(items) or all(map(str.isdigit, items)))
        if re.fullmatch(r"\w+([,;|]\w+)+", cell):
            is_list |= not has_named_target or 2 * len(ids.intersection(items)) >= len(items)
        if is_list or re.fullmatch(r"\[.*\]|\{.*\}", cell):
            remedy = "Pass --graph-format adjlist, or --source and --target to keep it as one id"
            raise table.create_error(row, f"the target {quote_value(cell)} is a list. {remedy}")


def _normalize_ids(table: Table, endpoints: list[pd.Index]) -> list[pd.Index]:
    """Merge the spellings of one id: 7 and pandas' 7.0, or text of the same appearance."""
    head = endpoints[0][:100_000].append(endpoints[1][:100_000]).unique()
    is_decimal = head.str.isdecimal()
    if is_decimal.any() and head.str.fullmatch(r"\d(\.\d+)?E\+\d\d").any():
        raise table.create_error(0, "some ids are like 1E+05, which a spreadsheet may have rounded")
    if all(ids.str.fullmatch(_INTEGRAL_NUMBER).all() for ids in (head, *endpoints)):
        logger.info(f"{table.origin}: parsed ids such as 7.0 as integers")
        return [ids.str.replace(r"[.,]0+$", "", regex=True).astype(np.int64) for ids in endpoints]
    if 0 < len(words := head[~is_decimal]) <= len(head) / 4:
        logger.warning(f"{table.origin}: most ids are numbers, but not {format_id_sample(words)}")
    if all(ids.str.isascii().all() for ids in endpoints):
        return endpoints
    codes, ids = factorize_ids(endpoints)
    keys = ids.str.normalize("NFC").str.replace("[\xa0\u202f]", " ", regex=True)
    if not (keys := keys.str.replace("[\u200b\ufeff]", "", regex=True)).has_duplicates:
        return endpoints
    sample = format_id_sample(ids[is_duplicate := keys.duplicated()])
    logger.warning(f"{table.origin}: merged {sample} with ids of the same appearance")
    return [ids[~is_duplicate][keys.factorize()[0][column]] for column in codes]


def _read_direction_column(table: Table) -> bool:
    """Return whether Gephi's Type column is present and has the value Directed."""
    for column in table.find_columns("type"):
        is_arc = (table.get_cells(column).astype("str").str.lower() == "directed").to_numpy()
        if is_arc.all():
            logger.info(f"{table.origin}: its Type column declares that the graph is directed")
            return True
        if is_arc.any():
            message = "directed and undirected edges are mixed; pass --directed or --undirected"
            raise table.create_error(int((is_arc != is_arc[0]).argmax()), message)
    return False
