"""The shared style of the figures. It is applied per axes and leaves `rcParams` unchanged."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

# Okabe and Ito's palette, then part of Paul Tol's. Both are colorblind-safe.
COLORS = [
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#222222"),
    *("#882255", "#999933", "#332288", "#F0E442", "#44AA99"),
]
# Each built-in method has the color at its index here, so append new ones.
_METHODS = [
    *("node2vec", "deepwalk", "netmf", "hope", "ensemble", "prone", "spectral", "force2vec"),
    *("line", "verse", "sine", "gemsec", "svd", "sdne", "struc2vec", "rolx", "harp", "fastrp"),
    *("sgc", "gcn", "graphsage", "gat", "gin", "fastgcn", "clustergcn", "graphsaint"),
]
_METHOD_COLORS = [
    *COLORS,
    *("#8C564B", "#7F7F7F", "#AA4499", "#117733", "#EE6677", "#6699CC", "#997700", "#004488"),
    *("#EE3377", "#66A61E", "#7570B3", "#CC3311", "#17BECF", "#663333"),
    *("#B8860B", "#2F4F4F", "#9400D3", "#FF8C69", "#006D77"),
]
BLUE, ORANGE = COLORS[:2]
GRAY, TEXT_COLOR = "#B8BDC4", "#30363D"
SMALL_FONT_SIZE = 8.5
MAX_POINTS, MAX_ROWS, MAX_COLUMNS = 4000, 24, 8
_MARKERS = "osD^vPX"
_LINE_STYLES = ["-", "--", ":", "-."]
# Legible on a phone screen.
_WIDTH_INCHES = 4.4
_MAX_LEGEND_CHARACTERS = 56
ArtistProperties = dict[str, Any]
_TITLE_PROPERTIES: ArtistProperties = {
    "loc": "left",
    "fontsize": 10,
    "fontweight": "bold",
    "color": TEXT_COLOR,
}


class TrueTypeFigure(Figure):
    """A figure that embeds TrueType fonts, since publishers reject matplotlib's default Type 3."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Save the figure, with the arguments of `Figure.savefig`."""
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)


def prepare_axes(
    ax: Axes | None,
    title: str,
    height: float = 3.3,
    grid: Literal["x", "y", "both"] | None = "y",
    width: float = _WIDTH_INCHES,
) -> Axes:
    """Style `ax`, or new axes on a figure of `height` inches if it is None."""
    if ax is None:
        ax = TrueTypeFigure((max(width, _WIDTH_INCHES), height), layout="constrained").add_subplot()
    ax.set_title(escape(title, 48), **_TITLE_PROPERTIES)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GRAY)
    ax.tick_params(labelsize=SMALL_FONT_SIZE, color=GRAY, labelcolor=TEXT_COLOR)
    if grid:
        ax.grid(True, axis=grid, color="#EBEDF0")
        ax.set_axisbelow(True)
    return ax


def pin_title(ax: Axes) -> None:
    """Disable the title's slow automatic placement, unless the y axis has an offset text."""
    ax.get_yticklabels()  # computes the offset
    if not ax.yaxis.get_major_formatter().get_offset():
        ax.set_title(ax.get_title("left"), y=1, **_TITLE_PROPERTIES)


def label_axes(ax: Axes, x_label: str = "", y_label: str = "") -> None:
    """Set both axis labels."""
    ax.set_xlabel(escape(x_label, 64), fontsize=9, color=TEXT_COLOR)
    ax.set_ylabel(escape(y_label, 44), fontsize=9, color=TEXT_COLOR)


def add_legend(
    ax: Axes, entries: Sequence[tuple[Artist, str]], offset_inches: float = 0.42
) -> None:
    """Add a legend below the axes, where it covers no data."""
    names = [escape(name, 48) for _, name in entries]
    has_dashes = any(isinstance(artist, Line2D) and artist.is_dashed() for artist, _ in entries)
    column_count = next((n for n in range(len(names), 1, -1) if _can_fit_legend(names, n)), 1)
    if isinstance(ax.figure, TrueTypeFigure):  # a long legend would otherwise shrink the axes
        extra_rows = max(math.ceil(len(names) / column_count) - 3, 0)
        ax.figure.set_figheight(ax.figure.get_figheight() + 0.18 * extra_rows)
    offset = ScaledTranslation(0, -offset_inches, ax.figure.dpi_scale_trans)
    ax.legend(
        [artist for artist, _ in entries],
        names,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + offset,
        ncols=math.ceil(len(names) / math.ceil(len(names) / column_count)),
        frameon=False,
        fontsize=SMALL_FONT_SIZE,
        labelcolor=TEXT_COLOR,
        columnspacing=1.0,
        handlelength=2.4 if has_dashes else 1.4,
        handletextpad=0.4,
    )


