"""Wall time and memory of the sampled `graphscore score`, from one to ten million nodes.

The embedding is FastRP's at d = 64, and the communities are the planted ones.
It needs over 24 GB.
"""

from collections.abc import Iterator
from pathlib import Path

import graphscore as gs
from experiments.benchmarks.harness import BenchmarkContext, Measurement
from experiments.benchmarks.score_command import measure_score, write_inputs


def _write_inputs(directory: Path, node_count: int) -> list[object]:
    graph, communities = gs.abcd(n=node_count, beta=1.5, seed=2)
    arguments = write_inputs(directory, graph, communities.to_numpy(), "fastrp", 64)
    return [*arguments, "--method", "sampled"]


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per graph."""
    measure_score("warmup", _write_inputs(context.work_directory, 3000))
    for node_count in 1_000_000, 5_000_000, 10_000_000:
        arguments = _write_inputs(context.work_directory, node_count)
        yield measure_score(f"`score`, {node_count:,} nodes", arguments)
