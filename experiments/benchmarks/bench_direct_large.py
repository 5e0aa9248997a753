"""The slow cases of `direct`: scaling to 100,000 nodes, and quality over five seeds.

Peers: `line`, `force2vec` and `verse`, on one thread. The benchmark takes about five minutes
without peers; the authors' VERSE adds an hour.
"""

import sys
from collections.abc import Iterator
from functools import partial

import graphscore as gs
from experiments.benchmarks.bench_direct import CASES, time_embedding
from experiments.benchmarks.harness import BenchmarkContext, Measurement, measure_process
from experiments.benchmarks.quality import (
    compute_kmeans_ami,
    compute_micro_f1,
    load_labeled_graph,
    run_seeds,
    summarize_runs,
)

_SEED_COUNT = 5
_METRICS_BY_DATASET = {
    "cora": ("F1", compute_micro_f1),
    "10k": ("AMI", compute_kmeans_ami),
    "pubmed": ("F1", compute_micro_f1),
}


def _measure_scaling(algorithm: str) -> Measurement:
    _, megabytes, stdout = measure_process([sys.executable, "-m", __name__, algorithm])
    small_seconds, large_seconds = map(float, stdout.split())
    case = f"{algorithm}, ABCD with 100,000 nodes"
    details = f"{large_seconds / small_seconds:.1f} times the {small_seconds:.2f} s at 10,000 nodes"
    return Measurement(case, large_seconds, megabytes=megabytes, details=details)


def _measure_quality(context: BenchmarkContext, dataset: str) -> Iterator[Measurement]:
    graph, labels = load_labeled_graph(context.data_directory, dataset)
    metric_name, compute_metric = _METRICS_BY_DATASET[dataset]
    for case, algorithm, parameters, run_peer in CASES[:-1]:
        runs = run_seeds(graph, algorithm, _SEED_COUNT, **parameters)
        seconds, score = summarize_runs(runs, labels, compute_metric)
        details, peer, peer_seconds = f"{metric_name} {score:.3f}", "", None
        if run_peer and (program := context.peer_paths.get(algorithm)):
            run_seed = partial(run_peer, program, context.work_directory, graph, threads=1)
            peer_runs = [run_seed(seed) for seed in range(_SEED_COUNT)]
            peer_seconds, peer_score = summarize_runs(peer_runs, labels, compute_metric)
            details, peer = f"{details}; peer {peer_score:.3f}", "authors'"
        yield Measurement(f"{case}, {dataset}", seconds, peer, peer_seconds, details=details)


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield each method's scaling, then its quality on each dataset."""
    yield from map(_measure_scaling, ["hope", "line", "verse", "force2vec", "sdne"])
    for dataset in _METRICS_BY_DATASET:
        yield from _measure_quality(context, dataset)


def _print_scaling_times(algorithm: str) -> None:
    for node_count, repeats in (10_000, 2), (100_000, 1):
        graph, _ = gs.abcd(
            n=node_count, min_degree=5, max_degree=50, min_community=50, max_community=1000
        )
        print(time_embedding(graph, algorithm, {}, repeats)[0])


if __name__ == "__main__":
    _print_scaling_times(sys.argv[1])
