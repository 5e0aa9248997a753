"""Functions that several graph writers share."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import format_id_sample
from graphscore.io.outputs import to_storable_ids
from graphscore.logging_utils import format_count, logger


def create_edge_frame(graph: Graph, path: Path) -> pd.DataFrame:
    """Return one row per edge, plus a self-loop per isolated node to preserve that node."""
    sources, targets, weights = graph.edges()
    if len(isolated := np.flatnonzero(graph.isolated)):
        logger.warning(
            f"{path}: wrote {format_count(len(isolated), 'isolated node')} as self-loops, "
            "to preserve them"
        )
        sources, targets = np.append(sources, isolated), np.append(targets, isolated)
        weights = np.append(weights, np.ones(len(isolated)))
    ids = to_storable_ids(graph.nodes)
    frame = pd.DataFrame({"source": ids[sources], "target": ids[targets]})
    return frame.assign(weight=weights) if graph.weighted else frame


def iterate_edges(graph: Graph, start: int = 0) -> Iterable[tuple[int, int, float]]:
    """Iterate over (source, target, weight), with the nodes numbered from `start`."""
    sources, targets, weights = graph.edges()
    columns = (sources + start, targets + start, weights)
    return zip(*(column.tolist() for column in columns), strict=True)


def check_consecutive_ids(graph: Graph, start: int, format: str) -> None:
    """Reject a graph whose ids are not the consecutive integers from `start`."""
    if not graph.nodes.equals(pd.RangeIndex(start, start + graph.n_nodes)):
        raise InputError(
            f"{format} numbers its nodes {start}, {start + 1}, …, so it cannot keep the ids "
            f"{format_id_sample(graph.nodes)}. Write .parquet or .graphml, or convert with "
            f"--renumber {start}"
        )


def warn_if_directed(graph: Graph, path: Path) -> None:
    """Warn that the file does not record that `graph` is directed."""
    if graph.directed:
        logger.warning(f"{path} does not record that it is directed; read it with --directed")


def warn_if_directed_and_symmetric(graph: Graph, path: Path) -> None:
    """Warn if the matrix of a directed graph would be read as undirected."""
    if graph.directed and not (graph.adjacency != graph.adjacency.T).nnz:
        warn_if_directed(graph, path)
