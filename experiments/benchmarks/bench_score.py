"""The exact score of the 10k graph against GED.c (`--peer ged=PATH`), and of small graphs."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import graphscore as gs
from experiments.benchmarks.harness import (
    GRAPHSCORE_COMMAND,
    BenchmarkContext,
    Measurement,
    measure_process,
    time_call,
)
from graphscore.scoring.divergence.scorer import Scorer

_SCORE_COMMAND = (*GRAPHSCORE_COMMAND, "score")


def _measure_10k_graph(context: BenchmarkContext) -> Iterator[Measurement]:
    edges_path, partition_path, embedding_path = (
        context.data_directory / f"reference/10k.{suffix}"
        for suffix in ("edgelist", "ecg", "embedding.gz")
    )
    graph, vectors = gs.read_graph(edges_path), gs.read_embedding(embedding_path).to_numpy()
    communities = np.loadtxt(partition_path, dtype=int)

    peer, peer_seconds, peer_details = "", None, ""
    if program := context.peer_paths.get("ged"):
        peer_input_path = context.work_directory / "10k.embedding"
        rows, header = np.column_stack([graph.nodes, vectors]), "{} {}".format(*vectors.shape)
        np.savetxt(peer_input_path, rows, "%.9g", header=header, comments="")
        command = [program, "-g", edges_path, "-c", partition_path, "-e", peer_input_path]
        peer_seconds, peer_megabytes, stdout = measure_process(command)
        peer, peer_details = f"GED.c, {peer_megabytes:,.0f} MB", f"; GED.c {stdout.split()[-1]}"

    for convention in "ged", "default":
        arguments = [edges_path, embedding_path, "-c", partition_path, "--convention", convention]
        _, megabytes, _ = measure_process([*_SCORE_COMMAND, *arguments])
        for threads in 2, 1:
            seconds, result = time_call(
                partial(gs.score, graph, vectors, communities, convention, threads=threads), 7
            )
            details = f"divergence {result.divergence:.6e}"
            if convention == "ged":
                details += peer_details
            case = f"score, 10k, {convention}, threads={threads}"
            yield Measurement(case, seconds, peer, peer_seconds, megabytes, details)


def _measure_small_graphs(context: BenchmarkContext) -> Iterator[Measurement]:
    directory = context.data_directory / "reference"
    command = [*_SCORE_COMMAND, directory / "football.edgelist", directory / "football.embedding.1"]
    for label, options in ("communities file", ["-c", directory / "football.ecg"]), ("ECG", []):
        seconds, megabytes, _ = min(measure_process([*command, *options]) for _ in range(3))
        yield Measurement(f"`graphscore score`, football, {label}", seconds, megabytes=megabytes)

    for dataset in "football", "cora":
        graph = gs.datasets.load(dataset)
        scorer = Scorer(graph, gs.ecg(graph).to_numpy())
        for algorithm in "node2vec", "hope":
            vectors = gs.embed(graph, algorithm, dimension=32).to_numpy()
            seconds, result = time_call(partial(scorer.score, vectors))
            case = f"score, {dataset}, {algorithm}, threads=1"
            yield Measurement(case, seconds, details=f"α {result.alpha:,.0f}")


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield the scoring times of the 10k graph, then of the small graphs."""
    yield from _measure_10k_graph(context)
    yield from _measure_small_graphs(context)
