"""The expected loss of an embedding at each goal, from a model fitted on labeled graphs.

The model is linear in the label-free scores, with an offset for each built-in method. Where the
user's labels were evaluated, the measurement corrects the prediction.
`python -m experiments.selection.fit` writes the coefficients.
"""

import functools
import json
from collections.abc import Iterable
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd

FEATURES = ["proxy_classification", "proxy_roles", "proxy_clustering", "proxy_links"]
TASK_WEIGHTS = {
    "general": {"classification": 0.5, "clustering": 0.25, "links": 0.25},
    "classification": {"classification": 1.0},
    "clustering": {"clustering": 1.0},
    "links": {"links": 1.0},
}
"""The goals that the model can rank by, each as a weighted mean of tasks."""
LABEL_VARIABLES = {"classification": "label_f1", "clustering": "label_ami"}
MODEL_FILE = "expected_loss.json"

type LossModel = dict[str, Any]
"""`tasks`: each task's `weights` and `offsets`. `goals`: each goal's `default` method, the
`default_bonus` that another must overcome, and the `resolution` below which differences are
unreliable. `prior_label_count`: the number of labels that counts as much as the model."""


@functools.cache
def load_loss_model() -> LossModel:
    """Return the coefficients that ship with the package."""
    return json.loads(resources.files(__package__).joinpath(MODEL_FILE).read_text("utf-8"))


def create_design_matrix(cells: pd.DataFrame) -> pd.DataFrame:
    """Return the model's inputs: the label-free scores, and the inverse root of the dimension."""
    columns = {name: cells[name].to_numpy(float) for name in FEATURES}
    columns["inverse_root_dimension"] = cells["dimension"].to_numpy(float) ** -0.5
    return pd.DataFrame(columns, cells.index)


def match_method(specification: str, methods: Iterable[str]) -> str | None:
    """Return the most specific of `methods` whose words all occur in `specification`."""
    # A post-processed method matches none, as an offset corrects the scores of the raw vectors.
    words = set() if "postprocess=" in specification else set(specification.split())
    matches = [name for name in methods if set(name.split()) <= words]
    return max(matches, key=len, default=None)


def compute_expected_losses(
    cells: pd.DataFrame, goal: str, model: LossModel | None = None
) -> pd.Series:
    """Return each cell's expected loss, in units of F1, AMI or AUC, up to a common constant.

    `cells` has the `FEATURES`, `dimension`, and `specification`: the method and its parameters as
    text. Vectors of an unknown method get the offset of an average one.
    """
    model = model or load_loss_model()
    known_methods = model["tasks"]["classification"]["offsets"]
    methods = [match_method(text, known_methods) for text in cells["specification"].tolist()]
    design = create_design_matrix(cells)
    inputs, dimensions = design.to_numpy(float), cells["dimension"].to_numpy(float)

    def predict(task: str) -> np.ndarray:
        weights, offsets = (model["tasks"][task][name] for name in ("weights", "offsets"))
        predictions = inputs @ [weights[name] for name in design]
        return predictions + [offsets.get(method, 0) for method in methods]

    goal = resolve_goal(cells, goal)
    settings = model["goals"][goal]
    predictions = sum(weight * predict(task) for task, weight in TASK_WEIGHTS[goal].items())
    is_default = np.array([method == settings["default"] for method in methods], bool)
    has_bonus = is_default & (dimensions == dimensions[is_default].max(initial=0))
    losses = pd.Series(predictions - settings["default_bonus"] * has_bonus, cells.index)
    if weight := get_label_weight(cells, goal, model):
        return _add_label_evidence(
            losses, -cells[LABEL_VARIABLES[goal]], weight, cells["label_count"].max()
        )
    return losses


def _add_label_evidence(
    predicted: pd.Series, measured: pd.Series, weight: float, label_count: float
) -> pd.Series:
    """Correct the predicted losses by their residuals, relative to the predicted best.

    A residual counts by `weight` up to two standard errors of a difference in accuracy, and in full
    beyond that. Few labels then cannot reorder similar candidates, yet can reveal a far better one.
    """
    residuals = measured - predicted
    residuals -= residuals[predicted[residuals.notna()].idxmin()]
    threshold = 2 * np.sqrt(0.5 / label_count)
    return predicted + residuals - (1 - weight) * residuals.clip(-threshold, threshold)


def resolve_goal(cells: pd.DataFrame, goal: str) -> str:
    """Return "classification" for the general goal if the user's labels were evaluated."""
    has_labels = "label_f1" in cells and cells["label_f1"].notna().any()
    return "classification" if goal == "general" and has_labels else goal


def get_label_weight(cells: pd.DataFrame, goal: str, model: LossModel | None = None) -> float:
    """Return the weight, from 0 to 1, of the measurement on the user's labels."""
    variable = LABEL_VARIABLES.get(resolve_goal(cells, goal))
    if variable not in cells or cells[variable].isna().all():
        return 0.0
    count = cells["label_count"].max()
    return count / (count + (model or load_loss_model())["prior_label_count"])


def estimate_resolution(cells: pd.DataFrame, goal: str) -> float:
    """Return the difference in expected loss below which two candidates cannot be told apart."""
    resolution = load_loss_model()["goals"][resolve_goal(cells, goal)]["resolution"]
    if weight := get_label_weight(cells, goal):
        # Candidates share their folds, so the error of a difference is about that of one value.
        error = cells["label_f1_error"].median()
        return float(np.hypot((1 - weight) * resolution, weight * error))
    return resolution
