"""Experiments of the papers that need no study file."""

from collections.abc import Sequence
from functools import partial
from os.path import expandvars
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import graphscore as gs
from experiments.papers.study_configs import load_study
from experiments.papers.writers import save_panels, save_table
from graphscore.embedders.clustergcn import ClusterGCN
from graphscore.embedders.fastgcn import FastGCN
from graphscore.embedders.gat import GAT
from graphscore.embedders.gcn import GCN
from graphscore.embedders.graphsage import GraphSAGE
from graphscore.embedders.graphsaint import GraphSAINT

_NEURAL_EMBEDDERS = [GCN(), GraphSAGE(), FastGCN(), GAT(), ClusterGCN(), GraphSAINT()]


def write_graph_statistics(output_directory: Path) -> None:
    """Write the statistics of the real graphs (first paper, Table 1)."""
    rows = [
        {"graph": source["name"], **gs.stats(expandvars(source["path"]), exact=True)}
        for study_name in ("real-graphs", "github")
        for source in load_study(study_name)["graphs"]["files"]
    ]
    save_table(pd.DataFrame(rows), output_directory / "statistics.csv")


def write_community_sizes(output_directory: Path) -> None:
    """Write the community sizes at each β, averaged over samples (first paper, Table 10)."""
    parameters = load_study("sweep-beta")["graphs"]["abcd"]
    betas, sample_count, rows = parameters.pop("beta"), parameters.pop("samples"), {}
    for beta in betas:
        partitions = (gs.abcd(**parameters, beta=beta, seed=i)[1] for i in range(sample_count))
        sizes = [
            partition.value_counts().agg(["size", "min", "max", "mean"]) for partition in partitions
        ]
        rows[beta] = pd.DataFrame(sizes).mean().rename({"size": "communities"})
    save_table(pd.DataFrame(rows).T.rename_axis("beta"), output_directory / "communities.csv")


def plot_abcd_graphs(output_directory: Path) -> None:
    """Plot two small ABCD graphs (first paper, Figure 14)."""

    def plot_graph(xi: float, ax: Axes) -> None:
        graph, communities = gs.abcd(
            n=100, beta=1.5, xi=xi, min_degree=5, max_degree=15, min_community=30, max_community=50
        )
        points = np.array(graph.to_igraph().layout_kamada_kawai().coords)
        ax.plot(*points[np.array(graph.edges()[:2])].transpose(2, 0, 1), color="0.8", lw=0.5)
        ax.scatter(points[:, 0], points[:, 1], c=communities, zorder=2)
        ax.set_title(f"ξ = {xi}")
        ax.set_axis_off()

    save_panels([[partial(plot_graph, xi) for xi in (0.2, 0.4)]], output_directory / "graphs.png")


def evaluate_neural_methods(
    output_directory: Path, datasets: Sequence[str] = ("cora", "pubmed"), splits: int = 10
) -> None:
    """Write test accuracies and the first split's learning curves (survey, Figures 14 and 15)."""
    rows, panels = [], []
    for name in datasets:
        graph, curves = gs.datasets.load(name), {}
        for embedder in _NEURAL_EMBEDDERS:
            runs = [embedder.fit(graph, seed=seed) for seed in range(splits)]
            accuracy = pd.Series([run.test_accuracy for run in runs]).agg(["mean", "std"])
            rows.append({"graph": name, "algorithm": embedder.name, **accuracy})
            curves[embedder.name] = runs[0].curves
        table = pd.concat(curves, axis=1)
        panels.append(
            [
                partial(table.xs(column, axis=1, level=1).plot, title=name, ylabel=column)
                for column in ("train_accuracy", "validation_accuracy")
            ]
        )
    save_table(pd.DataFrame(rows), output_directory / "test-accuracy.csv")
    save_panels(panels, output_directory / "curves.png")
