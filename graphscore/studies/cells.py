"""A cell: one embedding of one graph, with the metrics that measure it."""

from dataclasses import InitVar, dataclass, field
from typing import Self

from graphscore.scoring.metric import Metric, get_metric_types
from graphscore.store.keys import compute_key, derive_seed
from graphscore.store.trials import Trial
from graphscore.studies.candidates import Candidate
from graphscore.studies.config import StudyConfig
from graphscore.studies.sources import GraphSource
from graphscore.tasks.metric import TaskMetric
from graphscore.tasks.validation import ValidationMetric

FORMAT_1_METRICS = {"divergence", "proxy", "paper", "structural"}
_FORMAT_1_SCORE_FIELDS = {"convention", "split", "method", "proxy", "paper", "structural"}


@dataclass(frozen=True)
class MetricSet:
    """The metrics of a cell, and the study's seed."""

    metrics: tuple[Metric, ...]
    seed: int
    key: str
    format_1_key: str
    """The key without the settings that format 1 lacks. It equals `key` if there are none."""

    @classmethod
    def from_config(cls, study: StudyConfig) -> Self:
        """Create the enabled metrics."""
        metrics = study.score.create_metrics() + [ValidationMetric()] * study.cross_validate
        versions = {metric.name: metric.version for metric in metrics}
        leading_versions = get_metric_types()["divergence"].version, versions.pop("proxy", False)
        versions.pop("divergence", None)
        format_1_settings = study.score.model_dump(include=_FORMAT_1_SCORE_FIELDS) | {
            f"{name}.version": number
            for name, number in versions.items()
            if name in FORMAT_1_METRICS and number > 1
        }
        settings = format_1_settings | study.score.model_dump(exclude_defaults=True)
        settings |= {
            metric.name: metric.get_key_parts()
            for metric in metrics
            if metric.name not in FORMAT_1_METRICS
        }
        task_settings = None
        if study.tasks is not None:
            metrics.append(TaskMetric(tasks=study.tasks))
            task_settings = metrics[-1].get_key_parts()
        key, format_1_key = (
            compute_key(leading_versions, values, study.seed, task_settings)
            for values in (settings, format_1_settings)
        )
        return cls(tuple(metrics), study.seed, key, format_1_key)


@dataclass(slots=True)
class Cell:
    """The unit of work of a study. Its key and seed do not depend on its position on the axes."""

    graph_index: int
    """The index in `Plan.sources`."""
    source: InitVar[GraphSource]
    label: str
    parameters: str
    """The values of the algorithm's swept parameters, as JSON."""
    candidate: Candidate
    repeat: int
    seed_parts: tuple[object, ...]
    metric_set: MetricSet
    graph_key: str = field(init=False)
    structure_key: str = field(init=False)
    partition_key: str = field(init=False)
    is_bipartite: bool = field(init=False)
    seed: int = field(init=False)
    embedding_key: str = field(init=False)
    key: str = field(init=False)

    def __post_init__(self, source: GraphSource) -> None:
        self.graph_key, self.structure_key = source.graph_key, source.structure_key
        self.partition_key, self.is_bipartite = source.partition_key, source.is_bipartite
        self.seed = self._derive_seed(self.repeat)
        self.embedding_key = self.candidate.get_embedding_key(self.vector_graph_key, self.seed)
        parts = [self.embedding_key, self.partition_key, self.metric_set.key]
        if self.graph_key != self.structure_key and any(
            metric.reads_labels for metric in self.metric_set.metrics
        ):
            parts.append(self.graph_key)
        if any(map(self.depends_on_sides, self.metric_set.metrics)):
            parts.append("sides")
        self.key = compute_key(*parts)

    @property
    def vector_graph_key(self) -> str:
        """The key of those parts of the graph that the vectors depend on."""
        return self.graph_key if self.candidate.reads_labels else self.structure_key

    @property
    def format_1_key(self) -> str:
        """The key under which format 1 held this cell's `FORMAT_1_METRICS`."""
        return compute_key(self.embedding_key, self.partition_key, self.metric_set.format_1_key)

    def depends_on_sides(self, metric: Metric) -> bool:
        """Return whether `metric` uses its bipartite definition, which has keys of its own."""
        return self.is_bipartite and metric.reads_sides

    def get_neighbor_seed(self) -> int:
        """Return the seed of the previous repeat, or of the second if this is the first."""
        return self._derive_seed(abs(self.repeat - 1))

    def get_metric_key(self, metric: Metric) -> str:
        """Return the key of one metric's values, which no other metric affects."""
        graph_inputs = [
            self.graph_key if metric.reads_labels else self.structure_key,
            self.partition_key if metric.needs_communities else None,
            *["sides"] * self.depends_on_sides(metric),
        ]
        parts = self.embedding_key, graph_inputs, self.metric_set.seed, self.repeat
        return compute_key(*parts, metric.get_key_parts())

    def create_trial(self, status: str, message: str = "") -> Trial:
        """Return the cell's row of the trial table, without any metric."""
        return {
            "cell": self.key,
            "status": status,
            "message": message,
            "graph_key": self.graph_key,
            "partition_key": self.partition_key,
            "algorithm": self.label,
            "parameters": self.parameters,
            "dimension": self.candidate.dimension,
            "repeat": self.repeat,
            "seed": self.seed,
            "embedding": self.embedding_key,
        }

    def _derive_seed(self, repeat: int) -> int:
        return derive_seed(self.metric_set.seed, self.structure_key, *self.seed_parts, repeat)
