"""A dense adjacency matrix as delimited text."""

from graphscore.graphs.graph import Graph
from graphscore.io.files import InputFile
from graphscore.io.formats import GraphFormat
from graphscore.io.options import MATRIX_OPTIONS, TEXT_OPTIONS, GraphOptions
from graphscore.io.text.matrix_tables import convert_matrix_table_to_graph
from graphscore.io.text.rows import split_rows
from graphscore.io.text.tables import create_text_table


def _read_graph(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    options.reject_weight_name("a matrix")
    rows = split_rows(file.read_text(), file.origin, options.separator, skip=options.skip)
    table = create_text_table(rows, options, lambda names: names[0] == "")
    return convert_matrix_table_to_graph(table, options, directed)


FORMATS = [GraphFormat("matrix", (), _read_graph, options=(*TEXT_OPTIONS, *MATRIX_OPTIONS))]
