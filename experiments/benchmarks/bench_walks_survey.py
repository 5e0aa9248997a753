"""struc2vec, HARP, SINE and GEMSEC on one thread, against other methods and their peers.

The peers `struc2vec`, `harp` and `sine` are executables that accept the options of the authors'
programs; `karateclub` is a Python interpreter that has that package.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import graphscore as gs
from experiments.benchmarks import walk_peers
from experiments.benchmarks.harness import BenchmarkContext, Measurement, time_call
from experiments.benchmarks.quality import (
    compute_micro_f1,
    load_labeled_graph,
    run_seeds,
    summarize_runs,
)
from graphscore.embedders.gemsec import GEMSEC
from graphscore.graphs.community.ecg import compute_modularity, run_louvain
from graphscore.scoring.structural import StructuralScorer

_AUTHORS_STRUC2VEC_PARAMETERS = {
    "compress": True,
    "candidates": 32,
    "layers": 7,
    "softmax": True,
    "epochs": 5,
}


def _load_dataset(name: str) -> tuple[gs.Graph, np.ndarray]:
    graph = gs.datasets.load(name)
    assert graph.labels is not None
    return graph, graph.labels.reindex(graph.nodes).factorize()[0]


def _measure_struc2vec(context: BenchmarkContext) -> Iterator[Measurement]:
    for region in "brazil", "europe", "usa":
        graph, labels = _load_dataset(f"{region}-air-traffic")
        scorer, seconds_by_algorithm, summaries = StructuralScorer(graph, 0), {}, []
        for algorithm in "struc2vec", "deepwalk", "verse":
            runs = run_seeds(graph, algorithm, 5)
            seconds_by_algorithm[algorithm], f1 = summarize_runs(runs, labels)
            structural_score = np.mean([scorer.score(vectors) for _, vectors in runs])
            summaries.append(f"{algorithm} {f1:.3f} ({structural_score:.2f})")
        case = f"struc2vec, {region} air traffic"
        details = "F1 (structural score): " + ", ".join(summaries)
        yield Measurement(case, seconds_by_algorithm["struc2vec"], details=details)
        if region != "usa" and (program := context.peer_paths.get("struc2vec")):
            peer_seconds, vectors = walk_peers.run_struc2vec(program, context.work_directory, graph)
            runs = run_seeds(graph, "struc2vec", 5, **_AUTHORS_STRUC2VEC_PARAMETERS)
            seconds, f1 = summarize_runs(runs, labels)
            case += ", authors' parameters"
            details = f"F1 {f1:.3f}; peer {compute_micro_f1(vectors, labels):.3f}"
            yield Measurement(case, seconds, "authors'", peer_seconds, details=details)


def _measure_harp(context: BenchmarkContext) -> Iterator[Measurement]:
    for dataset, seed_count in ("cora", 5), ("citeseer", 5), ("pubmed", 2):
        graph, labels = load_labeled_graph(context.data_directory, dataset)
        seconds, f1 = summarize_runs(run_seeds(graph, "harp", seed_count), labels)
        _, deepwalk_f1 = summarize_runs(run_seeds(graph, "deepwalk", seed_count), labels)
        case = f"harp, {dataset}"
        yield Measurement(case, seconds, details=f"F1 {f1:.3f}; deepwalk {deepwalk_f1:.3f}")
        if dataset == "cora" and (program := context.peer_paths.get("harp")):
            for model in "deepwalk", "node2vec":
                peer_seconds, vectors = walk_peers.run_harp(
                    program, context.work_directory, graph, model
                )
                details = f"F1 {f1:.3f}; peer {compute_micro_f1(vectors, labels):.3f}"
                yield Measurement(case, seconds, f"authors', {model}", peer_seconds, None, details)


def _measure_sine(context: BenchmarkContext) -> Iterator[Measurement]:
    graph, labels = _load_dataset("cora")
    seconds, f1 = summarize_runs(run_seeds(graph, "sine", 5), labels)
    _, deepwalk_f1 = summarize_runs(run_seeds(graph, "deepwalk", 5), labels)
    case = "sine, cora"
    yield Measurement(case, seconds, details=f"F1 {f1:.3f}; deepwalk {deepwalk_f1:.3f}")
    if program := context.peer_paths.get("sine"):
        peer_seconds, vectors = walk_peers.run_sine(
            program, context.work_directory, graph, million_steps=10
        )
        details = f"F1 {f1:.3f}; peer {compute_micro_f1(vectors, labels):.3f}"
        yield Measurement(case, seconds, "authors', 10M steps", peer_seconds, details=details)


def _measure_gemsec(context: BenchmarkContext) -> Measurement:
    graph = gs.datasets.load("football")
    runs = [time_call(partial(GEMSEC().communities, graph, 32, seed), 1) for seed in range(5)]
    durations, partitions = zip(*runs, strict=True)
    modularities = [compute_modularity(graph, partition.to_numpy()) for partition in partitions]
    louvain_modularity = compute_modularity(graph, run_louvain(graph))
    details = f"modularity {np.mean(modularities):.3f}; Louvain {louvain_modularity:.3f}"
    peer, peer_seconds = "", None
    if python := context.peer_paths.get("karateclub"):
        peer_seconds, peer_partition = walk_peers.run_gemsec(
            python, context.work_directory, graph, partitions[0].nunique(), seed=0
        )
        peer = "karateclub"
        details += f"; peer {compute_modularity(graph, peer_partition):.3f}"
    return Measurement("gemsec, football", min(durations), peer, peer_seconds, details=details)


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield the time and quality of the four methods."""
    yield from _measure_struc2vec(context)
    yield from _measure_harp(context)
    yield from _measure_sine(context)
    yield _measure_gemsec(context)
