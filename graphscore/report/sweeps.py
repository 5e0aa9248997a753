"""A variable along an axis: the five plots of *Evaluating Node Embeddings of Complex Networks*."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from graphscore.errors import NotApplicableError, ParameterError, format_unknown_name
from graphscore.report import style
from graphscore.report.data import ReportData, Results, as_report_data
from graphscore.results.recommendation import format_label, format_parameters

_AXIS_SYMBOLS = {"xi": "ξ", "gamma": "γ", "beta": "β", "mu": "μ"}
_MAX_TICKS = 10
_SERIES_KEYS = ["algorithm", "series_parameters", "series_dimension"]
"""The columns that identify a line. `series_dimension` is 0 if the line pools dimensions."""


def sweep(
    results: Results,
    variable: str | None = None,
    along: str | None = None,
    *,
    algorithm: str | None = None,
    dimension: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the mean along an axis, with a band of one standard deviation over all other axes.

    Each variant of an algorithm's swept parameters is a line of its own, in the method's color.

    Parameters
    ----------
    results : xarray.Dataset
        The output of `select`, `run_study` or `open_results`, or a subset taken with `.sel`.
    variable : str, optional
        "score" (the ranking criterion) or any numeric variable. Defaults to the criterion. Over
        generated graphs, the divergence replaces the combined score, which is relative to a graph.
    along : str, optional
        The x axis: a graph axis, a swept method parameter or "dimension". Defaults to the first
        swept graph parameter, else to "dimension".
    algorithm : str, optional
        Plot only this algorithm, with one line per dimension and parameter variant.
    dimension : int, optional
        Plot only this dimension.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created, without pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import graphscore as gs
    >>> results = gs.select(gs.datasets.load("karate"), ["hope"], [2, 4], repeats=1)
    >>> gs.figures.sweep(results, "local").get_xlabel()
    'dimension'
    """
    data = as_report_data(results)
    variable, along = data.resolve_variable(variable), _resolve_axis(data, along)
    cells = _filter_cells(data, variable, algorithm, dimension, along)
    cells = _assign_series(data, cells, along, by_dimension=algorithm is not None)
    points = cells.groupby([*_SERIES_KEYS, along])[variable].agg(["mean", "std"]).reset_index()
    is_filtered = algorithm is not None or dimension is not None
    y_label = data.get_title(variable)
    title = _format_title(algorithm, dimension) if is_filtered else f"Mean {y_label}"
    ax = style.prepare_axes(ax, title)
    _draw_lines(ax, data, points, along)
    style.label_axes(ax, _AXIS_SYMBOLS.get(along, along), y_label)
    return ax


