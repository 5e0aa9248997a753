"""The base class of gradient-trained methods, which fail when their vectors grow without bound."""

from typing import ClassVar

import numpy as np

from graphscore.embedders.core.base import Embedder
from graphscore.errors import FitError
from graphscore.graphs.graph import Graph


class GradientEmbedder(Embedder):
    """A method whose loss sets the scale of its vectors, so that far larger ones have diverged."""

    max_coordinate: ClassVar[float] = 100.0
    """A magnitude far above that of converged coordinates: under 15 for a loss on σ(z·h)."""
    max_outlier_fraction: ClassVar[float] = 0.0
    """The fraction of the nodes whose vectors may exceed `max_coordinate`."""

    def check_divergence(self, vectors: np.ndarray) -> None:
        """Raise `FitError` if too many rows of `vectors` exceed `max_coordinate`."""
        magnitudes = np.maximum(vectors.max(axis=1), -vectors.min(axis=1))
        if np.mean(magnitudes > self.max_coordinate) > self.max_outlier_fraction:
            raise FitError(
                f"{self.name} diverged: its coordinates reach {np.nanmax(magnitudes):.3g}, and "
                f"those of a converging run stay below {self.max_coordinate:g}; "
                "decrease learning_rate"
            )

    def _validate_vectors(self, vectors: np.ndarray, graph: Graph, dimension: int) -> np.ndarray:
        vectors = super()._validate_vectors(vectors, graph, dimension)
        self.check_divergence(vectors)
        return vectors
