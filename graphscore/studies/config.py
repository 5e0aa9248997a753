"""The validated tables of a study's TOML file."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, create_model, model_validator

from graphscore.errors import InputError, ParameterError, format_unknown_name
from graphscore.io.types import PathLike
from graphscore.parameters import Count, Dimension, Parameters, Positive, Seed
from graphscore.scoring.metric import Metric, get_metric_types
from graphscore.studies.axes import is_sequence
from graphscore.tasks.suite import Tasks

type StudyLike = PathLike | Mapping[str, Any]
"""A TOML file, or a dict of the same shape."""


def _validate_distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("should not repeat a value")
    return values


Item = TypeVar("Item")
OneOrMore = Annotated[
    list[Item], BeforeValidator(lambda value: list(value) if is_sequence(value) else [value])
]
PathText = Annotated[
    str, BeforeValidator(lambda path: str(path) if isinstance(path, os.PathLike) else path)
]


class GraphFileConfig(Parameters):
    """One entry of `graphs.files`. A bare path stands for `{path = ...}`."""

    path: PathText
    name: str | None = None
    """Its label on the `graph` axis; by default the file's name without its suffix."""
    directed: bool | None = None
    communities: PathText | None = None
    labels: PathText | None = None
    features: PathText | None = None
    read: dict[str, Any] = Field(default_factory=dict)
    """Further options of `read_graph`."""

    @classmethod
    def _get_error_subject(cls) -> str:
        return "graphs.files"


def _expand_bare_path(entry: object) -> object:
    return {"path": entry} if isinstance(entry, str | os.PathLike) else entry


class GraphsConfig(Parameters):
    """The `[graphs]` table."""

    name: ClassVar[str] = "graphs"

    files: OneOrMore[Annotated[GraphFileConfig, BeforeValidator(_expand_bare_path)]] = Field(
        default_factory=list
    )
    datasets: OneOrMore[str] = Field(default_factory=list)
    abcd: dict[str, Any] | None = None
    """Parameters of `abcd`, with `samples` and `fixed_sequences`."""
    directed: bool | None = None
    communities: Literal["ecg", "planted"] = "ecg"
    """`planted` uses ABCD's own communities, or a real graph's labels."""

    @model_validator(mode="after")
    def _validate_sources(self) -> Self:
        if (self.abcd is None) == (not self.files and not self.datasets):
            raise ValueError("give either [graphs.abcd], or `files` and `datasets`")
        if self.abcd is not None and self.directed:
            raise ValueError("ABCD graphs are undirected")
        return self


