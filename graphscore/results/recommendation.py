"""The recommendation rule, its explanation, and the labels of candidates.

Each `table` is a ranking table: one row per candidate of one graph, best first.
"""

import numpy as np
import pandas as pd
import xarray as xr

from graphscore.results.expected_loss import (
    LABEL_VARIABLES,
    TASK_WEIGHTS,
    get_label_weight,
    resolve_goal,
)
from graphscore.results.tidy import get_parameter_axes, get_swept_axes

# Repeats of a deterministic method have zero variance. A relative difference below this bound
# still does not justify a larger dimension.
_MIN_RELATIVE_MARGIN = 0.02
_MAX_NAMED_TIES = 2
_GOAL_MEASURES = {
    "general": "a weighted mean of F1, AMI and link AUC",
    "classification": "F1",
    "clustering": "AMI",
    "links": "link AUC",
}


def apply_recommendation_rule(
    table: pd.DataFrame, resolution: float | None, prefer_smaller: bool
) -> pd.DataFrame:
    """Return `table` with the boolean columns `near_best` and `recommended`.

    A candidate is near the best if their scores differ by at most two standard errors of the
    difference, or by at most `resolution`, which defaults to 2% of the best score. The best is
    recommended, or with `prefer_smaller` the smallest dimension that is near it.
    """
    best = table.iloc[0]
    std = table["score_std"].fillna(0)
    # The cap keeps a candidate from qualifying through its own high variance.
    capped_std = std.clip(upper=max(std.iloc[0], std[table["score"].notna()].median()))
    standard_error = np.sqrt(std.iloc[0] ** 2 / best["repeats"] + capped_std**2 / table["repeats"])
    if resolution is None:
        resolution = _MIN_RELATIVE_MARGIN * abs(best["score"])
    margin = np.maximum(2 * standard_error, resolution)
    near_best = ((table["score"] - best["score"]).abs() <= margin) | (table.index == 0)
    recommended_index = table["dimension"][near_best].idxmin() if prefer_smaller else 0
    return table.assign(near_best=near_best, recommended=table.index == recommended_index)


def get_recommendation(table: pd.DataFrame) -> pd.Series:
    """Return the recommended row of `table`."""
    return table[table["recommended"]].iloc[0]


def get_signal_warning(table: pd.DataFrame) -> str | None:
    """Return the warning that must precede the ranking of a graph without signal."""
    if "has_signal" not in table or table["has_signal"].all():
        return None
    return (
        "No signal: this graph cannot be told apart from a random graph with the same degrees. "
        "An embedding can capture little besides the degrees, so the ranking is unreliable."
    )


def explain_recommendation(table: pd.DataFrame) -> str:
    """Return why the recommendation won and by how much, in complete sentences."""
    recommended, scored = get_recommendation(table), table.dropna(subset="score")
    if len(scored) == 1:
        return "It is the only candidate with a score."
    if recommended["rank"] > 1:
        return (
            f"It ranks {recommended['rank']} of {len(scored):,}. The first, "
            f"{describe_candidate(table.iloc[0])}, is larger and not clearly better."
        )
    sentences = [_describe_lead(scored, table.attrs["criterion"])]
    tied = [describe_candidate(row) for _, row in scored[scored["near_best"]].iloc[1:].iterrows()]
    if tied:
        others = f" and {len(tied) - _MAX_NAMED_TIES} more" * (len(tied) > _MAX_NAMED_TIES)
        sentences.append(
            f"The leaders cannot be told apart: {', '.join(tied[:_MAX_NAMED_TIES])}{others} "
            "may do as well."
        )
    return " ".join(sentences)


def list_goal_winners(table: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """Return the best candidate for classification, clustering and links, if they are known."""
    rows = table.iterrows() if "best_for" in table else []
    return sorted(
        ((goal, row) for _, row in rows for goal in row["best_for"]), key=lambda pair: pair[0]
    )


def _describe_lead(scored: pd.DataFrame, criterion: str) -> str:
    first, second = scored.iloc[0], scored.iloc[1]
    count, gap = f"{len(scored):,} candidates", abs(second["score"] - first["score"])
    runner_up = describe_candidate(second)
    if criterion not in TASK_WEIGHTS:
        text = f"Of {count} it has the best {criterion}, {gap:.2g} ahead of {runner_up}."
        if (baseline := first.get(f"popularity_{criterion}")) is not None:
            text += f" It scores {first['score']:.3f}, and the most popular items {baseline:.3f}."
        return text
    if get_label_weight(scored, criterion):
        variable = LABEL_VARIABLES[resolve_goal(scored, criterion)]
        measure, interval = "k-means AMI", ""
        if variable == "label_f1":
            measure, interval = "cross-validated F1", f" ± {first['label_f1_error']:.3f}"
        text = (
            f"On {first['label_count']:,.0f} labeled nodes its {measure} is "
            f"{first[variable]:.3f}{interval}, against {second[variable]:.3f} for {runner_up}."
        )
        if first[variable] < scored[variable].max():
            text += (
                " Another candidate measures higher, but by too little to outweigh the prediction."
            )
        return text
    return (
        f"From its scores here and the method's results on labeled graphs, it is expected to lead "
        f"{count} in {_GOAL_MEASURES[criterion]}, {gap:.3f} ahead of {runner_up}."
    )


def format_parameters(rows: pd.DataFrame, results: xr.Dataset) -> list[str]:
    """Format each row's values of the parameters that its algorithm sweeps, as "p=1 q=2"."""
    axes, swept_axes = get_parameter_axes(results), get_swept_axes(results)
    columns = [rows[name].tolist() for name in ["algorithm", *axes]]
    return [
        " ".join(
            f"{axis}={value}"
            for axis, value in zip(axes, values, strict=True)
            if axis in swept_axes.get(algorithm, ()) and pd.notna(value)
        )
        for algorithm, *values in zip(*columns, strict=True)
    ]


def format_label(algorithm: str, parameters: str) -> str:
    """Format a candidate without its dimension, as "node2vec p=1 q=2"."""
    return f"{algorithm} {parameters}".strip()


def describe_candidate(candidate: pd.Series) -> str:
    """Format a candidate with its dimension, as "node2vec p=1 q=2 at dimension 16"."""
    label = format_label(candidate["algorithm"], candidate["parameters"])
    return f"{label} at dimension {candidate['dimension']}"
