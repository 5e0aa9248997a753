"""The `graphscore cluster` command."""

from typing import Any

import click

from graphscore.cli.graph_input import add_reader_options, load_graph
from graphscore.cli.options import force_option, seed_option
from graphscore.cli.output import escape_control_characters, json_option, print_json
from graphscore.logging_utils import logger


@click.command("cluster")
@click.argument("source", metavar="GRAPH")
@add_reader_options
@click.option("--output", "-o", metavar="FILE", help="Text, .csv or .parquet. Default: print.")
@click.option("--ensemble-size", type=int, help="Runs that vote on each edge.  [default: 16]")
@click.option("--min-weight", type=float, help="Weight of an edge without votes.  [default: 0.05]")
@click.option("--resolution", type=float, help="Higher gives smaller communities.  [default: 1]")
@click.option("--final", type=click.Choice(["louvain", "leiden"]), help="The last clustering.")
@force_option
@seed_option
@click.option("--threads", type=int, help="Default: every core. The result is the same.")
@json_option
def cluster_graph(
    source: str, reader_options: dict[str, Any], output: str | None, as_json: bool, **options: Any
) -> None:
    """Find a graph's communities with ECG."""
    from graphscore import ecg
    from graphscore.graphs.community.ecg import compute_modularity
    from graphscore.io.label_files import write_communities
    from graphscore.io.outputs import check_output

    if output is not None:
        check_output(output, [source])
    graph = load_graph(source, reader_options)
    communities = ecg(
        graph, **{name: value for name, value in options.items() if value is not None}
    )
    summary = {
        "communities": communities.nunique(),
        "modularity": compute_modularity(graph, communities.to_numpy()),
    }
    logger.info("communities: {communities:,}, modularity: {modularity:.3f}".format(**summary))
    if output is not None:
        write_communities(communities, output)
    if as_json:
        print_json(summary if output else {**summary, "membership": communities.to_dict()})
    elif output is None:
        lines = (
            f"{escape_control_characters(str(node))}\t{community}"
            for node, community in communities.items()
        )
        click.echo("\n".join(["node\tcommunity", *lines]))
