"""The critical-difference diagram of Demšar (JMLR, 2006)."""

import math
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from graphscore.errors import NotApplicableError
from graphscore.parameters import validate_parameter
from graphscore.report import style
from graphscore.report.data import SCORE, ReportData, Results, as_report_data

# Vertical coordinates are in label rows, and increase downward from the rank axis at 0.
_ROW_INCHES, _BAR_SPACING, _AXIS_INCHES, _CHARACTER_INCHES = 0.21, 0.45, 2.6, 0.066


def plot_critical_difference(
    results: Results,
    variable: str | None = None,
    *,
    test: Literal["nemenyi", "wilcoxon"] = "nemenyi",
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Plot mean ranks over graphs, with bars that join candidates without a significant difference.

    Parameters
    ----------
    results : xarray.Dataset
        The output of `run_study` or `open_results` for several graphs, or a subset of it.
    variable : str, optional
        The variable that ranks the candidates on each graph. Defaults to the ranking criterion.
    test : {"nemenyi", "wilcoxon"}, default "nemenyi"
        Nemenyi's critical difference (CD) of mean ranks, or signed-rank tests with Holm's
        correction. If Friedman's test is not significant, one bar joins all candidates.
    alpha : float, default 0.05
        The family-wise significance level.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created, without pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    NotApplicableError
        If there are fewer than 2 graphs, or not between 2 and 24 candidates.
    """
    data = as_report_data(results)
    validate_parameter("test", test, Literal["nemenyi", "wilcoxon"])
    table = data.accessor.rank_across_graphs(None if variable == SCORE else variable, alpha=alpha)
    if len(table) > style.MAX_ROWS:
        raise NotApplicableError(
            f"a critical-difference diagram shows at most {style.MAX_ROWS} candidates, got "
            f"{len(table):,}; select some with results.sel(...)"
        )
    ranks, summary = table["mean_rank"].to_numpy(), table.attrs
    groups = _find_groups(_find_differences(data, table, test, alpha))
    labels = [f"{style.escape(name, 36)} ({rank:.2f})" for name, rank in table["mean_rank"].items()]
    first_row = 0.9 + _BAR_SPACING * len(groups)
    bottom = first_row + math.ceil(len(table) / 2) - 0.4
    label_inches = 0.15 + _CHARACTER_INCHES * max(map(len, labels))

    title = f"Mean rank by {summary['variable']} on {summary['graphs']:,} graphs"
    size = {"height": 0.75 + _ROW_INCHES * (bottom + 2.4), "width": _AXIS_INCHES + 2 * label_inches}
    ax = style.prepare_axes(ax, title, grid=None, **size)
    margin = (len(table) - 1) * label_inches / _AXIS_INCHES
    ax.set(xlim=(1 - margin, len(table) + margin), ylim=(bottom, -2.4), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    _draw_rank_axis(ax, len(table), summary["critical_difference"] if test == "nemenyi" else None)
    _draw_candidates(ax, data, table, labels, first_row)
    for index, (first, last) in enumerate(groups):
        y = [0.6 + _BAR_SPACING * index] * 2
        properties = {"color": style.TEXT_COLOR, "solid_capstyle": "round", "gid": "group"}
        ax.plot(ranks[[first, last]], y, linewidth=3, **properties)  # type: ignore[arg-type]
    method = "Nemenyi" if test == "nemenyi" else "Wilcoxon–Holm"
    omnibus = "Friedman" if len(table) > 2 else "sign test"
    style.label_axes(ax, f"{method} at α = {alpha:g}; {omnibus} p = {summary['p_value']:.2g}")
    return ax


def _find_differences(data: ReportData, table: pd.DataFrame, test: str, alpha: float) -> np.ndarray:
    """Return the symmetric matrix of significant differences between the rows of `table`."""
    ranks = table["mean_rank"].to_numpy()
    differs = np.zeros((len(table), len(table)), bool)
    if table.attrs["p_value"] > alpha:
        return differs
    if test == "nemenyi":
        return np.abs(ranks - ranks[:, None]) > table.attrs["critical_difference"]
    pairs = data.accessor.compare_pairs(table.attrs["variable"], alpha=alpha).query("significant")
    differs[table.index.get_indexer(pairs["first"]), table.index.get_indexer(pairs["second"])] = (
        True
    )
    return differs | differs.T


def _find_groups(differs: np.ndarray) -> list[tuple[int, int]]:
    """Return the first and last index of each maximal range that contains no difference."""
    groups: list[tuple[int, int]] = []
    last = 0
    for first in range(len(differs)):
        previous_last, last = last, max(last, first)
        while last + 1 < len(differs) and not differs[last + 1, first : last + 1].any():
            last += 1
        if last > max(first, previous_last):
            groups.append((first, last))
    return groups


def _draw_rank_axis(ax: Axes, candidate_count: int, critical_difference: float | None) -> None:
    line: style.ArtistProperties = {"color": style.TEXT_COLOR, "linewidth": 0.9}
    text: style.ArtistProperties = {"fontsize": style.SMALL_FONT_SIZE, "color": style.TEXT_COLOR}
    ax.hlines(0, 1, candidate_count, **line)
    ax.vlines(range(1, candidate_count + 1), -0.2, 0, **line)
    for rank in MaxNLocator(10, integer=True).tick_values(1, candidate_count):
        if 1 <= rank <= candidate_count:
            ax.text(rank, -0.3, f"{rank:.0f}", ha="center", va="bottom", **text)
    if critical_difference is not None:
        ax.plot([1, 1 + critical_difference], [-1.7] * 2, marker="|", gid="difference", **line)
        ax.text(1, -1.7, f"CD = {critical_difference:.2f}  ", ha="right", va="center", **text)


def _draw_candidates(
    ax: Axes, data: ReportData, table: pd.DataFrame, labels: list[str], first_row: float
) -> None:
    """Label the better half on the left and the rest on the right, so that no lines cross."""
    count, overhang = len(table), 0.03 * (len(table) - 1)
    text: style.ArtistProperties = {"fontsize": style.SMALL_FONT_SIZE, "color": style.TEXT_COLOR}
    for index, (row, label) in enumerate(zip(table.itertuples(), labels, strict=True)):
        is_left = 2 * index < count
        y = first_row + (index if is_left else count - 1 - index)
        x = 1 - overhang if is_left else count + overhang
        properties: style.ArtistProperties = {"markevery": [0], "markersize": 4}
        properties = data.get_method_style(row.algorithm) | properties
        ax.plot([row.mean_rank, row.mean_rank, x], [0, y, y], linewidth=1.1, **properties)
        x += overhang / 2 * (-1 if is_left else 1)
        ax.text(x, y, label, ha="right" if is_left else "left", va="center", **text)
