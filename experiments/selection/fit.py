"""Fit the expected-loss model on `candidates.csv`, and write it into the package.

python -m experiments.selection.fit
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import lsq_linear

from experiments.selection.measure import LABEL_DRAWS, TABLE_PATH
from graphscore.results import expected_loss
from graphscore.results.expected_loss import TASK_WEIGHTS, LossModel, compute_expected_losses

TASK_METRICS = {"classification": "f1", "clustering": "ami", "links": "auc"}
# These favor small dimensions, which classify worse.
_EXCLUDED_FEATURES = {"classification": ["proxy_clustering", "proxy_links"]}
_WEIGHT_RIDGE, _OFFSET_RIDGE = 0.01, 0.5
_GAP_SCALE = 0.1
"""A method that is on average this far below the best has half the weight in the regression."""
_DEFAULT_BONUSES = [0.0, 0.005, 0.01, 0.02, 0.03]
_PRIOR_LABEL_COUNTS = [400, 200, 100, 50, 25]
_LEADER_COUNT = 4


def compute_quality(table: pd.DataFrame, goal: str) -> pd.Series:
    """Return the measured quality of each row for `goal`."""
    return sum(weight * table[TASK_METRICS[task]] for task, weight in TASK_WEIGHTS[goal].items())


def fit_task(table: pd.DataFrame, task: str) -> dict[str, dict[str, float]]:
    """Regress the loss on the scores, with non-negative weights and a fixed effect per graph."""
    # A method that applies to few of the graphs gets no offset, and does not affect the others.
    graph_counts = table.groupby("specification")["graph"].transform("nunique")
    table = table[graph_counts > table["graph"].nunique() / 2]
    quality, graphs = compute_quality(table, task), table["graph"]
    gaps = quality.groupby(graphs).transform("max") - quality
    # Weights that depended on a row's own result would flatter the methods whose results vary most.
    mean_gaps = gaps.groupby([table["specification"], table["is_default_size"]]).transform("mean")
    row_weights = 1 / (1 + (mean_gaps / _GAP_SCALE) ** 2)
    scores = expected_loss.create_design_matrix(table)
    scores[_EXCLUDED_FEATURES.get(task, [])] = 0.0
    methods = pd.get_dummies(table["specification"], dtype=float)
    columns = pd.concat([scores, methods, gaps], axis=1)
    means = columns.mul(row_weights, axis=0).groupby(graphs).transform("sum")
    means = means.div(row_weights.groupby(graphs).transform("sum"), axis=0)
    centered = (columns - means).mul(np.sqrt(row_weights), axis=0).to_numpy()
    is_score = np.arange(centered.shape[1] - 1) < scores.shape[1]
    ridge = np.diag(np.sqrt(np.where(is_score, _WEIGHT_RIDGE, _OFFSET_RIDGE)))
    is_loss = columns.columns[:-1].isin(expected_loss.FEATURES)
    solution = lsq_linear(
        np.vstack([centered[:, :-1], ridge]),
        np.concatenate([centered[:, -1], np.zeros(len(ridge))]),
        bounds=(np.where(is_loss, 0, -np.inf), np.inf),
        method="bvls",
    ).x.round(4)
    return {
        "weights": dict(zip(scores, solution[is_score].tolist(), strict=True)),
        "offsets": dict(zip(methods, solution[~is_score].tolist(), strict=True)),
    }


def fit_model(table: pd.DataFrame) -> LossModel:
    """Fit the regressions, and choose every other constant by leaving out one graph at a time."""
    table = table.assign(
        is_default_size=table["dimension"] == table.groupby("graph")["dimension"].transform("max")
    )
    graphs = dict(iter(table.groupby("graph")))
    held_out_tasks = {name: _fit_tasks(table[table["graph"] != name]) for name in graphs}
    model: LossModel = {"tasks": _fit_tasks(table), "goals": {}, "prior_label_count": 0}

    def predict(name: str, rows: pd.DataFrame, goal: str) -> pd.Series:
        return compute_expected_losses(rows, goal, {**model, "tasks": held_out_tasks[name]})

    def measure_picks(cases: list[tuple[str, pd.DataFrame]], goal: str) -> np.ndarray:
        return np.array(
            [
                compute_quality(rows, goal)[predict(name, rows, goal).idxmin()]
                for name, rows in cases
            ]
        )

    for goal in TASK_WEIGHTS:
        by_method = table[table["is_default_size"]].assign(quality=compute_quality(table, goal))
        by_method = by_method.pivot(index="graph", columns="specification", values="quality")
        default = by_method.dropna(axis=1).mean().idxmax()
        gaps = by_method.dropna(axis=1).rsub(by_method[default], axis=0).drop(columns=default)
        settings = model["goals"][goal] = {"default": default}
        results = {}
        for settings["default_bonus"] in _DEFAULT_BONUSES:
            results[settings["default_bonus"]] = measure_picks(list(graphs.items()), goal)
        settings["default_bonus"] = _choose_default_bonus(results)
        errors = []
        for name, rows in graphs.items():
            leaders = predict(name, rows, goal).nsmallest(_LEADER_COUNT)
            residuals = leaders + compute_quality(rows, goal)[leaders.index]
            errors += list(abs(residuals.iloc[1:] - residuals.iloc[0]))
        settings["resolution"] = round(float(np.median(errors)), 4)
        settings["standardized_gaps"] = (gaps.mean() / gaps.std()).dropna().round(2).to_dict()

    labeled_cases = [
        (name, select_label_draw(rows, draw))
        for name, rows in graphs.items()
        for draw in range(LABEL_DRAWS)
    ]
    results = {}
    for model["prior_label_count"] in _PRIOR_LABEL_COUNTS:
        results[model["prior_label_count"]] = measure_picks(labeled_cases, "classification")
    model["prior_label_count"] = max(results, key=lambda count: results[count].mean())
    return model


def select_label_draw(rows: pd.DataFrame, draw: int) -> pd.DataFrame:
    """Return the rows that were cross-validated, with one sample of labels as `label_f1`."""
    names = {f"{name}_{draw}": name for name in ("label_f1", "label_count")}
    return rows.rename(columns=names).dropna(subset="label_f1")


def _choose_default_bonus(qualities: dict[float, np.ndarray]) -> float:
    """Leave the default more readily only if that gains over a standard error across the graphs."""
    best = max(qualities)
    for bonus in sorted(qualities, reverse=True):
        gains = qualities[bonus] - qualities[best]
        if gains.mean() >= 1.0001 * gains.std(ddof=1) / np.sqrt(len(gains)):
            best = bonus
    return best


def _fit_tasks(table: pd.DataFrame) -> dict[str, object]:
    return {task: fit_task(table, task) for task in TASK_METRICS}


def main() -> None:
    """Fit on all graphs, and write the model."""
    path = Path(expected_loss.__file__).with_name(expected_loss.MODEL_FILE)
    path.write_text(json.dumps(fit_model(pd.read_csv(TABLE_PATH)), indent=1) + "\n")


if __name__ == "__main__":
    main()
