"""The embedder interface: immutable parameters and a function from a graph to an array."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np

from graphscore.embedders.core.search_space import SearchSpace
from graphscore.errors import FitError, InputError, NotApplicableError
from graphscore.graphs.graph import Graph
from graphscore.kernels.threads import limit_blas_threads
from graphscore.limits import check_memory, translate_memory_errors
from graphscore.parameters import Count, Dimension, Parameters, Seed, validate_parameter


class Embedder(Parameters):
    """Base class of embedding methods. An instance is a method with fixed parameters.

    A subclass sets `name`, declares its parameters as pydantic fields, and implements `train`.

    Parameters
    ----------
    **values
        Values of the subclass's fields, by name.

    Raises
    ------
    ParameterError
        If a parameter is unknown or invalid.

    Examples
    --------
    >>> class Projection(Embedder):
    ...     name = "projection"
    ...     scale: float = 1.0
    ...
    ...     def train(self, graph, dimension, seed, threads):
    ...         basis = np.random.default_rng(seed).normal(size=(graph.n_nodes, dimension))
    ...         return self.scale * (graph.adjacency @ basis)
    >>> Projection(scale=2).embed(Graph.from_edges([(0, 1), (1, 2)]), dimension=4).shape
    (3, 4)
    """

    name: ClassVar[str]
    """The name of the method in results and messages."""
    version: ClassVar[int] = 1
    """Increment when the vectors for a fixed seed change, to invalidate stored results."""
    uses_weights: ClassVar[bool] = True
    """If false, `train` receives the graph without weights."""
    uses_direction: ClassVar[bool] = True
    """If false, `train` receives the graph without directions."""
    needs_features: ClassVar[bool] = False
    """If true, a graph without node features raises `NotApplicableError`."""
    search_space: ClassVar[SearchSpace] = {}
    """The parameters that `select(tune=...)` varies, with their ranges."""
    vector_similarity: ClassVar[Literal["cosine", "dot", "euclidean"]] = "cosine"
    """The similarity by which a node's nearest vectors best match its neighbors."""

    @abstractmethod
    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Compute the vectors. Subclasses implement this method; callers use `embed`.

        Parameters
        ----------
        graph : Graph
            The graph to embed.
        dimension : int
            Number of components of each vector.
        seed : int
            Random seed. With one thread, it determines the result.
        threads : int
            Maximum number of threads.

        Returns
        -------
        ndarray of shape (n_nodes, dimension)
            One row per node, in `graph.nodes` order.
        """

    def training_nodes(self, graph: Graph, seed: int) -> np.ndarray | None:
        """Return the nodes whose labels `train` uses, which tasks exclude from their test sets.

        Parameters
        ----------
        graph : Graph
            The graph to embed.
        seed : int
            The seed that is passed to `train`.

        Returns
        -------
        ndarray or None
            Indices into `graph.nodes`, or None if training uses no labels.
        """
        return None

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded training time, for ordering cells and planning a budget.

        Parameters
        ----------
        n_nodes, n_edges : int
            The size of the graph.
        dimension : int
            Number of components of each vector.

        Returns
        -------
        float
            Approximate time in seconds.
        """
        return 1e-6 * (n_nodes + n_edges) * dimension

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory of training, excluding the graph.

        Parameters
        ----------
        n_nodes, n_edges : int
            The size of the graph.
        dimension : int
            Number of components of each vector.

        Returns
        -------
        float
            Approximate memory in bytes.
        """
        return 12.0 * n_nodes * max(dimension, 16) + 32.0 * n_edges

    def validate_arguments(
        self, graph: Graph, dimension: int, seed: int, threads: int
    ) -> tuple[Graph, int, int, int]:
        """Validate and convert the arguments of `train`, raising the same errors as `embed`.

        Parameters
        ----------
        graph : Graph
            The graph to embed.
        dimension : int
            Number of components of each vector.
        seed : int
            Random seed. With one thread, it determines the result.
        threads : int
            Maximum number of threads.

        Returns
        -------
        tuple of (Graph, int, int, int)
            The arguments, without the weights or directions that this method does not use.
        """
        dimension = validate_parameter("dimension", dimension, Dimension)
        seed, threads = (
            validate_parameter("seed", seed, Seed),
            validate_parameter("threads", threads, Count),
        )
        if self.needs_features and graph.features is None:
            raise NotApplicableError(f"{self.name} requires node features; graph.features is None")
        if graph.n_edges == 0:
            raise InputError(f"{self.name} cannot embed a graph with no edges")
        required_bytes = self.estimate_bytes(graph.n_nodes, graph.n_edges, dimension)
        check_memory(f"{self.name} at dimension {dimension}", required_bytes)
        graph = graph if self.uses_weights else graph.unweighted()
        graph = graph if self.uses_direction else graph.undirected()
        return graph, dimension, seed, threads

    def embed(self, graph: Graph, dimension: int, seed: int = 0, threads: int = 1) -> np.ndarray:
        """Validate the arguments, call `train`, and validate its result.

        Parameters
        ----------
        graph : Graph
            The graph to embed.
        dimension : int
            Number of components of each vector.
        seed : int, default 0
            Random seed. With one thread, it determines the result.
        threads : int, default 1
            Maximum number of threads.

        Returns
        -------
        ndarray of float32, shape (n_nodes, dimension)
            One row per node, in `graph.nodes` order.

        Raises
        ------
        ParameterError
            If `dimension`, `seed` or `threads` is invalid.
        NotApplicableError
            If the method requires features and `graph` has none.
        InputError
            If `graph` has no edges, or `train` returns the wrong shape.
        LimitError
            If the estimated memory exceeds the available memory.
        FitError
            If the vectors contain NaN or infinity.

        Examples
        --------
        >>> from graphscore.embedders.hope import HOPE
        >>> HOPE().embed(Graph.from_edges([(0, 1), (1, 2)]), dimension=2).shape
        (3, 2)
        """
        graph, dimension, seed, threads = self.validate_arguments(graph, dimension, seed, threads)
        with limit_blas_threads(threads), translate_memory_errors(self.name):
            return self._validate_vectors(
                self.train(graph, dimension, seed, threads), graph, dimension
            )

    def _validate_vectors(self, vectors: np.ndarray, graph: Graph, dimension: int) -> np.ndarray:
        vectors = np.ascontiguousarray(vectors, np.float32)
        if vectors.shape != (expected := (graph.n_nodes, dimension)):
            raise InputError(f"{self.name} returned shape {vectors.shape}, expected {expected}")
        if not np.isfinite(vectors).all():
            raise FitError(f"{self.name} diverged: its vectors contain NaN or infinity")
        return vectors
