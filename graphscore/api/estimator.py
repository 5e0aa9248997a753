"""`NodeEmbedder`: any embedder as a scikit-learn transformer."""

import copy
import os
import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from graphscore.api.embedding import embed
from graphscore.api.embedding_cache import EmbeddingCache
from graphscore.api.update import update_embedding
from graphscore.api.vector_sources import (
    VectorSource,
    create_ranked_embedder,
    get_results,
    is_ranking_row,
    load_vector_source,
    locate_ids,
)
from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.registry import AlgorithmLike, algorithm_names, make_embedder
from graphscore.errors import InputError, ParameterError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_arrays import create_embedding_array
from graphscore.graphs.node_ids import as_ids, get_indexer
from graphscore.io.coercion import as_graph, as_vectors
from graphscore.io.types import GraphLike
from graphscore.logging_utils import format_count, logger

if TYPE_CHECKING:
    import xarray as xr

type EstimatorInput = GraphLike | Iterable[Hashable] | None
"""A graph, or a single column of node ids."""

_ESTIMATOR_PARAMETERS = ("algorithm", "dimension", "seed", "threads", "graph")
_DEFAULT_DIMENSION = 128


class NodeEmbedder(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that embeds a graph in `fit` and looks up vectors in `transform`.

    An estimator and its clones share their vectors, so a cross-validation or a search in one
    process embeds the graph once for each setting of this step's parameters. A method that
    trains on labels sees only those of the node ids in `X`, so it is trained once per fold.

    Parameters
    ----------
    algorithm : AlgorithmLike, pandas.Series or VectorSource, default "node2vec"
        A method, as for `embed`, or a row of a ranking, which `fit` trains. Or existing vectors:
        an embedding, its file, a store or results. `fit` then only folds in new nodes.
    dimension : int, optional
        Number of components of each vector; by default that of the row or the vectors, or 128.
    seed : int, optional
        Random seed; by default the row's, or 0. It determines the result when `threads` is 1.
    threads : int, default 1
        Number of training threads.
    graph : GraphLike, optional
        The graph to embed. If set, `X` holds node ids, as pipelines and grid searches require.
        Otherwise `fit` takes the graph as `X`. Existing vectors need no graph.
    **parameters
        Parameters of the algorithm. `get_params`, `set_params` and grid searches include them.

    Attributes
    ----------
    embedding_ : numpy.ndarray
        The fitted vectors, with one row per element of `nodes_`.
    nodes_ : pandas.Index
        The node ids of the fitted graph.
    vectors_ : xarray.DataArray
        The fitted vectors as returned by `embed`.

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> model = NodeEmbedder("hope", dimension=4).fit(load_karate())
    >>> model.embedding_.shape, model.transform([0, 33]).shape
    ((34, 4), (2, 4))
    """

    def __init__(
        self,
        algorithm: AlgorithmLike | pd.Series | VectorSource = "node2vec",
        dimension: int | None = None,
        seed: int | None = None,
        threads: int = 1,
        graph: GraphLike | None = None,
        **parameters: object,
    ) -> None:
        self.algorithm, self.dimension, self.seed = algorithm, dimension, seed
        self.threads, self.graph = threads, graph
        self._parameters, self._cache = parameters, EmbeddingCache()

    def __sklearn_clone__(self) -> Self:
        # The default would deep-copy the graph and the vectors, and discard the cache.
        cloned = copy.copy(self)
        for name in {"vectors_", "embedding_", "nodes_"} & vars(self).keys():
            delattr(cloned, name)
        for name in {"_sklearn_output_config", "_metadata_request"} & vars(self).keys():
            setattr(cloned, name, copy.deepcopy(getattr(self, name)))
        return cloned

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the parameters of the estimator and of its algorithm.

        Parameters
        ----------
        deep : bool, default True
            Ignored; there are no nested estimators.

        Returns
        -------
        dict
            The parameter values by name.
        """
        return {name: getattr(self, name) for name in _ESTIMATOR_PARAMETERS} | self._parameters

    def set_params(self, **parameters: object) -> Self:
        """Set parameters of the estimator or of its algorithm.

        Parameters
        ----------
        **parameters
            The new values by name. They are validated in `fit`.

        Returns
        -------
        NodeEmbedder
            This estimator.
        """
        for name in set(_ESTIMATOR_PARAMETERS).intersection(parameters):
            setattr(self, name, parameters.pop(name))
        self._parameters = self._parameters | parameters
        return self

    def fit(self, X: EstimatorInput = None, y: object = None) -> Self:
        """Embed the graph.

        Parameters
        ----------
        X : GraphLike, optional
            The graph; or, if the `graph` parameter is set, the ids whose labels training may use.
        y : object, optional
            Ignored; accepted for compatibility with pipelines.

        Returns
        -------
        NodeEmbedder
            This estimator, fitted.
        """
        ids = _flatten_ids(X) if X is not None and _is_id_column(X) else None
        graph = X if self.graph is None and ids is None else self.graph
        if self._has_existing_vectors():
            self._set_vectors(self._load_vectors(None if graph is None else as_graph(graph)))
            return self._warn_of_trained_labels(ids)
        if graph is None:
            raise InputError("X is not a graph; to pass node ids as X, set the parameter graph")
        return self._set_vectors(self._train(as_graph(graph), ids))

    def update(self, graph: GraphLike) -> Self:
        """Fold in the new nodes of a changed graph, so that later steps need no refitting.

        Parameters
        ----------
        graph : GraphLike
            The whole graph after the change. Old nodes keep their vectors. The parameter `graph`,
            which a later `fit` embeds, does not change.

        Returns
        -------
        NodeEmbedder
            This estimator, fitted to the nodes of `graph`.
        """
        check_is_fitted(self)
        return self._set_vectors(self._fold_in(as_graph(graph), self.vectors_))

    def fit_transform(self, X: EstimatorInput = None, y: object = None) -> np.ndarray:
        """Embed the graph and return the vectors of `X`.

        Parameters
        ----------
        X : GraphLike or array-like of node ids, optional
            The graph, or node ids if the `graph` parameter is set.
        y : object, optional
            Ignored; accepted for compatibility with pipelines.

        Returns
        -------
        numpy.ndarray
            One row per node id in `X`, or per node of the graph.
        """
        self.fit(X)
        takes_ids = self.graph is not None or (self._has_existing_vectors() and _is_id_column(X))
        return self.transform(X if takes_ids else None)

    def transform(self, X: EstimatorInput = None) -> np.ndarray:
        """Look up the vectors of nodes, and fold in new nodes.

        Parameters
        ----------
        X : array-like of node ids or GraphLike, optional
            A single column of node ids; None for all fitted nodes; or a graph, which may have
            changed, for all of its nodes. A new id must be in the current parameter `graph`.

        Returns
        -------
        numpy.ndarray
            One row per selected node.

        Raises
        ------
        InputError
            If `X` contains an unknown node id, or is a graph with no fitted node.
        """
        check_is_fitted(self)
        if X is None:
            return self.embedding_.copy()
        if not _is_id_column(X, allow_tuples=self.nodes_.dtype == object):
            return self._fold_in(as_graph(X), self.vectors_).to_numpy().copy()
        ids = _flatten_ids(X)
        if ((rows := get_indexer(ids, self.nodes_)) >= 0).all():
            return self.embedding_[rows]
        nodes, vectors = self.nodes_, self.embedding_
        if self.graph is not None:
            graph = as_graph(self.graph)
            nodes, vectors = graph.nodes, self._fold_in(graph, self.vectors_).to_numpy()
        return vectors[locate_ids(ids, nodes, "the fitted graph")]

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : object, optional
            Ignored; accepted for compatibility with pipelines.

        Returns
        -------
        numpy.ndarray
            The names "x0", "x1", ..., one per component.
        """
        check_is_fitted(self)
        return np.array([f"x{index}" for index in range(self.embedding_.shape[1])], object)

    def _has_existing_vectors(self) -> bool:
        source = self.algorithm
        if isinstance(source, str):
            # A method's name has a dot or a slash only after `=`, or as `module:function`.
            is_path = "://" in source or bool(re.fullmatch(r"[^=:]*[./][^=:]*", source))
            return source not in algorithm_names() and (is_path or os.path.exists(source))  # noqa: PTH110
        is_method = callable(source) or isinstance(source, Embedder) or is_ranking_row(source)
        return not is_method

    def _warn_of_trained_labels(self, training_ids: pd.Index | None) -> Self:
        if training_ids is not None and "trained_on" in self.vectors_.coords:
            trained_ids = self.nodes_[self.vectors_["trained_on"].to_numpy()]
            if count := int((get_indexer(trained_ids, training_ids.unique()) < 0).sum()):
                logger.warning(
                    f"the vectors were trained on the labels of {format_count(count, 'node')} "
                    "outside X; exclude the nodes of vectors_.trained_on from the test set"
                )
        return self

    def _train(self, graph: Graph, training_ids: pd.Index | None) -> xr.DataArray:
        source: Any = self.algorithm
        if is_ranking_row(source):
            embedder = create_ranked_embedder(source, **self._parameters)
            dimension, seed = int(source["dimension"]), int(source["seed"])
        else:
            embedder = make_embedder(source, **self._parameters)
            dimension, seed = _DEFAULT_DIMENSION, 0
        dimension = dimension if self.dimension is None else self.dimension
        arguments = embedder, dimension, seed if self.seed is None else self.seed, self.threads
        labels = graph.labels
        if training_ids is not None and labels is not None:
            if embedder.training_nodes(graph, 0) is None:  # all folds share the vectors
                graph = replace(graph, labels=None)
            else:
                labels = labels[get_indexer(labels.index, training_ids.unique()) >= 0]
                graph = replace(graph, labels=labels)
        label_hash = None if labels is None else pd.util.hash_pandas_object(labels).sum()
        key = graph.fingerprint, label_hash, *arguments
        return self._cache.get_or_compute(key, None, lambda: embed(graph, *arguments))

    def _load_vectors(self, graph: Graph | None) -> xr.DataArray:
        source: Any = self.algorithm
        if self._parameters:
            raise ParameterError(
                f"{next(iter(self._parameters))} does not apply to existing vectors; "
                "to train with other parameters, pass a method or results.gs.recommendation()"
            )
        if not isinstance(source, str | os.PathLike) and get_results(source) is not None:
            # Results without a store train the method again to return its vectors.
            source = self._cache.get_or_compute((), source, source.gs.embedding)
        values, ids, origin, is_trained_on, attributes = load_vector_source(source)
        if self.dimension not in (None, values.shape[1]):
            raise ParameterError(
                f"dimension={self.dimension!r} differs from that of {origin}, {values.shape[1]}"
            )
        if ids is None:
            values = values if graph is None else as_vectors(values, graph)
            ids = pd.RangeIndex(len(values)) if graph is None else graph.nodes
        trained_on = None if is_trained_on is None else np.flatnonzero(is_trained_on)
        vectors = create_embedding_array(values, ids, trained_on).assign_attrs(attributes)
        return vectors if graph is None else self._fold_in(graph, vectors)

    def _fold_in(self, graph: Graph, vectors: xr.DataArray) -> xr.DataArray:
        seed = self.seed or 0

        def compute() -> xr.DataArray:
            return update_embedding(graph, vectors, seed=seed, threads=self.threads)

        if vectors is not getattr(self, "vectors_", None):
            return compute()
        return self._cache.get_or_compute((graph.fingerprint, seed), vectors, compute)

    def _set_vectors(self, vectors: xr.DataArray) -> Self:
        self.vectors_ = vectors.copy()  # The cache or the caller owns `vectors`.
        self.embedding_ = self.vectors_.to_numpy()
        self.nodes_ = as_ids(self.vectors_.indexes["node"]).rename("node")
        return self


def _is_id_column(X: Any, allow_tuples: bool = False) -> bool:
    """Return whether `X` is a single column; a list of pairs is one only if `allow_tuples`."""
    if isinstance(X, list | tuple | range):
        return allow_tuples or all(
            not isinstance(row, tuple | list) or (isinstance(row, list) and len(row) == 1)
            for row in X
        )
    shape = getattr(X, "shape", ())
    return bool(shape) and shape[1:] in ((), (1,))


def _flatten_ids(X: Any) -> pd.Index:
    if not isinstance(X, list | tuple | range):
        return as_ids(np.asarray(X).ravel())
    return as_ids([row[0] if isinstance(row, list) and len(row) == 1 else row for row in X])
