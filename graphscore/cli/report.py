"""The `graphscore report` command."""

from typing import Any

import click

from graphscore.cli.options import add_run_options, force_option
from graphscore.errors import escape_control_characters


@click.command("report")
@click.argument("store")
@click.option("-o", "--output", metavar="FILE", help="[default: report.html in the store]")
@force_option
@add_run_options
@click.option("--variable", help="What heat maps and sweeps show, such as local or a task metric.")
@click.option(
    "--projection",
    type=click.Choice(["auto", "pca", "umap"]),
    default="auto",
    show_default=True,
    help="Projection of the 2-D views; auto is UMAP if it is installed.",
)
@click.option("--figures", metavar="DIR", help="Also save each figure in this directory.")
@click.option(
    "--figure-format", type=click.Choice(["png", "pdf", "svg"]), default="png", show_default=True
)
def generate_report(
    store: str, output: str | None, run: int | None, graph: str | None, **options: Any
) -> None:
    """Write a store's results as one HTML page, and print where it is."""
    from graphscore import write_report
    from graphscore.results.runs import StoredRuns

    runs = StoredRuns.load(store)
    layout = runs.find_layouts(run, graph)[0]
    runs.warn_if_incomplete(layout)
    results = runs.create_results(layout, merge=run is None, graph=graph)
    click.echo(escape_control_characters(write_report(results, output, **options)))
