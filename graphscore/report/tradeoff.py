"""The figure of quality against time."""

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from graphscore.report import style
from graphscore.report.data import SCORE, Results, as_report_data

_MIN_SECONDS = 1e-3


def quality_against_time(results: Results, *, ax: Axes | None = None) -> Axes:
    """Plot each candidate's score against its embedding time, with the Pareto front.

    Parameters
    ----------
    results : xarray.Dataset
        The results of one graph.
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
    >>> gs.figures.quality_against_time(results).get_xscale()
    'log'
    """
    data = as_report_data(results)
    table = data.scored_candidates
    table = table.assign(seconds=table["seconds"].clip(lower=_MIN_SECONDS)).sort_values("seconds")
    ax = style.prepare_axes(ax, "Quality against time", 3.5, grid="both")
    losses = data.get_loss_sign(SCORE) * table[SCORE]
    front = table[losses <= losses.cummin()]
    ax.step(front["seconds"], front[SCORE], where="post", color=style.GRAY, linewidth=1.2)
    entries = []
    for algorithm, rows in table.sort_index().groupby("algorithm", sort=False):
        properties = data.get_method_style(algorithm)
        [points] = ax.plot(rows["seconds"], rows[SCORE], linestyle="", markersize=5.5, **properties)
        entries.append((points, algorithm))
    recommended = table[table["recommended"]]
    ring: style.ArtistProperties = {"markersize": 12, "markerfacecolor": "none"}
    [marker] = ax.plot(recommended["seconds"], recommended[SCORE], "o", color=style.BLUE, **ring)
    ax.set_xscale("log")
    if table["seconds"].max() < 100 * table["seconds"].min():
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    style.label_axes(ax, "seconds to embed", data.get_title(SCORE))
    style.add_legend(ax, [(marker, "recommended"), *entries])
    return ax
