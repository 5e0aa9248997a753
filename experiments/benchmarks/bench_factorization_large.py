"""ProNE on a million nodes at d = 128, against the same method in float32 SciPy.

Both have two threads, and each runs in its own process. The benchmark takes about three minutes.
"""

import sys
from collections.abc import Iterator

from threadpoolctl import threadpool_limits

import graphscore as gs
from experiments.benchmarks.bench_factorization_scaling import create_abcd_graph
from experiments.benchmarks.factorization_peers import compute_scipy_prone
from experiments.benchmarks.harness import BenchmarkContext, Measurement, measure_process, time_call


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield the time of the embedding, and the peak memory of its process."""
    (_, megabytes, seconds), (_, peer_megabytes, peer_seconds) = (
        measure_process([sys.executable, "-m", __name__, name]) for name in ("prone", "scipy")
    )
    case, details = "prone, ABCD with a million nodes", f"peer {peer_megabytes:,.0f} MB"
    yield Measurement(case, float(seconds), "SciPy", float(peer_seconds), megabytes, details)


def _print_seconds(implementation: str) -> None:
    graph = create_abcd_graph(1_000_000)
    if implementation == "scipy":
        with threadpool_limits(2):
            print(time_call(lambda: compute_scipy_prone(graph), 1)[0])
    else:
        gs.embed(gs.datasets.load("karate"), "prone")
        print(time_call(lambda: gs.embed(graph, "prone", threads=2), 1)[0])


if __name__ == "__main__":
    _print_seconds(sys.argv[1])
