"""The `graphscore embed` command."""

from typing import TYPE_CHECKING, Any, Literal

import click

from graphscore.cli.graph_input import add_graph_input, get_input_paths
from graphscore.cli.options import (
    STEPS_HELP,
    add_output_options,
    parameters_option,
    seed_option,
    side_option,
)

if TYPE_CHECKING:
    from graphscore.graphs.graph import Graph


@click.command("embed")
@add_graph_input
@click.option("--algorithm", "-a", default="node2vec", show_default=True)
@click.option("--dimension", "-d", type=int, default=128, show_default=True)
@parameters_option
@click.option("--postprocess", "steps", multiple=True, metavar="STEPS", help=STEPS_HELP)
@add_output_options
@side_option
@seed_option
@click.option("--threads", type=int, default=1, show_default=True, help="Above 1, runs differ.")
def embed_graph(
    graph: "Graph",
    parameters: dict[str, Any],
    steps: tuple[str, ...],
    output: str,
    output_format: str | None,
    side: Literal["left", "right"] | None,
    **options: Any,
) -> None:
    """Embed a graph with one method."""
    from graphscore import embed, extract_side, write_embedding
    from graphscore.embedders.core.registry import make_embedder
    from graphscore.io.embedding_files import check_embedding_output, check_ids
    from graphscore.io.outputs import check_output

    if side and graph.sides is None:
        raise click.UsageError("--side requires a bipartite graph; pass --bipartite")
    check_output(output, get_input_paths())
    if side is None:
        check_embedding_output(output, output_format, graph.nodes)
    check_ids(graph.nodes, output, output_format)
    if steps and "postprocess" in parameters:
        raise click.UsageError("pass either --postprocess or --set postprocess, and not both")
    if steps:
        parameters["postprocess"] = steps
    embedder = make_embedder(options.pop("algorithm"), **parameters)
    vectors = embed(graph, embedder, **options)
    write_embedding(extract_side(vectors, side) if side else vectors, output, output_format)
