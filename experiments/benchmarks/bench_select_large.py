"""Default `graphscore select`, reading and report included, on large graphs and under a budget."""

from collections.abc import Iterator
from pathlib import Path

import graphscore as gs
from experiments.benchmarks.harness import (
    GRAPHSCORE_COMMAND,
    BenchmarkContext,
    Measurement,
    measure_process,
)


def _measure_select(name: str, path: Path, store: Path, *options: str) -> Measurement:
    command = [*GRAPHSCORE_COMMAND, "select", path, "--store", store, *options]
    seconds, megabytes, _ = measure_process(command)
    ranking = gs.open_results(store).gs.ranking()
    return Measurement(
        f"`{' '.join(['select', *options])}`, {name}",
        seconds,
        megabytes=megabytes,
        details=f"{len(ranking)} candidates; {ranking['algorithm'][0]}",
    )


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per graph, and two for a budgeted run and its resumption."""
    directory = context.work_directory
    paths = {"com-dblp": context.data_directory / "labelled" / "com-dblp" / "edges.parquet"}
    for node_count in 10_000, 200_000, 1_000_000:
        paths[f"{node_count:,} nodes"] = path = directory / f"{node_count}.csv"
        gs.write_graph(gs.abcd(n=node_count, beta=1.5, seed=2)[0], path)
    _measure_select("", paths["10,000 nodes"], directory / "warmup")
    budget_name = "200,000 nodes"
    for name, path in paths.items():
        if name != budget_name:
            yield _measure_select(name, path, directory / name)
    for name in budget_name, f"{budget_name}, again":
        yield _measure_select(name, paths[budget_name], directory / "budget", "--budget", "60")
