"""Parsing of edge lists, including the dialects of SNAP, KONECT and NetworkX."""

import itertools
import re

import pandas as pd

from graphscore.graphs.graph import Graph
from graphscore.io.files import InputFile
from graphscore.io.options import GraphOptions
from graphscore.io.text.edge_columns import is_edge_header
from graphscore.io.text.edge_tables import parse_edge_table
from graphscore.io.text.headers import is_index_sequence, normalize_name
from graphscore.io.text.matrix_tables import convert_matrix_table_to_graph, is_labeled_matrix
from graphscore.io.text.rows import iterate_lines, split_rows
from graphscore.io.text.separators import SEPARATOR_NAMES, WHITESPACE
from graphscore.io.text.tables import TextTable, create_text_table
from graphscore.io.text.values import find_match, is_number
from graphscore.limits import check_memory
from graphscore.logging_utils import logger

_NETWORKX_LINE = rb"(?m)\A(?:#.*\n)*[^\s{].*[ \t,;]\{(?:'.*)?\}\r?$"
# The first lines that `write_graph` writes. The ids below them are verbatim.
_OWN_HEADER = rb'# source target( weight)?\n|source[,\t]target([,\t]weight)?([,\t]type)?\n"'


def read_edge_list(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    """Read a delimited text file with one edge per row."""
    data, overrides = file.read_text(), dict[str, object]()
    lines = (line.strip() for line in itertools.islice(iterate_lines(data), 200))
    comments = list(itertools.takewhile(lambda line: line.startswith(("#", "%")), lines))
    if is_networkx := bool(re.match(_NETWORKX_LINE, data[:20_000])):
        data, options = _strip_networkx_attributes(data, options)
        overrides = {"source": 1, "target": 2, "header": False, "bipartite": False}
    if re.match(_OWN_HEADER, data) and options.source is options.target is None:
        overrides = {"source": 1, "target": 2} | ({} if comments else {"header": True})
    rows = split_rows(data, file.origin, options.separator, skip=options.skip)
    del data, lines  # reduces peak memory while the graph is built
    if options.separator is None and rows.separator != WHITESPACE:
        logger.info(f"{file.origin}: the separator is {SEPARATOR_NAMES.get(rows.separator, '::')}")
    if directed is None and any(re.match(r"%\s*asym\b|# Directed", line) for line in comments):
        logger.warning(f"{file.origin} declares that it is directed; --directed keeps directions")
    if konect := re.match(r"%\s*(bip|sym|asym)\b", "".join(comments[:1])):
        overrides = {"source": 1, "target": 2, "header": False, "bipartite": konect[1] == "bip"}
        overrides |= {"weight": 3} if rows.widths.max() > 2 else {}  # column 4 is the time
    is_verbatim = "source" in overrides or options.source is not None
    if is_networkx and (row := find_match(rows.get_fields(2 + bool(options.weight)), ".")) >= 0:
        raise rows.create_error(row, "an id contains the separator; write GraphML instead")
    if not is_verbatim and all(re.fullmatch(r"[(\[{][^)\]}]*", row[0]) for row in rows.sample):
        raise rows.create_error(0, "brackets or parentheses enclose the fields; remove them")
    unset = {name: value for name, value in overrides.items() if getattr(options, name) is None}
    options = options.model_copy(update=unset)
    names = None if options.header is not None else _find_names(comments, rows.sample[0])
    if names and is_verbatim:
        table = TextTable(rows, names, options.decimal)
    else:
        table = create_text_table(rows, options, is_edge_header)
    if not (is_verbatim or options.weight or options.time) and is_labeled_matrix(table):
        logger.info(f"{file.origin}: read as an adjacency matrix")
        return convert_matrix_table_to_graph(table, options, directed)
    if table.names is None and options.header is None:
        table = TextTable(rows, names, options.decimal) if names else _check_first_row(table)
    edges = parse_edge_table(table, options, directed)
    del rows, table
    return edges.create_graph()


def _strip_networkx_attributes(data: bytes, options: GraphOptions) -> tuple[bytes, GraphOptions]:
    """Replace the attribute dict at the end of each NetworkX line with its weight, if any."""
    key = b"'%s': " % (options.weight if isinstance(options.weight, str) else "weight").encode()
    is_weighted = bool(options.weight) or (options.weight is None and key in data)
    check_memory("parsing NetworkX's attributes", 3 * len(data) + 200 * data.count(b"\n"))
    pattern = rb"(?<=[ \t,;])\{(?:.*?%s(?:np\.\w+\()?'?([^,')}\n]*))?.*" % re.escape(key)
    options = options.model_copy(update={"weight": 3 if is_weighted else False})
    return re.sub(pattern, rb"\1" * is_weighted, data), options


def _find_names(comments: list[str], first_row: list[str]) -> list[str] | None:
    """Find column names such as `# source target weight`, as SNAP and numpy.savetxt write."""
    for comment in reversed(comments):
        for separator in (r"\s*[\t,;|]\s*", r"\s+"):
            names = re.split(separator, comment.strip().lstrip("#% "))
            if len(names) == len(first_row) and is_edge_header(list(map(normalize_name, names))):
                return names
    return None


def _check_first_row(table: TextTable) -> TextTable:
    """Drop a first row of node and edge counts, and reject one that may be a header."""
    rows, first_row = table.rows, table.rows.sample[0]
    if len(rows) < 2 or len(first_row) < 2 or not all(first_row[:2]):
        return table
    is_pandas = rows.separator == "," and is_index_sequence(first_row)
    is_counts = len(rows) > 3 and first_row[1] == str(len(rows) - 1)
    is_text = len(rows) > 3 and rows.separator != WHITESPACE and not any(map(is_number, first_row))
    if not (is_pandas or is_counts or is_text):
        return table
    ids = pd.Index(pd.array(rows[1:].get_fields(0, 1), dtype="str"))
    is_absent = [not (ids == cell).any() for cell in first_row[:2]]
    if is_counts and is_absent[1] and first_row[0] == str(ids.nunique()):
        logger.warning(f"{rows.origin}: line {rows.line_numbers[0]} has the node and edge counts")
        return TextTable(rows[1:], None, table.decimal)
    if is_text and all(is_absent):  # among mostly isolated edges, one more is no evidence
        is_text = bool(ids.duplicated(keep=False).reshape(-1, 2).any(axis=1).mean() >= 0.5)
    if is_absent[0] and (is_pandas or (is_text and is_absent[1])):
        message = f"{first_row[0]!r} occurs in no other row, so this may be a header or an edge"
        raise rows.create_error(0, f"{message}. Pass --header or --no-header")
    return table
