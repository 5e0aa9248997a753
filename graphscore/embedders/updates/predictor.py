"""A map from a node's neighborhood to its vector, learned from the nodes that have a vector.

The regression is shrunk toward the mean of the neighbors' vectors, and learns what a method adds
to that mean: a linear map, the effect of degrees, directions and features, and the norm.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse

from graphscore.graphs.graph import Graph

_RIDGE_PER_ROW = 0.03
_SCALAR_WEIGHT = 0.3
_NORM_FLOOR = 0.1
"""Relative to the typical norm, the norm below which a vector's direction is treated as noise."""


class Neighborhoods:
    """A graph's nodes with their current vectors; `confidence` is 0 for a node without one."""

    def __init__(self, graph: Graph, vectors: np.ndarray) -> None:
        self.graph, self.vectors = graph, vectors
        self.adjacency = graph.undirected().adjacency
        self.degrees = np.diff(self.adjacency.indptr)
        self.confidence = np.zeros(graph.n_nodes)
        self.norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
        self.scale = float(np.sqrt(np.sum(self.norms**2) / max(1, np.count_nonzero(self.norms))))
        self.scale = self.scale or 1.0
        self.max_relative_norm = self.norms.max() / self.scale

    def assign(self, rows: np.ndarray, vectors: np.ndarray, confidence: float) -> None:
        """Set the vectors of `rows`."""
        self.vectors[rows], self.confidence[rows] = vectors, confidence
        self.norms[rows] = np.linalg.norm(vectors.astype(np.float64), axis=1)

    def compute_inputs(self, rows: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Return blocks of aggregated vectors, the mean's direction first, and scalar inputs.

        The first scalar is the logarithm of the mean's norm.
        """
        arcs = self.adjacency[rows]
        weights = arcs.data * self.confidence[arcs.indices]
        transition = _normalize_weights(arcs, weights)
        direction, log_norms = split_polar(self._aggregate(transition))
        # A neighbor of low degree says more about a node than a hub does.
        specific = _normalize_weights(arcs, weights / self.degrees[arcs.indices])
        blocks = [direction, split_polar(self._aggregate(specific))[0] - direction]
        degrees = self.degrees[rows]
        scalars = [log_norms, np.log1p(degrees), np.log1p(degrees) ** 2, 1 / (1 + degrees)]
        scalars += [
            _average_entries(transition, np.log1p(self.degrees[arcs.indices])),
            _average_entries(
                transition, np.log(np.hypot(self.norms[arcs.indices] / self.scale, _NORM_FLOOR))
            ),
        ]
        if self.graph.weighted:
            scalars.append(np.log(arcs.sum(axis=1) / degrees))
        if self.graph.directed:
            outgoing = transition.multiply(self.graph.adjacency[rows].astype(bool)).tocsr()
            signed = self._aggregate(2 * outgoing - transition)
            blocks.append(signed * np.exp(-log_norms, dtype=np.float32)[:, None])
            out_degrees = np.diff(self.graph.adjacency.indptr)[rows]
            scalars += [np.log1p(out_degrees), np.log1p(degrees - out_degrees), out_degrees == 0]
        return blocks, np.column_stack(scalars)

    def get_scaled_vectors(self, rows: np.ndarray) -> np.ndarray:
        """Return the float32 vectors of `rows` in units of `scale`."""
        return (self.vectors[rows] / self.scale).astype(np.float32, copy=False)

    def _aggregate(self, weights: sparse.csr_array) -> np.ndarray:
        sums = weights.astype(self.vectors.dtype) @ self.vectors
        sums /= self.scale
        return sums.astype(np.float32, copy=False)


class VectorPredictor:
    """Predicts vectors after training on `sample`, whose nodes have neighbors with vectors."""

    def __init__(
        self, neighborhoods: Neighborhoods, sample: np.ndarray, use_features: bool
    ) -> None:
        self._neighborhoods, self._is_trained = neighborhoods, len(sample) > 1
        if not self._is_trained:
            return
        blocks, scalars = neighborhoods.compute_inputs(sample)
        directions, log_norms = split_polar(neighborhoods.get_scaled_vectors(sample))
        self._scalar_range = scalars.min(axis=0), scalars.max(axis=0)
        self._scalar_factors = _SCALAR_WEIGHT / (scalars.std(axis=0) + 0.01)
        self._encoder = None
        if use_features and (features := neighborhoods.graph.features) is not None:
            self._encoder = FeatureEncoder(features, sample, directions)
            blocks.append(self._encoder.sample_codes)
        inputs = self._scale_scalars(scalars)
        self._norm_model = Ridge.fit(inputs, (log_norms - scalars[:, 0])[:, None])
        self._direction_model = Ridge.fit(np.hstack([*blocks, inputs]), directions - blocks[0])

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Return vectors for `rows`, each of which has a neighbor with a vector."""
        blocks, scalars = self._neighborhoods.compute_inputs(rows)
        directions, log_norms = blocks[0], scalars[:, :1]
        if self._is_trained:
            if self._encoder is not None:
                blocks.append(self._encoder.encode(rows))
            inputs = self._scale_scalars(scalars)
            directions = directions + self._direction_model.predict(np.hstack([*blocks, inputs]))
            # The limits keep repeated predictions along a chain of new nodes from diverging.
            directions /= np.maximum(1, np.linalg.norm(directions, axis=1, keepdims=True))
            log_norms = np.minimum(
                log_norms + self._norm_model.predict(inputs),
                np.log(np.hypot(self._neighborhoods.max_relative_norm, _NORM_FLOOR)),
            )
        return directions * (np.exp(log_norms) * self._neighborhoods.scale)

    def _scale_scalars(self, scalars: np.ndarray) -> np.ndarray:
        low, high = self._scalar_range
        return ((np.clip(scalars, low, high) - low) * self._scalar_factors).astype(np.float32)


class FeatureEncoder:
    """Encodes a node as the direction of the sample's `targets`, weighted by shared features."""

    def __init__(self, features: sparse.csr_array, sample: np.ndarray, targets: np.ndarray) -> None:
        self._features, rows = features, features[sample]
        is_used = np.bincount(rows.indices, minlength=rows.shape[1]) > 0
        self._columns, columns = np.flatnonzero(is_used), np.cumsum(is_used)[rows.indices] - 1
        self._divisor = float(np.abs(rows.data).max(initial=0)) or 1.0
        shape = len(sample), len(self._columns)
        rows = sparse.csr_array((rows.data / self._divisor, columns, rows.indptr), shape)
        squares, centered = rows.power(2), targets - targets.mean(axis=0)
        weights = 1 / (squares.sum(axis=0) + float(squares.sum()) / max(1, rows.nnz) + 1e-20)
        self._prototypes = (rows.T @ centered) * weights[:, None]
        # A sampled node's own term would reveal its target.
        codes = rows @ self._prototypes - (squares @ weights)[:, None] * centered
        self._mean = codes.mean(axis=0)
        self.sample_codes = split_polar(codes - self._mean)[0]

    def encode(self, rows: np.ndarray) -> np.ndarray:
        """Return the codes of `rows`, which are not in the sample."""
        values = self._features[rows][:, self._columns] / self._divisor
        return split_polar((values @ self._prototypes - self._mean).astype(np.float32))[0]


@dataclass(frozen=True)
class Ridge:
    """A ridge regression with an intercept, for inputs whose blocks have norms of about 1."""

    coefficients: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(cls, inputs: np.ndarray, targets: np.ndarray) -> Self:
        """Solve the normal equations, or their dual if it is smaller."""
        targets = targets.astype(np.float32, copy=False)
        input_mean = inputs.mean(axis=0)
        centered, is_dual = inputs - input_mean, len(inputs) < inputs.shape[1]
        gram = centered @ centered.T if is_dual else centered.T @ centered
        dimension = max(targets.shape[1], 128)
        gram[np.diag_indices_from(gram)] += 1 + _RIDGE_PER_ROW * len(inputs) / dimension
        factor = linalg.cho_factor(gram.astype(np.float64), check_finite=False)
        right_side = targets - targets.mean(axis=0) if is_dual else centered.T @ targets
        solution = linalg.cho_solve(factor, right_side, check_finite=False).astype(np.float32)
        coefficients = centered.T @ solution if is_dual else solution
        return cls(coefficients, targets.mean(axis=0) - input_mean @ coefficients)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Return the predicted targets."""
        return inputs @ self.coefficients + self.intercept


def split_polar(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Divide `vectors` in place by their floored norms; return them and the norms' logarithms."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + _NORM_FLOOR**2)
    vectors /= norms[:, None]
    return vectors, np.log(norms)


def _normalize_weights(arcs: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """Return the pattern of `arcs`, which has no empty row, with `weights` that sum to 1 by row."""
    totals = np.add.reduceat(weights, arcs.indptr[:-1])
    values = weights / np.repeat(np.where(totals > 0, totals, 1), np.diff(arcs.indptr))
    return sparse.csr_array((values, arcs.indices, arcs.indptr), arcs.shape)


def _average_entries(transition: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    return np.add.reduceat(transition.data * values, transition.indptr[:-1])
