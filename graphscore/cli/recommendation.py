"""Terminal output of `select`: the ranking table and the recommendation."""

import logging
import math
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphscore.cli.output import escape_control_characters, print_json, print_table
from graphscore.logging_utils import format_count, logger

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from graphscore.graphs.graph import Graph

_MAX_SIZE_FOR_FORK = 200_000
"""Nodes plus edges."""


def run_selection(graph: "Graph", store: str, as_json: bool, **options: Any) -> None:
    """Run `select`, print its recommendation, write the report, and exit with 1 on failures."""
    from graphscore import select
    from graphscore.kernels.forks import ForkedCall, count_available_forks
    from graphscore.studies.run import on_run_recorded

    # A small selection is bound by the GIL, so another core is free to warm up meanwhile.
    is_small = graph.n_nodes + graph.n_edges <= _MAX_SIZE_FOR_FORK and "://" not in store
    use_fork = is_small and count_available_forks() > 0
    # An existing store may already have every divergence.
    needs_kernels = options.get("budget") is None and not Path(store).exists()
    warm_up = partial(_warm_up_fork, compile_kernels=needs_kernels)
    with ForkedCall(partial(_write_store_report, store), warm_up, use_fork) as report:
        with on_run_recorded.set(report.start):
            results = select(graph, store=store, **options)
        print_recommendation(results, store, report.get_result, as_json)
    exit_if_failed(results)


def _warm_up_fork(compile_kernels: bool) -> None:
    """Load the report, and cache the divergence's kernels while the parent compiles the others."""
    from graphscore.scoring.metrics.divergence import DivergenceMetric
    from graphscore.studies.warmup import warm_up_metric

    logger.setLevel(logging.WARNING)
    if compile_kernels:
        warm_up_metric(DivergenceMetric())

    from graphscore.report.page import warm_up_report

    warm_up_report()


def _write_store_report(store: str) -> str:
    from graphscore import open_results, write_report

    return write_report(open_results(store), projection="pca")


def print_recommendation(
    run_results: xr.Dataset, store: str, wait_for_report: Callable[[], str], as_json: bool
) -> None:
    """Print the ranking, with the comparable cells of earlier runs as in that of `export`."""
    from graphscore import open_results
    from graphscore.results import recommendation
    from graphscore.results.ranking_table import GOALS, get_default_criterion, get_loss_sign

    results = open_results(store)
    table, criterion = results.gs.ranking(), get_default_criterion(results)
    warning = recommendation.get_signal_warning(table)
    if pending_count := int((run_results.gs.tidy()["status"] == "pending").sum()):
        cell_count = format_count(pending_count, "cell")
        logger.info(f"the budget expired with {cell_count} pending; rerun to resume")
    if as_json:
        if warning:
            logger.warning(warning)
        print_json(table.to_dict("records"))
        logger.info(f"the report is at {wait_for_report()}")
    else:
        if warning:
            click.echo(f"{warning}\n")
        print_table(
            _format_rows(table, "loss" if criterion in GOALS else criterion), left=("algorithm",)
        )
        subject = f"the expected loss for the goal {criterion}" if criterion in GOALS else criterion
        direction = "Lower" if get_loss_sign(criterion) > 0 else "Higher"
        click.echo(f"\nRanked by {subject}. {direction} is better.")
        click.echo(f"Report: {escape_control_characters(wait_for_report())}")
        command = shlex.join(["graphscore", "export", store, "-o", "FILE"])
        click.echo(f"Export the recommended vectors: {escape_control_characters(command)}")
        lines = [
            f"Best for {goal}: {recommendation.describe_candidate(candidate)}"
            for goal, candidate in recommendation.list_goal_winners(table)
        ]
        name = recommendation.describe_candidate(recommendation.get_recommendation(table))
        for line in [
            *lines,
            f"Recommended: {name}. {recommendation.explain_recommendation(table)}",
        ]:
            click.echo(escape_control_characters(line))


def exit_if_failed(results: xr.Dataset) -> None:
    """Exit with status 1 if any cell failed."""
    if (results["status"].values == "failed").any():
        raise click.exceptions.Exit(1)


def _format_rows(table: pd.DataFrame, criterion: str) -> list[dict[str, str]]:
    """Format the ranking table, omitting the columns that have no values."""
    from graphscore.results.recommendation import format_label
    from graphscore.results.tidy import has_values

    decimals = {
        "score": 3,
        "label_f1": 3,
        "proxy": 3,
        "divergence": 5,
        "baseline": 4,
        "local": 4,
        "seconds": 2,
    }
    columns = [name for name in decimals if has_values(table, name) and name != criterion]
    table = table.rename(columns={"label_f1_error": "label_f1_std"})
    return [
        {
            "rank": f"{'* ' * row['recommended']}{row['rank']}",
            "algorithm": format_label(row["algorithm"], row["parameters"]),
            "dim": str(row["dimension"]),
        }
        | {
            criterion if name == "score" else name: _format_mean(
                row[name], row.get(f"{name}_std", math.nan), decimals[name]
            )
            for name in columns
        }
        for row in table.to_dict("records")
    ]


def _format_mean(mean: float, std: float, decimals: int) -> str:
    if math.isnan(mean):
        return "–"
    return f"{mean:.{decimals}f}" + ("" if math.isnan(std) else f" ± {std:.{decimals}f}")
