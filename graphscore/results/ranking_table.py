"""The ranking table of one graph's candidates, and the choice of its criterion."""

import json

import pandas as pd
import xarray as xr

from graphscore.errors import NoScoreError, ParameterError, format_unknown_name
from graphscore.results import expected_loss
from graphscore.results.combined import compute_combined_scores
from graphscore.results.ranking import compute_ranks
from graphscore.results.recommendation import apply_recommendation_rule, format_parameters
from graphscore.results.tidy import (
    get_numeric_variables,
    has_values,
    require_single_graph,
    to_tidy_frame,
)
from graphscore.results.variables import DESCRIPTIONS, LOWER_IS_BETTER, SCORES, VARIABLES
from graphscore.scoring.metrics.signal import SIGNIFICANCE_LEVEL

COMBINED = "combined"
GOALS = list(expected_loss.TASK_WEIGHTS)
"""The criteria whose score is the expected loss relative to the best candidate."""
_COMBINED_COMPONENTS = ["divergence", "local"]
_CANDIDATE_KEYS = ["algorithm", "dimension", "parameters"]
_LABEL_VARIABLES = ["label_f1", "label_f1_error", "label_ami", "label_count"]


def get_loss_sign(name: str) -> int:
    """Return the factor that converts a criterion or variable to a loss: 1 or -1."""
    return 1 if name in (COMBINED, *GOALS, *LOWER_IS_BETTER) else -1


def get_default_criterion(results: xr.Dataset) -> str:
    """Return the attribute `rank_by`, else the first available of proxy, combined and `SCORES`."""
    if "rank_by" in results.attrs:
        return results.attrs["rank_by"]
    name = _find_variable(results, ["proxy", *_COMBINED_COMPONENTS, *SCORES])
    return COMBINED if name is None or name in _COMBINED_COMPONENTS else name


def get_default_variable(results: xr.Dataset) -> str:
    """Return the first available of the divergence, the default criterion and `SCORES`."""
    names = ["divergence", get_default_criterion(results), *SCORES]
    return _find_variable(results, names) or "divergence"


def get_scored_cells(results: xr.Dataset, by: str | None = None) -> pd.DataFrame:
    """Return one graph's `ok` cells, with the criterion `by` in the column `score`."""
    cells = to_tidy_frame(require_single_graph(results))
    cells = cells[cells["status"] == "ok"]
    if cells.empty:
        raise NoScoreError("no cell has a score")
    by = by or get_default_criterion(results)
    maximized = [name for name, item in VARIABLES.items() if item.direction == "maximize"]
    criteria = [*GOALS, COMBINED, *SCORES, *maximized, *_list_task_metrics(results)]
    if by == results.attrs.get("rank_by") and by not in criteria:
        raise NoScoreError(f"no cell has a value of {by}")
    if by not in criteria:
        raise ParameterError(format_unknown_name("criterion", by, criteria))
    cells = cells.assign(parameters=format_parameters(cells, results))
    if by in GOALS:
        if missing := [name for name in expected_loss.FEATURES if name not in cells]:
            raise ParameterError(
                f"ranking by {by} requires {missing[0]}; rerun with the scores proxy and roles"
            )
        cells["specification"] = _format_specifications(cells, results)
        cells["score"] = _compute_relative_losses(cells, by)
    else:
        components = _COMBINED_COMPONENTS if by == COMBINED else [by]
        if not any(name in cells for name in components):
            raise ParameterError(f"the results have no {by} score; rerun with it enabled")
        values = cells.reindex(columns=components).to_numpy(float).T
        cells["score"] = compute_combined_scores(*values) if by == COMBINED else values[0]
    if not has_values(cells, "score"):
        raise NoScoreError(f"no cell has a {by} score")
    return cells


