"""Compare the sampled score with the exact score, on real and synthetic graphs.

    python -m experiments.sampled_score --cache DIR

Embeddings and exact scores are cached in DIR, so a rerun repeats only the sampling.
"""

import logging
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd

import graphscore as gs
from graphscore.scoring.divergence.scorer import Scorer
from graphscore.scoring.metrics.divergence import DivergenceMetric


def _add_random_weights(graph: gs.Graph) -> gs.Graph:
    sources, targets, _ = graph.edges()
    weights = np.random.default_rng(0).lognormal(0, 1.5, len(sources))
    return gs.Graph.from_indices(sources, targets, graph.nodes, weights)


def _assign_random_directions(graph: gs.Graph) -> gs.Graph:
    """Direct each edge forward or backward with probability 0.4 each, and otherwise both ways."""
    sources, targets, _ = graph.edges()
    uniform_sample = np.random.default_rng(0).random(len(sources))
    is_forward, is_backward = uniform_sample < 0.6, uniform_sample > 0.4
    arc_sources = np.append(sources[is_forward], targets[is_backward])
    arc_targets = np.append(targets[is_forward], sources[is_backward])
    return gs.Graph.from_indices(arc_sources, arc_targets, graph.nodes, directed=True)


GRAPH_FACTORIES: dict[str, Callable[[], gs.Graph]] = {
    "abcd-five": lambda: gs.abcd(n=10_000, seed=1)[0],
    "abcd-clear": lambda: gs.abcd(n=12_000, beta=1.5, xi=0.05, seed=1)[0],
    "abcd-noisy": lambda: gs.abcd(n=15_000, beta=1.5, xi=0.5, seed=1)[0],
    "abcd-many": lambda: gs.abcd(
        n=20_000, min_community=20, max_community=100, max_degree=50, seed=1
    )[0],
    "abcd-weighted": lambda: _add_random_weights(gs.abcd(n=12_000, beta=1.5, seed=1)[0]),
    "abcd-directed": lambda: _assign_random_directions(gs.abcd(n=10_000, beta=1.5, seed=1)[0]),
    "blogcatalog": lambda: gs.datasets.load("blogcatalog"),
    "pubmed": lambda: gs.datasets.load("pubmed"),
    "pubmed-directed": lambda: _assign_random_directions(gs.datasets.load("pubmed")),
    "github": lambda: gs.datasets.load("github"),
    "abcd-50k": lambda: gs.abcd(n=50_000, beta=1.5, xi=0.3, seed=1)[0],
    "abcd-100k": lambda: gs.abcd(n=100_000, beta=1.5, seed=1)[0],
}
# Each name is ALGORITHM-DIMENSION; the suffix "-noisy" adds Gaussian noise of equal variance.
DEFAULT_EMBEDDINGS = ("node2vec-32", "node2vec-3", "node2vec-32-noisy", "hope-32", "prone-32")
EMBEDDINGS_BY_GRAPH = {
    "pubmed-directed": ("node2vec-32", "node2vec-32-noisy"),
    "github": ("node2vec-32", "node2vec-3", "hope-32"),
    "abcd-50k": ("node2vec-3", "node2vec-32-noisy", "prone-64", "fastrp-64"),
    "abcd-100k": ("node2vec-32",),
}


def _load_or_compute_embedding(graph: gs.Graph, name: str, cache_directory: Path) -> np.ndarray:
    path = cache_directory / f"{graph.fingerprint}-{name}.npy"
    if not path.exists():
        if name.endswith("-noisy"):
            base = _load_or_compute_embedding(graph, name.removesuffix("-noisy"), cache_directory)
            vectors = base + base.std() * np.random.default_rng(0).normal(size=base.shape)
        else:
            algorithm, dimension = name.split("-")
            vectors = gs.embed(graph.undirected(), algorithm, int(dimension)).values
        np.save(path, vectors)
    return np.load(path)


def _compare_scores(
    graph_name: str, cache_directory: Path, seed_count: int
) -> Iterator[dict[str, object]]:
    graph = GRAPH_FACTORIES[graph_name]()
    communities = gs.ecg(graph).to_numpy()
    for embedding_name in EMBEDDINGS_BY_GRAPH.get(graph_name, DEFAULT_EMBEDDINGS):
        vectors = _load_or_compute_embedding(graph, embedding_name, cache_directory)
        exact_path = (
            cache_directory
            / f"{graph.fingerprint}-{embedding_name}-exact-{DivergenceMetric.version}.txt"
        )
        if not exact_path.exists():
            start = time.process_time()
            exact = Scorer(graph, communities, method="exact").score(vectors)
            np.savetxt(exact_path, [exact.divergence, exact.alpha, time.process_time() - start])
        exact_divergence, exact_alpha, exact_seconds = np.loadtxt(exact_path)
        for seed in range(seed_count):
            start = time.process_time()
            sampled = Scorer(graph, communities, method="sampled", seed=seed).score(vectors)
            yield {
                "graph": graph_name,
                "nodes": graph.n_nodes,
                "communities": len(sampled.observed),
                "embedding": embedding_name,
                "seed": seed,
                "exact": exact_divergence,
                "alpha": exact_alpha,
                "exact_seconds": exact_seconds,
                "sampled": sampled.divergence,
                "error": sampled.error,
                "sampled_seconds": time.process_time() - start,
            }


@click.command(help=__doc__)
@click.argument("graphs", nargs=-1, type=click.Choice(list(GRAPH_FACTORIES)))
@click.option("--cache", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--seeds", "seed_count", default=1, help="Number of sampled scores per case.")
@click.option("--output", type=click.Path(dir_okay=False), help="CSV file for the results.")
def main(graphs: tuple[str, ...], cache: Path, seed_count: int, output: str | None) -> None:
    """Print one line per case and seed, then summary statistics."""
    logging.getLogger("graphscore").setLevel(logging.ERROR)
    cache.mkdir(parents=True, exist_ok=True)
    rows = []
    for graph_name in graphs or GRAPH_FACTORIES:
        for row in _compare_scores(graph_name, cache, seed_count):
            fields = (
                f"{value:.4g}" if isinstance(value, float) else str(value) for value in row.values()
            )
            click.echo(" ".join(fields))
            rows.append(row)
    table = pd.DataFrame(rows)
    if output:
        table.to_csv(output, index=False, float_format="%.6g")
    absolute_error = (table.sampled - table.exact).abs()
    relative_error = absolute_error / table.exact
    is_within_tolerance = absolute_error <= np.maximum(0.05 * table.exact, 1e-4)
    is_sampled = table.error > 0
    click.echo(
        f"{len(table)} scores, of which {(~is_sampled).sum()} fell back to the exact method\n"
        f"within 5% or 1e-4: {is_within_tolerance.mean():.1%}\n"
        f"relative error: median {relative_error.median():.2%}, max {relative_error.max():.2%}\n"
        f"interval coverage: {(absolute_error <= table.error)[is_sampled].mean():.1%}\n"
        f"rank correlation: {table.exact.corr(table.sampled, method='spearman'):.4f}"
    )


if __name__ == "__main__":
    main()
