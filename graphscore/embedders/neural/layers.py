"""PyTorch Geometric layers, each preceded by a linear map that also accepts sparse features.

A linear map commutes with sums and means, so applying it first is equivalent to the standard
layer, and messages have the hidden width instead of the feature width.
"""

from abc import abstractmethod
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_type_hints

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch_geometric import inspector
from torch_geometric import nn as geometric

from graphscore.embedders.neural.samplers import Batch

type Features = sparse.csr_array | torch.Tensor
DropoutFunction = Callable[[torch.Tensor], torch.Tensor]


def _evaluate_hint(hint: Any, names: dict[str, Any]) -> Any:
    return get_type_hints(SimpleNamespace(__annotations__={"hint": hint}), names)["hint"]


# torch-geometric 2.8 builds each layer with a private `typing` call that fails on Python 3.15.
inspector.eval_type = _evaluate_hint


class _SparseProduct(torch.autograd.Function):
    """Differentiable CSR product; SciPy multiplies by the transpose without materializing it."""

    @staticmethod
    def forward(context: Any, matrix: sparse.csr_array, weight: torch.Tensor) -> torch.Tensor:
        context.matrix = matrix
        return torch.from_numpy(matrix @ weight.detach().numpy())

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[None, torch.Tensor]:
        return None, torch.from_numpy(context.matrix.T @ gradient.numpy())


def _sum_neighbors(block: sparse.csr_array, weights: np.ndarray, states: torch.Tensor) -> Any:
    arrays = weights.astype(np.float32, copy=False), block.indices, block.indptr
    return _SparseProduct.apply(sparse.csr_array(arrays, (block.shape[0], len(states))), states)


class Layer(nn.Module):
    """Base class of layers: a linear map followed by message passing."""

    def __init__(self, n_inputs: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(n_inputs, width))

    def forward(
        self, inputs: Features, block: sparse.csr_array, dropout: DropoutFunction
    ) -> torch.Tensor:
        """Apply the linear map to `inputs`, then pass messages along `block`."""
        product = _SparseProduct.apply if sparse.issparse(inputs) else torch.matmul
        states, device = product(inputs, self.weight), self.weight.device
        if (
            device.type == "cpu"
            and (result := self.propagate_by_product(states, block)) is not None
        ):
            return result
        receivers = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
        edges = torch.from_numpy(np.stack([block.indices, receivers]).astype(np.int64))
        weights = torch.from_numpy(block.data.astype(np.float32))
        return self.propagate(states, block.shape[0], edges.to(device), weights.to(device), dropout)

    def propagate_by_product(
        self, states: torch.Tensor, block: sparse.csr_array
    ) -> torch.Tensor | None:
        """Return the result of `propagate` without a message per edge, if the layer can."""
        return None

    @abstractmethod
    def propagate(
        self,
        states: torch.Tensor,
        n_receivers: int,
        edges: torch.Tensor,
        weights: torch.Tensor,
        dropout: DropoutFunction,
    ) -> torch.Tensor:
        """Compute the new states of the first `n_receivers` nodes."""

    def activate(self, states: torch.Tensor) -> torch.Tensor:
        """Apply the activation function."""
        return states.relu()


class Convolution(Layer):
    """The GCN layer."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        super().__init__(n_inputs, n_outputs)
        self.conv = geometric.GCNConv(n_outputs, n_outputs, normalize=False)
        self.conv.lin = nn.Identity()

    def propagate(
        self,
        states: torch.Tensor,
        n_receivers: int,
        edges: torch.Tensor,
        weights: torch.Tensor,
        dropout: DropoutFunction,
    ) -> torch.Tensor:
        """Compute the weighted sum of the neighbor states."""
        return self.conv(states, edges, weights)[:n_receivers]

    def propagate_by_product(self, states: torch.Tensor, block: sparse.csr_array) -> torch.Tensor:
        """Compute `propagate` as a sparse product."""
        sums = _sum_neighbors(block, block.data, states)
        # With a row per sender, as in GCNConv, the bias gradient has the same rounding.
        padded_sums = nn.functional.pad(sums, (0, 0, 0, len(states) - len(sums)))
        return (padded_sums + self.conv.bias)[: len(sums)]


class Sage(Layer):
    """The GraphSAGE layer."""

    def __init__(self, n_inputs: int, n_outputs: int, aggregator: str) -> None:
        super().__init__(n_inputs, 2 * n_outputs)
        pool = aggregator == "pool"
        self.conv = geometric.SAGEConv(
            n_outputs, n_outputs, "max" if pool else aggregator, project=pool
        )
        self.conv.lin_r = nn.Identity()
        if aggregator == "mean":
            self.conv.lin_l = nn.Identity()
        self.bias = nn.Parameter(torch.empty(n_outputs))

    def propagate(
        self,
        states: torch.Tensor,
        n_receivers: int,
        edges: torch.Tensor,
        weights: torch.Tensor,
        dropout: DropoutFunction,
    ) -> torch.Tensor:
        """Add the aggregated neighbor states to each receiver's state."""
        sender_states, receiver_states = states.chunk(2, dim=1)
        if edges.numel() == 0:  # an LSTM rejects empty input
            return receiver_states[:n_receivers] + self.bias
        return self.conv((sender_states, receiver_states[:n_receivers]), edges) + self.bias

    def propagate_by_product(
        self, states: torch.Tensor, block: sparse.csr_array
    ) -> torch.Tensor | None:
        """Compute `propagate` as a sparse product, if the aggregator is the mean."""
        if self.conv.aggr != "mean":
            return None
        sender_states, receiver_states = states.chunk(2, dim=1)
        sums = _sum_neighbors(block, np.ones(block.nnz, np.float32), sender_states)
        degrees = torch.from_numpy(np.maximum(np.diff(block.indptr), 1).astype(np.float32))
        return sums / degrees[:, None] + receiver_states[: len(sums)] + self.bias


