"""Figures that compare candidates."""

from typing import Literal

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from graphscore.errors import NotApplicableError, ParameterError, format_unknown_name
from graphscore.parameters import Count, validate_parameter
from graphscore.report import style
from graphscore.report.data import SCORE, ReportData, Results, as_report_data

_DIRECTION_SUFFIXES = {1: " (lower is better)", -1: " (higher is better)", 0: ""}


def ranking(
    results: Results, variable: str | None = None, *, top: int = 20, ax: Axes | None = None
) -> Axes:
    """Plot the best candidates with their means and standard deviations.

    For one graph and the ranking criterion, the recommended candidate is highlighted. Otherwise
    candidates are ordered by mean rank over the graphs.

    Parameters
    ----------
    results : xarray.Dataset
        The output of `select`, `run_study` or `open_results`, or a subset taken with `.sel`.
    variable : str, optional
        "score" (the ranking criterion) or any numeric variable. Defaults to the criterion. Over
        generated graphs, the divergence replaces the combined score, which is relative to a graph.
    top : int, default 20
        The number of candidates to plot.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created, without pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ParameterError
        If `variable` is unknown, or neither lower nor higher values of it are better.

    Examples
    --------
    >>> import graphscore as gs
    >>> results = gs.select(gs.datasets.load("karate"), ["hope"], [2, 4], repeats=1)
    >>> len(gs.figures.ranking(results).get_yticks())
    2
    """
    data = as_report_data(results)
    variable, top = data.resolve_variable(variable), validate_parameter("top", top, Count)
    if data.n_graphs == 1 and variable == SCORE:
        table = data.scored_candidates.rename(columns={"score": "mean", "score_std": "std"})
    else:
        table = data.compute_mean_ranks(variable).assign(recommended=False)
    visible = table[(table.index < top) | table["recommended"]].reset_index(drop=True)
    subject = data.graph_name if data.n_graphs == 1 else f"{data.n_graphs:,} graphs"
    suffix = f": best {top} of {len(table):,}" if len(table) > top else ""
    ax = style.prepare_axes(ax, subject + suffix, 1.0 + 0.2 * max(len(visible), 3), grid="x")
    for algorithm, rows in visible.groupby("algorithm"):
        properties = data.get_method_style(algorithm)
        lower, upper = rows["mean"] - rows["std"], rows["mean"] + rows["std"]
        ax.hlines(rows.index, lower, upper, color=properties["color"], linewidth=1.4)
        ax.plot(rows["mean"], rows.index, linestyle="", markersize=5.5, **properties)
    names = [f"{style.escape(row.variant, 28)} · {row.dimension}" for row in visible.itertuples()]
    ax.set_yticks(visible.index, names)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(visible) - 0.4, -0.6)
    if style.apply_log_scale(ax.xaxis, visible["mean"], min_ratio=4):
        ax.set_xlim(visible["mean"].min() / 1.2, visible["mean"].max() * 1.3)
    ax.set_xlim(ax.get_xlim())
    for row in visible.index[visible["recommended"]]:
        ax.axhspan(row - 0.5, row + 0.5, color="#DCEEF9", linewidth=0, zorder=0)
        ax.get_yticklabels()[row].set_fontweight("bold")
        # Put the annotation in the half of the axes that does not contain the marker.
        marker_x = (ax.transScale + ax.transLimits).transform((visible["mean"][row], row))[0]
        x, alignment = (0.98, "right") if marker_x < 0.5 else (0.02, "left")
        properties = {"transform": ax.get_yaxis_transform(), "ha": alignment, "va": "center"}
        properties |= {"fontsize": style.SMALL_FONT_SIZE, "color": style.BLUE}
        ax.text(x, row, "recommended", **properties)
    style.label_axes(ax, _format_axis_label(data, variable))
    return ax


