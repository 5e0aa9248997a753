"""Compiles or loads kernels on a six-node graph, ahead of the cells that use them."""

from contextlib import suppress

import numpy as np

from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.postprocessed import PostProcessed
from graphscore.embedders.core.registry import is_builtin
from graphscore.embedders.core.steps import apply_steps
from graphscore.errors import GraphscoreError
from graphscore.graphs.graph import Graph
from graphscore.scoring.metric import EmbeddingInput, GraphInput, Metric

_loaded_signatures: set[tuple[str, bool, bool]] = set()


def warm_up_embedder(embedder: Embedder, directed: bool = False, weighted: bool = False) -> None:
    """Run a built-in method once per process and kind of graph."""
    if isinstance(embedder, PostProcessed):
        warm_up_embedder(embedder.parent, directed, weighted)
        apply_steps(_create_warmup_graph(directed, weighted), np.eye(6), embedder.steps, 6)
    signature = embedder.name, directed, weighted
    if is_builtin(embedder) and signature not in _loaded_signatures:
        with suppress(GraphscoreError):
            embedder.embed(_create_warmup_graph(directed, weighted), 2)
        _loaded_signatures.add(signature)


def warm_up_metric(metric: Metric) -> None:
    """Compute a metric once."""
    graph = _create_warmup_graph(directed=False, weighted=False)
    indices = np.arange(graph.n_nodes)
    state = metric.prepare(GraphInput(graph, indices % 2, 0))
    metric.compute(state, EmbeddingInput(indices[:, None] ** 2.0))


def _create_warmup_graph(directed: bool, weighted: bool) -> Graph:
    edges = np.argwhere(np.tri(6, k=-1))
    return Graph.from_edges(edges, edges[:, 0] if weighted else None, directed)
