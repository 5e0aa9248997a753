"""Measure F1, AMI, link AUC and processor time of any methods on the labeled graphs.

python -m experiments.quality node2vec 'node2vec q=0.5 walks=5' --graphs development
"""

import argparse
import logging
from contextlib import suppress
from pathlib import Path

import pandas as pd
import platformdirs

from experiments.quality.cache import QualityCache
from experiments.quality.graphs import GRAPH_SETS, expand_graph_names, load_labeled_graph
from experiments.quality.protocol import EvaluationSplit
from graphscore.embedders.core.registry import make_embedder
from graphscore.errors import NotApplicableError
from graphscore.studies.candidates import create_candidate

DEFAULT_CACHE = Path(platformdirs.user_cache_dir("graphscore"), "quality")


def measure_methods(
    methods: list[str],
    graph_names: list[str],
    dimensions: list[int],
    seed_count: int,
    cache: QualityCache,
) -> pd.DataFrame:
    """Return one row per graph, method, dimension and seed, omitting methods that do not apply."""
    embedders = {method: make_embedder(method) for method in methods}
    rows = []
    for graph_name in graph_names:
        split = EvaluationSplit.from_graph(load_labeled_graph(graph_name))
        for method, embedder in embedders.items():
            for dimension in dimensions:
                for seed in range(seed_count):
                    with suppress(NotApplicableError):
                        metrics = cache.get_metrics(
                            create_candidate(embedder, dimension), split, seed
                        )
                        identity = {"graph": graph_name, "method": method, "dimension": dimension}
                        rows.append({**identity, "seed": seed, **metrics})
    return pd.DataFrame(rows)


def main(arguments: list[str] | None = None) -> None:
    """Print one table per metric, with a row per graph and a column per method."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+")
    parser.add_argument(
        "--graphs", nargs="+", default=["all"], help=f"names, or any of {', '.join(GRAPH_SETS)}"
    )
    parser.add_argument("--dimensions", nargs="+", type=int, default=[128])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE)
    parser.add_argument("--refresh", action="store_true", help="recompute the listed methods")
    parser.add_argument("--output", type=Path, help="also write every row to this CSV file")
    options = parser.parse_args(arguments)
    logging.getLogger("graphscore").setLevel(logging.ERROR)
    table = measure_methods(
        options.methods,
        expand_graph_names(options.graphs),
        options.dimensions,
        options.seeds,
        QualityCache(options.cache, options.refresh),
    )
    if options.output:
        table.to_csv(options.output, index=False, float_format="%.4f")
    for metric in "f1", "ami", "auc", "seconds":
        by_graph = table.pivot_table(metric, "graph", ["method", "dimension"], sort=False)
        by_graph.loc["mean"] = by_graph.mean()
        print(f"\n{metric}\n{by_graph.to_string(float_format='%.3f')}")


if __name__ == "__main__":
    main()
