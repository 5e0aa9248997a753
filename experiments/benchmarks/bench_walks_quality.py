"""F1 of node2vec and DeepWalk against the peers of `walks`. Pubmed was not used for tuning."""

from collections.abc import Iterator

from experiments.benchmarks.bench_walks import get_peer_runners
from experiments.benchmarks.harness import BenchmarkContext, Measurement
from experiments.benchmarks.quality import load_labeled_graph, run_seeds, summarize_runs


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per dataset, method and peer."""
    for dataset, peer_seed_count in ("cora", 5), ("pubmed", 1):
        graph, labels = load_labeled_graph(context.data_directory, dataset)
        for algorithm in "node2vec", "deepwalk":
            runs = run_seeds(graph, algorithm, max(peer_seed_count, 2))
            seconds, f1 = summarize_runs(runs, labels)
            case, runners = f"{algorithm}, {dataset}", get_peer_runners(context, algorithm)
            if not runners:
                yield Measurement(case, seconds, details=f"F1 {f1:.3f}")
            for peer, run_peer in runners.items():
                peer_runs = [run_peer(graph, seed) for seed in range(peer_seed_count)]
                peer_seconds, peer_f1 = summarize_runs(peer_runs, labels)
                details = f"F1 {f1:.3f}; peer {peer_f1:.3f}"
                yield Measurement(case, seconds, peer, peer_seconds, details=details)
