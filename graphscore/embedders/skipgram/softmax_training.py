"""The parameters of the skip-gram methods that support hierarchical softmax."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from graphscore.embedders.skipgram.hierarchical_softmax import (
    HierarchicalSoftmax,
    Tree,
    build_huffman_tree,
)
from graphscore.embedders.skipgram.tile_products import TILE_SIZE
from graphscore.embedders.skipgram.training import Loss, SkipGram
from graphscore.graphs.graph import Graph
from graphscore.kernels.rows import allocate_padded_zeros
from graphscore.kernels.simd import WIDTH
from graphscore.parameters import Integer

OptionalNegativeCount = Annotated[Integer, Field(ge=0, le=100)]


class SoftmaxSkipGram(SkipGram):
    """Base class for hierarchical softmax, negative sampling, or both on the same vectors."""

    softmax: bool = False
    """Whether to train hierarchical softmax."""
    negatives: OptionalNegativeCount = 5
    """Negative samples per (node, context) pair. If positive with `softmax`, both losses apply."""

    @model_validator(mode="after")
    def _check_losses(self) -> Self:
        if not self.negatives and not self.softmax:
            raise ValueError("negatives must be at least 1 when softmax=False, got 0")
        default_weight = SkipGram.model_fields["negative_weight"].default
        if not self.negatives and self.negative_weight != default_weight:
            raise ValueError(
                f"negative_weight={self.negative_weight} requires negatives >= 1, got 0"
            )
        return self

    @property
    def min_batches(self) -> int:  # type: ignore[override]
        """The minimum batch count, which is higher when two losses alternate."""
        return 64 if self.softmax and self.negatives else 1

    def compute_default_rate(self, graph: Graph) -> float:
        """Compute the default rate, which is higher without the noise of negative samples."""
        return super().compute_default_rate(graph) * (1 if self.negatives else 1.5)

    def create_losses(self, frequencies: np.ndarray, dimension: int) -> list[Loss]:
        """Create the losses that `negatives` and `softmax` enable."""
        losses = super().create_losses(frequencies, dimension) if self.negatives else []
        if self.softmax:
            outputs = allocate_padded_zeros(len(frequencies), dimension)
            losses.append(
                self.create_softmax(outputs, build_huffman_tree(frequencies), frequencies)
            )
        return losses

    def create_softmax(self, outputs: np.ndarray, tree: Tree, frequencies: np.ndarray) -> Loss:
        """Create the hierarchical softmax loss, with `outputs` as its vertex vectors."""
        weights = self.compute_context_weights()
        return HierarchicalSoftmax.prepare(outputs, tree, frequencies, weights, self.rate_exponent)

    def estimate_tiles_per_step(self, n_nodes: int) -> float:
        """Estimate the number of tiles trained per walk step."""
        softmax_tiles = (self.compute_mean_contexts() + 1) * (math.log2(n_nodes) + 1) / TILE_SIZE**2
        return softmax_tiles * self.softmax + super().estimate_tiles_per_step(n_nodes) * bool(
            self.negatives
        )

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory in bytes, excluding the graph."""
        tree_bytes = self.softmax * 8 * (math.log2(n_nodes) + 12)
        output_bytes = bool(self.softmax and self.negatives) * 4 * (dimension + WIDTH)
        return super().estimate_bytes(n_nodes, n_edges, dimension) + n_nodes * (
            tree_bytes + output_bytes
        )
