"""Rank statistics and paired tests of candidates, following Demšar (JMLR, 2006)."""

import itertools
from contextlib import suppress
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field
from scipy import stats

from graphscore.errors import NoScoreError, NotApplicableError, ParameterError, format_unknown_name
from graphscore.limits import check_limit
from graphscore.logging_utils import logger
from graphscore.parameters import validate_parameter
from graphscore.results.ranking import compute_block_ranks, compute_mean_ranks
from graphscore.results.ranking_table import get_default_criterion, get_loss_sign, get_scored_cells
from graphscore.results.recommendation import format_label, format_parameters
from graphscore.results.tidy import get_numeric_variables, to_tidy_frame
from graphscore.results.variables import LOWER_IS_BETTER, VARIABLES

_Alpha = Annotated[float, Field(gt=0, lt=1)]
_MAX_PAIRS = 20_000
_CANDIDATE_KEYS = ["algorithm", "parameters", "dimension"]


class Observations(NamedTuple):
    """One variable's values for each candidate in each block: a graph, or a repeat of one graph."""

    variable: str
    candidates: pd.DataFrame
    """`algorithm`, `parameters` and `dimension`, indexed by the candidate's name."""
    values: pd.DataFrame
    """One row per candidate and one column per block."""


def collect_observations(results: xr.Dataset, variable: str | None) -> Observations:
    """Return the means over repeats on each graph, or for a single graph each repeat's value."""
    variable = variable or get_default_criterion(results)
    if variable in get_numeric_variables(results):
        cells = to_tidy_frame(results).query("status == 'ok'")
        cells = cells.assign(score=cells[variable], parameters=format_parameters(cells, results))
    else:
        cells = _compute_criterion(results, variable)
    cells = cells.dropna(subset="score")
    if cells.empty:
        raise NoScoreError(f"no cell has a value of {variable}")
    block = "graph_key" if results["graph_key"].size > 1 else "repeat"
    values = cells.groupby([*_CANDIDATE_KEYS, block])["score"].mean().unstack()
    if min(values.shape) < 2:
        raise NotApplicableError(
            "a comparison requires 2 or more candidates on 2 or more graphs, or repeats of one "
            f"graph; {variable} has {values.shape[0]} and {values.shape[1]}"
        )
    candidates = values.index.to_frame(index=False)
    dimension_counts = candidates.groupby("algorithm")["dimension"].transform("nunique")
    names = [
        format_label(row.algorithm, row.parameters) + f" d={row.dimension}" * (count > 1)
        for row, count in zip(candidates.itertuples(), dimension_counts, strict=True)
    ]
    index = pd.Index(names, name="candidate")
    return Observations(variable, candidates.set_axis(index), values.set_axis(index))


def rank_across_graphs(results: xr.Dataset, variable: str | None, alpha: float) -> pd.DataFrame:
    """Return the table that `results.gs.rank_across_graphs` documents."""
    alpha = validate_parameter("alpha", alpha, _Alpha)
    if results["graph_key"].size < 2:
        raise NotApplicableError("the results have one graph; use ranking() or compare_pairs()")
    variable, candidates, values = collect_observations(results, variable)
    if missing_count := int(values.isna().sum().sum()):
        logger.warning(f"{missing_count:,} of {values.size:,} means are missing, and rank last")
    losses = _get_direction(variable) * values
    table = candidates.join(compute_mean_ranks(losses)).assign(mean=values.mean(axis=1))
    table = table.sort_values(["mean_rank", "dimension"], kind="stable")
    candidate_count, graph_count = values.shape
    standard_error = np.sqrt(candidate_count * (candidate_count + 1) / (12 * graph_count))
    quantile = stats.studentized_range.ppf(1 - alpha, candidate_count, np.inf)
    table.attrs = {
        "variable": variable,
        "graphs": graph_count,
        "p_value": _compute_friedman_p_value(compute_block_ranks(losses).to_numpy()),
        "critical_difference": float(quantile * standard_error),
    }
    return table


