"""Write the papers' tables and figures from the results of a study."""

import os
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

import graphscore as gs
from experiments.papers import link_prediction
from experiments.papers.study_configs import TomlTable
from experiments.papers.writers import PanelPlotter, save_panels, save_table

SCORES = ["paper_divergence", "divergence"]
_OPTIONAL_COLUMNS = ["local", "proxy", "structural"]
_PUBLISHED_ALGORITHM_NAMES = {"n2v": "node2vec"}


def write_outputs(name: str, study: TomlTable, results: xr.Dataset, directory: Path) -> None:
    """Write means.csv and the tables and figures specific to study `name` into `directory`."""
    save_table(compute_means(results), directory / "means.csv")
    match name:
        case "football":
            _plot_best_and_worst(results, directory)
        case "abcd":
            _plot_heat_maps(results, directory / "abcd.png")
        case "real-graphs" | "github":
            for graph in results["graph"].values:
                _plot_heat_maps(results.sel(graph=[graph]), directory / f"{graph}.png")
            save_table(_compare_with_published(results), directory / "agreement.csv")
        case "trust-classification":
            _write_task_correlations(results, "xgboost_accuracy_75", directory)
        case "trust-communities":
            _write_task_correlations(results, "kmeans_ami", directory)
        case "trust-links":
            _write_task_correlations(results, "link_distance_auc", directory)
            link_prediction.plot_distance_histograms(study, directory)
        case "survey-classification" | "survey-air-traffic":
            _plot_f1_by_train_fraction(results, directory)
        case "survey-links":
            metrics = [f"link_{operator}_accuracy" for operator in link_prediction.OPERATORS]
            _plot_rankings(results, metrics, directory)
            link_prediction.evaluate_seen_edges(study, directory)
        case "survey-structure":
            _plot_rankings(results, ["kmeans_modularity", "reconstruction"], directory)
        case _ if fnmatch(name, "sweep-*"):
            _write_sweep_outputs(results, directory)
        case _:
            _plot_sensitivity(results, directory)


def compute_means(results: xr.Dataset) -> pd.DataFrame:
    """Compute means over samples and repeats, and the standard deviations of `SCORES`."""
    cells = results.gs.tidy()
    axes = [axis for axis in results["status"].dims if axis not in ("sample", "repeat")]
    groups = cells.groupby(axes, dropna=False, sort=False)
    names = [*SCORES, *_OPTIONAL_COLUMNS, *results.gs.metrics()]
    columns = [name for name in names if name in cells]
    return groups[columns].mean().join(groups[SCORES].std().add_suffix("_std"))


def _plot_best_and_worst(results: xr.Dataset, directory: Path) -> None:
    plot = partial(gs.figures.embedding_view, results)
    rows = [[partial(plot, extreme, score) for extreme in ("best", "worst")] for score in SCORES]
    save_panels(rows, directory / "football.png")


def _plot_heat_maps(results: xr.Dataset, path: Path) -> None:
    statistics = ["mean", "std"] if results.sizes["repeat"] > 1 else ["mean"]
    plot = partial(gs.figures.heat_map, results)
    rows = [[partial(plot, score, statistic) for statistic in statistics] for score in SCORES]
    save_panels(rows, path)


def _compare_with_published(results: xr.Dataset) -> pd.DataFrame:
    """Compute Spearman's correlation with the authors' means, over algorithms and dimensions."""
    means, correlations = compute_means(results), {}
    for graph in results["graph"].values:
        path = Path(os.environ["GRAPHSCORE_DATA"], "paper-results", f"Exp9_results_{graph}.csv")
        if path.exists():
            runs = pd.read_csv(path).rename(columns={"dim": "dimension"})
            runs["algorithm"] = runs["algorithm"].str.lower().replace(_PUBLISHED_ALGORITHM_NAMES)
            published = runs.groupby(["algorithm", "dimension"])["best_div_score"].mean()
            correlations[graph] = means.loc[graph, SCORES].corrwith(published, method="spearman")
    return pd.DataFrame(correlations).T.rename_axis("graph")


