"""The base class of all graph neural network embedders."""

import warnings

import numpy as np

from graphscore.embedders.neural.config import NetworkConfig, Training
from graphscore.embedders.neural.split import Split, split_labeled_nodes
from graphscore.errors import NotApplicableError, ParameterError, import_extra
from graphscore.graphs.graph import Graph


class NeuralEmbedder(NetworkConfig):
    """A two-layer message-passing network. Subclasses override the layer and the sampler."""

    def fit(self, graph: Graph, dimension: int = 16, seed: int = 0, threads: int = 1) -> Training:
        """Train the network and return the vectors, training curves and predictions.

        Parameters
        ----------
        graph : Graph
            The graph to embed.
        dimension : int, default 16
            Number of components of each vector.
        seed : int, default 0
            Random seed. With one thread, it determines the result.
        threads : int, default 1
            Maximum number of threads.

        Returns
        -------
        Training
            The vectors that `embed` returns, with the curves, predictions and test accuracy.

        Raises
        ------
        NotApplicableError
            If `graph` has no features, or too few labels for the objective or the split sizes.
        ParameterError
            If an argument is invalid, or a label-only parameter is set for the link objective.
        FitError
            If the loss diverges.
        MissingExtraError
            If the `gnn` extra is not installed.

        Examples
        --------
        >>> import graphscore as gs
        >>> from dataclasses import replace
        >>> from scipy import sparse
        >>> from graphscore.embedders.gcn import GCN
        >>> features = sparse.eye_array(34, dtype="float32", format="csr")
        >>> graph = replace(gs.datasets.load("karate"), features=features)
        >>> training = GCN(epochs=5).fit(graph, dimension=4)
        >>> training.vectors.shape, len(training.curves)
        ((34, 4), 5)
        """
        graph, dimension, seed, threads = self.validate_arguments(graph, dimension, seed, threads)
        return self._train_network(graph, dimension, seed, threads, compute_test_accuracy=True)

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train the network and return only the vectors."""
        return self._train_network(
            graph, dimension, seed, threads, compute_test_accuracy=False
        ).vectors

    def training_nodes(self, graph: Graph, seed: int) -> np.ndarray | None:
        """Return the indices of the training and validation nodes; None for the link objective."""
        split = self.split_nodes(graph, seed)
        return None if split is None else np.union1d(split.train, split.validation)

    def split_nodes(self, graph: Graph, seed: int) -> Split | None:
        """Return the training, validation and test nodes; None for the link objective."""
        has_classes = graph.labels is not None and graph.labels.nunique() > 1
        if self.objective == "labels" and not has_classes:
            raise NotApplicableError(
                f"{self.name} with objective='labels' requires at least two classes"
            )
        if self.objective != "links" and has_classes:
            return split_labeled_nodes(
                graph, self.labels_per_class, self.validation, self.test, seed
            )
        for name in ("labels_per_class", "validation", "test", "patience"):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ParameterError(f"{self.name} {name} applies only to training on labels")
        return None

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded training time."""
        return 5 + 4e-6 * (n_nodes + n_edges) * max(dimension, 32)

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, excluding the graph."""
        # Message passing stores several vectors per arc.
        return 4e8 + (2 * n_edges + 3 * n_nodes) * (64 + 12.0 * dimension)

    def _train_network(
        self, graph: Graph, dimension: int, seed: int, threads: int, compute_test_accuracy: bool
    ) -> Training:
        split = self.split_nodes(graph, seed)
        import_extra("torch", "gnn")
        # torch-geometric triggers torch deprecation warnings that users cannot resolve.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            import_extra("torch_geometric", "gnn")
        from graphscore.embedders.neural.training import train_network

        return train_network(self, graph, split, dimension, seed, threads, compute_test_accuracy)