def compare_pairs(
    results: xr.Dataset,
    variable: str | None,
    baseline: str | None,
    test: str,
    correction: str,
    alpha: float,
) -> pd.DataFrame:
    """Return the table that `results.gs.compare_pairs` documents."""
    validate_parameter("test", test, Literal["wilcoxon", "t"])
    validate_parameter("correction", correction, Literal["holm", "bh", "by"])
    alpha = validate_parameter("alpha", alpha, _Alpha)
    variable, _, values = collect_observations(results, variable)
    names = list((_get_direction(variable) * values).mean(axis=1).sort_values(kind="stable").index)
    if baseline is None:
        check_limit("pairs of candidates", len(names) * (len(names) - 1) // 2, _MAX_PAIRS)
        pairs = list(itertools.combinations(names, 2))
    elif baseline in names:
        pairs = [(name, baseline) for name in names if name != baseline]
    else:
        raise ParameterError(format_unknown_name("baseline", baseline, names))
    rows = [
        (first, second, *_test_differences(values.loc[first] - values.loc[second], test, alpha))
        for first, second in pairs
    ]
    columns = ["first", "second", "count", "difference", "low", "high", "p_value"]
    table = pd.DataFrame(rows, columns=columns)
    # Deterministic methods repeat one value, so their repeats are not independent observations.
    is_constant = (table["high"] - table["low"] <= 1e-9 * table["difference"].abs()) & (
        table["difference"] != 0
    )
    if is_constant.any() and (test == "t" or values.columns.name == "repeat"):
        table.loc[is_constant, ["low", "high", "p_value"]] = np.nan
        logger.warning(
            f"{is_constant.sum():,} of {len(table):,} pairs have a constant difference, as repeats "
            "of deterministic methods do, so their p-values are NaN; compare on several graphs"
        )
    table["adjusted_p_value"] = adjust_p_values(table["p_value"].dropna(), correction)
    table["significant"] = table["adjusted_p_value"] <= alpha
    table.attrs["variable"] = variable
    count = int(table["count"].max())
    min_p_value = 2 * 0.5**count * (len(table) if correction == "holm" else 1)
    if test == "wilcoxon" and min_p_value > alpha and not table["significant"].any():
        logger.warning(
            f"with {count} paired values, no adjusted signed-rank p-value can be below "
            f"{min(min_p_value, 1):.2g}; add graphs or repeats, compare fewer pairs, "
            "or use test='t'"
        )
    return table


def adjust_p_values(p_values: pd.Series, correction: str) -> pd.Series:
    """Apply Holm's step-down correction, or one of SciPy's for the false discovery rate."""
    if correction != "holm":
        return pd.Series(stats.false_discovery_control(p_values, method=correction), p_values.index)
    ordered = p_values.sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).loc[p_values.index]


def _test_differences(differences: pd.Series, test: str, alpha: float) -> tuple[float, ...]:
    """Return the count, the mean, the bounds of its t interval, and the two-sided p-value."""
    sample = differences.dropna().to_numpy()
    count, mean = len(sample), differences.mean()
    if count < 2:
        return count, mean, np.nan, np.nan, np.nan
    if not sample.any():
        return count, 0.0, 0.0, 0.0, 1.0
    error = sample.std(ddof=1) / np.sqrt(count)
    margin = error * stats.t.isf(alpha / 2, count - 1)
    if test == "wilcoxon":
        p_value = stats.wilcoxon(sample).pvalue
    else:
        p_value = 2 * stats.t.sf(abs(mean) / error, count - 1) if error else np.nan
    return count, mean, mean - margin, mean + margin, float(p_value)


def _compute_friedman_p_value(ranks: np.ndarray) -> float:
    """Test that all candidates (rows) are equivalent. For two, this is the sign test."""
    if (ranks == ranks[0]).all():
        return 1.0
    if len(ranks) > 2:
        return float(stats.friedmanchisquare(*ranks).pvalue)
    wins, losses = np.count_nonzero(ranks[0] < ranks[1]), np.count_nonzero(ranks[0] > ranks[1])
    return float(stats.binomtest(wins, wins + losses).pvalue)


def _get_direction(variable: str) -> int:
    is_declared = variable in VARIABLES and variable not in LOWER_IS_BETTER
    if is_declared and VARIABLES[variable].direction is None:
        raise ParameterError(f"cannot compare by variable={variable!r}: it has no best or worst")
    return get_loss_sign(variable)


def _compute_criterion(results: xr.Dataset, criterion: str) -> pd.DataFrame:
    """Return the cells with a criterion that is relative to each graph, in the column `score`."""
    keys, frames = results["graph_key"], []
    for indices in np.ndindex(keys.shape):
        with suppress(NoScoreError):
            graph_results = results.isel(dict(zip(keys.dims, indices, strict=True)))
            frames.append(get_scored_cells(graph_results, criterion))
    if not frames:
        raise NoScoreError(f"no cell has a {criterion} score")
    cells = pd.concat(frames)
    return cells.assign(parameters=format_parameters(cells, results))
