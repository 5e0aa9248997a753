"""The training loop of all graph neural networks, for the label and link objectives."""

import copy
import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch.nn import functional

from graphscore.embedders.neural import layers
from graphscore.embedders.neural.config import NetworkConfig, Training
from graphscore.embedders.neural.samplers import Batch, Sampler
from graphscore.embedders.neural.split import Split
from graphscore.errors import FitError, ParameterError
from graphscore.graphs.graph import Graph

_DEFAULT_UPDATES = 200
_MIN_EPOCHS = 3
_MAX_LOSS_RATIO = 100
_LINKS_PER_NODE = 2
_MAX_SPARSE_DENSITY = 0.25
# With fewer values per thread, synchronization dominates the running time.
_VALUES_PER_THREAD = 100_000


def train_network(
    method: NetworkConfig,
    graph: Graph,
    split: Split | None,
    dimension: int,
    seed: int,
    threads: int,
    compute_test_accuracy: bool,
) -> Training:
    """Train on the labels of `split`, or on links if `split` is None."""
    threads = min(threads, 1 + graph.n_nodes * dimension // _VALUES_PER_THREAD)
    with _limit_torch_threads(threads), torch.enable_grad():
        trainer = _Trainer(method, graph, split, dimension, np.random.default_rng([seed, 1]))
        curves = trainer.train()
        hidden, output = trainer.evaluate(
            trainer.sampler.build_evaluation_batch(np.arange(graph.n_nodes))
        )
    if split is None:
        return Training(output.cpu().numpy(), curves)
    predictions = pd.Series(trainer.classes[output.argmax(1).cpu().numpy()], graph.nodes)
    accuracy = None
    if compute_test_accuracy and len(split.test):
        assert graph.labels is not None
        labels = graph.labels[graph.labels.index.isin(graph.nodes[split.test])]
        is_correct = labels.to_numpy() == predictions.loc[labels.index].to_numpy()
        accuracy = float(is_correct.sum() / len(split.test))
    return Training(hidden.cpu().numpy(), curves, split, predictions.rename("label"), accuracy)


class _Trainer:
    def __init__(
        self,
        method: NetworkConfig,
        graph: Graph,
        split: Split | None,
        dimension: int,
        rng: np.random.Generator,
    ) -> None:
        assert graph.features is not None
        self.method, self.graph, self.split, self.rng = method, graph, split, rng
        self.device = _resolve_device(method.device)
        self._initial_loss = 0.0
        self.sampler: Sampler = method.create_sampler(graph, rng)
        features = _scale_features(graph.features) if method.scale_features else graph.features
        self.features: layers.Features = features.astype(np.float32)
        if self.device != "cpu" or not _is_sparse(features):
            self.features = self._to_tensor(features.toarray())
        self.targets, outputs = np.arange(graph.n_nodes), dimension
        if split is not None:
            self.classes, self.label_matrix = _encode_labels(graph, split)
            self.targets, outputs = split.train, len(self.classes)
        self.network = layers.Network(
            lambda: [
                method.create_layer(layers, features.shape[1], dimension, is_last=False),
                method.create_layer(layers, dimension, outputs, is_last=True),
            ],
            method.dropout,
            self.device,
            rng,
        )

    def train(self) -> pd.DataFrame:
        """Train, restore the weights with the lowest validation loss, and return the curves."""
        method, split = self.method, self.split
        decay = method.weight_decay
        optimizer = torch.optim.Adam(
            self.network.parameters(),
            method.learning_rate,
            weight_decay=(0 if split is None else 5e-4) if decay is None else decay,
            fused=True,
        )
        monitor_batch = split and self.sampler.build_evaluation_batch(
            np.concatenate([split.train, split.validation])
        )
        monitor_features = monitor_batch and self.features[monitor_batch.nodes]
        records: list[dict[str, float]] = []
        best_loss, best_epoch, best_state, n_updates = math.inf, 0, None, 0
        for epoch in itertools.count(1):
            batches = self.sampler.iter_batches(self.targets, split is None, self.rng)
            losses = [self._update(batch, optimizer) for batch in batches]
            records.append({"loss": sum(losses) / len(losses) if losses else math.nan})
            n_updates += max(len(losses), 1)
            if monitor_batch:
                records[-1] |= self._measure(monitor_batch, monitor_features)
                if records[-1]["validation_loss"] < best_loss:
                    best_loss, best_epoch = records[-1]["validation_loss"], epoch
                    best_state = copy.deepcopy(self.network.state_dict())
                elif epoch - best_epoch >= method.patience:
                    break
            is_default_complete = n_updates >= _DEFAULT_UPDATES and epoch >= _MIN_EPOCHS
            if epoch == method.epochs or (method.epochs is None and is_default_complete):
                break
        self._check_loss(best_loss if monitor_batch else records[-1]["loss"])
        if best_state is not None:
            self.network.load_state_dict(best_state)
        return pd.DataFrame(records, pd.RangeIndex(1, len(records) + 1, name="epoch"))

    def evaluate(
        self, batch: Batch, features: layers.Features | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        self.network.eval()
        with torch.no_grad():
            return self.network(self.features[batch.nodes] if features is None else features, batch)

    def _update(self, batch: Batch, optimizer: torch.optim.Optimizer) -> float:
        self.network.train()
        _, output = self.network(self.features[batch.nodes], batch)
        if self.split is None:
            losses, rows = self._compute_link_losses(output, batch.outputs)
        else:
            losses = functional.cross_entropy(
                output, self._get_label_tensor(batch), reduction="none"
            )
            rows = np.arange(len(output))
        if batch.loss_weights is None:
            loss = losses.sum() / max(len(rows), 1)
        else:
            loss = losses @ self._to_tensor(
                batch.loss_weights[rows] * len(output) / max(len(rows), 1)
            )
        if not math.isfinite(value := loss.item()):
            raise self._create_divergence_error(value)
        self._initial_loss = self._initial_loss or value
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return value

    def _check_loss(self, final_loss: float) -> None:
        """Compare with the initial loss, since the scale of the vectors depends on the features."""
        if final_loss > _MAX_LOSS_RATIO * max(self._initial_loss, 1):
            raise self._create_divergence_error(final_loss)

    def _create_divergence_error(self, loss: float) -> FitError:
        return FitError(
            f"{self.method.name} diverged: the loss is {loss:.3g}; "
            f"decrease learning_rate={self.method.learning_rate:g}"
        )

    def _compute_link_losses(
        self, output: torch.Tensor, nodes: np.ndarray
    ) -> tuple[torch.Tensor, np.ndarray]:
        """Compute the logistic loss of dot products: edges among `nodes` against random pairs."""
        links = self.graph.adjacency[nodes][:, nodes].tocoo()
        count = _LINKS_PER_NODE * len(nodes) if links.nnz else 0
        edge_indices = np.searchsorted(
            np.cumsum(links.data), self.rng.random(count) * links.data.sum()
        )
        edge_indices = np.minimum(edge_indices, links.nnz - 1)
        endpoints = [
            links.row[edge_indices],
            links.col[edge_indices],
            self.rng.integers(len(nodes), size=count),
        ]
        source, positive, negative = (
            output.index_select(0, torch.as_tensor(indices, device=self.device))
            for indices in endpoints
        )
        negative_losses = functional.softplus((source * negative).sum(1))
        return functional.softplus(-(source * positive).sum(1)) + negative_losses, endpoints[0]

    def _measure(self, batch: Batch, features: layers.Features) -> dict[str, float]:
        output, labels = self.evaluate(batch, features)[1], self._get_label_tensor(batch)
        is_correct = (labels.gather(1, output.argmax(1, keepdim=True)) > 0).float()
        n_train = len(self.targets)
        return {
            "train_accuracy": is_correct[:n_train].mean().item(),
            "validation_accuracy": is_correct[n_train:].mean().item(),
            "validation_loss": functional.cross_entropy(output[n_train:], labels[n_train:]).item(),
        }

    def _get_label_tensor(self, batch: Batch) -> torch.Tensor:
        return self._to_tensor(self.label_matrix[batch.outputs].toarray())

    def _to_tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)


def _encode_labels(graph: Graph, split: Split) -> tuple[pd.Index, sparse.csr_array]:
    """Return the classes and each training or validation node's distribution over them."""
    assert graph.labels is not None
    rows = graph.nodes.get_indexer(graph.labels.index)
    is_visible = np.isin(rows, np.concatenate([split.train, split.validation]))
    codes, classes = pd.factorize(graph.labels[is_visible])
    label_weights = 1 / np.bincount(rows[is_visible])[rows[is_visible]]
    return classes, sparse.csr_array(
        (label_weights, (rows[is_visible], codes)), (graph.n_nodes, len(classes))
    )


def _is_sparse(features: sparse.csr_array) -> bool:
    return features.nnz < _MAX_SPARSE_DENSITY * features.shape[0] * features.shape[1]


def _scale_features(features: sparse.csr_array) -> sparse.csr_array:
    features = features.astype(np.float64)
    if _is_sparse(features) and features.data.min(initial=0) >= 0:
        sums = features.sum(axis=1)
        return (sparse.diags_array(1 / np.where(sums > 0, sums, 1)) @ features).tocsr()
    column_scales = np.sqrt(features.power(2).mean(axis=0) * features.shape[1])
    return (
        features @ sparse.diags_array(1 / np.where(column_scales > 0, column_scales, 1))
    ).tocsr()


def _resolve_device(requested: str) -> str:
    if requested == "cpu":
        return requested
    if requested == "cuda" and not torch.cuda.is_available():
        raise ParameterError("device is 'cuda', but torch.cuda.is_available() is False")
    return "cuda" if torch.cuda.is_available() else "cpu"


@contextmanager
def _limit_torch_threads(threads: int) -> Iterator[None]:
    previous_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(previous_threads)
