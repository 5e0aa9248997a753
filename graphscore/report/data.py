"""`ReportData`: the tables that the figures and the page share, each computed once."""

import json
import re
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from graphscore.errors import NoScoreError, NotApplicableError, ParameterError, format_unknown_name
from graphscore.report.stored_graph import StoredGraph
from graphscore.report.style import ArtistProperties, assign_method_styles, format_axis_value
from graphscore.results import ranking, ranking_table, tidy
from graphscore.results.accessor import ResultsAccessor
from graphscore.results.diagnostics import load_diagnostics
from graphscore.results.recommendation import format_label, format_parameters, get_recommendation
from graphscore.results.variables import DESCRIPTIONS, LOWER_IS_BETTER, SCORES
from graphscore.scoring.divergence.diagnostics import Diagnostics

SCORE = "score"
"""The variable name that refers to the ranking criterion."""
MAX_NAMED_GRAPHS = 50
_COMBINED_DESCRIPTION = (
    "the mean of divergence and local, each relative to the best run's; lower is better"
)
# Task outputs that describe the graph or the search, not the quality of an embedding.
_DESCRIPTIVE_METRIC = re.compile(
    "kmeans_clusters|louvain_modularity|link_degree_auc|link_test_edges|popularity_.*"
)


class ReportData:
    """A results Dataset with cached derived tables."""

    def __init__(self, results: xr.Dataset) -> None:
        if not isinstance(results, xr.Dataset) or not {"status", "cell"} <= set(results.data_vars):
            raise ParameterError(
                "results must be the Dataset from select, run_study or open_results, with the "
                f"variables `status` and `cell`; got {type(results).__name__}"
            )
        self.results = results
        self.accessor = ResultsAccessor(results)
        self.criterion = ranking_table.get_default_criterion(results)
        self.study = json.loads(results.attrs["study"])
        self.swept_axes = tidy.get_swept_axes(results)
        self.parameter_axes = tidy.get_parameter_axes(results)
        self.algorithms = self.get_axis_values("algorithm")
        self.n_graphs = results["graph_key"].size
        self.graph_axes = [str(axis) for axis in results["graph_key"].dims]
        self.swept_graph_axes = [
            axis
            for axis in self.graph_axes
            if axis not in ("graph", "sample") and results.sizes[axis] > 1
        ]
        self._diagnostics: Diagnostics | None = None

    def get_axis_values(self, axis: str) -> list[Any]:
        """Return the values of the coordinate `axis` as a flat list."""
        return self.results[axis].values.ravel().tolist()

    def get_method_style(self, algorithm: str) -> ArtistProperties:
        """Return the color and marker of an algorithm label, which a subset does not change."""
        return dict(self._method_styles[algorithm])

    @cached_property
    def _method_styles(self) -> dict[str, ArtistProperties]:
        config = self.study["embeddings"]
        labels = [*config["algorithms"], *config.get("files", ()), *self.algorithms]
        return assign_method_styles(list(dict.fromkeys(labels)))

    @cached_property
    def cells(self) -> pd.DataFrame:
        """One row per cell, with the columns `parameters` and `variant`."""
        return self.assign_variants(tidy.to_tidy_frame(self.results))

    @cached_property
    def completed_cells(self) -> pd.DataFrame:
        """The cells with status `ok`."""
        return self.cells[self.cells["status"] == "ok"]

    def select_cells(self, variable: str) -> pd.DataFrame:
        """Return the completed cells that have a value of `variable`."""
        cells = self.completed_cells
        if cells.empty:
            raise NoScoreError("no cell has a score")
        if variable == SCORE:
            cells = cells.assign(score=cells["cell"].map(self._scores_by_cell))
        cells = cells.dropna(subset=variable)
        if cells.empty:
            raise NotApplicableError(f"no cell has a value of {variable}")
        return cells

    def assign_variants(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add the column `variant`: the algorithm with the values of its swept parameters."""
        if "parameters" not in rows:
            rows = rows.assign(parameters=format_parameters(rows, self.results))
        variants = map(format_label, rows["algorithm"], rows["parameters"], strict=True)
        return rows.assign(variant=list(variants))

    def resolve_variable(self, name: str | None) -> str:
        """Validate `name`, or return the default variable if it is None.

        The default is `SCORE`, except over generated graphs or many graphs: the combined score is
        relative to one graph, so a recorded variable is used there.
        """
        if name is None:
            has_named_graphs = "graph" in self.graph_axes and self.n_graphs <= MAX_NAMED_GRAPHS
            if self.n_graphs == 1 or has_named_graphs:
                return SCORE
            recorded = [self.criterion, ranking_table.get_default_variable(self.results)]
            return next((name for name in recorded if tidy.has_values(self.results, name)), SCORE)
        numeric_variables = tidy.get_numeric_variables(self.results)
        if name == self.criterion and name not in numeric_variables:
            return SCORE
        if name not in (valid_names := [SCORE, *numeric_variables]):
            raise ParameterError(format_unknown_name("variable", name, valid_names))
        return name

    def get_title(self, variable: str) -> str:
        """Return the display name of `variable`."""
        if variable == SCORE and self.criterion in ranking_table.GOALS:
            return "expected loss"
        return f"{self.criterion} score" if variable == SCORE else variable

    def get_description(self, variable: str) -> str:
        """Return the definition of `variable`."""
        name = self.criterion if variable == SCORE else variable
        if name in ranking_table.GOALS:
            return f"for the goal {name}, relative to the best candidate; lower is better"
        if name in self.metrics:
            return "a task metric; higher is better"
        return ({ranking_table.COMBINED: _COMBINED_DESCRIPTION} | DESCRIPTIONS).get(name, name)

    def get_loss_sign(self, variable: str) -> int:
        """Return 1 if lower is better, -1 if higher is better, and 0 if neither is."""
        if variable == SCORE:
            return ranking_table.get_loss_sign(self.criterion)
        has_direction = variable in (
            *SCORES,
            *LOWER_IS_BETTER,
            *self.metrics,
            "label_f1",
            "label_ami",
        )
        return ranking_table.get_loss_sign(variable) if has_direction else 0

    @cached_property
    def metrics(self) -> list[str]:
        """The task metrics that measure the quality of an embedding."""
        return [name for name in self.accessor.metrics() if not _DESCRIPTIVE_METRIC.fullmatch(name)]

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """The ranking table of a single graph, with the column `variant`."""
        return self.assign_variants(ranking_table.rank_candidates(self.results))

    @cached_property
    def scored_candidates(self) -> pd.DataFrame:
        """The rows of `candidates` that have a value of the criterion."""
        return self.candidates.dropna(subset=SCORE)

    @property
    def recommendation(self) -> pd.Series:
        """The recommended row of `candidates`."""
        return get_recommendation(self.candidates)

    def compute_mean_ranks(self, variable: str) -> pd.DataFrame:
        """Return one row per candidate, sorted by its mean rank in `variable` over the graphs."""
        if not (sign := self.get_loss_sign(variable)):
            raise ParameterError(f"cannot rank by variable={variable!r}: it has no best or worst")
        cells = self.select_cells(variable)
        keys = ["algorithm", "variant", "parameters", "dimension"]
        means = cells.groupby([*keys, "graph_key"])[variable].mean().unstack()
        table = ranking.compute_mean_ranks(sign * means).assign(
            mean=means.mean(axis=1), std=cells.groupby(keys)[variable].std()
        )
        return table.reset_index().sort_values(["mean_rank", "dimension"], ignore_index=True)

    def aggregate_repeats(self, cells: pd.DataFrame, variable: str) -> pd.DataFrame:
        """Return the `mean` and `std` over repeats for each graph and candidate."""
        keys = [*self.graph_axes, "algorithm", *self.parameter_axes, "variant", "dimension"]
        repeats = cells.groupby(keys, dropna=False, sort=False)[variable]
        return repeats.agg(["mean", "std"]).reset_index()

    def get_accessor(self, variable: str) -> ResultsAccessor:
        """Return an accessor that has `variable`, adding `SCORE` to the results if necessary."""
        if variable != SCORE:
            return self.accessor
        keys = self.results["cell"]
        scores = self._scores_by_cell.reindex(keys.values.ravel()).to_numpy().reshape(keys.shape)
        return ResultsAccessor(self.results.assign(score=(keys.dims, scores)))

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Spearman's correlation of each score (column) with each task metric (row)."""
        default = self.resolve_variable(None)
        excluded = self.criterion if default == SCORE else default
        scores = [n for n in SCORES if n != excluded and tidy.has_values(self.results, n)]
        return self.get_accessor(default).correlation([default, *scores], self.metrics)

    @cached_property
    def graphs(self) -> list[ReportData]:
        """The data of each graph."""
        return [self.select_graph(index) for index in range(self.n_graphs)]

    def select_graph(self, index: int) -> ReportData:
        """Return the data of the graph at the flat `index`."""
        if self.n_graphs == 1:
            return self
        indices = np.unravel_index(index, self.results["graph_key"].shape)
        return ReportData(self.results.isel(dict(zip(self.graph_axes, indices, strict=True))))

    @cached_property
    def graph_name(self) -> str:
        """The name of a single graph, or its ABCD parameters."""
        if "graph" in self.results.coords:
            return str(self.get_axis_values("graph")[0])
        parameters = [
            f"{axis}={format_axis_value(self.get_axis_values(axis)[0])}"
            for axis in [*self.study["graphs"]["abcd"], "sample"]
            if axis in self.results.coords
        ]
        return f"ABCD ({', '.join(parameters)})"

    @cached_property
    def stored_graph(self) -> StoredGraph:
        """The store's data for a single graph."""
        return StoredGraph(tidy.require_single_graph(self.results))

    def load_diagnostics(self, max_seconds: float | None = None) -> Diagnostics:
        """Load and cache the diagnostics of the recommended embedding."""
        if self._diagnostics is None:
            cell_key = self.recommendation["cell"]
            self._diagnostics = load_diagnostics(self.results, cell_key, max_seconds)
        return self._diagnostics

    @cached_property
    def graph_scores(self) -> pd.Series:
        """The criterion of a single graph's cells, by cell key. Empty if no cell has a value."""
        with suppress(NoScoreError):
            return ranking_table.get_scored_cells(self.results).set_index("cell")[SCORE]
        return pd.Series(dtype=float)

    @cached_property
    def _scores_by_cell(self) -> pd.Series:
        """The criterion, computed per graph because the combined score is relative to one."""
        scores = pd.concat([graph.graph_scores for graph in self.graphs])
        return scores[~scores.index.duplicated()]


Results = xr.Dataset | ReportData


def as_report_data(results: Results) -> ReportData:
    """Wrap a Dataset, or return a `ReportData` unchanged so that its cache is shared."""
    return results if isinstance(results, ReportData) else ReportData(results)
