"""The `graphscore run` command."""

from typing import TYPE_CHECKING, Any

import click

from graphscore.cli.cluster_options import add_cluster_options
from graphscore.cli.output import json_option, print_json, print_table
from graphscore.cli.recommendation import exit_if_failed
from graphscore.logging_utils import format_count

if TYPE_CHECKING:
    import pandas as pd


@click.command("run")
@click.argument("study")
@click.option("--store", metavar="DIR", help="A directory or s3:// URL; required unless --dry-run.")
@click.option("--dry-run", is_flag=True, help="Print the cells, with time and disk estimates.")
@click.option("--retry-failed", is_flag=True, help="Run failed cells again.")
@add_cluster_options
@json_option
def run_study_file(
    study: str, store: str | None, dry_run: bool, retry_failed: bool, client: Any, as_json: bool
) -> None:
    """Run a study from a TOML file, or resume it."""
    import graphscore as gs

    if dry_run:
        _print_estimate(gs.estimate_study(study, store, retry_failed), as_json)
        return
    if store is None:
        raise click.UsageError("--store DIR is required unless --dry-run is set")
    results = gs.run_study(study, store, client, retry_failed=retry_failed)
    _print_summary(results.gs.tidy(), as_json)
    exit_if_failed(results)


def _print_estimate(cells: "pd.DataFrame", as_json: bool) -> None:
    to_run = cells.assign(cells=1, to_run=cells["missing"])
    to_run[["seconds", "bytes"]] = to_run[["seconds", "bytes"]].mul(cells["missing"], axis=0)
    columns = ["cells", "to_run", "seconds", "bytes"]
    groups = to_run.groupby(["algorithm", "dimension"], sort=False)[columns].sum().reset_index()
    if as_json:
        print_json(groups.to_dict("records"))
        return
    formats = {"cells": "{:,}", "to_run": "{:,}", "seconds": "{:,.1f}", "bytes": "{:,.0f}"}
    print_table(_format_rows(groups, formats), left=("algorithm",))
    graph_count = cells["graph"].nunique()
    click.echo(
        f"\n{format_count(len(cells), 'cell')} on {format_count(graph_count, 'graph')}, "
        f"{groups['to_run'].sum():,} to run. Estimated time, excluding tasks: "
        f"{groups['seconds'].sum() / 3600:,.3f} core-hours. "
        f"Disk: {groups['bytes'].sum() / 1e6:,.1f} MB."
    )


def _print_summary(cells: "pd.DataFrame", as_json: bool) -> None:
    from graphscore.results.variables import SCORES

    scores = [name for name in SCORES if name in cells]
    statuses = ["ok", "failed", "skipped"]
    flags = {status: cells["status"] == status for status in statuses}
    groups = cells.assign(**flags).groupby(["algorithm", "dimension"], sort=False)
    means = groups[[*scores, "embed_seconds"]].mean()
    summary = groups[statuses].sum().join(means).reset_index()
    if as_json:
        print_json(summary.to_dict("records"))
        return
    formats = {name: "{:.5f}" if name.endswith("divergence") else "{:.4f}" for name in scores}
    formats["embed_seconds"] = "{:.2f}"
    print_table(_format_rows(summary, formats), left=("algorithm",))


def _format_rows(frame: "pd.DataFrame", formats: dict[str, str]) -> list[dict[str, str]]:
    return [
        {column: formats.get(column, "{}").format(value) for column, value in row.items()}
        for row in frame.to_dict("records")
    ]