def heat_map(
    results: Results,
    variable: str | None = None,
    statistic: Literal["mean", "std"] = "mean",
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot a variable by algorithm and dimension. Darker is better.

    Colors follow the ranks of the values. At most the best 24 rows and 8 dimensions are shown.

    Parameters
    ----------
    results : xarray.Dataset
        The output of `select`, `run_study` or `open_results`, or a subset taken with `.sel`.
    variable : str, optional
        "score" (the ranking criterion) or any numeric variable. Defaults to the criterion. Over
        generated graphs, the divergence replaces the combined score, which is relative to a graph.
    statistic : {"mean", "std"}, default "mean"
        The mean or the standard deviation over repeats. Either is averaged over graphs.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created, without pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    NotApplicableError
        If no cell has a value of `variable`, or `statistic` is "std" and there is one repeat.

    Examples
    --------
    >>> import graphscore as gs
    >>> results = gs.select(gs.datasets.load("karate"), ["hope"], [2, 4], repeats=1)
    >>> gs.figures.heat_map(results, "local").get_title("left")
    'Mean local'
    """
    data = as_report_data(results)
    variable = data.resolve_variable(variable)
    validate_parameter("statistic", statistic, Literal["mean", "std"])
    candidates = data.aggregate_repeats(data.select_cells(variable), variable)
    if candidates[statistic].isna().all():
        raise NotApplicableError("a standard deviation requires two or more finished repeats")
    grids = candidates.groupby(["variant", "dimension"])[["mean", "std"]].mean().unstack()
    sign = data.get_loss_sign(variable) or -1
    row_order = (sign * grids["mean"]).min(axis=1).sort_values(kind="stable").index
    full_grid = grids[statistic].loc[row_order]
    columns = style.select_even_indices(full_grid.shape[1], style.MAX_COLUMNS)
    grid = full_grid.iloc[: style.MAX_ROWS, columns]

    title = f"{'Mean' if statistic == 'mean' else 'Deviation of'} {data.get_title(variable)}"
    ax = style.prepare_axes(ax, title, 1.0 + 0.32 * len(grid), grid=None)
    digits = 3 if statistic == "mean" else 2
    _draw_grid(ax, grid, digits, lower_is_darker=statistic == "std" or sign > 0)
    suffix = f" ({grid.size:,} of {full_grid.size:,} candidates)" * (grid.shape != full_grid.shape)
    style.label_axes(ax, "dimension" + suffix)
    return ax


def against_task(
    results: Results, metric: str, variable: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot a task metric against a score, with one point per cell.

    The title gives Spearman's correlation within each graph, averaged over the graphs.

    Parameters
    ----------
    results : xarray.Dataset
        The output of `select`, `run_study` or `open_results`, or a subset taken with `.sel`.
    metric : str
        The task metric on the y axis; one of `results.gs.metrics()`.
    variable : str, optional
        "score" (the ranking criterion) or any numeric variable. Defaults to the criterion. Over
        generated graphs, the divergence replaces the combined score, which is relative to a graph.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created, without pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    NotApplicableError
        If no cell has values of both `metric` and `variable`.

    Examples
    --------
    >>> import graphscore as gs
    >>> graph, tasks = gs.datasets.load("karate"), {"names": ["reconstruction"]}
    >>> results = gs.select(graph, ["hope"], [2, 4], repeats=1, tasks=tasks)
    >>> gs.figures.against_task(results, "reconstruction").get_ylabel()
    'reconstruction'
    """
    data = as_report_data(results)
    variable = data.resolve_variable(variable)
    if metric not in (metrics := data.accessor.metrics()):
        raise ParameterError(format_unknown_name("task metric", metric, metrics))
    cells = data.select_cells(variable).dropna(subset=metric)
    if cells.empty:
        raise NotApplicableError(f"no cell has a value of {metric}")
    if metric in data.metrics and variable in data.correlations:
        correlation = data.correlations.loc[metric, variable]
    else:
        correlation = data.get_accessor(variable).correlation([variable], [metric]).iloc[0, 0]
    suffix = "" if np.isnan(correlation) else f": ρ = {correlation:.2f}".replace("-", "−")
    ax = style.prepare_axes(ax, metric + suffix, 3.5, grid="both")
    cells = cells.sample(min(len(cells), style.MAX_POINTS), random_state=0)
    is_dense = len(cells) > 300
    entries = []
    for algorithm in data.algorithms:
        if len(rows := cells[cells["algorithm"] == algorithm]):
            properties = data.get_method_style(algorithm)
            properties |= {"alpha": 0.8, "rasterized": is_dense}
            properties |= {"markersize": 2.5 if is_dense else 5, "markeredgewidth": 0}
            [points] = ax.plot(rows[variable], rows[metric], linestyle="", **properties)
            entries.append((points, algorithm))
    style.apply_log_scale(ax.xaxis, cells[variable], min_ratio=4)
    style.label_axes(ax, _format_axis_label(data, variable), metric)
    style.add_legend(ax, entries[: style.MAX_ROWS])
    return ax


def _format_axis_label(data: ReportData, variable: str) -> str:
    return data.get_title(variable) + _DIRECTION_SUFFIXES[data.get_loss_sign(variable)]


def _draw_grid(ax: Axes, grid: pd.DataFrame, digits: int, lower_is_darker: bool) -> None:
    """Color by percentile, so that an outlier does not compress the color range."""
    values = grid.to_numpy(float)
    percentiles = pd.Series(values.ravel()).rank(ascending=not lower_is_darker, pct=True)
    intensities = 0.9 * percentiles.to_numpy().reshape(values.shape)
    colormap = matplotlib.colormaps["Blues"]
    ax.pcolormesh(intensities, cmap=colormap, vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
    max_length = max(len(style.format_number(value, digits)) for value in values.ravel())
    font_size = min(style.SMALL_FONT_SIZE, 330 / (grid.shape[1] * (max_length + 1)))
    properties: style.ArtistProperties = {"ha": "center", "va": "center", "in_layout": False}
    for (row, column), value in np.ndenumerate(values):
        color = "white" if intensities[row, column] > 0.62 else "#14181D"
        text = style.format_number(value, digits)
        ax.text(column + 0.5, row + 0.5, text, color=color, fontsize=font_size, **properties)
    names = [style.escape(name, 28) for name in grid.index]
    names = [name.replace(" ", "\n", len(name) > 12) for name in names]
    ax.set_xticks(np.arange(grid.shape[1]) + 0.5, map(str, grid.columns))
    ax.set_yticks(np.arange(len(grid)) + 0.5, names)
    ax.set_ylim(len(grid), 0)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
