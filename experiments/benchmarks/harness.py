"""Inputs, timers and the result type shared by all benchmarks.

`measure_process` runs this file as a script, so it imports only the standard library.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

GRAPHSCORE_COMMAND = (sys.executable, "-m", "graphscore")


@dataclass(frozen=True)
class BenchmarkContext:
    """The inputs of a benchmark."""

    data_directory: Path
    peer_paths: dict[str, Path]
    """Paths of the external implementations passed as `--peer NAME=PATH`, by name."""
    work_directory: Path


@dataclass(frozen=True)
class Measurement:
    """One row of the results table."""

    case: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    megabytes: float | None = None
    details: str = ""


def time_call[T](function: Callable[[], T], repeats: int = 3) -> tuple[float, T]:
    """Return the minimum wall time of `repeats` calls, and the last result.

    With `repeats > 1`, the minimum excludes compilation.
    """
    durations = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
    return min(durations), result


def measure_process(
    command: Sequence[object], cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> tuple[float, float, str]:
    """Run `command` and return its wall seconds, peak RSS in megabytes and standard output."""
    with tempfile.TemporaryDirectory() as directory:
        # A child inherits its parent's peak RSS, so a small launcher process spawns `command`.
        usage_path = Path(directory, "usage")
        launcher = list(map(str, [sys.executable, "-S", __file__, usage_path, *command]))
        process = subprocess.run(launcher, capture_output=True, text=True, cwd=cwd, env=env)
        if process.returncode:
            raise RuntimeError(
                f"{command[0]} exited with status {process.returncode}:\n{process.stderr[-2000:]}"
            )
        seconds, megabytes = map(float, usage_path.read_text().split())
    return seconds, megabytes, process.stdout


def _launch_command(usage_path: Path, command: list[str]) -> int:
    """Run `command`, write its seconds and peak megabytes to `usage_path`, return its status."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    peak_megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    usage_path.write_text(f"{time.perf_counter() - start} {peak_megabytes}")
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(_launch_command(Path(sys.argv[1]), sys.argv[2:]))
