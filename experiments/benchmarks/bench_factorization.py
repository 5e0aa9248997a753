"""The factorization methods on BlogCatalog at d = 128 on one thread, and on directed Cora.

Peers: `prone` is the path of the authors' proNE.py, and `scikit-network` is a Python interpreter
that has scikit-network, scikit-learn and networkx. That interpreter also runs proNE.py.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import ShuffleSplit
from sklearn.multiclass import OneVsRestClassifier
from threadpoolctl import threadpool_limits

import graphscore as gs
from experiments.benchmarks.factorization_peers import run_authors_prone, run_scikit_network
from experiments.benchmarks.harness import BenchmarkContext, Measurement
from experiments.benchmarks.quality import TimedRun, compute_micro_f1, run_seeds, summarize_runs
from graphscore.tasks.labels import Labels

_SEED_COUNT = 3


def compute_multilabel_f1(vectors: np.ndarray, membership: np.ndarray) -> float:
    """Compute the micro-F1 of one-vs-rest logistic regression, given each node's label count."""
    scores = []
    for train, test in ShuffleSplit(2, train_size=0.5, random_state=0).split(vectors):
        model = OneVsRestClassifier(LogisticRegression(max_iter=500))
        decisions = model.fit(vectors[train], membership[train]).decision_function(vectors[test])
        ranks = np.argsort(np.argsort(-decisions, axis=1), axis=1)
        predicted = ranks < membership[test].sum(axis=1, keepdims=True)
        scores.append(f1_score(membership[test], predicted, average="micro"))
    return float(np.mean(scores))


def _measure_blogcatalog(context: BenchmarkContext) -> Iterator[Measurement]:
    graph = gs.datasets.load("blogcatalog")
    membership = Labels.from_graph(graph).membership.toarray()
    peers: dict[str, tuple[str, Callable[[int], TimedRun]]] = {}
    if python := context.peer_paths.get("scikit-network"):
        inputs = context.work_directory, graph
        peers["spectral"] = "scikit-network", lambda seed: run_scikit_network(python, *inputs)
        if source := context.peer_paths.get("prone"):
            peers["prone"] = "authors'", partial(run_authors_prone, python, source, *inputs)
    for algorithm in "prone", "spectral", "netmf", "fastrp":
        runs = run_seeds(graph, algorithm, _SEED_COUNT)
        peer, run_peer = peers.get(algorithm, ("", None))
        peer_runs = [run_peer(seed) for seed in range(_SEED_COUNT)] if run_peer else []
        seconds, score = summarize_runs(runs, membership, compute_multilabel_f1)
        details, peer_seconds = f"F1 {score:.3f}", None
        if peer_runs:
            peer_seconds, peer_score = summarize_runs(peer_runs, membership, compute_multilabel_f1)
            details += f"; peer {peer_score:.3f}"
        yield Measurement(f"{algorithm}, BlogCatalog", seconds, peer, peer_seconds, details=details)


def _measure_directed_cora() -> Iterator[Measurement]:
    graph = gs.datasets.load("cora", directed=True)
    labels = Labels.from_graph(graph).first_class
    for algorithm in (
        "prone",
        "spectral",
        "netmf",
        "fastrp",
        "sgc",
        "hope",
        "hope direction=forward",
    ):
        seconds, score = summarize_runs(run_seeds(graph, algorithm, 1), labels)
        expected = compute_micro_f1(gs.embed(graph.undirected(), algorithm).values, labels)
        details = f"F1 {score:.3f}; undirected {expected:.3f}"
        yield Measurement(f"{algorithm}, directed Cora", seconds, details=details)


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield each method's time and F1 beside its peer's, then its F1 with and without arcs."""
    with threadpool_limits(1):
        yield from _measure_blogcatalog(context)
        yield from _measure_directed_cora()
