"""Wall time of `graphscore score`: exact up to 100,000 nodes, and sampled up to a million.

`--peer graphscore=PATH` runs the `graphscore` executable of another version beside this one.
"""

from collections.abc import Iterator

import graphscore as gs
from experiments.benchmarks.harness import BenchmarkContext, Measurement
from experiments.benchmarks.score_command import measure_score, write_inputs


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per graph and scoring method, for node2vec and ECG's communities."""

    def measure_methods(graph: gs.Graph, dimension: int, *methods: str) -> list[Measurement]:
        communities = gs.ecg(graph).to_numpy()
        arguments = write_inputs(context.work_directory, graph, communities, "node2vec", dimension)
        return [
            measure_score(
                f"`score`, {graph.name}, {graph.n_nodes:,} nodes, d = {dimension}, {method}",
                [*arguments, "--method", method],
                context.peer_paths.get("graphscore"),
            )
            for method in methods
        ]

    measure_methods(gs.abcd(n=3000)[0], 8, "exact", "sampled")  # compiles the kernels
    yield from measure_methods(gs.datasets.load("github"), 128, "exact")
    yield from measure_methods(gs.abcd(n=100_000, beta=1.5, seed=2)[0], 32, "exact", "sampled")
    yield from measure_methods(gs.abcd(n=1_000_000, beta=1.5, seed=2)[0], 64, "sampled")