def sweep_deviation(
    results: Results,
    variable: str | None = None,
    along: str | None = None,
    *,
    algorithm: str | None = None,
    dimension: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the standard deviation over repeats along an axis, averaged over graphs.

    Parameters
    ----------
    results : xarray.Dataset
        The output of `select`, `run_study` or `open_results`, or a subset taken with `.sel`.
    variable : str, optional
        "score" (the ranking criterion) or any numeric variable. Defaults to the criterion. Over
        generated graphs, the divergence replaces the combined score, which is relative to a graph.
    along : str, optional
        The x axis: a graph axis, a swept method parameter or "dimension". Defaults to the first
        swept graph parameter, else to "dimension".
    algorithm : str, optional
        Plot only this algorithm, with one line per dimension and parameter variant.
    dimension : int, optional
        Plot only this dimension.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created, without pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    NotApplicableError
        If no candidate has two or more repeats with a value of `variable`.

    Examples
    --------
    >>> import graphscore as gs
    >>> results = gs.select(gs.datasets.load("karate"), ["hope"], [2, 4], repeats=2)
    >>> gs.figures.sweep_deviation(results, "local").get_ylabel()
    'deviation of local'
    """
    data = as_report_data(results)
    variable, along = data.resolve_variable(variable), _resolve_axis(data, along)
    cells = _filter_cells(data, variable, algorithm, dimension, along)
    deviations = _compute_deviations(data, cells, variable)
    deviations = _assign_series(data, deviations, along, by_dimension=algorithm is not None)
    points = deviations.groupby([*_SERIES_KEYS, along])["std"].mean().reset_index(name="mean")
    ax = style.prepare_axes(ax, _format_title(algorithm, dimension))
    _draw_lines(ax, data, points.assign(std=np.nan), along)
    y_label = f"deviation of {data.get_title(variable)}"
    style.label_axes(ax, _AXIS_SYMBOLS.get(along, along), y_label)
    return ax


def mean_against_deviation(
    results: Results,
    variable: str | None = None,
    *,
    algorithm: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the standard deviation over repeats against the mean, per graph and candidate.

    Parameters
    ----------
    results : xarray.Dataset
        The output of `select`, `run_study` or `open_results`, or a subset taken with `.sel`.
    variable : str, optional
        "score" (the ranking criterion) or any numeric variable. Defaults to the criterion. Over
        generated graphs, the divergence replaces the combined score, which is relative to a graph.
    algorithm : str, optional
        Plot only this algorithm, with one series per dimension and parameter variant.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created, without pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    NotApplicableError
        If no candidate has two or more repeats with a value of `variable`.

    Examples
    --------
    >>> import graphscore as gs
    >>> results = gs.select(gs.datasets.load("karate"), ["hope"], [2, 4], repeats=2)
    >>> gs.figures.mean_against_deviation(results, "local").get_xlabel()
    'mean local'
    """
    data = as_report_data(results)
    variable = data.resolve_variable(variable)
    cells = _filter_cells(data, variable, algorithm, None, "dimension")
    points = _compute_deviations(data, cells, variable)
    points = points.sample(min(len(points), style.MAX_POINTS), random_state=0)
    ax = style.prepare_axes(ax, _format_title(algorithm, None), grid="both")
    points = _assign_series(data, points, "repeat", by_dimension=algorithm is not None)
    entries: list[tuple[Artist, str]] = []
    for name, rows, properties in _iter_series(data, points, "repeat"):
        properties["linestyle"] = ""
        properties |= {"markersize": 4, "markeredgewidth": 0, "rasterized": len(points) > 500}
        entries.append((ax.plot(rows["mean"], rows["std"], **properties)[0], name))
    style.apply_log_scale(ax.xaxis, points["mean"])
    style.apply_log_scale(ax.yaxis, points["std"])
    style.label_axes(ax, f"mean {data.get_title(variable)}", "deviation over repeats")
    _add_series_legend(ax, entries, points)
    return ax


def _resolve_axis(data: ReportData, along: str | None) -> str:
    if along is None:
        return [*data.swept_graph_axes, "dimension"][0]
    if along not in (axes := [*data.graph_axes, *data.parameter_axes, "dimension"]):
        raise ParameterError(format_unknown_name("axis", along, axes))
    return along


def _filter_cells(
    data: ReportData, variable: str, algorithm: str | None, dimension: int | None, along: str
) -> pd.DataFrame:
    cells = data.select_cells(variable).dropna(subset=along)
    for axis, value in ("algorithm", algorithm), ("dimension", dimension):
        if value is None:
            continue
        if value not in (values := data.get_axis_values(axis)):
            raise ParameterError(format_unknown_name(axis, value, map(str, values)))
        cells = cells[cells[axis] == value]
    if cells.empty:
        subject = _format_title(algorithm, dimension)
        raise NotApplicableError(f"{subject} has no value of {variable}")
    return cells


def _compute_deviations(data: ReportData, cells: pd.DataFrame, variable: str) -> pd.DataFrame:
    table = data.aggregate_repeats(cells, variable).dropna(subset="std")
    if table.empty:
        raise NotApplicableError("a standard deviation requires two or more finished repeats")
    return table


def _assign_series(
    data: ReportData, table: pd.DataFrame, along: str, by_dimension: bool
) -> pd.DataFrame:
    """Add the `_SERIES_KEYS`, which separate the values of all swept parameters but `along`."""
    parameters = format_parameters(table, data.results.drop_vars(along, errors="ignore"))
    dimensions = table["dimension"] if by_dimension and along != "dimension" else 0
    return table.assign(series_parameters=parameters, series_dimension=dimensions)


def _format_title(algorithm: str | None, dimension: int | None) -> str:
    if dimension is not None:
        return f"{algorithm}, dimension {dimension}" if algorithm else f"Dimension {dimension}"
    return algorithm or "All algorithms"


def _iter_series(
    data: ReportData, table: pd.DataFrame, along: str
) -> Iterator[tuple[str, pd.DataFrame, style.ArtistProperties]]:
    """Yield the label, rows and style of at most `style.MAX_ROWS` series, evenly spaced.

    The color is that of the dimension if the series has one, and otherwise that of the method.
    """
    variants = _assign_series(data, data.cells, along, by_dimension=False)
    variants = variants.drop_duplicates(_SERIES_KEYS)
    variants["index"] = variants.groupby("algorithm").cumcount()
    variant_indices = variants.set_index(_SERIES_KEYS[:2])["index"].to_dict()
    order = {variant: index for index, variant in enumerate(variant_indices)}
    series = sorted(table.groupby(_SERIES_KEYS), key=lambda item: (order[item[0][:2]], item[0][2]))
    dimensions = sorted(data.get_axis_values("dimension"))
    color_counts: Counter[object] = Counter()
    for index in style.select_even_indices(len(series), style.MAX_ROWS):
        (algorithm, parameters, dimension), rows = series[index]
        if dimension:
            label = ", ".join(filter(None, [parameters, f"d = {dimension}"]))
            base = style.get_sequential_style(dimensions.index(dimension), len(dimensions))
        else:
            label, base = format_label(algorithm, parameters), data.get_method_style(algorithm)
        properties = style.get_variant_style(base, variant_indices[algorithm, parameters])
        yield (
            label,
            rows,
            properties | {"linestyle": style.get_line_style(color_counts[base["color"]])},
        )
        color_counts[base["color"]] += 1


def _add_series_legend(ax: Axes, entries: list[tuple[Artist, str]], table: pd.DataFrame) -> None:
    """Add the legend, with the number of series if some are omitted."""
    style.add_legend(ax, entries)
    if len(entries) < (series_count := table.groupby(_SERIES_KEYS).ngroups):
        title = f"{len(entries)} of {series_count:,} series"
        legend = ax.get_legend()
        assert legend is not None
        legend.set_title(title)
        legend.get_title().set_fontsize(style.SMALL_FONT_SIZE)


def _draw_lines(ax: Axes, data: ReportData, points: pd.DataFrame, along: str) -> None:
    values = data.get_axis_values(along)
    is_numeric = data.results[along].dtype.kind in "iuf"
    ticks = np.sort(values) if is_numeric else np.arange(len(values))
    if not is_numeric:
        points = points.assign(**{along: points[along].map(values.index)}).sort_values(along)
    entries: list[tuple[Artist, str]] = []
    for name, rows, properties in _iter_series(data, points, along):
        x, mean, std = (rows[column].to_numpy(float) for column in (along, "mean", "std"))
        properties |= {"linewidth": 1.5, "markersize": 4 if len(ticks) <= 30 else 0}
        entries.append((ax.plot(x, mean, **properties)[0], name))
        ax.fill_between(x, mean - std, mean + std, color=properties["color"], alpha=0.16, lw=0)
    if style.apply_log_scale(ax.yaxis, points["mean"], min_ratio=8):
        # A band that includes 0 would make the lower limit of a log axis unbounded.
        upper_bound = (points["mean"] + points["std"].fillna(0)).max()
        ax.set_ylim(points["mean"].min() / 1.6, upper_bound * 1.25)
    elif points["mean"].min() >= 0:
        ax.set_ylim(bottom=max(ax.get_ylim()[0], -0.03 * ax.get_ylim()[1]))
    intervals = np.diff(ticks)
    if len(intervals) > 1 and ticks[0] > 0 and intervals[-1] > 1.9 * intervals[0]:
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
    indices = style.select_even_indices(len(ticks), _MAX_TICKS)
    labels = [style.format_axis_value(ticks[i] if is_numeric else values[i]) for i in indices]
    ax.set_xticks(ticks[indices], [style.escape(label, 12) for label in labels])
    _add_series_legend(ax, entries, points)
