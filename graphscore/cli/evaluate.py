"""The `graphscore evaluate` command."""

from typing import TYPE_CHECKING, Any

import click

from graphscore.cli.graph_input import add_graph_input
from graphscore.cli.options import CommaList, parameters_option, seed_option
from graphscore.cli.output import json_option, print_json, print_table

if TYPE_CHECKING:
    from graphscore.graphs.graph import Graph


@click.command("evaluate")
@add_graph_input
@click.argument("embeddings", nargs=-1, metavar="[EMBEDDING]...")
@click.option(
    "--algorithms", "--algorithm", "-a", type=CommaList(), help="Methods to run and evaluate."
)
@click.option("--dimension", "-d", type=int, help="The dimension for --algorithms.  [default: 128]")
@parameters_option
@click.option(
    "--tasks",
    type=CommaList(),
    help="Tasks to run: classification, clustering, links, recommendation, reconstruction, "
    "stability.  "
    "[default: all that the inputs allow]",
)
@click.option(
    "--classifiers",
    type=CommaList(),
    help="Classifiers to train: logistic, knn, xgboost.  [default: logistic]",
)
@click.option(
    "--train-fractions",
    type=CommaList(click.FLOAT),
    help="Fractions of the labeled nodes that train.  [default: 0.5]",
)
@click.option("--splits", type=int, help="Splits and k-means runs to average.  [default: 5]")
@click.option(
    "--clusters", type=CommaList(click.INT), help="Values of k for modularity.  [default: 2 to 64]"
)
@click.option("--held-out", type=float, help="Fraction of edges to hold out.  [default: 0.1]")
@click.option(
    "--negatives",
    type=click.Choice(["uniform", "degree"]),
    help="How non-edges are drawn.  [default: uniform]",
)
@click.option(
    "--operators",
    type=CommaList(),
    help="Edge features for link prediction: hadamard, l1, l2, average.  [default: all four]",
)
@click.option(
    "--cutoffs", type=CommaList(click.INT), help="Values of k for recall and NDCG.  [default: 10]"
)
@click.option(
    "--similarity",
    type=click.Choice(["cosine", "dot", "euclidean"]),
    help="Ranks the items for a user.  [default: the method's own]",
)
@click.option(
    "--repeat",
    "repeats",
    multiple=True,
    metavar="FILE",
    help="EMBEDDING from another seed, for stability. Repeatable.",
)
@seed_option
@json_option
def evaluate_embeddings(
    graph: "Graph",
    embeddings: tuple[str, ...],
    algorithms: list[str] | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Test embeddings on downstream tasks.

    Give embedding files, or methods with --algorithms. Link prediction needs a method, since it
    hides edges before embedding. Classification needs --labels, unless GRAPH has its own.
    """
    import pandas as pd

    from graphscore import evaluate
    from graphscore.embedders.core.registry import make_embedder

    if bool(embeddings) == bool(algorithms):
        raise click.UsageError("pass either embedding files or --algorithms")
    if options["repeats"] and len(embeddings) != 1:
        raise click.UsageError("--repeat requires exactly one embedding file")
    # Validate every algorithm before training the first.
    for name in algorithms or ():
        make_embedder(name, **options["parameters"])
    kind = "algorithm" if algorithms else "embedding"
    arguments = {name: value for name, value in options.items() if value is not None}
    results = {}
    for name in dict.fromkeys(algorithms or embeddings):
        arguments[kind] = name
        results[name] = evaluate(graph, **arguments)
    if as_json:
        print_json([{kind: name, **metrics} for name, metrics in results.items()])
        return
    rows = [
        {"": str(metric), **{name: _format_metric(metric, value) for name, value in values.items()}}
        for metric, values in pd.DataFrame(results).iterrows()
    ]
    print_table(rows, left=("",))


def _format_metric(metric: str, value: float) -> str:
    return f"{value:.0f}" if metric in ("kmeans_clusters", "link_test_edges") else f"{value:.3f}"
