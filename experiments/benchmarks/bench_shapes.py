"""Processor time of every function, method and command on small and on unusual graphs.

Everything runs in this process, the smallest graph twice, so times exclude imports and compilation.
The times of `results.gs` and `figures` include `open_results`.
"""

import contextlib
import io
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import graphscore as gs
from experiments.benchmarks import jobs
from experiments.benchmarks.harness import BenchmarkContext, Measurement
from graphscore.cli.main import main
from graphscore.embedders.core.contract import check_embedder
from graphscore.embedders.core.registry import make_embedder
from graphscore.embedders.neural.base import NeuralEmbedder
from graphscore.errors import MissingExtraError
from graphscore.results.accessor import ResultsAccessor
from graphscore.scoring.proxy import ProxyScorer

_NODE_COUNT = 5000
_NEURAL_OPTIONS = " epochs=5"
_SWEEP = {
    "graphs": {"abcd": {"n": 100, "xi": [0.1, 0.3], "samples": 2}},
    "embeddings": {"algorithms": ["prone", "hope"], "dimensions": [4, 8, 16], "repeats": 2},
    "tasks": {"names": ["clustering"]},
}
_SWEEP_ANALYSES = {
    "results.gs": {
        **dict.fromkeys(["rank_across_graphs", "compare_pairs", "variance", "correlation"], ()),
        "best": ("dimension",),
    },
    "figures": {
        **dict.fromkeys(["sweep", "sweep_deviation", "mean_against_deviation"], ()),
        "plot_critical_difference": (),
        "against_task": ("kmeans_ami",),
    },
}
"""The arguments of the analyses that need several graphs. They read the results of `_SWEEP`."""
_GRAPH_SUFFIXES = ["parquet", "npz", "mat", "net", "gml", "graphml"]
_EMBEDDING_SUFFIXES = ["parquet", "npy", "npz", "csv", "zarr"]

type Job = Callable[[jobs.Inputs], object]


def _generate_graphs() -> dict[str, gs.Graph]:
    base_graph, _ = gs.abcd(n=_NODE_COUNT, beta=1.5, seed=7)
    edges, rng = np.column_stack(base_graph.edges()[:2]), np.random.default_rng(7)
    hub_edges = [(hub, node) for hub in range(3) for node in range(3 + hub, _NODE_COUNT, 2)]
    return {
        "small": gs.abcd(n=100, seed=7)[0],
        "base": base_graph,
        "dense": gs.abcd(n=_NODE_COUNT, min_degree=100, max_degree=400, seed=7)[0],
        "hubs": gs.Graph.from_edges(np.vstack([edges, hub_edges])),
        "weighted": gs.Graph.from_edges(edges, rng.lognormal(0, 2, len(edges))),
        "directed": gs.Graph.from_edges(rng.permuted(edges, axis=1), directed=True),
    }


def _run_command(command: str, store: str, inputs: jobs.Inputs) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        main.main(command.format(store=store).split(), standalone_mode=False)


def _embed_graph(algorithm: str, inputs: jobs.Inputs) -> None:
    graph = inputs.graph
    if algorithm in {"sine", "sgc"} or algorithm.endswith(_NEURAL_OPTIONS):
        graph = gs.with_attributes(graph, np.abs(inputs.vectors), inputs.communities)
    gs.embed(graph, algorithm, 32)


def _list_algorithms() -> Iterator[str]:
    for name in gs.algorithm_names():
        yield name + _NEURAL_OPTIONS * isinstance(make_embedder(name), NeuralEmbedder)
    yield "node2vec p=0.5 q=2"


def _analyze_results(namespace: str, name: str, inputs: jobs.Inputs) -> None:
    arguments = _SWEEP_ANALYSES[namespace].get(name)
    results = gs.open_results("store" if arguments is None else "../sweep")
    if namespace == "figures":
        options = {"projection": "pca"} if name == "embedding_view" else {}
        getattr(gs.figures, name)(results, *arguments or (), **options)
    else:
        getattr(results.gs, name)(*arguments or ())


def _copy_graph(suffix: str, inputs: jobs.Inputs) -> None:
    gs.write_graph(inputs.graph, f"graph.{suffix}")
    gs.read_graph(f"graph.{suffix}", directed=inputs.graph.directed)


def _copy_embedding(suffix: str, inputs: jobs.Inputs) -> None:
    gs.write_embedding(inputs.vectors, f"embedding.{suffix}")
    gs.read_embedding(f"embedding.{suffix}")


def _call_graph_method(name: str, inputs: jobs.Inputs) -> None:
    arguments = [inputs.communities % 2 == 0] if name == "subgraph" else []
    getattr(inputs.graph, name)(*arguments)


def _list_jobs(store: str) -> dict[str, Job]:
    graph_methods = ["undirected", "subgraph", "to_pandas", "to_igraph", "to_networkx", "to_pyg"]
    accessor_methods = [name for name in vars(ResultsAccessor) if not name.startswith("_")]
    jobs_by_name: dict[str, Job] = {
        **jobs.FUNCTIONS,
        "NodeEmbedder.update": lambda inputs: (
            gs.NodeEmbedder("previous.parquet").fit().update(inputs.graph).transform(inputs.graph)
        ),
        "ProxyScorer": lambda inputs: ProxyScorer(inputs.graph).score(inputs.vectors),
        "check_embedder": lambda _: check_embedder("prone"),
    }
    for template, function, names in [
        ("Graph.{}", _call_graph_method, graph_methods),
        ("write_graph, read_graph .{}", _copy_graph, _GRAPH_SUFFIXES),
        ("write_embedding, read_embedding .{}", _copy_embedding, _EMBEDDING_SUFFIXES),
        ("results.gs.{}", partial(_analyze_results, "results.gs"), accessor_methods),
        ("figures.{}", partial(_analyze_results, "figures"), gs.figures.__all__),
        ("embed {}", _embed_graph, list(_list_algorithms())),
    ]:
        jobs_by_name |= {template.format(name): partial(function, name) for name in names}
    for command in jobs.COMMANDS:
        name = f"graphscore {jobs.get_command_name(command)}"
        jobs_by_name[name] = partial(_run_command, command, store)
    return jobs_by_name


def _time_job(name: str, directories: list[Path]) -> dict[str, float]:
    seconds = {}
    for index, directory in enumerate([directories[0], *directories]):
        with contextlib.chdir(directory):
            job, inputs = _list_jobs(f"store-{index}")[name], jobs.load_inputs()
            start = time.process_time()
            job(inputs)
            seconds[directory.name] = time.process_time() - start
    return seconds


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per job: its time on the base graph, and on the others as details."""
    graphs = _generate_graphs()
    for label, graph in graphs.items():
        jobs.write_inputs(context.work_directory / label, graph)
    gs.run_study(_SWEEP, context.work_directory / "sweep", progress=False)
    for name in _list_jobs(""):
        try:
            seconds = _time_job(name, [context.work_directory / label for label in graphs])
        except MissingExtraError as error:
            yield Measurement(f"`{name}`", math.nan, details=str(error))
            continue
        base_seconds = seconds.pop("base")
        details = ", ".join(f"{label} {value:.3f}" for label, value in seconds.items())
        yield Measurement(f"`{name}`", base_seconds, details=details)
