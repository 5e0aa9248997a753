"""The public functions that score and compare embeddings."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from graphscore.errors import InputError, ParameterError, format_unknown_name
from graphscore.graphs.graph import Graph
from graphscore.io.coercion import (
    as_communities,
    as_graph,
    as_labels,
    as_vectors,
    get_coverage_mask,
    load_unaligned_vectors,
)
from graphscore.io.joins import get_node_indexer
from graphscore.io.types import EmbeddingLike, GraphLike, LabelsLike, PathLike
from graphscore.kernels.threads import resolve_thread_count
from graphscore.logging_utils import logger
from graphscore.results.combined import compute_combined_margins, compute_combined_scores
from graphscore.results.expected_loss import (
    TASK_WEIGHTS,
    compute_expected_losses,
    estimate_resolution,
)
from graphscore.results.ranking import compute_ranks
from graphscore.scoring.divergence.blocks import MERGED
from graphscore.scoring.divergence.result import Score
from graphscore.scoring.divergence.scorer import ScoreOptions, Scorer

type NamedEmbeddings = Mapping[Any, EmbeddingLike] | Sequence[PathLike]
"""Embeddings by name, or a list of files, which are named by their paths."""


class Settings(ScoreOptions):
    """`ScoreOptions` plus the options that apply only to `score` and `compare`."""

    common_nodes: bool = False
    """Score on the nodes that every embedding has, instead of rejecting a partial embedding."""
    client: Any = None
    """A Dask client, whose workers compute the sums over node pairs."""
    progress: bool = True
    """Show a progress bar if a score takes more than one second."""


def score(
    graph: GraphLike,
    vectors: EmbeddingLike,
    communities: LabelsLike | None = None,
    convention: str = "default",
    split: bool = False,
    method: str = "auto",
    seed: int = 0,
    threads: int | None = None,
    **options: object,
) -> Score:
    """Compute the unsupervised divergence and local scores of an embedding. Lower is better.

    A random graph model is fitted to the degrees and to the distances between the vectors.
    `divergence` compares its edges inside and between `communities` with the graph's, and `local`
    is 1 − AUC of the model at distinguishing edges from non-edges.

    Parameters
    ----------
    graph : GraphLike
        The graph, in any form that `as_graph` accepts.
    vectors : EmbeddingLike
        The embedding: vectors with node ids, an array in node order, or a file.
    communities : LabelsLike, optional
        A partition of the nodes. By default it is computed with ECG.
    convention : {"default", "ged", "cge"}, default "default"
        "ged" and "cge" reproduce the values of GED.c and CGE.jl.
    split : bool, default False
        Compare the weight inside communities and the weight between them separately.
    method : {"auto", "exact", "sampled"}, default "auto"
        Sum over all node pairs, or over a sample of them. "auto" samples on large graphs.
    seed : int, default 0
        Seed of ECG and of the samples.
    threads : int, optional
        Number of threads; all cores by default. It does not affect the result.
    **options
        `tolerance` (0.05), the relative error of a sampled score; `memory` (1), the gigabytes of
        cached distances; `local_samples` (30,000), the number of edges and of non-edges for the
        local score; `common_nodes` (False), to score only the nodes that have a vector; `client`,
        a Dask client that computes the sums; and `progress` (True), to show a progress bar.

    Returns
    -------
    Score
        `divergence`, `alpha`, `local`, `baseline` and `error`, with per-community diagnostics.

    Raises
    ------
    InputError
        If an input cannot be read, or a node with edges has no vector and `common_nodes` is false.
    ParameterError
        If an option is unknown or out of range.
    LimitError
        If the score would exceed the available memory or a documented limit.

    Examples
    --------
    >>> import graphscore as gs
    >>> graph, planted = gs.abcd(n=300, seed=0)
    >>> result = gs.score(graph, gs.embed(graph, "node2vec", dimension=16), planted)
    >>> result.divergence < result.baseline / 10
    True
    """
    options.update(convention=convention, split=split, method=method, seed=seed)
    return compute_scores(graph, {"": vectors}, communities, threads, proxies=None, **options)[""]


def compare(
    graph: GraphLike,
    embeddings: NamedEmbeddings,
    communities: LabelsLike | None = None,
    convention: str = "default",
    split: bool = False,
    method: str = "auto",
    seed: int = 0,
    threads: int | None = None,
    *,
    goal: str = "divergence",
    **options: object,
) -> pd.DataFrame:
    """Score several embeddings of a graph and rank them.

    All embeddings are scored with the same partition, sample of pairs and method.

    Parameters
    ----------
    graph : GraphLike
        The graph, in any form that `as_graph` accepts.
    embeddings : mapping or list of paths
        The embeddings by name, or a list of files.
    communities : LabelsLike, optional
        A partition of the nodes. By default it is computed with ECG.
    convention : {"default", "ged", "cge"}, default "default"
        "ged" and "cge" reproduce the values of GED.c and CGE.jl.
    split : bool, default False
        Compare the weight inside communities and the weight between them separately.
    method : {"auto", "exact", "sampled"}, default "auto"
        Sum over all node pairs, or over a sample of them. "auto" samples on large graphs.
    seed : int, default 0
        Seed of ECG and of the samples.
    threads : int, optional
        Number of threads; all cores by default. It does not affect the result.
    goal : {"divergence", "general", "classification", "clustering", "links"}
        Any but the default ranks by the expected loss for that goal, as `select` does.
    **options
        As for `score`. `common_nodes=True` scores the nodes that every embedding has.

    Returns
    -------
    pandas.DataFrame
        One row per embedding, best first by `combined`, which weights `divergence` and `local`
        equally. Embeddings whose confidence intervals overlap have the same `rank`. With a
        `goal`, the order is by `expected_loss`, and the proxy scores are included.

    Examples
    --------
    >>> import numpy as np
    >>> import graphscore as gs
    >>> graph, _ = gs.abcd(n=300, seed=0)
    >>> noise = np.random.default_rng(0).normal(size=(300, 16))
    >>> list(gs.compare(graph, {"noise": noise, "hope": gs.embed(graph, "hope", 16)}).index)
    ['hope', 'noise']
    """
    options.update(convention=convention, split=split, method=method, seed=seed)
    return compare_embeddings(graph, embeddings, goal, communities, threads, **options)[0]


def compare_embeddings(
    graph: GraphLike,
    embeddings: NamedEmbeddings,
    goal: str,
    communities: LabelsLike | None = None,
    threads: int | None = None,
    **options: Any,
) -> tuple[pd.DataFrame, dict[Any, Score]]:
    """Return the table of `compare`, and the `Score` of each embedding by name."""
    if goal not in (goals := ["divergence", *TASK_WEIGHTS]):
        raise ParameterError(format_unknown_name("goal", goal, goals))
    proxies: list[dict[str, float]] | None = None if goal == "divergence" else []
    scores = compute_scores(graph, embeddings, communities, threads, proxies=proxies, **options)
    table = _rank_scores(scores)
    if proxies is not None:
        features = pd.DataFrame(proxies, pd.Index(list(scores), tupleize_cols=False))
        losses = compute_expected_losses(features.assign(specification=""), goal)
        table = table.assign(
            **features.drop(columns="dimension"), expected_loss=losses - losses.min()
        )
        table["rank"] = compute_ranks(
            table["expected_loss"], estimate_resolution(features, goal) / 2
        )
        table = table.sort_values("expected_loss", kind="stable")
    return table, scores


def _rank_scores(scores: Mapping[Any, Score]) -> pd.DataFrame:
    """Tabulate `scores` by combined score. Embeddings whose intervals overlap share a rank."""
    names = pd.Index(list(scores), name="embedding", tupleize_cols=False)
    table = pd.DataFrame([result.summary() for result in scores.values()], names)
    table["combined"] = compute_combined_scores(table.divergence, table.local)
    margins = compute_combined_margins(table.divergence, table.local, table.error)
    table.insert(0, "rank", compute_ranks(table.combined, margins))
    table.attrs["method"] = next(iter(scores.values())).method
    return table.sort_values("combined", kind="stable")


def compute_scores(
    graph: GraphLike,
    embeddings: NamedEmbeddings,
    communities: LabelsLike | None = None,
    threads: int | None = None,
    *,
    proxies: list[dict[str, float]] | None = None,
    **options: Any,
) -> dict[Any, Score]:
    """Return the `Score` of each embedding by name, loading one embedding at a time.

    The proxy scores and the dimension of each embedding are appended to `proxies`, if it is given.
    """
    settings = Settings(**options)
    graph, embeddings = as_graph(graph), _as_named_embeddings(embeddings)
    threads = resolve_thread_count(threads)
    cluster = None
    if settings.client is not None:
        from graphscore.grid.distributed_score import DaskCluster

        cluster = DaskCluster(settings.client)
    node_mask = _compute_common_node_mask(graph, embeddings) if settings.common_nodes else None
    scorer, scores = None, {}
    for name, embedding in embeddings.items():
        vectors = (
            as_vectors(embedding, graph)
            if node_mask is None
            else _select_rows(embedding, graph, node_mask)
        )
        # Created after the first load, so that an unreadable embedding is reported before ECG runs.
        if scorer is None:
            scorer, labels = _create_scorer(graph, node_mask, communities, settings, threads)
            if proxies is not None:
                compute_proxies = _prepare_proxies(graph, node_mask, settings.seed)
        if proxies is not None:
            proxies.append(compute_proxies(vectors))
        result = scorer.score(vectors, threads, cluster=cluster, progress=settings.progress)
        scores[name] = _relabel_communities(result, labels)
    return scores


def _prepare_proxies(
    graph: Graph, node_mask: np.ndarray | None, seed: int
) -> Callable[[np.ndarray], dict[str, float]]:
    from graphscore.scoring.proxy import ProxyScorer, RoleProxyScorer

    graph = graph if node_mask is None else graph.subgraph(node_mask)
    proxy_scorer, role_scorer = ProxyScorer(graph, seed), RoleProxyScorer(graph, seed)
    return lambda vectors: {
        **proxy_scorer.score(vectors)._asdict(),
        "proxy_roles": role_scorer.score(vectors),
        "dimension": vectors.shape[1],
    }


def _as_named_embeddings(embeddings: NamedEmbeddings) -> Mapping[Any, EmbeddingLike]:
    if isinstance(embeddings, list | tuple) and all(
        isinstance(path, str | os.PathLike) for path in embeddings
    ):
        embeddings = {str(path): path for path in embeddings}
    if not isinstance(embeddings, Mapping) or not embeddings:
        raise ParameterError(
            "embeddings must be a dict by name or a list of files, with at least one embedding"
        )
    return embeddings


def _compute_common_node_mask(graph: Graph, embeddings: Mapping[Any, EmbeddingLike]) -> np.ndarray:
    node_mask = np.all([get_coverage_mask(item, graph) for item in embeddings.values()], axis=0)
    if graph.subgraph(node_mask).n_edges == 0:
        raise InputError("no edge joins two nodes that every embedding has a vector for")
    if excluded_count := int(np.sum(~node_mask)):
        logger.warning(
            f"scoring on the {node_mask.sum():,} nodes that every embedding has; "
            f"excluded {excluded_count:,}"
        )
    return node_mask


def _select_rows(embedding: EmbeddingLike, graph: Graph, node_mask: np.ndarray) -> np.ndarray:
    """Return the rows of the masked nodes. Rows without ids follow the full graph's order."""
    values, ids, origin = load_unaligned_vectors(embedding, graph.n_nodes)
    node_indices = get_node_indexer(ids, len(values), graph.nodes, origin)
    row_indices = np.flatnonzero((node_indices >= 0) & node_mask[node_indices])
    return values[row_indices[np.argsort(node_indices[row_indices])]]