class EmbeddingsConfig(Parameters):
    """The `[embeddings]` table."""

    name: ClassVar[str] = "embeddings"

    algorithms: dict[str, Any] = Field(default_factory=dict)
    """Maps each label on the `algorithm` axis to a name, an `Embedder` or a function."""
    files: dict[str, Any] = Field(default_factory=dict)
    """Maps further labels to precomputed embeddings. `{graph}` in a path is the graph's name."""
    dimensions: Annotated[OneOrMore[Dimension], AfterValidator(_validate_distinct)] = Field(
        default_factory=list
    )
    repeats: Count = 1
    keep: bool = True
    """Whether the store holds the vectors and the diagnostics."""
    parameters: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By label. In TOML these are the tables `[embeddings.LABEL]`."""

    @model_validator(mode="after")
    def _validate_required_keys(self) -> Self:
        if not (self.algorithms or self.files):
            raise ValueError("give at least one of `algorithms` or `files`")
        if self.algorithms and not self.dimensions:
            raise ValueError("`algorithms` need at least one of `dimensions`")
        for label in self.algorithms.keys() & self.files.keys():
            raise ValueError(f"{label!r} names both an algorithm and an embedding; rename one")
        return self

    @model_validator(mode="before")
    @classmethod
    def _collect_parameter_tables(cls, table: dict[str, Any]) -> dict[str, Any]:
        subtables = {
            name: value
            for name, value in table.items()
            if isinstance(value, dict) and name not in cls.model_fields
        }
        fields = {name: value for name, value in table.items() if name not in subtables}
        algorithms, files = label_algorithms(fields.get("algorithms", {})), fields.get("files")
        labels = [*algorithms, *(files if isinstance(files, Mapping) else ())]
        tables = {**fields.get("parameters", {}), **subtables}
        for label, parameters in tables.items():
            if label not in labels:
                raise ParameterError(
                    "parameters are given for an algorithm that does not run: "
                    + format_unknown_name("label", label, labels)
                )
            if label in algorithms and isinstance(parameters, dict) and "algorithm" in parameters:
                tables[label] = dict(parameters)
                algorithms[label] = tables[label].pop("algorithm")
        return {**fields, "algorithms": algorithms, "parameters": tables}


def _collect_metric_fields() -> dict[str, Any]:
    """Return a switch for each registered metric, and the parameters of all of them."""
    fields: dict[str, Any] = {}
    for name, metric_type in get_metric_types().items():
        for key, info in metric_type.model_fields.items():
            annotation, declared = fields.setdefault(key, (info.annotation, info))
            if (annotation, declared.default) != (info.annotation, info.default):
                raise TypeError(f"the metric {name} declares {key} unlike another metric does")
        fields[name] = bool, metric_type.enabled_by_default
    return fields


if TYPE_CHECKING:
    _MetricFields = Parameters
else:
    _MetricFields = create_model("_MetricFields", __base__=Parameters, **_collect_metric_fields())


class ScoreConfig(_MetricFields):
    """The `[score]` table: which metrics run, and their parameters."""

    name: ClassVar[str] = "score"

    def create_metrics(self) -> list[Metric]:
        """Return the enabled metrics."""
        return [
            metric_type(**{field: getattr(self, field) for field in metric_type.model_fields})
            for name, metric_type in get_metric_types().items()
            if getattr(self, name)
        ]

    @model_validator(mode="after")
    def _reject_unused_parameters(self) -> Self:
        used = {field for metric in self.create_metrics() for field in type(metric).model_fields}
        unused = self.model_dump(exclude_defaults=True).keys() - used - get_metric_types().keys()
        if unused:
            raise ValueError(f"{min(unused)} is a parameter of a metric that is switched off")
        return self


class StudyConfig(Parameters):
    """A whole study."""

    name: ClassVar[str] = "study"

    seed: Seed = 0
    time_limit: Positive | None = None
    """Seconds after which a cell is stopped and recorded as failed."""
    graphs: GraphsConfig | None = None
    """None if the caller supplies the graph, as `select` does."""
    embeddings: EmbeddingsConfig
    score: ScoreConfig = Field(default_factory=ScoreConfig)
    tasks: Tasks | None = None
    cross_validate: bool = False
    """Whether to record `label_f1` and `label_ami`, by which `select` ranks if it has labels."""


def read_study(study: StudyLike) -> tuple[StudyConfig, Path]:
    """Return the validated study, and the directory that its relative paths start from."""
    base_directory = Path()
    if isinstance(study, str | os.PathLike):
        path = Path(study)
        try:
            study, base_directory = tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent
        except OSError as error:
            raise InputError(f"cannot read the study {path}: {error.strerror}") from None
        except ValueError as error:
            raise InputError(f"{path} is not a UTF-8 TOML file: {error}") from None
        except RecursionError:
            raise InputError(f"the tables or arrays of {path} are nested too deeply") from None
    if not isinstance(study, Mapping):
        raise InputError(f"a study is a TOML file or a dict, got {type(study).__name__}")
    config = StudyConfig(**study)
    if config.graphs is None:
        raise ParameterError(
            "the study needs [graphs] with `files` or `datasets`, or [graphs.abcd]"
        )
    return config, base_directory


def label_algorithms(algorithms: Any) -> dict[str, Any]:
    """Index one algorithm, a list or a mapping of them by their labels."""
    if isinstance(algorithms, Mapping):
        return dict(algorithms)
    by_label = {}
    for algorithm in algorithms if is_sequence(algorithms) else [algorithms]:
        label = (
            algorithm.lower() if isinstance(algorithm, str) else getattr(algorithm, "name", None)
        )
        label = label or getattr(algorithm, "__name__", "custom")
        if label in by_label:
            raise ParameterError(
                f"the algorithm {label!r} is listed twice; "
                "give variants their own labels, as in {'label': algorithm}"
            )
        by_label[label] = algorithm
    return by_label
