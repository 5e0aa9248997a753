"""Scatter plots of an embedding, projected to two dimensions."""

import importlib.util
import warnings
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.transforms import ScaledTranslation

from graphscore.errors import NotApplicableError, import_extra
from graphscore.graphs.graph import Graph
from graphscore.parameters import validate_parameter
from graphscore.report import style
from graphscore.report.data import SCORE, ReportData, Results, as_report_data
from graphscore.report.stored_graph import StoredGraph

Projection = Literal["auto", "pca", "umap"]
CandidateSelector = Literal["best", "recommended", "worst"]
ColorSource = Literal["auto", "labels", "communities"]
# Above this node count, markers are too small for their shapes to be distinguished.
MAX_NODES_FOR_OUTLIERS = 500
_MIN_UMAP_NODES = 5


def embedding_view(
    results: Results,
    which: CandidateSelector = "best",
    variable: str | None = None,
    *,
    projection: Projection = "auto",
    colour: ColorSource = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Plot a two-dimensional projection of one embedding, with at most 4,000 nodes.

    On a graph of up to 500 nodes, a triangle marks a node with more edge weight to one other group
    than to its own.

    Parameters
    ----------
    results : xarray.Dataset
        Results that cover one graph and have a store.
    which : {"best", "recommended", "worst"}, default "best"
        The candidate whose best repeat is plotted.
    variable : str, optional
        The variable that defines "best" and "worst". Defaults to the ranking criterion.
    projection : {"auto", "pca", "umap"}, default "auto"
        "auto" is UMAP if it is installed, else PCA.
    colour : {"auto", "labels", "communities"}, default "auto"
        The groups to color by. "auto" is the labels if the graph has any, else the communities.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created, without pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    StoreError
        If the results have no store, or the embedding is missing or damaged.
    NotApplicableError
        If `colour` is "labels" and the graph has none.

    Examples
    --------
    >>> import tempfile
    >>> import graphscore as gs
    >>> directory = tempfile.TemporaryDirectory()
    >>> results = gs.select(gs.datasets.load("karate"), ["hope"], [4], 1, store=directory.name)
    >>> gs.figures.embedding_view(results, projection="pca").get_title("left")
    'Best: hope · 4'
    >>> directory.cleanup()
    """
    data = as_report_data(results)
    variable, projection = data.resolve_variable(variable), resolve_projection(projection)
    stored = data.stored_graph
    cell = _select_cell(data, validate_parameter("which", which, CandidateSelector), variable)
    groups = _get_groups(stored, validate_parameter("colour", colour, ColorSource))
    vectors = stored.load_sample_vectors(cell["embedding"]).astype(float)
    if vectors.shape[1] <= 2 or len(vectors) < _MIN_UMAP_NODES:
        projection = "pca"
    points = _project_umap(vectors) if projection == "umap" else project_pca(vectors)

    title = f"{which.capitalize()}: {cell['variant']} · {cell['dimension']}"
    ax = style.prepare_axes(ax, title, 4.3, grid=None)
    names = groups.value_counts().index[: len(style.COLORS)]
    names = sorted(names, key=lambda name: (len(name), name) if name.isdigit() else (np.inf, name))
    codes = pd.Index(names).get_indexer(groups)
    is_small = stored.n_nodes <= MAX_NODES_FOR_OUTLIERS
    is_outlier = _find_outliers(stored.graph, groups) if is_small else np.zeros(len(codes), bool)
    _draw_points(ax, points, codes, is_outlier, rasterized=not is_small)
    _label_groups(ax, points, codes, names, bool(is_outlier.any()))
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color=style.GRAY)
    ax.margins(0.07)
    visible_count = _clip_limits(ax, points)
    coverage = f"{visible_count:,} of {stored.n_nodes:,} nodes; " * (visible_count < stored.n_nodes)
    value = f"{data.get_title(variable)} {style.format_number(cell[variable])}"
    style.label_axes(ax, f"{projection.upper()}; {coverage}{value}")
    return ax


def resolve_projection(projection: str) -> Literal["pca", "umap"]:
    """Validate `projection`, and resolve "auto" by whether UMAP is installed."""
    if validate_parameter("projection", projection, Projection) == "auto":
        return "umap" if importlib.util.find_spec("umap") else "pca"
    if projection == "umap":
        import_extra("umap", "umap")
        return "umap"
    return "pca"


def project_pca(vectors: np.ndarray) -> np.ndarray:
    """Return two principal components, by subspace iteration: linear time in the dimension."""
    centered = vectors - vectors.mean(axis=0)
    centered = np.pad(centered / (np.abs(centered).max() or 1), [(0, 0), (0, 1)])
    basis = np.random.default_rng(0).normal(size=(centered.shape[1], min(centered.shape[1], 24)))
    for _ in range(8):
        basis = np.linalg.qr(centered.T @ (centered @ basis))[0]
    reduced = centered @ basis
    return reduced @ np.linalg.eigh(reduced.T @ reduced)[1][:, [-1, -2]]


def _project_umap(vectors: np.ndarray) -> np.ndarray:
    umap = import_extra("umap", "umap")
    with warnings.catch_warnings():
        # UMAP warns about internal fallbacks, which the user cannot control.
        warnings.simplefilter("ignore")
        neighbor_count = min(30, len(vectors) - 1)
        model = umap.UMAP(n_neighbors=neighbor_count, min_dist=0.5, random_state=0, n_jobs=1)
        return model.fit_transform(vectors)


def _select_cell(data: ReportData, which: CandidateSelector, variable: str) -> pd.Series:
    """Return the best repeat of the candidate `which`."""
    if which == "recommended":
        # This cell has a value of the criterion, but `variable` may be NaN in it.
        cells = data.select_cells(SCORE)
        return cells[cells["embedding"] == data.recommendation["embedding"]].iloc[0]
    table = data.scored_candidates if variable == SCORE else data.compute_mean_ranks(variable)
    candidate = table.iloc[0 if which == "best" else -1]
    cells, keys = data.select_cells(variable), ["variant", "dimension"]
    repeats = cells[(cells[keys] == candidate[keys]).all(axis=1)]
    return repeats.loc[(data.get_loss_sign(variable) * repeats[variable]).idxmin()]


def _get_groups(stored: StoredGraph, color_source: ColorSource) -> pd.Series:
    if color_source == "labels" and not stored.has_labels:
        raise NotApplicableError("colour='labels' requires node labels, and the graph has none")
    if color_source != "communities" and stored.has_labels:
        return stored.sample_labels
    return stored.communities.iloc[stored.sample_indices].astype("str")


def _find_outliers(graph: Graph, groups: pd.Series) -> np.ndarray:
    membership = pd.get_dummies(groups).to_numpy(float)
    weights = graph.undirected().adjacency @ membership
    internal_weights = (weights * membership).sum(axis=1)
    return groups.notna().to_numpy() & (weights.max(axis=1, initial=0) > internal_weights)


def _draw_points(
    ax: Axes, points: np.ndarray, codes: np.ndarray, is_outlier: np.ndarray, rasterized: bool
) -> None:
    colors = np.array([*style.COLORS, style.GRAY])[codes]
    size = float(np.clip(12_000 / len(points), 5, 42))
    # Draw gray points first, then the others in random order, so that no color always occludes.
    order = np.lexsort([np.random.default_rng(0).random(len(codes)), codes >= 0])
    properties: style.ArtistProperties = {"linewidths": 0, "alpha": 0.85, "rasterized": rasterized}
    for marker, area, mask in ("o", size, ~is_outlier), ("^", 1.5 * size, is_outlier):
        rows = order[mask[order]]
        x, y = points[rows].T
        ax.scatter(x, y, area, colors[rows], marker=marker, **properties)


def _clip_limits(ax: Axes, points: np.ndarray) -> int:
    """Exclude extreme points from the axis limits, and return the number of remaining points."""
    lower, upper = np.quantile(points, [0.01, 0.99], axis=0)
    in_range = (np.abs(points - (lower + upper) / 2) <= 1.5 * (upper - lower) + 1e-9).all(axis=1)
    if not in_range.all():
        ax.ignore_existing_data_limits = True
        ax.update_datalim(points[in_range])
        ax.autoscale_view()
    return int(in_range.sum())


def _label_groups(
    ax: Axes, points: np.ndarray, codes: np.ndarray, names: list[str], has_outliers: bool
) -> None:
    def create_handle(color: str, marker: str = "o") -> Line2D:
        return Line2D([], [], color=color, marker=marker, linestyle="", markersize=6)

    entries = [(create_handle(style.COLORS[code]), name) for code, name in enumerate(names)]
    if (codes < 0).any():
        entries.append((create_handle(style.GRAY), "other"))
    if has_outliers:
        entries.append((create_handle("#6B7280", "^"), "outlier"))
    style.add_legend(ax, entries, offset_inches=0.22)
    # Twelve colors are hard to distinguish, so short names are also drawn above their groups.
    if all(len(name) <= 3 for name in names):
        properties: style.ArtistProperties = {
            "transform": ax.transData + ScaledTranslation(0, 0.09, ax.figure.dpi_scale_trans),
            "path_effects": [withStroke(linewidth=2.5, foreground="white")],
            "fontsize": style.SMALL_FONT_SIZE,
        }
        for code, name in enumerate(names):
            x, y = np.median(points[codes == code], axis=0)
            ax.text(
                x, y, style.escape(name), ha="center", weight="bold", clip_on=True, **properties
            )
