"""The `graphscore postprocess` command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphscore.cli.graph_input import add_graph_input, get_input_paths
from graphscore.cli.options import STEPS_HELP, add_output_options

if TYPE_CHECKING:
    from graphscore.graphs.graph import Graph


@click.command("postprocess")
@add_graph_input
@click.argument("embedding")
@click.option(
    "--steps", "--postprocess", multiple=True, required=True, metavar="STEPS", help=STEPS_HELP
)
@click.option("--dimension", "-d", type=int, help="Components that pca keeps.  [default: all]")
@add_output_options
@click.option("--threads", type=int, default=1, show_default=True)
def postprocess_embedding(
    graph: "Graph",
    embedding: str,
    steps: tuple[str, ...],
    dimension: int | None,
    output: str,
    output_format: str | None,
    threads: int,
) -> None:
    """Normalize, smooth or reduce the vectors of an embedding file."""
    from graphscore import postprocess, write_embedding
    from graphscore.io.embedding_files import get_ids_path
    from graphscore.io.outputs import check_output
    from graphscore.io.registry import EMBEDDING_FORMATS

    inputs = [*get_input_paths(), Path(embedding), get_ids_path(Path(embedding))]
    check_output(output, inputs)
    if EMBEDDING_FORMATS.get_format(Path(output), output_format).name == "npy":
        check_output(get_ids_path(Path(output)), inputs)
    write_embedding(postprocess(graph, embedding, steps, dimension, threads), output, output_format)