def _write_sweep_outputs(results: xr.Dataset, directory: Path) -> None:
    variance = {score: results.gs.variance(score).to_dataframe() for score in SCORES}
    save_table(pd.concat(variance, names=["score"]), directory / "variance.csv")
    save_table(results.gs.timing(), directory / "timing.csv")
    by_algorithm = [{"algorithm": name} for name in results["algorithm"].values.tolist()]
    by_dimension = [{"dimension": value} for value in results["dimension"].values.tolist()]
    plots: list[tuple[PanelPlotter, list[TomlTable]]] = [
        (gs.figures.sweep, by_algorithm),
        (gs.figures.sweep, by_dimension),
        (gs.figures.sweep_deviation, by_algorithm),
        (gs.figures.sweep_deviation, by_dimension),
        (gs.figures.mean_against_deviation, by_algorithm),
    ]
    for score in SCORES:
        rows = [
            [partial(plot, results, score, **selection) for selection in selections]
            for plot, selections in plots
        ]
        save_panels(rows, directory / f"{score}.png")


def _write_task_correlations(results: xr.Dataset, metric: str, directory: Path) -> None:
    scores, means = [*SCORES, "local", "proxy"], compute_means(results)
    subsets = {"all": means, "without hope": means.drop("hope", level="algorithm")}
    correlations = {
        (label, method): subset[scores].corrwith(subset[metric], method=method)
        for label, subset in subsets.items()
        for method in ("pearson", "spearman")
    }
    table = pd.DataFrame(correlations).T.rename_axis(["algorithms", "correlation"])
    save_table(table, directory / "correlation.csv")
    plot_scatter = partial(gs.figures.against_task, results, metric)
    plot_by_dimension = partial(gs.figures.sweep, results, metric, "dimension")
    rows = [
        [partial(plot_scatter, score) for score in SCORES],
        [partial(plot_scatter, "proxy"), plot_by_dimension],
    ]
    save_panels(rows, directory / "trust.png")


def _plot_f1_by_train_fraction(results: xr.Dataset, directory: Path) -> None:
    """Plot F1 against the training fraction.

    The fraction is part of the metric name, not an axis, so `gs.figures.sweep` cannot plot it.
    """
    means = compute_means(results).droplevel("dimension")

    def plot_curves(graph: str, average: str, ax: Axes) -> None:
        graph_means = means.loc[graph].dropna(axis=1, how="all")
        curves = graph_means.filter(regex=rf"{average}_f1_(count_given_)?\d")
        curves = curves.rename(columns=lambda name: int(name.rpartition("_")[2])).sort_index(axis=1)
        labels = {"xlabel": "training nodes, %", "ylabel": f"{average}-F1"}
        curves.T.plot(ax=ax, marker="o", title=graph, **labels).legend(fontsize=7, ncols=2)

    graphs = results["graph"].values.tolist()
    rows = [
        [partial(plot_curves, graph, average) for graph in graphs] for average in ("micro", "macro")
    ]
    save_panels(rows, directory / "f1.png")


def _plot_rankings(results: xr.Dataset, metrics: list[str], directory: Path) -> None:
    rows = [
        [partial(gs.figures.ranking, results.sel(graph=[graph]), metric) for metric in metrics]
        for graph in results["graph"].values
    ]
    save_panels(rows, directory / "metrics.png")


def _plot_sensitivity(results: xr.Dataset, directory: Path) -> None:
    """Plot against each swept method parameter, or against the dimension if there is none."""
    standard_axes = {"graph", "sample", "algorithm", "dimension", "repeat"}
    axes = [str(axis) for axis in results["status"].dims if axis not in standard_axes]
    axes = axes or ["dimension"]
    rows: list[list[PanelPlotter]] = []
    if "graph" not in results.dims:
        # Each node2vec label sweeps one parameter; its panel has one line per dimension.
        sweeps = list(zip(axes, results["algorithm"].values.tolist(), strict=True))
        plot = partial(gs.figures.sweep, results)
        for score in SCORES:
            rows.append([partial(plot, score, axis, algorithm=label) for axis, label in sweeps])
    else:
        for graph in results["graph"].values:
            graph_results = results.sel(graph=[graph])
            metric = next(
                name
                for name in graph_results.gs.metrics()
                if "micro" in name and "unknown" not in name and graph_results[name].notnull().any()
            )
            rows.append([partial(_plot_graph_sweep, graph_results, metric, axis) for axis in axes])
    save_panels(rows, directory / "sensitivity.png")


def _plot_graph_sweep(graph_results: xr.Dataset, metric: str, axis: str, ax: Axes) -> None:
    gs.figures.sweep(graph_results, metric, axis, ax=ax)
    ax.set_title(graph_results["graph"].item(), loc="left")
