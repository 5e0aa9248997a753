"""The plan of a study: its axes, and the cell at each of their points."""

import functools
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

import graphscore
from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.registry import (
    STEP_PARAMETERS,
    find_algorithm,
    format_specification,
    get_parameter_names,
    make_embedder,
)
from graphscore.errors import ParameterError
from graphscore.io.types import PathLike
from graphscore.limits import MAX_CELLS, check_limit
from graphscore.parameters import Parameters
from graphscore.results.variables import DESCRIPTIONS, LAYOUT_VARIABLES
from graphscore.store.layouts import Layout
from graphscore.store.store import FORMAT_VERSION
from graphscore.studies.axes import Coordinate, ParameterGrid, to_coordinate, to_coordinates
from graphscore.studies.candidates import Candidate, create_candidate
from graphscore.studies.cells import Cell, MetricSet
from graphscore.studies.config import EmbeddingsConfig, StudyConfig, StudyLike, read_study
from graphscore.studies.precomputed import create_file_candidates, load_embedding_files
from graphscore.studies.sources import GraphGrid, GraphSource, create_graph_grid
from graphscore.tasks.suite import Tasks

_RECORDED_LIBRARIES = ["numpy", "scipy", "numba", "dask", "xarray", "zarr"]
_get_version = functools.cache(version)


@dataclass(frozen=True)
class Plan:
    """A study's axes and cells."""

    study: StudyConfig
    graphs: GraphGrid
    axes: dict[str, list[Any]]
    swept_axes: dict[str, list[str]]
    """For each algorithm label, the parameter axes that it has."""
    cells: list[Cell]
    cell_indices: np.ndarray
    """Over `axes`, each point's index in `cells`, or −1 if it has no cell."""

    @property
    def sources(self) -> list[GraphSource]:
        """The graphs, by `Cell.graph_index`."""
        return self.graphs.sources

    def get_cell(self, key: str) -> Cell:
        """Return the cell whose key is `key`."""
        return next(cell for cell in self.cells if cell.key == key)

    def estimate_seconds(self, cell: Cell) -> float:
        """Estimate the one-thread time of embedding and scoring, excluding tasks."""
        source, candidate = self.sources[cell.graph_index], cell.candidate
        size = source.n_nodes, source.n_edges
        return candidate.estimate_seconds(*size) + sum(
            metric.estimate_seconds(*size, candidate.dimension)
            for metric in cell.metric_set.metrics
        )

    def to_layout(self, **attributes: object) -> Layout:
        """Return the layout of the results, with `attributes` added to theirs."""
        rows = [(cell.key, cell.embedding_key, cell.seed) for cell in self.cells] + [("", "", -1)]
        points = pd.DataFrame(rows, columns=list(LAYOUT_VARIABLES)).iloc[self.cell_indices.ravel()]
        versions = {name: _get_version(name) for name in _RECORDED_LIBRARIES}
        metadata = {
            "axes": list(self.axes.items()),
            "graph_axes": list(self.graphs.axes),
            "graph_key": [source.graph_key for source in self.sources],
            "partition_key": [source.partition_key for source in self.sources],
            "attrs": {
                "study": json.dumps(self.study, default=_to_json_value),
                "swept": json.dumps(self.swept_axes),
                "seed": self.study.seed,
                "versions": json.dumps({"graphscore": graphscore.__version__, **versions}),
                "format_version": FORMAT_VERSION,
                **attributes,
            },
        }
        return Layout(points.reset_index(drop=True), metadata)


@dataclass(frozen=True)
class _Variant:
    """An algorithm at one point of its parameter grid."""

    label: str
    parameters: str
    candidates: list[list[Candidate]]
    """By dimension: one list for all graphs, or one per graph if they are precomputed."""
    index: tuple[int | slice, ...]
    """Along the algorithm axis and each parameter axis; a slice for an axis that it lacks."""

    def get_candidates(self, graph_index: int) -> list[Candidate]:
        return self.candidates[graph_index if len(self.candidates) > 1 else 0]


def plan_study(study: StudyLike, store: PathLike | None = None) -> Plan:
    """Read a study and its graph files, and plan it."""
    config, base_directory = read_study(study)
    assert config.graphs is not None
    graphs = create_graph_grid(config.graphs, base_directory, config.seed, store)
    return create_plan(load_embedding_files(config, graphs.sources, base_directory), graphs)


