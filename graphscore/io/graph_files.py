"""Public functions that read and write graphs."""

from graphscore.graphs.graph import Graph
from graphscore.io.coercion import as_graph
from graphscore.io.files import InputFile, as_path
from graphscore.io.output_guard import declare_output
from graphscore.io.registry import GRAPH_FORMATS
from graphscore.io.types import GraphLike, PathLike, ReaderOption


def read_graph(
    path: PathLike,
    directed: bool | None = None,
    *,
    format: str | None = None,
    **options: ReaderOption,
) -> Graph:
    """Read a graph from a file.

    Parameters
    ----------
    path : str or path-like
        The file or fsspec URL, optionally compressed as `.gz`, `.bz2`, `.xz` or `.zst`.
    directed : bool, optional
        Whether the result is directed. By default, a file that records its direction keeps it,
        an asymmetric matrix is directed, and any other file is undirected.
    format : str, optional
        "edgelist", "csv", "tsv", "parquet", "adjlist", "matrix", "mtx", "gml", "graphml", "gexf",
        "pajek", "sif", "json", "mat", "npz" or "npy". By default it is detected from the suffix and
        the content, with "edgelist" as the fallback.
    **options
        Overrides for what is otherwise inferred. `source`, `target` and `weight` select columns
        by name or by 1-based number; `weight` may also name an attribute, or be False to ignore
        the weights. `bipartite` keeps two kinds of node apart as `left:ID` and `right:ID`.
        `time` selects the column by which the recommendation task holds out the latest edges.
        `encoding`, `header`, `separator`, `decimal` and `skip` apply to text. `node_id` names the
        attribute that contains the node ids in GML, GraphML, GEXF, Pajek and JSON.

    Returns
    -------
    Graph
        The graph, named after the file.

    Raises
    ------
    InputError
        If the file is missing, malformed or ambiguous.
    ParameterError
        If `format` or an option is unknown, or an option does not apply to the format.

    Examples
    --------
    >>> import tempfile
    >>> import graphscore as gs
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     gs.write_graph([("a", "b"), ("b", "c")], f"{directory}/edges.csv")
    ...     graph = gs.read_graph(f"{directory}/edges.csv")
    >>> graph.n_nodes, graph.n_edges
    (3, 2)
    """
    return as_graph(InputFile(path).location, directed, format=format, **options)


def write_graph(
    graph: GraphLike, path: PathLike, format: str | None = None, *, overwrite: bool = False
) -> None:
    """Write a graph to a file atomically, preserving ids, weights and isolated nodes.

    Parameters
    ----------
    graph : GraphLike
        Any input of `as_graph`.
    path : str or path-like
        The output file. A suffix `.gz`, `.bz2`, `.xz` or `.zst` compresses it.
    format : str, optional
        "edgelist", "csv", "tsv", "parquet", "adjlist", "mtx", "gml", "graphml", "pajek", "mat" or
        "npz". By default it follows from the suffix, with "edgelist" as the fallback.
    overwrite : bool, default False
        Whether to replace a file that graphscore did not write as a graph.

    Raises
    ------
    InputError
        If the format is read-only or cannot represent the ids or weights, or the write fails.

    Examples
    --------
    >>> import tempfile
    >>> import graphscore as gs
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     gs.write_graph(gs.datasets.load("karate"), f"{directory}/karate.graphml")
    """
    path = as_path(path)
    writer = GRAPH_FORMATS.require_writer(GRAPH_FORMATS.get_format(path, format))
    with declare_output(path, "graph", overwrite):
        writer(as_graph(graph), path)
