"""The `graphscore store` commands."""

import dataclasses
from typing import TYPE_CHECKING, Any

import click

from graphscore.cli.output import escape_control_characters, json_option, print_json, print_table
from graphscore.logging_utils import create_progress_bar, format_count

if TYPE_CHECKING:
    import pandas as pd

    from graphscore.store.layouts import Layout

_MAX_LISTED_NAMES = 4


@click.group("store")
def manage_store() -> None:
    """List, verify or prune the contents of a store."""


@manage_store.command("list")
@click.argument("store")
@json_option
def list_runs(store: str, as_json: bool) -> None:
    """List the runs in a store, the latest first."""
    from graphscore.results.runs import StoredRuns

    runs = StoredRuns.load(store)
    rows = [_describe_run(layout, runs.trials) for layout in runs.layouts]
    if as_json:
        print_json(rows)
        return
    lines = [{name: _format_value(value) for name, value in row.items()} for row in rows]
    print_table(lines, left=("graphs", "algorithms", "dimensions"))


@manage_store.command("verify")
@click.argument("store")
@json_option
def verify_files(store: str, as_json: bool) -> None:
    """Verify every checksum, and exit with 1 if a file is damaged or missing."""
    from graphscore.store.maintenance import verify_store
    from graphscore.store.store import Store

    result = verify_store(
        Store(store),
        lambda keys: create_progress_bar("verify", len(keys), "embedding", iterable=keys),
    )
    if as_json:
        print_json(dataclasses.asdict(result))
    else:
        for problem in result.problems:
            click.echo(escape_control_characters(problem))
        summary = f"{len(result.problems):,} of {format_count(result.artifact_count, 'artifact')}"
        advice = " Rerun the commands that wrote them." * bool(result.problems)
        click.echo(f"{summary} damaged or missing.{advice}")
        if count := result.without_checksum_count:
            click.echo(f"{count:,} are of format 1, which has no checksums.")
    if result.problems:
        raise click.exceptions.Exit(1)


@manage_store.command("prune")
@click.argument("store")
@click.option("--run", "runs", type=int, multiple=True, help="Also remove this run. Repeatable.")
@click.option("--unlisted", is_flag=True, help="Also remove finished cells that no run lists.")
@click.option("--dry-run", is_flag=True, help="Print what would be removed.")
def prune_files(store: str, runs: tuple[int, ...], unlisted: bool, dry_run: bool) -> None:
    """Remove the files that no run and no finished cell refers to."""
    from graphscore.results.runs import StoredRuns
    from graphscore.store import artifacts
    from graphscore.store.maintenance import prune_store
    from graphscore.store.store import Store

    with Store.open(store).lock() as locked:
        sizes, unlisted_count = prune_store(locked, runs, dry_run, unlisted)
        if runs and not dry_run:
            remaining = StoredRuns.load(store)
            results = remaining.create_results(remaining.layouts[0])
            del results.attrs["store"]
            artifacts.save_results(locked, results)
    for name in sizes if dry_run else ():
        click.echo(name)
    verb, megabytes = "Would remove" if dry_run else "Removed", sum(sizes.values()) / 1e6
    click.echo(f"{verb} {format_count(len(sizes), 'artifact')}, {megabytes:,.1f} MB.")
    if unlisted_count:
        cells = f"{format_count(unlisted_count, 'finished cell')} that no run lists"
        advice = "Rerunning a command lists its cells again; --unlisted removes them."
        click.echo(f"{verb} {cells}." if unlisted else f"Kept {cells}. {advice}")


def _describe_run(layout: "Layout", trials: "pd.DataFrame") -> dict[str, Any]:
    counts, axes = layout.count_statuses(trials), layout.axes
    graph_count = len(layout.metadata["graph_key"])
    return {
        "run": layout.run,
        "graphs": axes.get("graph") or [format_count(graph_count, "ABCD graph")],
        "algorithms": axes["algorithm"],
        "dimensions": axes["dimension"],
        "seed": layout.metadata["attrs"]["seed"],
        **{status: counts.get(status, 0) for status in ("ok", "failed", "skipped", "pending")},
    }


def _format_value(value: object) -> str:
    if not isinstance(value, list):
        return str(value)
    suffix = f" and {len(value) - _MAX_LISTED_NAMES} more" * (len(value) > _MAX_LISTED_NAMES)
    return ",".join(map(str, value[:_MAX_LISTED_NAMES])) + suffix
