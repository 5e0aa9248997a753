"""The GRAPH argument and its options, shared by all commands that read a graph."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from graphscore.graphs.graph import Graph

Command = Callable[..., Any]

_INPUT_PATHS_KEY = "graphscore.inputs"
_READER_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "directed": (
        "--directed/--undirected",
        {"help": "Keep or drop directions. Default: as the file says, else undirected."},
    ),
    "bipartite": (
        "--bipartite/--no-bipartite",
        {"help": "Whether sources and targets are two kinds of node, such as users and items."},
    ),
    "format": ("--graph-format", {"metavar": "NAME", "help": "Default: by the file's suffix."}),
    "source": (
        "--source",
        {"metavar": "COLUMN", "help": "Source nodes, by name or 1-based index."},
    ),
    "target": ("--target", {"metavar": "COLUMN", "help": "Target nodes."}),
    "weight": ("--weight", {"metavar": "COLUMN", "help": "Weights."}),
    "time": (
        "--time",
        {"metavar": "COLUMN", "help": "Times. Recommendation then tests on the latest edges."},
    ),
    "unweighted": ("--unweighted", {"is_flag": True, "help": "Ignore the weights."}),
    "node_id": ("--node-id", {"metavar": "NAME", "help": "The attribute that names nodes."}),
    "header": ("--header/--no-header", {"help": "Whether the first row names the columns."}),
    "encoding": (
        "--encoding",
        {"metavar": "NAME", "help": "The encoding of text inputs. Default: detected."},
    ),
    "separator": ("--separator", {"metavar": "TEXT", "help": "Such as ',', space or tab."}),
    "decimal": ("--decimal", {"type": click.Choice([".", ","]), "help": "The decimal mark."}),
    "skip": ("--skip", {"type": click.IntRange(min=0), "help": "Leading lines to skip."}),
}


label_separator_option = click.option(
    "--label-separator",
    metavar="CHARACTER",
    help="Between several labels in one field; or space, or none. Default: detected.",
)


def add_reader_options(command: Command) -> Command:
    """Add the file reader options, and pass those that were set as the dict `reader_options`."""

    @functools.wraps(command)
    def collect_options(**arguments: Any) -> Any:
        values = {name: arguments.pop(f"reader_{name}") for name in _READER_OPTIONS}
        if values.pop("unweighted"):
            if values["weight"] is not None:
                raise click.UsageError("--weight and --unweighted contradict each other")
            values["weight"] = False
        reader_options = {name: value for name, value in values.items() if value is not None}
        return command(reader_options=reader_options, **arguments)

    for name, (flag, settings) in reversed(_READER_OPTIONS.items()):
        collect_options = click.option(flag, f"reader_{name}", default=None, **settings)(
            collect_options
        )
    return collect_options


def add_graph_input(command: Command) -> Command:
    """Add GRAPH, a file or a dataset name, and pass the loaded `graph` to the command."""

    @click.argument("graph")
    @add_reader_options
    @click.option("--features", metavar="FILE", help="A row of numbers for each node.")
    @click.option("--labels", metavar="FILE", help="The nodes' known classes.")
    @click.option("--label-column", metavar="COLUMN", help="The label column of --labels.")
    @label_separator_option
    @functools.wraps(command)
    def load_inputs(
        graph: str,
        reader_options: dict[str, Any],
        features: str | None,
        labels: str | None,
        label_column: str | None,
        label_separator: str | None,
        **arguments: Any,
    ) -> Any:
        from graphscore.io.coercion import with_attributes

        if labels is None and (label_column is not None or label_separator is not None):
            flag = "--label-separator" if label_column is None else "--label-column"
            raise click.UsageError(f"{flag} requires --labels")
        paths = [Path(path) for path in (graph, features, labels) if path is not None]
        click.get_current_context().meta[_INPUT_PATHS_KEY] = paths
        encoding = reader_options.get("encoding")
        loaded = with_attributes(
            load_graph(graph, reader_options),
            decode_vectors(features, encoding, is_features=True),
            decode_labels(labels, encoding, column=label_column, label_separator=label_separator),
        )
        return command(graph=loaded, **arguments)

    return load_inputs


def decode_vectors(path: str | None, encoding: str | None, is_features: bool = False) -> Any:
    """Read the vectors if `encoding` applies to their format; otherwise return `path`."""
    from graphscore.io.files import InputFile, get_suffix
    from graphscore.io.formats import EmbeddingRequest
    from graphscore.io.options import VectorOptions
    from graphscore.io.registry import EMBEDDING_FORMATS, read_embedding_file

    if path is None or encoding is None or get_suffix(Path(path)) in (".npz", ".mtx"):
        return path
    format = EMBEDDING_FORMATS.detect_format(
        InputFile(path, encoding), None, VectorOptions(), sniff=True
    )
    if "encoding" not in format.options:
        return path
    request = EmbeddingRequest(VectorOptions(encoding=encoding), is_features=is_features)
    return read_embedding_file(path, None, request)


def decode_labels(path: str | None, encoding: str | None, **options: Any) -> Any:
    """Read the labels if `options` are set or `encoding` applies; otherwise return `path`."""
    from graphscore.io.label_files import read_labels
    from graphscore.io.registry import LABEL_FORMATS

    if path is not None and "encoding" in LABEL_FORMATS.get_format(Path(path)).options:
        options["encoding"] = encoding
    has_options = any(value is not None for value in options.values())
    return read_labels(path, **options) if path is not None and has_options else path


def load_graph(name: str, reader_options: dict[str, Any]) -> "Graph":
    """Load the graph from the file `name`, or else the dataset of that name."""
    from graphscore.io.coercion import as_graph

    if Path(name).is_file() or Path(name).name != name or "." in name:
        return as_graph(name, **reader_options)
    from graphscore import datasets

    if name not in datasets.names():
        if Path(name).exists():
            return as_graph(name, **reader_options)
        dataset_names = ", ".join(datasets.names())
        raise click.UsageError(f"{name} is neither a file nor a dataset; datasets: {dataset_names}")
    unweighted = reader_options.get("weight") is False
    if unsupported := sorted(set(reader_options) - {"directed", "weight" if unweighted else ""}):
        raise click.UsageError(f"the option {unsupported[0]} does not apply to the dataset {name}")
    graph = datasets.load(name, reader_options.get("directed", False))
    click.get_current_context().meta.setdefault(_INPUT_PATHS_KEY, []).extend(
        datasets.get_local_files(name)
    )
    return graph.unweighted() if unweighted else graph


def get_input_paths() -> list[Path]:
    """Return the files that `add_graph_input` read for the current command."""
    return [
        path for path in click.get_current_context().meta.get(_INPUT_PATHS_KEY, []) if path.exists()
    ]
