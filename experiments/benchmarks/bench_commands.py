"""Wall time of every command on a 100-node graph, with a cold and a warm kernel cache.

`--peer graphscore=PATH` runs the `graphscore` executable of another version beside this one.
"""

import os
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import graphscore as gs
from experiments.benchmarks import jobs
from experiments.benchmarks.harness import (
    GRAPHSCORE_COMMAND,
    BenchmarkContext,
    Measurement,
    measure_process,
)

_WARM_RUNS = 3


def _measure_command(
    executable: Sequence[object], command: str, directory: Path
) -> tuple[float, float, float]:
    """Return the seconds with a cold cache, the median with a warm one, and the peak megabytes."""
    cache_directory = f"{directory}/kernels/{jobs.get_command_name(command)}"
    environment = {**os.environ, "GRAPHSCORE_CACHE": cache_directory}
    cold, *warm = (
        measure_process(
            [*executable, *command.format(store=f"store-{index}").split()], directory, environment
        )
        for index in range(1 + _WARM_RUNS)
    )
    return cold[0], statistics.median(run[0] for run in warm), warm[-1][1]


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per command."""
    directory, peer_directory = context.work_directory / "own", context.work_directory / "peer"
    for path in directory, peer_directory:
        jobs.write_inputs(path, gs.abcd(n=100)[0])
    peer = context.peer_paths.get("graphscore")
    for command in ["--help", *jobs.COMMANDS]:
        cold_seconds, seconds, megabytes = _measure_command(GRAPHSCORE_COMMAND, command, directory)
        details, peer_seconds = f"cold cache {cold_seconds:.1f} s", None
        if peer:
            with suppress(RuntimeError):  # the other version may lack the command
                cold_seconds, peer_seconds, _ = _measure_command([peer], command, peer_directory)
                details += f"; the peer {cold_seconds:.1f} s"
        case = f"`graphscore {jobs.get_command_name(command)}`, 100 nodes"
        peer_name = "another version" if peer_seconds else ""
        yield Measurement(case, seconds, peer_name, peer_seconds, megabytes, details)
