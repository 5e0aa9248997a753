"""What each `goal` of `select` measures, ranks by and tries first."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from graphscore.errors import ParameterError, format_unknown_name
from graphscore.graphs.graph import Graph
from graphscore.results.expected_loss import TASK_WEIGHTS
from graphscore.tasks.suite import Tasks

ENSEMBLES = [
    "ensemble recipe=general",
    "ensemble",
    "ensemble recipe=clustering",
    "ensemble recipe=links",
]
_FACTORIZATIONS = ["netmf", "prone", "spectral"]
_TRAINED_METHODS = ["node2vec", "force2vec", "hope", "verse", "deepwalk", "line"]
_ROLE_METHODS = ["rolx", "hope", "ensemble"]
# The last is plain truncated SVD, so the pick is never measurably worse than that baseline.
_RECOMMENDERS = [
    "svd",
    "svd normalization=0.5",
    "svd shrinkage=0",
    "svd normalization=0 shrinkage=0 weight_exponent=0",
]

_CLASSIFICATION_METRIC = re.compile(
    r"(logistic|knn|xgboost)_(?:accuracy|m[ai]cro_f1)(?:_count_given|_count_unknown)?_([\d_]+)"
)
_LINK_METRIC = re.compile(r"link_(distance|hadamard|l1|l2|average)_(?:auc|accuracy)")
_RECOMMENDATION_METRIC = re.compile(r"(?:recall|ndcg)_([1-9][0-9]*)")
_TASKS_BY_METRIC = {
    "kmeans_ami": "clustering",
    "kmeans_modularity": "clustering",
    "reconstruction": "reconstruction",
    "neighbour_overlap": "stability",
    "aligned_cosine": "stability",
}


@dataclass(frozen=True)
class Goal:
    """A goal's criterion, the metrics that it requires, and its methods in order of priority."""

    criterion: str
    initial_methods: list[str] = field(default_factory=lambda: [*ENSEMBLES, *_FACTORIZATIONS])
    """Always tried."""
    challengers: list[str] = field(default_factory=lambda: _TRAINED_METHODS)
    """Tried if they could win and their cost is acceptable."""
    score_settings: dict[str, Any] = field(default_factory=dict)
    task_settings: dict[str, Any] | None = None
    needs_labels: bool = False
    is_recommendation: bool = False
    """If true, the graph must be bipartite, and the search covers each method's dimension."""

    def list_initial_methods(self, graph: Graph) -> list[str]:
        """Return `initial_methods`, with `sgc` if the graph has node features."""
        return [*self.initial_methods, *["sgc"] * (graph.features is not None)]

    def merge_task_settings(self, tasks: Any) -> Any:
        """Return the `[tasks]` table for the user's `tasks`, extended by what the goal measures."""
        if isinstance(tasks, Tasks):
            tasks = tasks.model_dump(exclude_unset=True)
        if tasks is not None and not isinstance(tasks, Mapping):
            tasks = {"names": tasks}
        if tasks is None or self.task_settings is None:
            return self.task_settings if tasks is None else tasks
        requested, merged = Tasks(**tasks), dict(tasks)
        for name, values in self.task_settings.items():
            if (current := getattr(requested, name)) is not None:
                merged[name] = list(dict.fromkeys([*current, *values]))
        return merged


def parse_goal(goal: str) -> Goal:
    """Return the definition of a named goal, or of the goal to maximize a task metric."""
    named_goals = {name: Goal(name) for name in TASK_WEIGHTS} | {
        "roles": Goal("structural", _ROLE_METHODS, ["struc2vec", "sdne"], {"structural": True}),
        "divergence": Goal("combined", score_settings={"divergence": True}),
    }
    if not isinstance(goal, str):
        raise ParameterError(f"goal should be a name, got {goal!r}")
    goal = "recall_10" if goal == "recommendation" else goal
    if match := _RECOMMENDATION_METRIC.fullmatch(goal):
        return Goal(
            goal,
            _RECOMMENDERS,
            ["netmf"],
            {"proxy": False, "roles": False},
            {"names": ["recommendation"], "cutoffs": [int(match[1])]},
            is_recommendation=True,
        )
    if goal in named_goals:
        return named_goals[goal]
    if match := _CLASSIFICATION_METRIC.fullmatch(goal):
        fraction = float(match[2].replace("_", ".", 1).replace("_", "")) / 100
        settings = {"classifiers": [match[1]], "train_fractions": [fraction]}
        return Goal(
            goal, task_settings={"names": ["classification"], **settings}, needs_labels=True
        )
    if match := _LINK_METRIC.fullmatch(goal):
        operators = [] if match[1] == "distance" else [match[1]]
        return Goal(goal, task_settings={"names": ["links"], "operators": operators})
    if goal in _TASKS_BY_METRIC:
        settings = {"names": [_TASKS_BY_METRIC[goal]]}
        return Goal(goal, task_settings=settings, needs_labels=goal == "kmeans_ami")
    examples = [*_TASKS_BY_METRIC, "logistic_micro_f1_50", "link_distance_auc", "link_hadamard_auc"]
    raise ParameterError(
        format_unknown_name("goal", goal, [*named_goals, "recommendation", *examples])
    )
