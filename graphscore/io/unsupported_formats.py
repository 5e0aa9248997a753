"""Recognition of formats that graphscore does not read, so that none is parsed as an edge list."""

import re

from graphscore.errors import InputError
from graphscore.io.files import InputFile, get_suffix

# The name, the suffixes, and a pattern for the start of the content.
_FORMATS = [
    ("Graphviz DOT", ".dot .gv", rb'(?i:(strict +)?(di)?graph)( +(\w+|".*"))?\s*\{\s*[^}\'\s]'),
    ("DIMACS", ".col .clq .gr .dimacs", rb"(c\b.*\n)*+p +[a-z]+ +\d+ +\d+"),
    ("METIS", ".metis", None),
    ("LGL", ".lgl", rb"(.+\n){0,20}?(?P<id>[^\s#]+)( [\d.]+)?\r?\n(.+\n){0,99}?# (?P=id)\r?\n"),
    ("TGF (Trivial Graph Format)", ".tgf", rb"(\d+( [^\d\s].*)?\r?\n)++#\r?\n\d+ \d+"),
    ("NetworkX's multiline adjacency list", "", rb"(\S+ 0\r?\n)*+\S+ \d+\r?\n\S+ \{"),
    ("UCINET DL", ".dl", rb"(?i:dl\s+n\s*=)"),
    ("LEDA", ".gw .leda", rb"LEDA\.GRAPH"),
    ("GUESS GDF", ".gdf", rb"(?i:nodedef>)"),
    ("NetDraw VNA", ".vna", rb"(?i:\*(node|tie) data)"),
    ("Tulip", ".tlp", rb'\(tlp "'),
    ("graph6 or sparse6", ".g6 .s6", rb">>(graph|sparse)6<<"),
    ("Turtle", ".ttl", rb"@prefix "),
    ("binary word2vec, an embedding", "", rb"\d+ \d+\n\S+ [^\n]{0,400}?[\x00-\x08]"),
]


def reject_unsupported_graph_format(file: InputFile) -> None:
    """Raise an error that names the format of `file` if it is known and has no reader."""
    data, suffix = file.peek(), get_suffix(file.path)
    for name, suffixes, pattern in _FORMATS:
        if (
            suffix in suffixes.split()
            or (pattern and re.match(rb"(\s*+(#|%|//).*\n)*+\s*+" + pattern, data[:1_000_000]))
            or (name == "METIS" and _is_metis(data))
        ):
            raise InputError(
                f"{file.origin} looks like {name}, which graphscore does not read as a graph. "
                "Convert it to GraphML or CSV; if it is an edge list, pass --graph-format edgelist"
            )


def _is_metis(data: bytes) -> bool:
    """Return whether `n m` precedes n lines of neighbors, which list each edge twice."""
    header = re.match(rb"(?:%.*\n)*+ *(\d{1,9}) +(\d{1,10})( +[01]{1,3})?( +\d+)? *\r?\n", data)
    if header is None or not 1 < (node_count := int(header[1])) <= int(header[2]) * 2:
        return False
    if not node_count - 1 <= data.count(b"\n", header.end()) <= node_count + 9:
        return False
    flags = f"{int(header[3] or 0):03}"  # node sizes, node weights and edge weights
    node_fields = int(flags[0]) + int(flags[1]) * int(header[4] or 1)
    field_count = sum(1 for _ in re.compile(rb"\S+").finditer(data, header.end()))
    if field_count != node_count * node_fields + 2 * int(header[2]) * (1 + int(flags[2])):
        return False
    lines = data[header.end() :].split(b"\n", 10_000)[:10_000]
    neighbors = {
        b"%d" % node: set(line.split()[node_fields :: 1 + int(flags[2])])
        for node, line in enumerate(lines, 1)
    }
    return all(
        other not in (node, b"0") and node in neighbors.get(other, [node])
        for node, others in neighbors.items()
        for other in others
    )