def _create_scorer(
    graph: Graph,
    node_mask: np.ndarray | None,
    communities: LabelsLike | None,
    settings: Settings,
    threads: int,
) -> tuple[Scorer, dict[int, Any]]:
    """Return the `Scorer`, and the input label of each community code."""
    partition = None if communities is None else as_labels(communities, graph)
    graph = graph if node_mask is None else graph.subgraph(node_mask)
    if partition is None:
        from graphscore.graphs.community.ecg import run_ecg

        codes, labels = run_ecg(graph, settings.seed, threads), {}
        logger.info(f"ECG found {len(np.unique(codes[~graph.isolated])):,} communities")
    else:
        partition = partition[partition.index.isin(graph.nodes)]
        codes = as_communities(partition, graph)
        representatives = partition.drop_duplicates()
        labels = dict(
            zip(codes[graph.nodes.get_indexer(representatives.index)], representatives, strict=True)
        )
    options = settings.model_dump(exclude={"client", "common_nodes", "progress"})
    return Scorer(graph, codes, **options), labels | {MERGED: "(merged)"}


def _relabel_communities(result: Score, labels: dict[int, Any]) -> Score:
    return replace(
        result,
        observed=result.observed.rename(index=labels, columns=labels),
        expected=result.expected.rename(index=labels, columns=labels),
        communities=result.communities.rename(index=labels),
    )
