"""The page's first two sections: the recommendation and the ranking."""

import math
import re
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath

import pandas as pd

from graphscore.logging_utils import format_count
from graphscore.report import figures
from graphscore.report.data import MAX_NAMED_GRAPHS, SCORE, ReportData
from graphscore.report.elements import DefinitionList, Details, Element, Plot, PlotGrid, Table, Text
from graphscore.report.style import format_axis_value, format_number, select_even_indices
from graphscore.results.recommendation import (
    describe_candidate,
    explain_recommendation,
    get_signal_warning,
    list_goal_winners,
)
from graphscore.results.tidy import has_values
from graphscore.results.variables import SCORES

_VISIBLE_ROWS, _MAX_TABLE_ROWS = 12, 300
_MAX_RANKING_PLOTS = 12
# The page warns if the recommendation's divergence / baseline exceeds this ratio.
_MAX_BASELINE_RATIO = 0.5


def generate_recommendation(data: ReportData, variable: str) -> Iterator[Element]:
    """Yield the elements of the section "Recommendation"."""
    if data.n_graphs == 1:
        yield from _generate_single_graph_recommendation(data)
    else:
        yield from _generate_overall_recommendation(data, _get_ranking_variable(data, variable))


def generate_ranking(data: ReportData, variable: str) -> Iterator[Element]:
    """Yield the elements of the section "Ranking"."""
    if data.n_graphs == 1:
        yield from _generate_single_graph_ranking(data)
    else:
        yield from _generate_mean_ranks(data, _get_ranking_variable(data, variable))


def describe_variable(data: ReportData, variable: str) -> str:
    """Return the display name of `variable` with its definition in parentheses."""
    return f"{data.get_title(variable)} ({data.get_description(variable)})"


def _get_ranking_variable(data: ReportData, variable: str) -> str:
    return variable if data.get_loss_sign(variable) else data.resolve_variable(None)


def _generate_single_graph_recommendation(data: ReportData) -> Iterator[Element]:
    candidate = data.recommendation
    if warning := get_signal_warning(data.candidates):
        yield Text("headline", warning)
        yield Text("paragraph", f"The first candidate is {describe_candidate(candidate)}.")
    else:
        yield Text("headline", f"Use {describe_candidate(candidate)}")
    yield Text("paragraph", explain_recommendation(data.candidates))
    divergence, baseline, local = candidate.reindex(["divergence", "baseline", "local"])
    worst_score = data.scored_candidates[SCORE].iloc[-1]
    items = [
        (data.get_title(SCORE), candidate[SCORE], f"the worst has {format_number(worst_score)}"),
        ("divergence", divergence, f"baseline {format_number(baseline)}"),
        ("local", local, "chance gives 0.5"),
    ]
    yield DefinitionList(
        [(name, format_number(value), note) for name, value, note in items if pd.notna(value)]
        + [
            (
                "time to embed",
                f"{format_number(candidate['seconds'], 2)} s",
                "excluding compilation",
            )
        ]
    )
    if divergence > _MAX_BASELINE_RATIO * baseline and data.criterion != "structural":
        yield Text(
            "note",
            "Its divergence is over half that of an uninformative embedding, "
            "so it explains little of the graph's communities.",
        )
    if winners := list_goal_winners(data.candidates):
        rows = [
            {"for": goal, "use": winner["variant"], "dimension": str(winner["dimension"])}
            for goal, winner in winners
        ]
        yield Table(rows, ["for", "use"])
    if "store" in data.results.attrs and data.study["embeddings"]["keep"]:
        yield Text("paragraph", "To write its vectors with their node ids:")
        yield Text("code", _format_export_command(data, candidate))


def _format_export_command(data: ReportData, candidate: pd.Series) -> str:
    # The page may be shared, so it omits the store's parent directories and URL credentials.
    store = data.results.attrs["store"]
    store = re.sub(r"//[^/]*@", "//", store) if "://" in store else PurePath(store).name
    cells = data.completed_cells
    cell = cells[cells["embedding"] == candidate["embedding"]].iloc[0]
    arguments = ["graphscore", "export", store, "-o", "vectors.parquet"]
    arguments += ["--algorithm", candidate["algorithm"], "--dimension", str(candidate["dimension"])]
    # The results may be a subset of the store's graphs, unless they come from `select`.
    implicit_axes = {"algorithm", "dimension", "repeat", "graph_key", "partition_key"}
    implicit_axes |= set() if "graphs" in data.study else {"graph"}
    for axis in data.results.coords:
        if axis not in implicit_axes and pd.notna(cell[axis]):
            arguments += ["--where", f"{axis}={cell[axis]}"]
    return shlex.join(arguments)


def _generate_overall_recommendation(data: ReportData, variable: str) -> Iterator[Element]:
    table, cells = data.compute_mean_ranks(variable), data.select_cells(variable)
    best = table.iloc[0]
    yield Text("headline", f"{describe_candidate(best)} does best overall")
    yield Text(
        "paragraph",
        f"By {data.get_title(variable)}, its mean rank among "
        f"{format_count(len(table), 'candidate')} is {best['mean_rank']:.1f}, and it comes first "
        f"on {best['wins']:,} of {format_count(cells['graph_key'].nunique(), 'graph')}.",
    )
    if "graph" in data.graph_axes:
        yield from _generate_recommendation_per_graph(data)
    for axis in data.swept_graph_axes:
        means = cells.groupby([axis, "variant", "dimension"])[variable].mean()
        best_means = means.loc[(data.get_loss_sign(variable) * means).groupby(axis).idxmin()]
        rows = [
            {
                axis: format_axis_value(value),
                "best": variant,
                "dimension": str(dimension),
                variable: format_number(mean),
            }
            for (value, variant, dimension), mean in best_means.items()
        ]
        yield Table([rows[index] for index in select_even_indices(len(rows), 20)], ["best"])


