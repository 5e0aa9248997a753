"""`write_report`: render results as one self-contained HTML file without scripts."""

import base64
import io
import re
import warnings
from collections import Counter
from contextlib import ExitStack, suppress
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Literal, cast

import jinja2
import matplotlib.style
import xarray as xr
from matplotlib.figure import Figure

from graphscore.errors import GraphscoreError, InputError, ParameterError, StoreError
from graphscore.io.files import FilePath, as_path
from graphscore.io.output_guard import allow_overwrite, declare_output
from graphscore.io.outputs import check_output, open_output, write_atomically
from graphscore.kernels.forks import ForkedCall, count_available_forks
from graphscore.logging_utils import format_count
from graphscore.parameters import validate_parameter
from graphscore.report import style
from graphscore.report.data import ReportData
from graphscore.report.elements import Plot, PlotGrid, create_omission_note, list_plots
from graphscore.report.projections import Projection, resolve_projection
from graphscore.report.sections import build_sections
from graphscore.store.store import Store

_REPORT_FILE_NAME = "report.html"
_MIN_PLOTS_PER_PROCESS = 2
FigureFormat = Literal["png", "pdf", "svg"]
# SVG text is not converted to paths, so the browser's fonts render any writing system.
# The fixed salt makes element ids, and thus the page, reproducible.
_RC_PARAMS = {"svg.fonttype": "none", "svg.hashsalt": "graphscore"}


def write_report(
    results: xr.Dataset,
    path: FilePath | None = None,
    *,
    variable: str | None = None,
    projection: Projection = "auto",
    figures: FilePath | None = None,
    figure_format: FigureFormat = "png",
    overwrite: bool = False,
) -> str:
    """Write the results as one HTML page that has no scripts and loads nothing from the network.

    Parameters
    ----------
    results : xarray.Dataset
        The output of `select`, `run_study` or `open_results`, or a subset taken with `.sel`.
    path : str or path-like, optional
        The output file. Defaults to `report.html` in the results' store.
    variable : str, optional
        The variable of the heat maps and sweeps, which also selects the best and worst embedding:
        "score" (the ranking criterion) or any numeric variable. Defaults to the criterion.
    projection : {"auto", "pca", "umap"}, default "auto"
        The projection of embeddings to two dimensions. "auto" is UMAP if it is installed, else PCA.
    figures : str or path-like, optional
        A directory in which each figure is also saved.
    figure_format : {"png", "pdf", "svg"}, default "png"
        The format of the files in `figures`.
    overwrite : bool, default False
        Whether to replace files that graphscore did not write as a report or a figure.

    Returns
    -------
    str
        The path or URL of the page.

    Raises
    ------
    StoreError
        If `path` is None and the results have no store.
    ParameterError
        If an option is invalid, or `figure_format` is set without `figures`.
    InputError
        If `path` is a directory, or `figures` is a file.

    Examples
    --------
    >>> import tempfile
    >>> import graphscore as gs
    >>> directory = tempfile.TemporaryDirectory()
    >>> results = gs.select(gs.datasets.load("karate"), ["hope"], [4], 1, store=directory.name)
    >>> gs.write_report(results, projection="pca").endswith("report.html")
    True
    >>> directory.cleanup()
    """
    data = ReportData(results)
    variable, projection = data.resolve_variable(variable), resolve_projection(projection)
    validate_parameter("figure_format", figure_format, FigureFormat)
    if figures is None and figure_format != "png":
        raise ParameterError(
            f"figure_format={figure_format!r} requires an output directory; set figures (--figures)"
        )
    store = Store(results.attrs["store"]) if "store" in results.attrs else None
    if store is None and path is None:
        raise StoreError("the results have no store to write the report to; pass path=...")
    for output in (as_path(value) for value in (path, figures) if value is not None):
        check_output(output)
        if store is not None:
            store.validate_output_path(output)
    if path is not None and as_path(path).is_dir():
        raise InputError(f"cannot write {path}: it is a directory")
    figure_directory = None if figures is None else as_path(figures)
    if figure_directory is not None:
        if figure_directory.exists() and not figure_directory.is_dir():
            raise InputError(f"cannot save figures in {figure_directory}: it is not a directory")
        figure_directory.mkdir(exist_ok=True)

    renderer = _FigureRenderer(figure_directory, figure_format)
    with allow_overwrite(overwrite):
        content = _render_page(data, variable, projection, renderer).encode(errors="replace")
    if store is not None and (path is None or _is_default_page(store, as_path(path))):
        store.write_file(_REPORT_FILE_NAME, content)
        return str(path or store.get_url(_REPORT_FILE_NAME))
    assert path is not None
    recognize = partial(_has_signature, as_path(path), " · graphscore</title>")
    with declare_output(as_path(path), "report", overwrite, recognize), open_output(path) as file:
        file.write(content)
    return str(path)