def _can_fit_legend(names: list[str], column_count: int) -> bool:
    columns = np.array_split([len(name) for name in names], column_count)
    return sum(lengths.max() + 5 for lengths in columns) <= _MAX_LEGEND_CHARACTERS


def escape(value: object, max_length: int = 32) -> str:
    """Truncate `value`, replace unprintable characters, and escape mathtext's `$`."""
    text = "".join(character if character.isprintable() else "\ufffd" for character in str(value))
    if len(text) > max_length:
        text = f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"
    return text.replace("$", r"\$")


def format_axis_value(value: object) -> str:
    """Format a coordinate value, with 10 significant digits to hide a float's rounding error."""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def format_number(value: float, digits: int = 3) -> str:
    """Format with `digits` significant digits, using scientific notation below 1e-4."""
    if not math.isfinite(value):
        return "–"
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    if magnitude < -4:
        return f"{value:.1e}".replace("e-0", "e-")
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def get_categorical_style(index: int) -> ArtistProperties:
    """Return a color and a marker, so that series never differ by color alone."""
    return {"color": COLORS[index % len(COLORS)], "marker": _MARKERS[index % len(_MARKERS)]}


def assign_method_styles(labels: Sequence[str]) -> dict[str, ArtistProperties]:
    """Return a color and a marker for each of a study's algorithm labels.

    Labels with the same first word are variants of one method, and share its color. A built-in
    method's color is fixed, and other methods get the unused ones in order.
    """
    methods = [re.split(r"[\s+]", label, maxsplit=1)[0] for label in labels]
    indices = {name: _METHODS.index(name) for name in methods if name in _METHODS}
    unused = [index for index in range(len(_METHOD_COLORS)) if index not in indices.values()]
    other_methods = [name for name in dict.fromkeys(methods) if name not in indices]
    indices |= zip(other_methods, itertools.cycle(unused))
    styles, variant_counts = {}, Counter[str]()
    for label, method in zip(labels, methods, strict=True):
        base = get_categorical_style(indices[method]) | {"color": _METHOD_COLORS[indices[method]]}
        styles[label] = get_variant_style(base, variant_counts[method])
        variant_counts[method] += 1
    return styles


def get_variant_style(base: ArtistProperties, index: int) -> ArtistProperties:
    """Return the color of `base` with its marker advanced by `index`."""
    return base | {"marker": _MARKERS[(_MARKERS.index(base["marker"]) + index) % len(_MARKERS)]}


def get_line_style(index: int) -> str:
    """Return the dash pattern of a method's variant at `index`."""
    return _LINE_STYLES[index % len(_LINE_STYLES)]


def get_sequential_style(index: int, count: int) -> ArtistProperties:
    """Return a color and a marker for one of `count` ordered values."""
    fraction = 0.82 * (1 - index / max(count - 1, 1))
    return get_categorical_style(index) | {"color": matplotlib.colormaps["viridis"](fraction)}


def select_even_indices(count: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced indices from 0 to `count - 1`."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(int)


def apply_log_scale(axis: Axis, values: ArrayLike, min_ratio: float = 15) -> bool:
    """Use a log scale if `values` are positive and max / min > `min_ratio`; return whether so."""
    if not _has_ratio_above(values, min_ratio):
        return False
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    subs = [1.0] if _has_ratio_above(values, 300) else [1.0, 3.0]
    if not _has_ratio_above(values, 40):
        subs = [1.0, 2.0, 5.0] if _has_ratio_above(values, 10) else [1.0, 1.5, 2.0, 3.0, 5.0, 7.0]
    axis.set_major_locator(LogLocator(subs=subs, numticks=12))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("e-0", "e-")))
    return True


def _has_ratio_above(values: ArrayLike, ratio: float) -> bool:
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() > 0 and values.max() > ratio * values.min())