def rank_candidates(results: xr.Dataset, by: str | None = None) -> pd.DataFrame:
    """Return the ranking table, as documented for `results.gs.ranking`."""
    by = by or get_default_criterion(results)
    cells, ascending = get_scored_cells(results, by), get_loss_sign(by) > 0
    cells = cells.assign(seconds=cells["embed_seconds"])
    cells = cells.sort_values("score", ascending=ascending, kind="stable")
    averaged = ["score", *SCORES, "alpha", "baseline", "error", *_LABEL_VARIABLES]
    averaged += [*_list_task_metrics(results), "seconds"]
    with_std = ["score", *_COMBINED_COMPONENTS]
    groups = cells.groupby(_CANDIDATE_KEYS, sort=False)
    statistics = [
        groups[[name for name in dict.fromkeys(averaged) if name in cells]].mean(),
        groups[[name for name in with_std if name in cells]].std().add_suffix("_std"),
        groups["score"].count().rename("repeats"),
        groups[["embedding", "seed", "cell"]].first(),
    ]
    table = pd.concat(statistics, axis=1)
    if by in GOALS:
        winners = _find_winners(cells)
        table["best_for"] = [
            [goal for goal, winner in winners.items() if winner == candidate]
            for candidate in table.index
        ]
    if has_values(cells, "null_p_value"):
        table["has_signal"] = bool(cells["null_p_value"].min() < SIGNIFICANCE_LEVEL)
    if by in GOALS:  # The leader's mean over repeats is zero only up to rounding.
        table["score"] = table["score"].round(12).abs()
    # Sorting by dimension first breaks ties in favor of the smaller one.
    table = table.reset_index().sort_values("dimension", kind="stable")
    table.insert(0, "rank", compute_ranks(get_loss_sign(by) * table["score"]))
    table = table.sort_values("rank", ignore_index=True)
    table.attrs["criterion"] = by
    if "study" in results.attrs:  # A row then determines its method's parameters.
        table.attrs["study"] = results.attrs["study"]
    resolution = expected_loss.estimate_resolution(cells, by) if by in GOALS else None
    return apply_recommendation_rule(
        table, resolution, prefer_smaller=ascending and by not in GOALS
    )


def _compute_relative_losses(cells: pd.DataFrame, goal: str) -> pd.Series:
    losses = expected_loss.compute_expected_losses(cells, goal)
    return losses - losses.groupby([cells[name] for name in _CANDIDATE_KEYS]).mean().min()


def _find_winners(cells: pd.DataFrame) -> dict[str, object]:
    """Return the best candidate for each goal that is a single task."""
    goals = [goal for goal in GOALS if goal != "general"]
    losses = pd.DataFrame(
        {goal: expected_loss.compute_expected_losses(cells, goal) for goal in goals}
    )
    means = losses.groupby([cells[name] for name in _CANDIDATE_KEYS]).mean()
    return {goal: means[goal].idxmin() for goal in goals}


def _format_specifications(cells: pd.DataFrame, results: xr.Dataset) -> list[str]:
    """Return each cell's method with its parameters as text, which is empty for users' vectors."""
    config = json.loads(results.attrs["study"])["embeddings"]

    def format_method(label: str) -> str:
        if label in config.get("files", ()):
            return ""
        algorithm, parameters = config["algorithms"].get(label), config["parameters"].get(label, {})
        name = algorithm if isinstance(algorithm, str) else label
        return " ".join([name, *(f"{key}={value}" for key, value in parameters.items())])

    return [
        f"{format_method(label)} {swept}"
        for label, swept in zip(cells["algorithm"], cells["parameters"], strict=True)
    ]


def _list_task_metrics(results: xr.Dataset) -> list[str]:
    return [name for name in get_numeric_variables(results) if name not in DESCRIPTIONS]


def _find_variable(results: xr.Dataset, names: list[str]) -> str | None:
    """Return the first of `names` with values, else the first that exists, else None."""
    present = [name for name in names if name in results]
    return next((name for name in present if has_values(results, name)), next(iter(present), None))
