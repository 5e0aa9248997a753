"""Extrapolate the CPU time of the first paper's five sweeps from a few full-size cells."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

import graphscore as gs
from experiments.papers.study_configs import STUDY_NAMES, TomlTable, apply_overrides, load_study
from experiments.papers.writers import save_table

NODE_COUNT = 10_000
DIMENSIONS = [32, 128]
_WARMUP_NODE_COUNT = 100


def estimate_sweep_costs(output_directory: Path) -> None:
    """Write each algorithm's core-hours to cost.csv.

    Time is assumed to be linear in the dimension and the node count, and independent of the
    other graph parameters.
    """
    study = load_study("sweep-n")
    sweeps = [load_study(name) for name in STUDY_NAMES if name.startswith("sweep-")]
    rows = []
    for settings in "defaults", "paper":
        for algorithm in study["embeddings"]["algorithms"]:
            parameters = study["embeddings"].get(algorithm, {}) if settings == "paper" else {}
            _time_cell(study, algorithm, parameters, _WARMUP_NODE_COUNT, DIMENSIONS[0])
            timings = {
                f"seconds_{dimension}": _time_cell(
                    study, algorithm, parameters, NODE_COUNT, dimension
                )
                for dimension in DIMENSIONS
            }
            hours = sum(estimate_core_hours(sweep, list(timings.values())) for sweep in sweeps)
            rows.append(
                {"settings": settings, "algorithm": algorithm, **timings, "core_hours": hours}
            )
    save_table(pd.DataFrame(rows), output_directory / "cost.csv")


def estimate_core_hours(sweep: TomlTable, cell_seconds: list[float]) -> float:
    """Estimate one algorithm's core-hours in `sweep` from its `cell_seconds` at `DIMENSIONS`."""
    generator, embeddings = sweep["graphs"]["abcd"], sweep["embeddings"]
    [swept_values] = (values for values in generator.values() if isinstance(values, list))
    graph_count = len(swept_values) * generator["samples"]
    relative_size = np.mean(generator["n"]) / NODE_COUNT
    seconds_per_repeat = np.interp(embeddings["dimensions"], DIMENSIONS, cell_seconds).sum()
    return graph_count * relative_size * embeddings["repeats"] * seconds_per_repeat / 3600


def _time_cell(
    study: TomlTable, algorithm: str, parameters: TomlTable, node_count: int, dimension: int
) -> float:
    """Return the CPU seconds of a one-cell study: graph generation, embedding and both scores."""
    embeddings = {"algorithms": [algorithm], "dimensions": [dimension], algorithm: parameters}
    overrides = {"graphs.abcd": {"n": node_count}, "embeddings": embeddings}
    cell_study = apply_overrides(study, overrides)
    start = time.process_time()
    results = gs.run_study(cell_study, workers=1, progress=False)
    if results["status"].item() != "ok":
        raise gs.GraphscoreError(f"{algorithm} failed: {results['message'].item()}")
    return time.process_time() - start
