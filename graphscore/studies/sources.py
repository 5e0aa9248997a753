"""The graphs of a study. A source is small enough to send, and a worker loads its graph."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from graphscore import datasets
from graphscore.errors import ParameterError, format_unknown_name
from graphscore.graphs.community.ecg import ECG, run_ecg
from graphscore.graphs.edge_times import hash_edge_times
from graphscore.graphs.generators.abcd import ABCD
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_arrays import create_community_series
from graphscore.graphs.node_ids import format_ids
from graphscore.io.coercion import as_communities, as_graph, with_attributes
from graphscore.io.types import LabelsLike, PathLike
from graphscore.limits import MAX_CELLS, check_limit
from graphscore.parameters import Count, validate_parameter
from graphscore.store import artifacts
from graphscore.store.keys import compute_key, derive_seed
from graphscore.store.store import Store
from graphscore.studies.axes import Coordinate, ParameterGrid, to_coordinates
from graphscore.studies.config import GraphFileConfig, GraphsConfig


@dataclass(frozen=True)
class GeneratorConfig:
    """The arguments that determine one ABCD graph and its partition."""

    model: ABCD
    seed: int
    sequences_seed: int | None
    use_planted: bool


@dataclass(frozen=True)
class GraphSource:
    """A graph and its partition, which are in memory, generated on demand, or in the store."""

    name: str
    graph_key: str
    structure_key: str
    """The key of the graph without its labels and edge times, on which most cells depend."""
    partition_key: str
    n_nodes: int
    n_edges: int
    seed: int
    graph: Graph | None = None
    communities: np.ndarray | None = None
    generator: GeneratorConfig | None = None
    is_bipartite: bool = False

    @classmethod
    def from_graph(
        cls, graph: Graph, communities: LabelsLike | None, seed: int, store: PathLike | None = None
    ) -> Self:
        """Describe a graph in memory. Without `communities`, ECG computes the partition."""
        graph_key = structure_key = graph.fingerprint
        if graph.labels is not None:
            ids, labels = format_ids(graph.labels.index), graph.labels.astype(str)
            pairs = sorted(zip(ids.tolist(), labels.tolist(), strict=True))
            graph_key = compute_key(graph_key, pairs)
        if graph.edge_times is not None:
            graph_key = compute_key(graph_key, hash_edge_times(graph))
        codes = None if communities is None else as_communities(communities, graph)
        partition = [ECG.version, seed] if codes is None else ["given", codes.tolist()]
        # Format 1 derived every key from the labeled graph. Such cells resume under those keys.
        if store and artifacts.has_partition(Store(store), compute_key(graph_key, partition)):
            structure_key = graph_key
        keys = graph_key, structure_key, compute_key(structure_key, partition)
        size, is_bipartite = (graph.n_nodes, graph.n_edges), graph.sides is not None
        return cls(graph.name, *keys, *size, seed, graph, codes, is_bipartite=is_bipartite)

    @classmethod
    def from_generator(cls, generator: GeneratorConfig, name: str, seed: int) -> Self:
        """Describe an ABCD graph without generating it."""
        model = generator.model
        arguments = model.model_dump(mode="json"), generator.seed, generator.sequences_seed
        graph_key = compute_key("abcd", ABCD.version, arguments)
        partition = "planted" if generator.use_planted else [ECG.version, seed]
        keys = graph_key, graph_key, compute_key(graph_key, partition)
        n_edges = round(model.estimate_edge_count())
        return cls(name, *keys, model.n, n_edges, seed, generator=generator)

    def move_to_store(self, store: Store) -> Self:
        """Save the in-memory data, and return the source without it."""
        if self.graph is not None:
            artifacts.save_graph(store, self.graph_key, self.graph)
            if self.communities is not None:
                nodes = self.graph.nodes
                artifacts.save_partition(store, self.partition_key, nodes, self.communities)
        return replace(self, graph=None, communities=None)

    def load(
        self, store: Store | None, with_partition: bool, threads: int = 1
    ) -> tuple[Graph, np.ndarray | None]:
        """Return the graph and its community codes, and save what the store lacks.

        ECG runs only if `with_partition`.
        """
        graph, codes = self.graph, self.communities
        if (generator := self.generator) is not None:
            graph, planted = generator.model.generate(generator.seed, generator.sequences_seed)
            graph = replace(graph, labels=create_community_series(planted, graph.nodes))
            codes = planted if generator.use_planted else None
        if graph is None:
            assert store is not None
            graph = artifacts.load_graph(store, self.graph_key)
        if store is not None and artifacts.has_partition(store, self.partition_key):
            return graph, np.array(artifacts.load_partition(store, self.partition_key))
        if codes is None and with_partition:
            codes = run_ecg(graph, self.seed, threads)
        if store is not None:
            replace(self, graph=graph, communities=codes).move_to_store(store)
        return graph, codes


@dataclass(frozen=True)
class GraphGrid:
    """The graph axes, and a source for each of their points, the last axis changing fastest."""

    axes: dict[str, list[Coordinate]]
    sources: list[GraphSource]

    @classmethod
    def from_sources(cls, sources: list[GraphSource]) -> Self:
        """Arrange the sources by name on the axis `graph`."""
        names: list[Coordinate] = [source.name for source in sources]
        if duplicates := [name for name in names if names.count(name) > 1]:
            raise ParameterError(
                f"two graphs are named {duplicates[0]!r}; "
                'name them with files = [{path = "...", name = "..."}]'
            )
        return cls({"graph": names}, sources)


def create_graph_grid(
    config: GraphsConfig, base_directory: Path, seed: int, store: PathLike | None
) -> GraphGrid:
    """Read the files and datasets of `config`, or enumerate its ABCD graphs."""
    use_planted = config.communities == "planted"
    if config.abcd is not None:
        return _create_abcd_grid(dict(config.abcd), use_planted, seed)
    entries = [_read_graph_file(entry, config.directed, base_directory) for entry in config.files]
    entries += [(datasets.load(name, bool(config.directed)), None) for name in config.datasets]
    sources = []
    for graph, communities in entries:
        if communities is None and use_planted:
            if graph.labels is None:
                raise ParameterError(f"{graph.name} has no labels to use as planted communities")
            communities = graph.labels
        sources.append(GraphSource.from_graph(graph, communities, seed, store))
    return GraphGrid.from_sources(sources)


def resolve_path(path: PathLike, base_directory: Path) -> Path | str:
    """Expand `~` and variables in a study's path, and anchor it unless it is a URL."""
    expanded = os.path.expandvars(path)
    return expanded if "://" in expanded else base_directory / Path(expanded).expanduser()


