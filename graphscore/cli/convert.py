"""The `graphscore convert` command."""

from pathlib import Path
from typing import Any

import click

from graphscore.cli.graph_input import (
    add_reader_options,
    get_input_paths,
    label_separator_option,
    load_graph,
)
from graphscore.cli.options import force_option

_KINDS = ["graph", "embedding", "labels"]
_LABEL_SUFFIXES = (".labels", ".community", ".communities", ".ecg", ".clu")


@click.command("convert")
@click.argument("input_path", metavar="INPUT")
@click.argument("output", type=click.Path(path_type=Path))
@click.option(
    "--kind", type=click.Choice(_KINDS), help="Content of INPUT, if the suffixes are ambiguous."
)
@click.option("--from", "input_format", metavar="FORMAT", help="Default: by INPUT's suffix.")
@click.option("--to", "output_format", metavar="FORMAT", help="Default: by OUTPUT's suffix.")
@click.option(
    "--dimension", type=click.IntRange(min=1), help="The dimension of a raw float32 embedding."
)
@click.option("--components", metavar="FIRST:LAST", help="The columns of an embedding's vectors.")
@click.option("--label-column", metavar="COLUMN", help="The column that contains the labels.")
@label_separator_option
@click.option(
    "--renumber",
    type=click.IntRange(0, 1),
    metavar="0|1",
    help="Number a graph's nodes from 0 or 1, and list the old ids in NAME.ids.txt.",
)
@force_option
@add_reader_options
def convert_file(
    input_path: str,
    output: Path,
    kind: str | None,
    input_format: str | None,
    output_format: str | None,
    dimension: int | None,
    components: str | None,
    label_column: str | None,
    label_separator: str | None,
    renumber: int | None,
    reader_options: dict[str, Any],
) -> None:
    """Convert a graph, an embedding or labels to another format.

    Ids are preserved exactly; an output format that cannot represent them is an error.
    """
    from graphscore.io import embedding_files, label_files
    from graphscore.io.outputs import check_output
    from graphscore.logging_utils import format_count, logger

    check_output(output, [input_path, embedding_files.get_ids_path(Path(input_path))])
    kind = kind or _infer_kind(Path(input_path), output, {input_format, output_format})
    overrides = {
        "format": input_format,
        "dimension": dimension,
        "components": components,
        "column": label_column,
        "label_separator": label_separator,
    }
    reader_options |= {name: value for name, value in overrides.items() if value is not None}
    if renumber is not None and kind != "graph":
        raise click.UsageError("--renumber applies to graphs only")
    if kind == "graph":
        logger.info(
            f"wrote {_convert_graph(input_path, output, output_format, renumber, reader_options)}"
        )
    elif kind == "embedding":
        check_output(embedding_files.get_ids_path(output), [input_path])
        vectors = embedding_files.read_embedding(input_path, **reader_options)
        embedding_files.write_embedding(vectors, output, output_format)
        vector_count, dimension = vectors.shape
        logger.info(f"wrote {format_count(vector_count, 'vector')} of dimension {dimension}")
    else:
        labels = label_files.read_labels(input_path, **reader_options)
        label_files.write_communities(labels, output, output_format)
        logger.info(f"wrote {format_count(int(labels.count()), 'label')}")


def _infer_kind(source: Path, output: Path, formats: set[str | None]) -> str:
    """Return "graph", unless a suffix or format is specific to embeddings or labels."""
    from graphscore.io.files import get_suffix
    from graphscore.io.registry import EMBEDDING_FORMATS, GRAPH_FORMATS

    for name, suffixes in EMBEDDING_FORMATS.suffixes.items():
        if name not in GRAPH_FORMATS.suffixes and (
            name in formats or {*source.suffixes, get_suffix(output)}.intersection(suffixes)
        ):
            return "embedding"
    if ".npy" in (get_suffix(source), get_suffix(output)):
        return "embedding"
    return "labels" if get_suffix(source) in _LABEL_SUFFIXES else "graph"


def _convert_graph(
    source: str,
    output: Path,
    format: str | None,
    first_id: int | None,
    reader_options: dict[str, Any],
) -> str:
    from dataclasses import replace

    import pandas as pd

    from graphscore.io.embedding_files import check_ids, get_ids_path, write_ids
    from graphscore.io.graph_files import write_graph
    from graphscore.io.output_guard import declare_output
    from graphscore.io.outputs import check_output

    graph = load_graph(source, reader_options)
    check_output(output, get_input_paths())
    if first_id is None:
        write_graph(graph, output, format)
    else:
        check_output(get_ids_path(output), [source])
        check_ids(graph.nodes, output, "npy")
        new_ids = pd.RangeIndex(first_id, first_id + graph.n_nodes)
        with declare_output(output, "graph"):
            write_graph(replace(graph, nodes=new_ids, labels=None), output, format)
            write_ids(graph.nodes, output)
    return repr(graph).removeprefix("<Graph: ").removesuffix(">")
