"""The downstream tasks, as a metric."""

from typing import ClassVar

from graphscore.scoring.metric import EmbeddingInput, GraphInput, Metric, MetricValues, Variable
from graphscore.tasks.suite import Task, Tasks

# Increment a task's entry when the same input gives other values. Only the stores that ran that
# task then recompute.
_TASK_REVISIONS: dict[Task, int] = {"clustering": 1}
# These enter a key only if they differ from their defaults, so that stores of format 1 resume.
_SETTINGS_SINCE_FORMAT_2 = {"cutoffs", "similarity"}


class TaskMetric(Metric):
    """Record the metrics of a study's `[tasks]`. Their names depend on its settings."""

    name: ClassVar[str] = "tasks"
    variables: ClassVar[dict[str, Variable]] = {}
    reads_labels: ClassVar[bool] = True
    reads_sides: ClassVar[bool] = True
    timer: ClassVar[str] = "task_seconds"

    tasks: Tasks

    def prepare(self, inputs: GraphInput) -> GraphInput:
        """Return the inputs, since each repeat draws its own splits."""
        return inputs

    def compute(self, state: GraphInput, embedding: EmbeddingInput) -> MetricValues:
        """Run the tasks. All candidates of one repeat share their splits."""
        return self.tasks.run(
            state.graph,
            embedding.vectors,
            embed=embedding.refit,
            trained_on=embedding.trained_on,
            seed=state.seed + embedding.repeat,
            repeats=embedding.get_other_repeats() if self.tasks.includes("stability") else [],
            skip_refits=True,
            vector_similarity=embedding.similarity,
        )

    def get_key_parts(self) -> list[object]:
        """Return the version of the selected tasks, and their settings."""
        revisions = (count for task, count in _TASK_REVISIONS.items() if self.tasks.includes(task))
        changed = self.tasks.model_dump(exclude_defaults=True).keys()
        settings = self.tasks.model_dump(exclude=_SETTINGS_SINCE_FORMAT_2 - changed)
        return [self.tasks.version + sum(revisions), settings]