def _read_graph_file(
    entry: GraphFileConfig, directed: bool | None, base_directory: Path
) -> tuple[Graph, PathLike | None]:
    features, labels, communities = (
        None if path is None else resolve_path(path, base_directory)
        for path in (entry.features, entry.labels, entry.communities)
    )
    options: dict[str, Any] = {"directed": directed if entry.directed is None else entry.directed}
    graph = as_graph(resolve_path(entry.path, base_directory), **(options | entry.read))
    graph = with_attributes(graph, features, labels)
    return replace(graph, name=entry.name or graph.name), communities


def _create_abcd_grid(table: dict[str, Any], use_planted: bool, seed: int) -> GraphGrid:
    valid_names = [*ABCD.model_fields, "samples", "fixed_sequences"]
    for name in table.keys() - valid_names:
        raise ParameterError(format_unknown_name("graphs.abcd parameter", name, valid_names))
    sample_count = validate_parameter("samples", table.pop("samples", 1), Count)
    is_fixed = validate_parameter("fixed_sequences", table.pop("fixed_sequences", False), bool)
    sequences_seed = derive_seed(seed, "sequences") if is_fixed else None
    grid = ParameterGrid.from_table(table, ABCD.model_fields)
    check_limit("graphs", grid.size * sample_count, MAX_CELLS)
    sources = []
    for point in grid.iter_points():
        model = ABCD(**point)
        for sample in range(sample_count):
            graph_seed = derive_seed(seed, model.model_dump(mode="json"), sample)
            name = " ".join(
                ["abcd", *(f"{axis}={point[axis]}" for axis in grid.axes), f"{sample=}"]
            )
            generator = GeneratorConfig(model, graph_seed, sequences_seed, use_planted)
            sources.append(GraphSource.from_generator(generator, name, seed))
    axes = {name: to_coordinates(values) for name, values in grid.axes.items()}
    return GraphGrid({**axes, "sample": list(range(sample_count))}, sources)
