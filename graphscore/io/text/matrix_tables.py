"""Tables that contain a dense adjacency matrix or 1-based node numbers."""

import numpy as np
import pandas as pd

from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import format_ids, get_indexer
from graphscore.io.adjacency import convert_matrix_to_graph
from graphscore.io.options import GraphOptions
from graphscore.io.text.tables import Table


def convert_matrix_table_to_graph(
    table: Table, options: GraphOptions, directed: bool | None
) -> Graph:
    """Convert a dense matrix, with optional node ids in its first column and its header."""
    columns = table.find_nonempty_columns()
    nodes = None
    has_row_names = not table.is_numeric(0) or table.has_row_numbers()
    if has_row_names if options.bipartite else len(columns) == table.row_count + 1:
        nodes, columns = table.parse_ids(columns[0], "the node id"), columns[1:]
    names = pd.Index([table.names[column] for column in columns]) if table.names else None
    nodes = names if nodes is None and not options.bipartite else nodes
    if nodes is not None and nodes.has_duplicates:
        row = int(nodes.duplicated().argmax()) % table.row_count
        raise table.create_error(row, "the node id is a duplicate")
    if names is not None and nodes is not None and names.is_unique and not options.bipartite:
        order = get_indexer(nodes, names)
        columns = [columns[index] for index in order] if (order >= 0).all() else columns
    matrix = table.parse_numbers(columns, "the weight")
    return convert_matrix_to_graph(matrix, table.origin, options, directed, nodes, names)


def is_labeled_matrix(table: Table) -> bool:
    """Return whether the header matches the first column, as pandas, R and Gephi write it."""
    if not table.names or table.width != table.row_count + 1 or table.row_count < 3:
        return False
    return set(format_ids(pd.Index(table.get_cells(0)))) == set(table.names[1:])


def parse_node_numbers(table: Table, column: int, node_count: int) -> np.ndarray:
    """Convert a column of node numbers from 1 to `node_count` to 0-based indices."""
    numbers = table.parse_numbers([column], "the node number")[:, 0]
    if (is_invalid := (numbers < 1) | (numbers > node_count) | (numbers % 1 != 0)).any():
        row = int(is_invalid.argmax())
        raise table.create_error(row, f"node {numbers[row]:g} is not between 1 and {node_count:,}")
    return numbers.astype(np.int64) - 1
