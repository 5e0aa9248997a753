"""The commands `abcd`, `cluster` and `stats` on a million nodes, including file I/O."""

import json
from collections.abc import Iterator

import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

from experiments.benchmarks.harness import (
    GRAPHSCORE_COMMAND,
    BenchmarkContext,
    Measurement,
    measure_process,
)


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per command."""
    edges_path, planted_path, detected_path = (
        context.work_directory / name for name in ("edges.txt", "planted.csv", "detected.csv")
    )
    abcd_options = ["--beta", 1.5, "-o", edges_path, "--communities", planted_path]
    abcd_command = [*GRAPHSCORE_COMMAND, "abcd", *abcd_options]
    cluster_command = [*GRAPHSCORE_COMMAND, "cluster", edges_path, "-o", detected_path]
    stats_command = [*GRAPHSCORE_COMMAND, "stats", edges_path]
    for warmup_command in [*abcd_command, "-n", 300], cluster_command, stats_command:
        measure_process(warmup_command)

    seconds, megabytes, _ = measure_process([*abcd_command, "-n", 1_000_000])
    yield Measurement("`abcd`, a million nodes", seconds, megabytes=megabytes)

    seconds, megabytes, _ = measure_process(cluster_command)
    planted, detected = (pd.read_csv(path).community for path in (planted_path, detected_path))
    details = f"AMI {adjusted_mutual_info_score(planted, detected):.4f}"
    yield Measurement("`cluster`, a million nodes", seconds, megabytes=megabytes, details=details)

    seconds, megabytes, stdout = measure_process([*stats_command, "--json"])
    template = "path length {average_path_length:.3f} ± {path_length_error:.3f}"
    details = template.format(**json.loads(stdout))
    yield Measurement("`stats`, a million nodes", seconds, megabytes=megabytes, details=details)
