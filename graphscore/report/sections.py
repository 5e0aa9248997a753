"""The sections of the page, and the figures and tables in each."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

import pandas as pd
from matplotlib.axes import Axes

from graphscore.errors import GraphscoreError
from graphscore.logging_utils import format_count
from graphscore.report import figures
from graphscore.report.data import ReportData
from graphscore.report.elements import (
    Details,
    Element,
    Plot,
    PlotGrid,
    Section,
    Table,
    Text,
    create_omission_note,
)
from graphscore.report.projections import MAX_NODES_FOR_OUTLIERS, Projection
from graphscore.report.ranking_sections import (
    describe_variable,
    generate_ranking,
    generate_recommendation,
)
from graphscore.report.style import MAX_COLUMNS, MAX_ROWS, format_number, select_even_indices
from graphscore.results.recommendation import describe_candidate
from graphscore.results.tidy import has_values

_MAX_PANELS, _MAX_AXES, _MAX_MESSAGES = 8, 3, 20
# Applies only to stores of format 1, whose diagnostics must be computed.
_MAX_DIAGNOSTICS_SECONDS = 1.5
# The first metric that matches each pattern is plotted. The correlation table lists all metrics.
_PLOTTED_METRIC_PATTERNS = [
    "logistic_(accuracy|micro)",
    "knn_(accuracy|micro)",
    "xgboost_(accuracy|micro)",
    "kmeans_(ami|modularity)",
    "link_distance_auc",
    "link_hadamard_auc",
    "recall_",
    "reconstruction",
    "neighbour_overlap",
]


def build_sections(data: ReportData, variable: str, projection: Projection) -> list[Section]:
    """Return the non-empty sections. A `GraphscoreError` ends its section with a note."""
    generators: dict[str, Iterator[Element]]
    if data.completed_cells.empty:
        generators = {"Recommendation": iter([Text("headline", "No cell has a score yet")])}
    else:
        example = _select_example_graph(data)
        generators = {
            "Recommendation": generate_recommendation(data, variable),
            "Ranking": chain(
                generate_ranking(data, variable), _generate_critical_difference(data, variable)
            ),
            "Heat maps": _generate_heat_maps(data, variable),
            "Sweeps": _generate_sweeps(data, variable),
            "Variance and time": _generate_variance_and_timing(data, variable),
            "Tasks": _generate_task_correlations(data, variable),
            "Diagnostics": _generate_diagnostics(data, example),
            "Best and worst": _generate_projections(data, example, variable, projection),
        }
    generators["Cells without a score"] = _generate_incomplete_cells(data)
    generators["Provenance"] = _generate_provenance(data)
    sections = [Section(title, _collect_elements(items)) for title, items in generators.items()]
    statuses = data.cells["status"].value_counts().drop("ok", errors="ignore")
    if len(statuses):
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
        total = format_count(len(data.cells), "cell")
        sections[0].elements.append(Text("note", f"Some of the {total} have no score: {counts}."))
    return [section for section in sections if section.elements]


def _collect_elements(generator: Iterator[Element]) -> list[Element]:
    elements: list[Element] = []
    try:
        for element in generator:
            elements.append(element)
    except GraphscoreError as error:
        elements.append(create_omission_note(error))
    return elements


def _select_example_graph(data: ReportData) -> ReportData:
    """Return the first of the graphs with the largest number of completed cells."""
    key = data.completed_cells["graph_key"].value_counts(sort=False).idxmax()
    return data.select_graph(data.get_axis_values("graph_key").index(key))


def _generate_critical_difference(data: ReportData, variable: str) -> Iterator[Element]:
    candidate_count = len(data.completed_cells[["variant", "dimension"]].drop_duplicates())
    if data.n_graphs > 1 and 1 < candidate_count <= MAX_ROWS and data.get_loss_sign(variable):
        draw = partial(figures.plot_critical_difference, data, variable)
        caption = "Rank 1 is best. A bar joins candidates that do not differ significantly."
        yield PlotGrid([Plot("critical difference", draw, caption)])


def _duplicates_ranking(data: ReportData, variable: str) -> bool:
    """Return whether a figure by dimension would add nothing, as after an adaptive search."""
    dimension_counts = data.completed_cells.groupby("variant")["dimension"].nunique()
    is_default_variable = variable == data.resolve_variable(None)
    is_sparse = len(dimension_counts) > 2 and (dimension_counts > 1).sum() <= 1
    return data.n_graphs == 1 and is_default_variable and is_sparse


def _generate_heat_maps(data: ReportData, variable: str) -> Iterator[Element]:
    if _duplicates_ranking(data, variable):
        return
    averaged_axes = "repeats" if data.n_graphs == 1 else "graphs and repeats"
    direction = "better" if data.get_loss_sign(variable) else "larger"
    if variable != data.resolve_variable(None):
        yield Text("paragraph", f"These and the sweeps show {describe_variable(data, variable)}.")
    draw = partial(figures.heat_map, data, variable)
    mean_caption = f"Over {averaged_axes}. Darker is {direction}."
    std_caption = "Standard deviation from seed to seed on one graph. Darker is more stable."
    yield PlotGrid(
        [
            Plot("heat map of the mean", partial(draw, "mean"), mean_caption),
            Plot("heat map of the deviation", partial(draw, "std"), std_caption),
        ]
    )


def _generate_sweeps(data: ReportData, variable: str) -> Iterator[Element]:
    cells, graph_axes = data.select_cells(variable), data.swept_graph_axes
    algorithms, dimensions = list(cells["algorithm"].unique()), sorted(cells["dimension"].unique())
    parameter_axes = [axis for axis in data.parameter_axes if cells[axis].nunique() > 1]
    along_dimension = len(dimensions) > 1 and not (
        graph_axes or _duplicates_ranking(data, variable)
    )
    if not (graph_axes or parameter_axes or along_dimension):
        return
    yield Text(
        "paragraph",
        "Lines are means. A band is one standard deviation either side, over the repeats and "
        "every other axis that the figure does not show. Each figure has its own scale.",
    )

    def create_panels(draw: Callable[..., Axes], name: str, axis: str) -> list[Element]:
        values: Sequence[object] = algorithms if axis == "algorithm" else dimensions
        plots = [
            Plot(f"{name}, {axis} {values[i]}", partial(draw, data, variable, **{axis: values[i]}))
            for i in select_even_indices(len(values), _MAX_PANELS)
        ]
        if len(plots) == len(values):
            return [PlotGrid(plots)]
        omitted = format_count(len(values) - len(plots), axis)
        return [PlotGrid(plots), create_omission_note(f"{omitted} more")]

    has_repeats = data.results["repeat"].size > 1
    for axis in graph_axes[:_MAX_AXES]:
        draw_mean = partial(figures.sweep, along=axis)
        draw_deviation = partial(figures.sweep_deviation, along=axis)
        yield Text("heading", f"Along {axis}, at each dimension")
        yield from create_panels(draw_mean, f"mean along {axis}", "dimension")
        yield Text("heading", f"Along {axis}, for each algorithm")
        yield from create_panels(draw_mean, f"mean along {axis}", "algorithm")
        for panel_axis in ["dimension", "algorithm"] * has_repeats:
            panels = create_panels(draw_deviation, f"deviation along {axis}", panel_axis)
            yield Details(f"Deviation from seed to seed along {axis}, by {panel_axis}", panels)
    if graph_axes and has_repeats:
        panels = create_panels(figures.mean_against_deviation, "deviation by mean", "algorithm")
        yield Details("Deviation against mean, a point for each graph and dimension", panels)

    draw = partial(figures.sweep, data, variable)
    variables = [variable] + ["divergence"] * has_values(data.results, "divergence")
    plots = [
        Plot(f"{name} along dimension", partial(figures.sweep, data, name, "dimension"))
        for name in dict.fromkeys(variables * along_dimension)
    ]
    plots += [
        Plot(f"mean along {axis}, algorithm {name}", partial(draw, axis, algorithm=name))
        for axis in parameter_axes
        for name in algorithms
        if axis in data.swept_axes.get(name, ())
    ]
    if plots and graph_axes:
        yield Text("heading", "Over all graphs")
    yield PlotGrid(plots[:_MAX_PANELS])
    if len(graph_axes) > _MAX_AXES or len(plots) > _MAX_PANELS:
        yield create_omission_note("further axes; gs.figures.sweep draws any")


def _generate_variance_and_timing(data: ReportData, variable: str) -> Iterator[Element]:
    if data.n_graphs == 1:
        return
    if "sample" in data.graph_axes:
        yield from _collect_elements(_generate_variance(data, variable))
    yield Text("heading", "Mean seconds to embed")
    yield _create_dimension_table(data.accessor.timing().T.map(partial(format_number, digits=2)))


def _generate_variance(data: ReportData, variable: str) -> Iterator[Element]:
    yield Text("heading", f"Variance of {data.get_title(variable)}")
    if min(data.results[axis].size for axis in ("sample", "repeat")) < 2:
        yield create_omission_note("splitting the variance needs two or more samples and repeats")
        return
    variance = data.get_accessor(variable).variance(variable)
    variance = variance if variance.dims else variance.expand_dims("algorithm")
    rows = variance.to_dataframe().reset_index().dropna(subset="SS_T")
    if rows.empty:
        yield create_omission_note(f"no cell has a value of {variable}")
        return
    yield Text(
        "paragraph",
        "Each entry is r_E / SS_T. SS_T is the total sum of squares, and r_E the share of it that "
        "comes from the algorithm's own randomness. The rest comes from sampling the graphs.",
    )
    ratios = rows["r_E"].map(lambda ratio: "–" if pd.isna(ratio) else f"{ratio:.2f}")
    entries = ratios + " / " + rows["SS_T"].map("{:.1e}".format)
    rows = data.assign_variants(rows.convert_dtypes()).assign(entry=entries)
    yield _create_dimension_table(
        rows.groupby(["variant", "dimension"], sort=False)["entry"].first().unstack(sort=False)
    )


def _create_dimension_table(entries: pd.DataFrame) -> Table:
    """Convert formatted `entries`, with one row per algorithm and one column per dimension."""
    entries = entries.sort_index(axis=1).fillna("–")
    entries = entries.iloc[: 4 * MAX_ROWS, select_even_indices(entries.shape[1], MAX_COLUMNS)]
    rows = [
        {"algorithm": str(name), **{f"d = {dimension}": text for dimension, text in row.items()}}
        for name, row in entries.iterrows()
    ]
    return Table(rows, ["algorithm"])


def _generate_task_correlations(data: ReportData, variable: str) -> Iterator[Element]:
    if not data.metrics:
        return
    correlations = data.correlations
    yield Text(
        "paragraph",
        "Does the score predict the tasks? Each point is one embedding. ρ is Spearman's "
        "correlation within a graph, and a score that predicts well is near −1.",
    )
    matches = [
        next((name for name in data.metrics if re.match(pattern, name)), None)
        for pattern in _PLOTTED_METRIC_PATTERNS
    ]
    metrics = dict.fromkeys([variable] * (variable in data.metrics) + list(filter(None, matches)))
    is_loss = data.get_loss_sign(variable) > 0
    draw = partial(figures.against_task, data, variable=variable if is_loss else None)
    yield PlotGrid([Plot(f"score against {metric}", partial(draw, metric)) for metric in metrics])
    rows = [
        {"metric": str(metric)}
        | {
            str(name): "–" if pd.isna(value) else f"{value:.2f}".replace("-", "−")
            for name, value in row.items()
        }
        for metric, row in correlations.iterrows()
    ]
    yield Details("ρ of every score with every metric", [Table(rows, ["metric"])])


def _generate_diagnostics(data: ReportData, example: ReportData) -> Iterator[Element]:
    if not has_values(data.results, "divergence"):
        return
    # This fills the cache that the three figures read, or raises if there are no diagnostics.
    example.load_diagnostics(_MAX_DIAGNOSTICS_SECONDS)
    suffix = f" on one of the graphs, {example.graph_name}" * (data.n_graphs > 1)
    yield Text(
        "paragraph",
        f"These explain the divergence of {describe_candidate(example.recommendation)}{suffix}. "
        "A model draws edges more often between near vectors, and the divergence is how "
        "far its edges between communities are from the real ones.",
    )
    yield PlotGrid(
        [
            Plot(
                "divergence by alpha",
                partial(figures.alpha_curve, example),
                "α is how fast the edge probability falls with distance, and the minimum is the "
                "score. If the curve is never below the baseline, distances are uninformative.",
            ),
            Plot(
                "observed against expected edges",
                partial(figures.blocks, example),
                "On the dotted line the model matches the graph. Points on the bottom or left "
                "edge have no edges, or almost none expected.",
            ),
            Plot(
                "communities that add most",
                partial(figures.communities, example),
                "Beside each bar are the observed / expected edges inside the community.",
            ),
        ]
    )


def _generate_projections(
    data: ReportData, example: ReportData, variable: str, projection: Projection
) -> Iterator[Element]:
    color_source = "labels" if example.stored_graph.has_labels else "communities"
    suffix = f" of {example.graph_name}" * (data.n_graphs > 1)
    variable = example.resolve_variable(variable if data.get_loss_sign(variable) else None)
    candidates = example.select_cells(variable)[["variant", "dimension"]].drop_duplicates()
    yield Text(
        "paragraph",
        f"Each point is a node{suffix}, and colours are its {color_source}. The projection loses "
        "information, so groups that overlap here may be separate in the embedding."
        + " An outlier has more edges to another group than to its own."
        * (example.stored_graph.n_nodes <= MAX_NODES_FOR_OUTLIERS),
    )
    draw = partial(figures.embedding_view, example, variable=variable, projection=projection)
    selectors = ["best", "worst"] if len(candidates) > 1 else ["best"]
    yield PlotGrid([Plot(f"{which} embedding", partial(draw, which)) for which in selectors])


def _generate_incomplete_cells(data: ReportData) -> Iterator[Element]:
    cells = data.cells[data.cells["status"] != "ok"]
    if cells.empty:
        return
    groups = cells.groupby(["status", "message"])["algorithm"].agg(["size", "unique"])
    groups = groups.sort_values("size", ascending=False, kind="stable")
    rows = [
        {
            "status": status,
            "cells": f"{count:,}",
            "algorithms": ", ".join(algorithms[:MAX_ROWS]),
            "why": message or "not run yet; rerun to resume",
        }
        for (status, message), count, algorithms in groups.head(_MAX_MESSAGES).itertuples()
    ]
    yield Table(rows, ["status", "algorithms", "why"])
    if len(groups) > _MAX_MESSAGES:
        yield create_omission_note(format_count(len(groups) - _MAX_MESSAGES, "rarer message"))


def _generate_provenance(data: ReportData) -> Iterator[Element]:
    settings = {"seed": str(data.study["seed"])}
    if "divergence" in data.results:
        options = data.study["score"]
        methods = set(data.cells["method"].dropna()) - {""} if "method" in data.cells else set()
        descriptions = [f"{options['convention']} convention", "split" * options["split"]]
        descriptions.append(" and ".join(sorted(methods)))
        settings["divergence"] = ", ".join(filter(None, descriptions))
    versions = json.loads(data.results.attrs["versions"])
    settings["versions"] = ", ".join(f"{name} {version}" for name, version in versions.items())
    rows = [{"setting": name, "value": value} for name, value in settings.items()]
    yield Table(rows, ["setting", "value"])
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in data.study.items()]
    yield Details("The study", [Text("code", "\n".join(lines)[:20_000])])