def warm_up_report() -> None:
    """Load the template, the fonts and the modules that the first report would load."""
    import zarr  # noqa: F401 (reads the embeddings)

    _load_template()
    with matplotlib.style.context(["default", _RC_PARAMS]):
        ax = style.prepare_axes(None, "title")
        style.add_legend(ax, [(ax.scatter([1], [1]), "points"), (ax.plot([1, 2])[0], "line")])
        style.label_axes(ax, "x", "y")
        _to_data_url(cast(Figure, ax.figure))


def _has_signature(path: Path, signature: str) -> bool:
    return signature.encode() in path.read_bytes()


def _is_default_page(store: Store, path: Path) -> bool:
    return path.resolve() == Path(store.get_url(_REPORT_FILE_NAME)).resolve()


class _FigureRenderer:
    """Renders figures on demand from the template, so that only one is in memory at a time."""

    def __init__(self, output_directory: Path | None, figure_format: FigureFormat) -> None:
        self._output_directory, self._format = output_directory, figure_format
        self._stem_counts: Counter[str] = Counter()
        self._urls_by_plot_id: dict[int, str] = {}

    def prerender_plots(self, plots: list[Plot]) -> None:
        """Divide `plots` between this process and forks, if there are any."""
        fork_count = min(count_available_forks(), len(plots) // _MIN_PLOTS_PER_PROCESS - 1)
        if fork_count < 1 or self._output_directory is not None:
            return
        own_plots, *others = (plots[start :: fork_count + 1] for start in range(fork_count + 1))
        with ExitStack() as stack:
            calls = [
                stack.enter_context(ForkedCall(partial(_render_plots, item))) for item in others
            ]
            for call in calls:
                call.start()
            self._urls_by_plot_id = _render_plots(own_plots)
            for call in calls:
                self._urls_by_plot_id |= call.get_result()

    def render_grid(self, grid: PlotGrid) -> tuple[list[tuple[Plot, str]], list[str]]:
        """Return each plot with its data URL, and the distinct notes for plots that failed."""
        images, omissions = [], []
        for plot in grid.plots:
            if url := self._urls_by_plot_id.get(id(plot)):
                images.append((plot, url))
                continue
            try:
                figure = plot.draw().figure
            except GraphscoreError as error:
                omissions.append(create_omission_note(error).text)
                continue
            assert isinstance(figure, Figure)
            images.append((plot, _to_data_url(figure)))
            if self._output_directory is not None:
                path = self._output_directory / self._create_file_name(plot.name)
                recognize = partial(_has_signature, path, "matplotlib.org")
                with (
                    declare_output(path, "figure", recognize=recognize),
                    write_atomically(path) as temporary_path,
                ):
                    figure.savefig(temporary_path, dpi=200)
        return images, list(dict.fromkeys(omissions))

    def _create_file_name(self, plot_name: str) -> str:
        stem = re.sub(r"[^a-z0-9]+", "-", plot_name.lower()).strip("-")[:80]
        self._stem_counts[stem] += 1
        count = self._stem_counts[stem]
        return f"{stem}{f'_{count}' * (count > 1)}.{self._format}"


def _render_page(
    data: ReportData, variable: str, projection: Projection, renderer: _FigureRenderer
) -> str:
    with matplotlib.style.context(["default", _RC_PARAMS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        sections = build_sections(data, variable, projection)
        if projection == "pca":  # each fork would compile UMAP's kernels
            renderer.prerender_plots(
                [plot for item in sections for plot in list_plots(item.elements)]
            )
        return _load_template().render(
            title=_format_title(data),
            counts=_format_counts(data),
            sections=sections,
            render_grid=renderer.render_grid,
        )


def _render_plots(plots: list[Plot]) -> dict[int, str]:
    """Return the data URL of each plot that can be drawn, by the plot's `id`."""
    urls = {}
    for plot in plots:
        with suppress(GraphscoreError):
            urls[id(plot)] = _to_data_url(cast(Figure, plot.draw().figure))
    return urls


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(
        files("graphscore.report").joinpath("page.html").read_text("utf-8")
    )


def _to_data_url(figure: Figure) -> str:
    style.pin_title(figure.axes[0])
    # Running the layout engine here avoids an extra draw in savefig.
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _format_title(data: ReportData) -> str:
    if data.n_graphs == 1:
        return data.graph_name
    if data.swept_graph_axes:
        return f"ABCD graphs along {', '.join(data.swept_graph_axes)}"
    return format_count(data.n_graphs, "graph" if "graph" in data.graph_axes else "ABCD graph")


def _format_counts(data: ReportData) -> list[str]:
    counts = [
        format_count(data.results[axis].size, axis) for axis in ("algorithm", "dimension", "repeat")
    ]
    if data.n_graphs > 1:
        return [format_count(data.n_graphs, "graph"), *counts]
    with suppress(StoreError):
        stored = data.stored_graph
        return [format_count(stored.n_nodes, "node"), format_count(stored.n_edges, "edge"), *counts]
    return counts
