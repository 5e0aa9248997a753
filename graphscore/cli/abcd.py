"""The `graphscore abcd` command."""

from typing import Any

import click
from click.core import ParameterSource

from graphscore.cli.options import CommaList, force_option, seed_option
from graphscore.cli.output import json_option, print_json


@click.command("abcd")
@click.argument("config", required=False)
@click.option("--output", "-o", metavar="FILE", help="Where to write the graph.")
@click.option("--communities", metavar="FILE", help="Where to write the planted communities.")
@click.option("--n", "-n", type=int, help="Nodes.  [default: 10000]")
@click.option("--gamma", type=float, help="Exponent of the degrees.  [default: 2.5]")
@click.option("--min-degree", type=int, help="[default: 5]")
@click.option("--max-degree", type=int, help="[default: n^(1/(gamma-1))]")
@click.option("--degrees", metavar="FILE", help="Each node's degree, one per line.")
@click.option("--beta", type=float, help="Exponent of community sizes. Default: five large ones.")
@click.option("--min-community", type=int, help="[default: 50]")
@click.option("--max-community", type=int, help="[default: n^(3/4)]")
@click.option("--community-sizes", type=CommaList(click.INT), help="Such as 600,400.")
@click.option("--xi", type=float, help="Fraction of background edges.  [default: 0.2]")
@click.option("--mu", type=float, help="Fraction of edges between communities, instead of --xi.")
@click.option("--model", type=click.Choice(["configuration", "chung-lu"]))
@click.option("--variant", type=click.Choice(["global", "local"]))
@click.option("--outliers", type=int, help="Nodes that belong to no community.")
@force_option
@seed_option
@click.option("--sequences-seed", type=int, help="Fixes the degrees and sizes across seeds.")
@json_option
def generate_abcd_graph(config: str | None, as_json: bool, **options: Any) -> None:
    """Generate a random graph with planted communities.

    Give options and -o FILE, or a CONFIG file of ABCDGraphGenerator.jl, which names its outputs.
    """
    get_source = click.get_current_context().get_parameter_source
    explicit_options = {
        name: options[name] for name in options if get_source(name) != ParameterSource.DEFAULT
    }
    if config is not None and explicit_options:
        flag = next(iter(explicit_options)).replace("_", "-")
        raise click.UsageError(
            f"--{flag} cannot be combined with CONFIG, which sets all parameters"
        )
    if config is None and "output" not in explicit_options:
        raise click.UsageError("pass -o FILE or a CONFIG file")

    from graphscore.io.abcd_files import run_config

    graph, planted = (
        _generate_from_options(**explicit_options) if config is None else run_config(config)
    )
    sources, targets, _ = graph.edges()
    summary = {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "communities": int(planted.max()) + 1,
        "mu": (planted[sources] != planted[targets]).mean(),
    }
    if as_json:
        print_json(summary)
    else:
        template = "{nodes:,} nodes, {edges:,} edges, {communities:,} communities; mu = {mu:.3f}"
        click.echo(template.format(**summary))


def _generate_from_options(output: str, communities: str | None = None, **parameters: Any) -> tuple:
    from graphscore import abcd, write_graph
    from graphscore.io.abcd_files import check_outputs, read_degrees
    from graphscore.io.files import as_path
    from graphscore.io.label_files import write_communities
    from graphscore.io.output_guard import declare_output

    inputs = [parameters["degrees"]] if "degrees" in parameters else []
    check_outputs([output] if communities is None else [output, communities], inputs)
    if inputs:
        parameters["degrees"] = read_degrees(parameters["degrees"])
    graph, planted = abcd(**parameters)
    with declare_output(as_path(output), "graph"):
        write_graph(graph, output)
        if communities is not None:
            write_communities(planted, communities)
    return graph, planted.to_numpy()