class Attention(Layer):
    """The GAT layer."""

    def __init__(self, n_inputs: int, n_outputs: int, heads: int) -> None:
        super().__init__(n_inputs, n_outputs)
        self.conv = geometric.GATConv(n_outputs, n_outputs // heads, heads, add_self_loops=False)
        self.conv.lin = nn.Identity()

    def propagate(
        self,
        states: torch.Tensor,
        n_receivers: int,
        edges: torch.Tensor,
        weights: torch.Tensor,
        dropout: DropoutFunction,
    ) -> torch.Tensor:
        """Compute the attention-weighted mean of the neighbor states."""
        # GATConv's built-in attention dropout would use torch's global generator.
        with self.conv.register_edge_update_forward_hook(
            lambda _, __, attention: dropout(attention)
        ):
            return self.conv((states, states[:n_receivers]), edges)

    def activate(self, states: torch.Tensor) -> torch.Tensor:
        """Apply ELU."""
        return nn.functional.elu(states)


class Isomorphism(Layer):
    """The GIN layer."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        width = max(n_outputs, 16)
        super().__init__(n_inputs, width)
        # Sums grow with degree, so they are normalized before the remaining MLP layers.
        mlp_tail = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, n_outputs))
        self.conv = geometric.GINConv(mlp_tail)

    def propagate(
        self,
        states: torch.Tensor,
        n_receivers: int,
        edges: torch.Tensor,
        weights: torch.Tensor,
        dropout: DropoutFunction,
    ) -> torch.Tensor:
        """Apply the MLP to the sum of each receiver's state and its neighbor states."""
        return self.conv((states, states[:n_receivers]), edges)

    def propagate_by_product(self, states: torch.Tensor, block: sparse.csr_array) -> torch.Tensor:
        """Compute `propagate` as a sparse product."""
        receiver_states = states[: block.shape[0]]
        sums = _sum_neighbors(block, np.ones(block.nnz, np.float32), states)
        return self.conv.nn(sums + receiver_states)


class Network(nn.Module):
    """A two-layer network that uses only `rng`, never torch's global random state."""

    def __init__(
        self,
        create_layers: Callable[[], list[Layer]],
        dropout: float,
        device: str,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        with torch.device("meta"):  # initializers consume no random numbers on this device
            self.first, self.second = create_layers()
        self.to_empty(device=device)
        self.dropout, self.rng, self.device = dropout, rng, device
        for name, tensor in self.state_dict().items():
            if tensor.ndim > 1:
                bound = (6 / (tensor.shape[-2] + tensor.shape[-1])) ** 0.5
                tensor.copy_(torch.from_numpy(rng.uniform(-bound, bound, tuple(tensor.shape))))
            else:
                tensor.fill_(1 if name.endswith("weight") else 0)

    def forward(self, features: Features, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the hidden pre-activations and the final outputs for `batch.outputs`."""
        if sparse.issparse(features) and self.training and self.dropout:
            masked_values = features.data * self._draw_dropout_mask(features.data.shape)
            features = sparse.csr_array(
                (masked_values, features.indices, features.indptr), features.shape
            )
        elif not sparse.issparse(features):
            features = self._apply_dropout(features)
        hidden = self.first(features, batch.blocks[0], self._apply_dropout)
        output = self.second(
            self._apply_dropout(self.first.activate(hidden)), batch.blocks[1], self._apply_dropout
        )
        return hidden[: len(output)], output

    def _apply_dropout(self, states: torch.Tensor) -> torch.Tensor:
        if not (self.training and self.dropout):
            return states
        return states * torch.from_numpy(self._draw_dropout_mask(tuple(states.shape))).to(
            self.device
        )

    def _draw_dropout_mask(self, shape: tuple[int, ...]) -> np.ndarray:
        return (self.rng.random(shape, np.float32) >= self.dropout) / np.float32(1 - self.dropout)