def create_plan(study: StudyConfig, graphs: GraphGrid, share_seeds: bool = False) -> Plan:
    """Enumerate the product of graphs, algorithms, parameters, dimensions and repeats.

    With `share_seeds`, all candidates of a repeat have one seed, so they share every parent.
    """
    embeddings = study.embeddings
    parameter_axes, swept_axes, variants = _expand_variants(embeddings, graphs.axes)
    groups = (group for variant in variants for group in variant.candidates)
    own_dimensions = (item.dimension for group in groups for item in group)
    dimensions = list(dict.fromkeys([*embeddings.dimensions, *own_dimensions]))
    shape = [len(graphs.sources), len(embeddings.algorithms), *map(len, parameter_axes.values())]
    shape += [len(dimensions), embeddings.repeats]
    check_limit("cells", math.prod(shape), MAX_CELLS)
    if study.tasks is not None:
        _validate_tasks(study.tasks, graphs.sources)
    metric_set = MetricSet.from_config(study)

    cell_indices = np.full(shape, -1, np.int32)
    cells: list[Cell] = []
    index_by_key: dict[str, int] = {}
    for graph_index, source in enumerate(graphs.sources):
        for variant in variants:
            for candidate in variant.get_candidates(graph_index):
                point = graph_index, *variant.index, dimensions.index(candidate.dimension)
                identity = graph_index, source, variant.label, variant.parameters, candidate
                seed_parts = () if share_seeds else candidate.seed_parts
                for repeat in range(embeddings.repeats if candidate.supports_refit else 1):
                    cell = Cell(*identity, repeat, seed_parts, metric_set)
                    # Two labels, or two files, may describe the same work.
                    if cell.key not in index_by_key:
                        index_by_key[cell.key] = len(cells)
                        cells.append(cell)
                    cell_indices[(*point, repeat)] = index_by_key[cell.key]
    axes: dict[str, list[Any]] = {
        **graphs.axes,
        "algorithm": list(embeddings.algorithms),
        **parameter_axes,
        "dimension": dimensions,
        "repeat": list(range(embeddings.repeats)),
    }
    cell_indices = cell_indices.reshape([len(values) for values in axes.values()])
    return Plan(study, graphs, axes, swept_axes, cells, cell_indices)


def _validate_tasks(tasks: Tasks, sources: list[GraphSource]) -> None:
    """Reject, before any training, the tasks that would fail in every cell."""
    tasks.check_installed()
    for graph in (source.graph for source in sources):
        if "classification" in (tasks.names or ()) and graph and graph.labels is None:
            raise ParameterError(f"classification needs labels, and {graph.name} has none")


def _expand_variants(
    embeddings: EmbeddingsConfig, graph_axes: Iterable[str]
) -> tuple[dict[str, list[Coordinate]], dict[str, list[str]], list[_Variant]]:
    """Return the parameter axes, the axes of each label, and every variant."""
    grids: dict[str, ParameterGrid] = {}
    parameter_names: dict[str, set[str]] = {}
    for label, algorithm in embeddings.algorithms.items():
        table = embeddings.parameters.get(label, {})
        fields: dict[str, Any] = {}
        parameter_names[label] = set(STEP_PARAMETERS)
        if label not in embeddings.files:
            fields = getattr(find_algorithm(algorithm), "model_fields", {})
            parameter_names[label] |= get_parameter_names(algorithm)
        grids[label] = ParameterGrid.from_table(table, fields)
        check_limit("cells", grids[label].size, MAX_CELLS)

    # An axis must not share its name with a parameter that another algorithm holds fixed, or it
    # would claim that this algorithm was swept too.
    reserved = {*graph_axes, *DESCRIPTIONS, "algorithm", "dimension", "repeat"}
    reserved.update(*(parameter_names[label] - grid.axes.keys() for label, grid in grids.items()))
    axis_names = {
        label: {name: f"{label}_{name}" if name in reserved else name for name in grid.axes}
        for label, grid in grids.items()
    }
    axes: dict[str, list[Coordinate]] = {}
    for label, grid in grids.items():
        for name, values in grid.axes.items():
            axis = axes.setdefault(axis_names[label][name], [])
            axis.extend(value for value in map(to_coordinate, values) if value not in axis)

    variants = []
    for algorithm_index, (label, grid) in enumerate(grids.items()):
        for point in grid.iter_points():
            swept = {axis: to_coordinate(point[name]) for name, axis in axis_names[label].items()}
            index = [
                axes[axis].index(swept[axis]) if axis in swept else slice(None) for axis in axes
            ]
            candidates = _create_candidates(embeddings.algorithms[label], point, embeddings)
            variants.append(
                _Variant(label, json.dumps(swept), candidates, (algorithm_index, *index))
            )
    swept_axes = {label: list(names.values()) for label, names in axis_names.items()}
    return {name: to_coordinates(values) for name, values in axes.items()}, swept_axes, variants


def _create_candidates(
    algorithm: Any, parameters: dict[str, Any], embeddings: EmbeddingsConfig
) -> list[list[Candidate]]:
    if isinstance(algorithm, list):
        return [
            create_file_candidates(item, parameters, embeddings.dimensions) for item in algorithm
        ]
    embedder = make_embedder(algorithm, **parameters)
    return [[create_candidate(embedder, dimension) for dimension in embeddings.dimensions]]


def _to_json_value(value: Any) -> object:
    if isinstance(value, Candidate):
        return {"precomputed": value.name}
    if isinstance(value, Embedder) and (specification := format_specification(value)):
        return specification
    if hasattr(value, "__qualname__"):  # The module distinguishes it from a built-in method.
        return f"{value.__module__}:{value.__qualname__}"
    if isinstance(value, Parameters):
        return {name: field for name, field in value if field is not None}
    return value.tolist() if hasattr(value, "tolist") else getattr(value, "__name__", repr(value))
