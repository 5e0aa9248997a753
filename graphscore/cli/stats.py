"""The `graphscore stats` command."""

import math
from typing import Any

import click

from graphscore.cli.graph_input import add_reader_options, load_graph
from graphscore.cli.options import seed_option
from graphscore.cli.output import json_option, print_json, print_table


@click.command("stats")
@click.argument("source", metavar="GRAPH")
@add_reader_options
@click.option("--exact", is_flag=True, help="Compute path lengths from every node, at any size.")
@seed_option
@click.option("--threads", type=int, help="Default: every core. The result is the same.")
@json_option
def describe_graph(
    source: str, reader_options: dict[str, Any], as_json: bool, **options: Any
) -> None:
    """Describe a graph: degrees, triangles, cores, components and paths."""
    from graphscore import stats

    statistics = stats(load_graph(source, reader_options), **options)
    if as_json:
        print_json(statistics)
        return
    error, exact = statistics.pop("path_length_error"), statistics.pop("paths_exact")
    cells = {name: _format_statistic(value) for name, value in statistics.items()}
    if not exact:
        cells["diameter"] = f"at least {cells['diameter']}"
        cells["average_path_length"] += f" ± {error:.3f}"
    rows = [{"statistic": name.replace("_", " "), "value": text} for name, text in cells.items()]
    print_table(rows, left=("statistic",))


def _format_statistic(value: float) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if math.isnan(value):
        return "undefined"
    return f"{value:.3g}" if abs(value) < 0.1 else f"{value:,.3f}"
