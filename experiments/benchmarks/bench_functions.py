"""Time of the first and second call of every public function in a new process, on 100 nodes.

The first call is timed with a cold and a warm kernel cache.
"""

import json
import logging
import os
import sys
import time
from collections.abc import Iterator

import graphscore as gs
from experiments.benchmarks import jobs
from experiments.benchmarks.harness import BenchmarkContext, Measurement, measure_process, time_call


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per public function: its first call with a warm cache."""
    directory = context.work_directory / "inputs"
    jobs.write_inputs(directory, gs.abcd(n=100, seed=11)[0])
    for name in jobs.FUNCTIONS:
        command = [sys.executable, "-m", __name__, name, directory]
        environment = {**os.environ, "GRAPHSCORE_CACHE": str(context.work_directory / name)}
        (_, _, cold_output), (_, megabytes, warm_output) = (
            measure_process(command, env=environment) for _ in range(2)
        )
        warm_seconds, second_call_seconds = json.loads(warm_output)
        details = (
            f"cold cache {json.loads(cold_output)[0]:.2f} s, "
            f"second call {second_call_seconds:.3f} s"
        )
        yield Measurement(
            f"`{name}`, 100 nodes", warm_seconds, megabytes=megabytes, details=details
        )


def _time_two_calls(name: str) -> list[float]:
    """Time two calls; the first includes importing graphscore's modules and loading the inputs."""
    start = time.perf_counter()
    function, inputs = jobs.FUNCTIONS[name], jobs.load_inputs()
    function(inputs)
    return [time.perf_counter() - start, time_call(lambda: function(inputs), 1)[0]]


if __name__ == "__main__":
    logging.getLogger("graphscore").setLevel(logging.ERROR)
    os.chdir(sys.argv[2])
    sys.stdout.write(json.dumps(_time_two_calls(sys.argv[1])))
