"""The `graphscore update` command."""

from typing import TYPE_CHECKING

import click

from graphscore.cli.graph_input import add_graph_input, get_input_paths
from graphscore.cli.options import add_output_options, seed_option
from graphscore.cli.vector_input import check_vector_output, collect_node_ids
from graphscore.logging_utils import logger

if TYPE_CHECKING:
    from graphscore.graphs.graph import Graph


@click.command("update")
@add_graph_input
@click.argument("previous")
@add_output_options
@click.option("--move", multiple=True, metavar="NODE", help="An old node to fold in. Repeatable.")
@click.option("--move-file", metavar="FILE", help="Nodes for --move, one per line.")
@click.option("--move-neighbors", is_flag=True, help="Adjust the old neighbors of new nodes.")
@click.option("--retrain", is_flag=True, help="Train again, and align with the previous vectors.")
@click.option("--algorithm", "-a", help="The method for --retrain.  [default: the store's]")
@seed_option
@click.option("--threads", type=int, default=1, show_default=True)
def update_vectors(
    graph: "Graph",
    previous: str,
    output: str,
    output_format: str | None,
    move: tuple[str, ...],
    move_file: str | None,
    move_neighbors: bool,
    retrain: bool,
    algorithm: str | None,
    seed: int,
    threads: int,
) -> None:
    """Extend PREVIOUS, a file of vectors or a store, to the changed GRAPH."""
    from graphscore import update_embedding, write_embedding
    from graphscore.io.embedding_files import check_embedding_output, check_ids

    if algorithm is not None and not retrain:
        raise click.UsageError("--algorithm requires --retrain")
    nodes = collect_node_ids(move, move_file)
    if move_neighbors and nodes is not None:
        raise click.UsageError("--move-neighbors cannot be combined with --move or --move-file")
    check_vector_output(output, output_format, previous, [*get_input_paths(), move_file])
    check_embedding_output(output, output_format, graph.nodes)
    check_ids(graph.nodes, output, output_format)
    updated = update_embedding(
        graph,
        previous,
        move="neighbors" if move_neighbors else nodes,
        retrain=retrain if algorithm is None else algorithm,
        seed=seed,
        threads=threads,
    )
    write_embedding(updated, output, output_format)
    counts = dict(updated["status"].to_series().value_counts())
    counts["removed"] = updated.attrs["removed_count"]
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    drift = f"; mean drift {updated.attrs['drift']:.3f}" if "moved" in counts else ""
    logger.info(f"wrote {output}: {summary}{drift}")
