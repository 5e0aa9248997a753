"""The public function `evaluate`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from graphscore.embedders.core.registry import AlgorithmLike, make_embedder
from graphscore.errors import ParameterError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import as_ids, get_indexer
from graphscore.io.coercion import as_graph, as_vectors, get_coverage_mask, with_attributes
from graphscore.io.embedding_files import read_embedding
from graphscore.io.types import EmbeddingLike, GraphLike, LabelsLike
from graphscore.logging_utils import format_count, logger
from graphscore.parameters import Seed, validate_parameter
from graphscore.tasks.suite import Tasks

_MIN_TEST_EDGES = 100


def evaluate(
    graph: GraphLike,
    embedding: EmbeddingLike | None = None,
    labels: LabelsLike | None = None,
    tasks: str | Sequence[str] | None = None,
    *,
    repeats: Sequence[EmbeddingLike] = (),
    algorithm: AlgorithmLike | None = None,
    dimension: int | None = None,
    parameters: Mapping[str, object] | None = None,
    seed: int = 0,
    **settings: object,
) -> pd.Series:
    """Evaluate an embedding or an algorithm on downstream tasks.

    Parameters
    ----------
    graph : GraphLike
        The graph, in any form that `as_graph` accepts.
    embedding : EmbeddingLike, optional
        A precomputed embedding. Pass exactly one of `embedding` and `algorithm`.
    labels : LabelsLike, optional
        Node labels, which replace those of `graph`.
    tasks : str or sequence of str, optional
        Any of "classification", "clustering", "links", "recommendation", "reconstruction" and
        "stability". By default, every task that the inputs allow.
    repeats : list or tuple of EmbeddingLike, optional
        Embeddings from other seeds, which the stability task compares with `embedding`. With
        `algorithm`, it compares two runs instead.
    algorithm : AlgorithmLike, optional
        The method to run, as for `embed`. Link prediction and recommendation require it, because
        edges are held out before training.
    dimension : int, optional
        The dimension for `algorithm`; 128 by default.
    parameters : mapping, optional
        The parameters of `algorithm`.
    seed : int, default 0
        Seed of the algorithm, the splits and the samples.
    **settings
        Fields of `graphscore.tasks.suite.Tasks`: `classifiers`, `train_fractions`, `splits`,
        `clusters`, `held_out`, `negatives`, `operators`, `cutoffs` and `similarity`.

    Returns
    -------
    pandas.Series
        The metrics, indexed by name.

    Raises
    ------
    ParameterError
        If a setting is invalid or the arguments conflict.
    NotApplicableError
        If a task cannot run although it is in `tasks` or one of its settings was changed.

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> metrics = evaluate(load_karate(), algorithm="hope", dimension=4, tasks="classification")
    >>> list(metrics.index)
    ['logistic_accuracy_50', 'logistic_micro_f1_50', 'logistic_macro_f1_50']
    """
    if "names" in settings:
        raise ParameterError("select the tasks with tasks=, not names=")
    fields: dict[str, Any] = {**settings, "names": tasks}
    suite, seed = Tasks(**fields), validate_parameter("seed", seed, Seed)
    suite.check_installed()
    if (embedding is None) == (algorithm is None):
        raise ParameterError("pass either embedding or algorithm, and not both")
    if not isinstance(repeats, list | tuple) or (repeats and embedding is None):
        raise ParameterError("repeats must be a list of embeddings, and requires embedding")
    if repeats and not suite.includes("stability"):
        raise ParameterError("repeats applies to stability, which is not among the tasks")
    if algorithm is None and (dimension is not None or parameters):
        raise ParameterError("dimension and parameters require algorithm, not embedding")
    graph = as_graph(graph)
    if labels is not None:
        graph = with_attributes(graph, labels=labels)
    if algorithm is None:
        metrics = _evaluate_precomputed(suite, graph, [embedding, *repeats], seed)
    else:
        embedder = make_embedder(algorithm, **(parameters or {}))
        dimension = 128 if dimension is None else dimension
        metrics = suite.run(
            graph,
            embedder.embed(graph, dimension, seed),
            embed=lambda train_graph: embedder.embed(train_graph, dimension, seed),
            trained_on=embedder.training_nodes(graph, seed),
            seed=seed,
            repeats=[embedder.embed(graph, dimension, seed ^ 1)]
            if suite.includes("stability")
            else [],
            vector_similarity=embedder.vector_similarity,
        )
    if (edge_count := metrics.get("link_test_edges", _MIN_TEST_EDGES)) < _MIN_TEST_EDGES:
        logger.warning(
            f"link prediction was tested on only {format_count(int(edge_count), 'edge')}, "
            "so its AUC and accuracy are imprecise"
        )
    return pd.Series(metrics, name="value", dtype=float).rename_axis("metric")


def _evaluate_precomputed(
    suite: Tasks, graph: Graph, embeddings: list[Any], seed: int
) -> dict[str, float]:
    embeddings = [
        read_embedding(item) if isinstance(item, str | PathLike) else item for item in embeddings
    ]
    has_vector = np.all([get_coverage_mask(item, graph) for item in embeddings], axis=0)
    vectors, *repeats = (as_vectors(item, graph)[has_vector] for item in embeddings)
    if not has_vector.all():
        logger.warning(
            f"the tasks exclude {format_count(int(np.sum(~has_vector)), 'node')} with no vector"
        )
        graph = graph.subgraph(has_vector)
    trained_on = None
    if "trained_on" in getattr(embeddings[0], "coords", ()):
        training_ids = as_ids(embeddings[0].node.to_numpy())[
            embeddings[0].trained_on.to_numpy().astype(bool)
        ]
        trained_on = get_indexer(training_ids, graph.nodes)
    return suite.run(graph, vectors, trained_on=trained_on, seed=seed, repeats=repeats)
