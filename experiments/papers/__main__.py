"""Run the experiments of the two papers, and write their tables and figures.

NAME may be a glob pattern, such as 'sweep-*'. An interrupted study resumes from its store.
"""

import fnmatch
from collections.abc import Callable
from pathlib import Path

import click

import graphscore as gs
from experiments.papers import cost, outputs, standalone, study_configs

STANDALONE_EXPERIMENTS: dict[str, Callable[..., None]] = {
    "graph-statistics": standalone.write_graph_statistics,
    "abcd-communities": standalone.write_community_sizes,
    "abcd-drawings": standalone.plot_abcd_graphs,
    "neural": standalone.evaluate_neural_methods,
    "cost": cost.estimate_sweep_costs,
}
EXPERIMENT_NAMES = sorted([*study_configs.STUDY_NAMES, *STANDALONE_EXPERIMENTS])


def run_experiment(name: str, reduced: bool, output_root: Path, workers: int | None) -> Path:
    """Run one experiment and return its output directory."""
    overrides = study_configs.get_overrides(name) if reduced else {}
    output_directory = output_root / ("reduced" if overrides else "full") / name
    output_directory.mkdir(parents=True, exist_ok=True)
    if name in STANDALONE_EXPERIMENTS:
        STANDALONE_EXPERIMENTS[name](output_directory, **overrides)
        return output_directory
    study = study_configs.load_study(name, reduced)
    store_path = output_directory / "store.graphscore"
    results = gs.run_study(study, store_path, workers=workers, retry_failed=True)
    if failed_count := int((results["status"] == "failed").sum()):
        raise gs.GraphscoreError(
            f"{failed_count} cell(s) of {name!r} failed, so no tables were written; "
            f"the errors are in {store_path}, and a rerun retries those cells"
        )
    outputs.write_outputs(name, study, results, output_directory)
    return output_directory


def format_estimate(name: str, reduced: bool) -> str:
    """Format the cell count and estimated CPU time of one experiment."""
    if name in STANDALONE_EXPERIMENTS:
        return "no estimate: this experiment has no study file"
    cells = gs.estimate_study(study_configs.load_study(name, reduced))
    return f"{len(cells):,} cells, about {cells['seconds'].sum() / 60:,.1f} core-minutes"


@click.command(help=__doc__, epilog=f"Names: {', '.join(EXPERIMENT_NAMES)}.")
@click.argument("patterns", metavar="NAME...", nargs=-1, required=True)
@click.option("--reduced", is_flag=True, help="Apply the overrides in reduced.toml.")
@click.option(
    "--dry-run",
    is_flag=True,
    help="Print each study's cell count and estimated time, excluding downstream tasks.",
)
@click.option("--workers", type=click.IntRange(1), help="Thread count; one per core by default.")
@click.option(
    "--output",
    "output_root",
    type=click.Path(file_okay=False, path_type=Path),
    default=study_configs.PAPERS_DIRECTORY / "results",
    help="Directory for stores, tables and figures; experiments/papers/results by default.",
)
def main(
    patterns: tuple[str, ...], reduced: bool, dry_run: bool, workers: int | None, output_root: Path
) -> None:
    """Run or estimate the experiments that match `patterns`."""
    names = []
    for pattern in patterns:
        if not (matches := fnmatch.filter(EXPERIMENT_NAMES, pattern)):
            raise click.UsageError(f"no experiment matches {pattern!r}; --help lists the names")
        names += matches
    try:
        for name in dict.fromkeys(names):
            if dry_run:
                click.echo(f"{name}: {format_estimate(name, reduced)}")
            else:
                click.echo(f"{name}: {run_experiment(name, reduced, output_root, workers)}")
    except gs.GraphscoreError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