def _generate_recommendation_per_graph(data: ReportData) -> Iterator[Element]:
    columns = [name for name in ("divergence", "baseline") if has_values(data.results, name)]
    rows = []
    for graph in _select_scored_graphs(data, MAX_NAMED_GRAPHS):
        candidate = graph.recommendation
        row = {"graph": graph.graph_name, "use": candidate["variant"]}
        row["dimension"] = str(candidate["dimension"])
        rows.append(row | {name: format_number(candidate[name]) for name in columns})
    if rows:
        yield Table(rows, ["graph", "use"])
    if data.n_graphs > MAX_NAMED_GRAPHS:
        yield Text("note", f"These are among the first {MAX_NAMED_GRAPHS} graphs.")


def _select_scored_graphs(data: ReportData, max_count: int) -> list[ReportData]:
    """Return those of the first `max_count` graphs that have a value of the criterion."""
    use_cache = data.n_graphs <= MAX_NAMED_GRAPHS
    graphs = data.graphs[:max_count] if use_cache else map(data.select_graph, range(max_count))
    return [graph for graph in graphs if not graph.graph_scores.empty]


def _generate_single_graph_ranking(data: ReportData) -> Iterator[Element]:
    table = data.candidates
    columns = [
        n
        for n in [*SCORES, "alpha", "label_f1", "label_ami"]
        if n != data.criterion and has_values(table, n)
    ]
    deviation_note = " Bars and ± give the standard deviation over repeats."
    deviation_note *= has_values(table, "score_std")
    yield Text("paragraph", f"By the {describe_variable(data, SCORE)}.{deviation_note}")
    yield PlotGrid(
        [
            Plot("ranking", partial(figures.ranking, data)),
            Plot(
                "quality against time",
                partial(figures.quality_against_time, data),
                "The line joins the candidates that no faster one beats.",
            ),
        ]
    )
    main_columns = [name for name in columns if name in ("label_f1", "divergence", "local")]
    yield _create_ranking_table(data, _VISIBLE_ROWS, main_columns)
    full_table = _create_ranking_table(data, _MAX_TABLE_ROWS, columns)
    yield Details(f"{_format_table_summary(len(table))}, with every score", [full_table])
    names = columns + ["baseline"] * has_values(table, "baseline")
    if definitions := [Text("paragraph", f"{n}: {data.get_description(n)}.") for n in names]:
        yield Details("What the numbers mean", definitions)


def _create_ranking_table(data: ReportData, row_count: int, columns: list[str]) -> Table:
    table = data.candidates
    records = table[(table.index < row_count) | table["recommended"]].to_dict("records")
    rows = [
        {
            "rank": f"{'★ ' * record['recommended']}{record['rank']}",
            "algorithm": record["variant"],
            "dim": str(record["dimension"]),
            data.get_title(SCORE).removesuffix(" score"): _format_mean(
                record["score"], record["score_std"]
            ),
            **{name: format_number(record[name]) for name in columns},
            "seconds": format_number(record["seconds"], 2),
        }
        for record in records
    ]
    highlighted_rows = [index for index, record in enumerate(records) if record["recommended"]]
    return Table(rows, ["algorithm"], highlighted_rows)


def _generate_mean_ranks(data: ReportData, variable: str) -> Iterator[Element]:
    table = data.compute_mean_ranks(variable)
    yield Text(
        "paragraph",
        f"By {describe_variable(data, variable)}. Candidates are ranked on each graph by their "
        "mean over repeats. One with no result on a graph ranks last there.",
    )
    rows = [
        {
            "rank": str(rank),
            "algorithm": record["variant"],
            "dim": str(record["dimension"]),
            "mean rank": f"{record['mean_rank']:.1f}",
            "wins": f"{record['wins']:,}",
            "graphs": f"{record['graphs']:,}",
            f"mean {variable}": format_number(record["mean"]),
        }
        for rank, record in enumerate(table.head(_MAX_TABLE_ROWS).to_dict("records"), 1)
    ]
    yield Table(rows[:_VISIBLE_ROWS], ["algorithm"], [0])
    if len(rows) > _VISIBLE_ROWS:
        yield Details(_format_table_summary(len(table)), [Table(rows, ["algorithm"], [0])])
    if "graph" in data.graph_axes:
        is_truncated = data.n_graphs > _MAX_RANKING_PLOTS
        title = f"On the first {_MAX_RANKING_PLOTS} graphs" if is_truncated else "Graph by graph"
        yield Text("heading", title)
        yield PlotGrid(
            [
                Plot(f"ranking on {graph.graph_name}", partial(figures.ranking, graph, top=10))
                for graph in _select_scored_graphs(data, _MAX_RANKING_PLOTS)
            ]
        )


def _format_table_summary(row_count: int) -> str:
    if row_count <= _MAX_TABLE_ROWS:
        return "All candidates"
    return f"The best {_MAX_TABLE_ROWS} of {row_count:,}"


def _format_mean(mean: float, std: float) -> str:
    text = format_number(mean, 4)
    if math.isnan(std):
        return text
    decimals = len(text.partition(".")[2])
    return f"{text} ± {format_number(std) if 'e' in text else f'{std:.{decimals}f}'}"
