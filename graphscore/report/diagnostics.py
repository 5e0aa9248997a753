"""Figures that explain the divergence of one graph's recommended embedding."""

import numpy as np
from matplotlib.axes import Axes

from graphscore.report import style
from graphscore.report.data import Results, as_report_data

_MAX_COMMUNITIES = 10
_MAX_LINEAR_ALPHA = 150


def alpha_curve(results: Results, *, ax: Axes | None = None) -> Axes:
    """Plot the recommended embedding's divergence at each evaluated α, and mark the minimum.

    Parameters
    ----------
    results : xarray.Dataset
        Results that cover one graph and have a store.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created, without pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    NotApplicableError
        If the divergence of the recommended embedding was not computed.
    StoreError
        If the results have no store, or the diagnostics cannot be loaded from it.

    Examples
    --------
    >>> import tempfile
    >>> import graphscore as gs
    >>> directory = tempfile.TemporaryDirectory()
    >>> results = gs.select(gs.datasets.load("karate"), ["hope"], [4], 1, store=directory.name)
    >>> gs.figures.alpha_curve(results).get_title("left")
    'Divergence by α'
    >>> directory.cleanup()
    """
    diagnostics = as_report_data(results).load_diagnostics()
    curve = diagnostics.curve.sort_index()
    ax = style.prepare_axes(ax, "Divergence by α", 3.5)
    properties = style.get_categorical_style(0)
    [line] = ax.plot(curve.index, curve, linewidth=1.5, markersize=3.5, **properties)
    properties = {"markersize": 10, "markerfacecolor": "none", "markeredgewidth": 1.5}
    [minimum] = ax.plot(
        diagnostics.alpha, diagnostics.divergence, "o", color=style.ORANGE, **properties
    )
    baseline = ax.axhline(diagnostics.baseline, color=style.TEXT_COLOR, ls=":", linewidth=1.2)
    if curve.index.max() > _MAX_LINEAR_ALPHA:
        ax.set_xscale("symlog", linthresh=1)
        ax.set_xlim(left=-0.3)
        ax.xaxis.set_major_formatter("{x:g}")
    style.apply_log_scale(ax.yaxis, curve)
    style.label_axes(ax, "α", "divergence")
    minimum_label = f"least, α = {style.format_number(diagnostics.alpha)}"
    style.add_legend(ax, [(line, "tried"), (minimum, minimum_label), (baseline, "baseline")])
    return ax


def blocks(results: Results, *, ax: Axes | None = None) -> Axes:
    """Plot observed against expected edge weight for the recommended embedding.

    Each point is a community or a pair of communities; the 4,000 largest of each kind are shown.

    Parameters
    ----------
    results : xarray.Dataset
        Results that cover one graph and have a store.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created, without pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    NotApplicableError
        If the divergence of the recommended embedding was not computed.
    StoreError
        If the results have no store, or the diagnostics cannot be loaded from it.

    Examples
    --------
    >>> import tempfile
    >>> import graphscore as gs
    >>> directory = tempfile.TemporaryDirectory()
    >>> results = gs.select(gs.datasets.load("karate"), ["hope"], [4], 1, store=directory.name)
    >>> gs.figures.blocks(results).get_ylabel()
    'observed edge weight'
    >>> directory.cleanup()
    """
    table = as_report_data(results).load_diagnostics().blocks
    ax = style.prepare_axes(ax, "Observed against expected edges", 3.5, grid="both")
    # A log axis cannot show 0, so weights are clipped to below the smallest observed weight.
    lower_bound = table["observed"][table["observed"] > 0].min() / 3
    weights = table[["expected", "observed"]].clip(lower=lower_bound)
    entries = []
    for name, mask, index in (
        ("between two", ~table["inside"], 1),
        ("inside one", table["inside"], 0),
    ):
        x, y = weights[mask].to_numpy().T
        properties = style.get_categorical_style(index)
        properties |= {"markersize": 4, "markeredgewidth": 0, "alpha": 0.75}
        properties["rasterized"] = len(x) > 300
        entries.append((ax.plot(x, y, linestyle="", **properties)[0], name))
    limits = [lower_bound, weights.to_numpy().max()]
    [diagonal] = ax.plot(limits, limits, color=style.TEXT_COLOR, linestyle=":", linewidth=1.2)
    for axis in ax.xaxis, ax.yaxis:
        style.apply_log_scale(axis, limits, min_ratio=1)
    style.label_axes(ax, "expected by the model", "observed edge weight")
    style.add_legend(ax, [*entries[::-1], (diagonal, "equal")])
    return ax


def communities(results: Results, *, ax: Axes | None = None) -> Axes:
    """Plot the ten communities that contribute most to the recommended embedding's divergence.

    Each bar is labeled with the observed and the expected edge weight inside the community.

    Parameters
    ----------
    results : xarray.Dataset
        Results that cover one graph and have a store.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created, without pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    NotApplicableError
        If the divergence of the recommended embedding was not computed.
    StoreError
        If the results have no store, or the diagnostics cannot be loaded from it.

    Examples
    --------
    >>> import tempfile
    >>> import graphscore as gs
    >>> directory = tempfile.TemporaryDirectory()
    >>> results = gs.select(gs.datasets.load("karate"), ["hope"], [4], 1, store=directory.name)
    >>> gs.figures.communities(results).get_xlabel()
    'share of the divergence, %'
    >>> directory.cleanup()
    """
    table = as_report_data(results).load_diagnostics().communities.head(_MAX_COMMUNITIES)
    ax = style.prepare_axes(ax, "Communities that add most", 3.5, grid="x")
    bars = ax.barh(np.arange(len(table)), 100 * table["share"], 0.7, color=style.BLUE)
    labels = [
        f"{row.observed_inside:,.0f} / {row.expected_inside:,.0f}"
        if row.observed_inside >= 1
        else f"{row.observed_inside:.2g} / {row.expected_inside:.2g}"
        for row in table.itertuples()
    ]
    ax.bar_label(bars, labels, padding=3, fontsize=style.SMALL_FONT_SIZE, color=style.TEXT_COLOR)
    names = [f"no. {name}, size {size:,}" for name, size in table["nodes"].items()]
    ax.set_yticks(np.arange(len(table)), names)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.margins(x=0.35)
    style.label_axes(ax, "share of the divergence, %")
    return ax
