"""One call of every public function and command, and the files that they read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import graphscore as gs

_GRID: dict[str, Any] = {"algorithms": ["node2vec", "hope"], "dimensions": [16], "repeats": 1}
_STUDY = """
graphs.files = ["edges.parquet"]
embeddings = { algorithms = ["node2vec", "hope"], dimensions = [16], repeats = 1 }
"""
_NEW_NODE_FRACTION = 0.05


class Inputs(NamedTuple):
    """The arguments of the functions."""

    graph: "gs.Graph"  # noqa: UP037 (evaluating it would import modules before a timer starts)
    vectors: np.ndarray
    communities: np.ndarray


FUNCTIONS: dict[str, Callable[[Inputs], object]] = {
    "read_graph": lambda inputs: gs.read_graph("edges.csv", directed=inputs.graph.directed),
    "write_graph": lambda inputs: gs.write_graph(inputs.graph, "out.csv"),
    "as_graph": lambda inputs: gs.as_graph(inputs.graph.adjacency, inputs.graph.directed),
    "with_attributes": lambda inputs: gs.with_attributes(*inputs),
    "read_embedding": lambda _: gs.read_embedding("vectors.emb"),
    "write_embedding": lambda inputs: gs.write_embedding(inputs.vectors, "out.emb"),
    "read_labels": lambda _: gs.read_labels("communities.csv"),
    "read_communities": lambda _: gs.read_communities("communities.csv"),
    "datasets.load": lambda inputs: gs.datasets.load(
        "karate" if inputs.graph.n_nodes <= 100 else "pubmed"
    ),
    "datasets.names": lambda _: gs.datasets.names(),
    "datasets.credit": lambda _: gs.datasets.credit("karate"),
    "algorithm_names": lambda _: gs.algorithm_names(),
    "Graph.from_edges": lambda inputs: gs.Graph.from_edges(
        np.column_stack(inputs.graph.edges()[:2]), directed=inputs.graph.directed
    ),
    "abcd": lambda inputs: gs.abcd(n=inputs.graph.n_nodes),
    "ecg": lambda inputs: gs.ecg(inputs.graph),
    "stats": lambda inputs: gs.stats(inputs.graph),
    "embed": lambda inputs: gs.embed(inputs.graph, dimension=32),
    "NodeEmbedder": lambda inputs: gs.NodeEmbedder(dimension=32).fit_transform(inputs.graph),
    "postprocess": lambda inputs: gs.postprocess(inputs.graph, inputs.vectors, "smooth+pca", 16),
    "update_embedding": lambda inputs: gs.update_embedding(inputs.graph, "previous.parquet"),
    "find_neighbors": lambda inputs: gs.find_neighbors(
        inputs.vectors, graph=inputs.graph, exclude_edges=True
    ),
    "extract_side": lambda _: gs.extract_side("sides.parquet", "left"),
    "score": lambda inputs: gs.score(*inputs),
    "compare": lambda inputs: gs.compare(
        inputs.graph, {"all": inputs.vectors, "half": inputs.vectors[:, :16]}, inputs.communities
    ),
    "structural_score": lambda inputs: gs.structural_score(inputs.graph, inputs.vectors),
    "evaluate": lambda inputs: gs.evaluate(*inputs),
    "select": lambda inputs: gs.select(inputs.graph, progress=False),
    "estimate_study": lambda _: gs.estimate_study("study.toml"),
    "run_study": lambda _: gs.run_study("study.toml", progress=False),
    "open_results": lambda _: gs.open_results("store"),
    "write_report": lambda _: gs.write_report(gs.open_results("store"), projection="pca"),
}
"""Each runs in a directory that `write_inputs` has filled."""

COMMANDS = [
    "convert edges.parquet converted.csv",
    "stats edges.parquet",
    "cluster edges.parquet",
    "abcd --n 100 -o generated.csv",
    "embed edges.parquet -o embedded.emb",
    "postprocess edges.parquet vectors.emb --steps smooth -o smoothed.emb",
    "update edges.parquet previous.parquet -o updated.emb",
    "neighbors vectors.emb",
    "score edges.parquet vectors.emb",
    "evaluate edges.parquet vectors.emb --labels communities.csv",
    "run study.toml --store study-{store}",
    "select edges.parquet --store {store}",
    "export {store} -o best-{store}.emb",
    "report {store} --projection pca",
    "store verify {store}",
    "store list {store}",
    "store prune {store}",
    "demo --store demo-{store}",
]
"""They run in this order, in such a directory. `{store}` is the name of a new store."""


def get_command_name(command: str) -> str:
    """Return the name of an element of `COMMANDS`, with its subcommand if it has one."""
    return " ".join(command.split()[: 2 if command.startswith("store ") else 1])


def write_inputs(directory: Path, graph: "gs.Graph") -> None:  # noqa: UP037
    """Create `directory` with the files that `FUNCTIONS` and `COMMANDS` read."""
    directory.mkdir()
    vectors, communities = gs.embed(graph, "prone", 32), gs.ecg(graph)
    for name in "edges.csv", "edges.parquet":
        gs.write_graph(graph, directory / name)
    for name in "vectors.emb", "vectors.npy":
        gs.write_embedding(vectors, directory / name)
    is_old = np.random.default_rng(0).random(graph.n_nodes) > _NEW_NODE_FRACTION
    gs.write_embedding(vectors[is_old], directory / "previous.parquet")
    side_ids = [f"{('left', 'right')[index % 2]}:{index}" for index in range(graph.n_nodes)]
    gs.write_embedding(vectors.assign_coords(node=side_ids), directory / "sides.parquet")
    communities.to_csv(directory / "communities.csv")
    np.save(directory / "communities.npy", communities)
    (directory / "study.toml").write_text(_STUDY)
    gs.select(graph, store=directory / "store", progress=False, **_GRID)


def load_inputs() -> Inputs:
    """Read the arguments of `FUNCTIONS` from the working directory."""
    graph = gs.read_graph("edges.parquet")
    return Inputs(graph, np.load("vectors.npy"), np.load("communities.npy"))
