"""The `graphscore select` command."""

import functools
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphscore.cli.cluster_options import add_cluster_options
from graphscore.cli.graph_input import add_graph_input
from graphscore.cli.options import CommaList, parameters_option, seed_option
from graphscore.cli.output import json_option
from graphscore.cli.recommendation import run_selection

if TYPE_CHECKING:
    from graphscore.graphs.graph import Graph

_IMPORT_SECONDS, _REPORT_SECONDS = 0.3, 3


def _record_start_time(command: Callable[..., Any]) -> Callable[..., Any]:
    """Pass `start_time`, taken before the graph is read, so that the budget covers reading."""

    @functools.wraps(command)
    def call_with_start_time(**arguments: Any) -> Any:
        return command(start_time=time.monotonic() - _IMPORT_SECONDS, **arguments)

    return call_with_start_time


@click.command("select")
@_record_start_time
@add_graph_input
@click.option(
    "--algorithms",
    type=CommaList(),
    help="Such as node2vec,hope, or module:function. [default: adaptive]",
)
@click.option("--dimensions", type=CommaList(click.INT), help="Such as 8,32. [default: adaptive]")
@click.option("--repeats", type=int, help="Seeds per candidate. [default: 3 in a grid]")
@click.option(
    "--embedding",
    "embedding_paths",
    multiple=True,
    metavar="FILE",
    help="Rank your own vectors too. Repeatable.",
)
@click.option(
    "--postprocess",
    type=CommaList(),
    help="Also rank each candidate after these steps, such as smooth,propagate,pca+unit.",
)
@click.option("--tune", is_flag=True, help="Search the leading methods' parameters with Optuna.")
@click.option(
    "--trials",
    type=click.IntRange(min=1),
    metavar="N",
    help="Trials per method for --tune. [default: 16]",
)
@parameters_option
@click.option("--budget", type=float, metavar="SECONDS", help="Total time; cells run by priority.")
@click.option(
    "--goal",
    default="general",
    show_default=True,
    help="The intended use: general, classification, clustering, links, recommendation, roles or "
    "divergence; or a task metric to maximize, such as link_hadamard_auc.",
)
@click.option("--communities", metavar="FILE", help="Score on these, not on ECG's.")
@click.option("--tasks", type=CommaList(), help="Also run these, such as classification,links.")
@click.option("--time-limit", type=float, metavar="SECONDS", help="Fail a cell that takes longer.")
@click.option("--store", metavar="DIR", help="Result store. [default: NAME.graphscore]")
@add_cluster_options
@seed_option
@json_option
def select_embedding(
    graph: "Graph",
    store: str | None,
    parameters: dict[str, Any],
    tasks: list[str] | None,
    embedding_paths: tuple[str, ...],
    tune: bool,
    trials: int | None,
    budget: float | None,
    start_time: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Rank many embeddings of a graph, and recommend one.

    With --labels, even for a few nodes, candidates are cross-validated on them.

    Parameters are named by algorithm, and a list tries each: --set node2vec.q=[0.5,2]
    """
    parameters_by_algorithm: dict[str, dict[str, Any]] = {}
    for name, value in parameters.items():
        algorithm, separator, parameter = name.rpartition(".")
        if not separator:
            raise click.UsageError(
                f"prefix the parameter with its algorithm, as in --set node2vec.{name}={value}"
            )
        parameters_by_algorithm.setdefault(algorithm, {})[parameter] = value
    if budget is not None and budget > 0:
        remaining = budget - (time.monotonic() - start_time)
        budget = max(remaining - _REPORT_SECONDS, remaining / 2, 1e-3)
    if trials is not None and not tune:
        raise click.UsageError("--trials requires --tune")
    if any(":" in name for name in options["algorithms"] or []):
        sys.path.append(str(Path.cwd()))  # so that module:function needs no installation
    run_selection(
        graph,
        store or f"{graph.name}.graphscore",
        as_json,
        budget=budget,
        parameters=parameters_by_algorithm,
        tasks=tasks,
        labels=click.get_current_context().params["labels"] is not None,
        embeddings={path: path for path in embedding_paths},
        tune=tune if trials is None else trials,
        **options,
    )
