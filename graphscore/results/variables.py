"""The variables of a study's results. Task metrics are named by their settings, so are not here."""

from graphscore.scoring.metric import Metric, Variable, get_metric_types
from graphscore.tasks.validation import ValidationMetric

TIMERS = {
    "embed_seconds": Variable("time to embed", "minimize"),
    "score_seconds": Variable("time to score", "minimize"),
    "task_seconds": Variable("time of the downstream tasks", "minimize"),
}
STATUS_VARIABLES = {
    "status": Variable("ok, failed, pending or skipped", kind="text"),
    "message": Variable("why the cell failed or was skipped", kind="text"),
    "checksum": Variable("checksum of the vectors on which the metrics were computed", kind="text"),
}
LAYOUT_VARIABLES = {
    "cell": Variable("key of the cell; repeated along an axis that its algorithm does not have"),
    "embedding": Variable("key of the vectors, which are at embeddings/KEY.zarr in the store"),
    "seed": Variable("the seed with which `embed` gives these vectors; -1 where there is no cell"),
}
_METRIC_TYPES: list[type[Metric]] = [*get_metric_types().values(), ValidationMetric]
METRIC_VARIABLES = {
    name: variable
    for metric_type in _METRIC_TYPES
    for name, variable in metric_type.variables.items()
}
VARIABLES = METRIC_VARIABLES | TIMERS | STATUS_VARIABLES | LAYOUT_VARIABLES

ARRAY_VARIABLES = [name for name, variable in VARIABLES.items() if variable.kind == "arrays"]
DESCRIPTIONS = {name: variable.description for name, variable in VARIABLES.items()}
LOWER_IS_BETTER = {"error"} | {
    name for name, variable in VARIABLES.items() if variable.direction == "minimize"
}
SCORES = sorted(
    (name for name, variable in METRIC_VARIABLES.items() if variable.direction == "minimize"),
    key=lambda name: not name.startswith("proxy"),
)
"""The variables that can rank candidates, starting with the default criterion."""
