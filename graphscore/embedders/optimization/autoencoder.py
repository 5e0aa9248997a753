"""The SDNE network and its gradient, computed from sparse adjacency rows.

The reconstruction error has two terms: a dense term over all or sampled columns, which treats
every entry as zero, and a sparse correction at the edges.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from graphscore.embedders.optimization.batch_columns import (
    CsrArrays,
    add_batch_product,
    prefetch_next_column,
    transpose_batch,
)
from graphscore.embedders.optimization.gradient_descent import AdamWeights
from graphscore.kernels.jit import kernel
from graphscore.kernels.rows import add_scaled, allocate_padded_zeros, dot, prefetch_row

NEGATIVE_SLOPE = 0.2
"""The slope of the leaky ReLU for negative inputs."""
_MAX_PREFETCHED_ROWS = 16
_COLUMN_CHUNK_SIZE = 512


class Autoencoder:
    """Layers n → hidden → dimension → hidden → n. The last layer has one weight row per node."""

    def __init__(
        self, adjacency: sparse.csr_array, hidden: int, dimension: int, rng: np.random.Generator
    ) -> None:
        n_nodes = adjacency.shape[0]
        # Normalize so that the scale of the edge weights does not affect the ratio of the losses.
        scaled = adjacency / adjacency.data.mean()
        self._arcs = _to_csr_arrays(scaled)
        self._laplacian = _to_csr_arrays(csgraph.laplacian(scaled + scaled.T))
        outer_bound, inner_bound = (
            (6 / (n_nodes + hidden)) ** 0.5,
            (6 / (hidden + dimension)) ** 0.5,
        )
        self.layers = [
            AdamWeights(n_nodes, hidden, outer_bound, rng),
            AdamWeights(hidden, dimension, inner_bound, rng),
            AdamWeights(dimension, hidden, inner_bound, rng),
            AdamWeights(n_nodes, hidden, outer_bound, rng),
        ]
        shapes = (1, hidden), (1, dimension), (1, hidden), (n_nodes, 1)
        self.biases = [AdamWeights(rows, columns, 0, rng) for rows, columns in shapes]
        self._codes = allocate_padded_zeros(n_nodes, dimension)
        self._column_counts = np.zeros(n_nodes, np.int64)
        self.encode_all()

    def encode_all(self) -> np.ndarray:
        """Encode all nodes with the current weights, and return the padded table of codes."""
        nodes = np.arange(len(self._codes))
        for batch in np.array_split(nodes, 1 + len(nodes) // 1024):
            self._encode(batch)
        return self._codes

    def _encode(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._entries = transpose_batch(self._arcs, batch, self._column_counts)
        preactivation = allocate_padded_zeros(len(batch), self.layers[0].values.shape[1])
        add_batch_product(*self._entries, self.layers[0].values, preactivation, False)
        encoder_hidden = _apply_activation(preactivation, self.biases[0])
        code = self._codes[batch] = self._forward(1, encoder_hidden)
        return encoder_hidden, code

    def _forward(self, depth: int, inputs: np.ndarray) -> np.ndarray:
        weights = self.layers[depth].values
        sums = allocate_padded_zeros(len(inputs), weights.shape[1])
        np.matmul(inputs[:, : len(weights)], weights, out=sums)
        return _apply_activation(sums, self.biases[depth])

    def _backward(
        self, depth: int, inputs: np.ndarray, outputs: np.ndarray, deltas: np.ndarray
    ) -> np.ndarray:
        """Set the gradient of layer `depth` from its output `deltas`; return its input deltas."""
        layer, width = self.layers[depth], len(self.layers[depth].values)
        _backpropagate_activation(outputs, deltas, self.biases[depth].gradient[0])
        np.matmul(inputs[:, :width].T, deltas, out=layer.gradient)
        input_deltas = allocate_padded_zeros(*inputs.shape)
        np.matmul(deltas, layer.values.T, out=input_deltas[:, :width])
        return input_deltas

    def add_gradient(
        self, batch: np.ndarray, columns: np.ndarray | None, edge_penalty: float, smoothness: float
    ) -> None:
        """Accumulate the gradient of the loss of `batch`, estimated from `columns` unless None.

        A neighbor outside `batch` contributes its most recently computed code.
        """
        encoder_hidden, code = self._encode(batch)
        decoder_hidden = self._forward(2, code)
        deltas = self._backpropagate_output(columns, decoder_hidden, edge_penalty)
        deltas = self._backward(2, code, decoder_hidden, deltas)
        differences = np.zeros_like(deltas)
        _multiply_rows(*self._laplacian, batch, self._codes, differences)
        deltas += 2 * smoothness * differences
        deltas = self._backward(1, encoder_hidden, code, deltas)
        _backpropagate_activation(encoder_hidden, deltas, self.biases[0].gradient[0])
        add_batch_product(*self._entries, self.layers[0].gradient, deltas, True)

    def _backpropagate_output(
        self, columns: np.ndarray | None, decoder_hidden: np.ndarray, edge_penalty: float
    ) -> np.ndarray:
        layer, bias = self.layers[3], self.biases[3]
        n_nodes, deltas = len(layer.values), allocate_padded_zeros(*decoder_hidden.shape)
        n_columns = n_nodes if columns is None else len(columns)
        for start in range(0, n_columns, _COLUMN_CHUNK_SIZE):
            span = slice(start, start + _COLUMN_CHUNK_SIZE)
            selection = span if columns is None else columns[span]
            weights, totals = layer.values[selection], bias.values[selection, 0].copy()
            errors = weights @ decoder_hidden.T
            _compute_dense_deltas(errors, totals, n_nodes / n_columns)
            bias.gradient[selection, 0], layer.gradient[selection] = totals, errors @ decoder_hidden
            deltas += errors.T @ weights
        tables = layer.values, layer.gradient, bias.values, bias.gradient
        _add_edge_gradient(*self._entries, decoder_hidden, deltas, *tables, edge_penalty**2)
        return deltas

    def update_weights(self, rate: float, columns: np.ndarray | None, l1: float, l2: float) -> None:
        """Apply Adam to the last batch. With sampled `columns`, skip rows without a gradient."""
        input_rows = output_rows = None
        if columns is not None:
            input_rows = self._entries.columns
            indices = np.searchsorted(input_rows, columns)
            is_new = np.append(input_rows, -1)[indices] != columns
            output_rows = np.concatenate([input_rows, columns[is_new]])
        for layer, rows in zip(self.layers, [input_rows, None, None, output_rows], strict=True):
            layer.step(rate, rows, l1, l2)
        for bias, rows in zip(self.biases, [None, None, None, output_rows], strict=True):
            bias.step(rate, rows)


def _to_csr_arrays(matrix: sparse.sparray) -> CsrArrays:
    rows = matrix.tocsr()
    return rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data.astype(np.float32)


def _apply_activation(sums: np.ndarray, bias: AdamWeights) -> np.ndarray:
    sums += bias.values
    return np.maximum(sums, NEGATIVE_SLOPE * sums, out=sums)


@kernel(allocates=False)
def _multiply_rows(
    offsets: np.ndarray,
    targets: np.ndarray,
    values: np.ndarray,
    batch: np.ndarray,
    table: np.ndarray,
    block: np.ndarray,
) -> None:
    """Compute block += A[batch] · table."""
    for row in range(len(batch)):
        next_node = batch[min(row + 1, len(batch) - 1)]
        for target in targets[offsets[next_node] : offsets[next_node + 1]][:_MAX_PREFETCHED_ROWS]:
            prefetch_row(table, target)
        for arc in range(offsets[batch[row]], offsets[batch[row] + 1]):
            add_scaled(block, row, values[arc], table, targets[arc])


@kernel(allocates=False)
def _backpropagate_activation(
    outputs: np.ndarray, deltas: np.ndarray, bias_gradient: np.ndarray
) -> None:
    for row in range(len(deltas)):
        for column in range(deltas.shape[1]):
            deltas[row, column] *= np.float32(1 if outputs[row, column] > 0 else NEGATIVE_SLOPE)
            bias_gradient[column] += deltas[row, column]


@kernel(allocates=False, reorder=True)
def _compute_dense_deltas(sums: np.ndarray, biases: np.ndarray, weight: float) -> None:
    """Overwrite `sums` and `biases` with the gradient of weight·â². A row is a column of A."""
    positive_scale, negative_scale = (
        np.float32(2 * weight),
        np.float32(2 * weight * NEGATIVE_SLOPE**2),
    )
    for column in range(len(sums)):
        bias, total = biases[column], np.float32(0)
        for row in range(sums.shape[1]):
            value = sums[column, row] + bias
            value *= positive_scale if value > 0 else negative_scale
            sums[column, row] = value
            total += value
        biases[column] = total


@kernel(allocates=False)
def _add_edge_gradient(
    columns: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    inputs: np.ndarray,
    deltas: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    biases: np.ndarray,
    bias_gradient: np.ndarray,
    penalty: float,
) -> None:
    """Add the gradient of penalty·(â − a)² − â² over the batch's edges."""
    for index in range(len(columns)):
        prefetch_next_column(weights, columns, index)
        prefetch_next_column(gradient, columns, index)
        column = columns[index]
        for arc in range(np.uint64(offsets[index]), np.uint64(offsets[index + 1])):
            row = rows[arc]
            preactivation = dot(inputs, row, weights, column) + biases[column, 0]
            derivative = 1.0 if preactivation > 0 else NEGATIVE_SLOPE
            delta = (
                2
                * derivative
                * ((penalty - 1) * derivative * preactivation - penalty * values[arc])
            )
            add_scaled(deltas, row, delta, weights, column)
            add_scaled(gradient, column, delta, inputs, row)
            bias_gradient[column, 0] += delta
