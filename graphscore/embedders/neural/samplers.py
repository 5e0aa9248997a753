"""Mini-batch samplers for two layers of message passing, using only NumPy and SciPy.

A batch contains only the receptive field of its outputs, so an update on a few labeled nodes is
inexpensive even without sampling.
"""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from graphscore.errors import import_extra

RowGetter = Callable[[np.ndarray], sparse.csr_array]
"""Maps node indices to their rows of the message-passing operator."""

_SAINT_COVERAGE = 30
_metis_lock = threading.Lock()  # METIS has process-wide random state


@dataclass(frozen=True)
class Batch:
    """The nodes and the message-passing operators of one forward pass."""

    nodes: np.ndarray
    """The output nodes, then their 1-hop neighbors, then their 2-hop neighbors."""
    blocks: tuple[sparse.csr_array, sparse.csr_array]
    """One (receivers, senders) matrix per layer. Both axes are prefixes of `nodes`."""
    loss_weights: np.ndarray | None = None

    @property
    def outputs(self) -> np.ndarray:
        """The nodes that the second layer computes."""
        return self.nodes[: self.blocks[1].shape[0]]


def build_batch(outputs: np.ndarray, first: RowGetter, second: RowGetter) -> Batch:
    """Build the batch for `outputs` from the operators of the `first` and `second` layers."""
    nodes, blocks = outputs, []
    for get_rows in (second, first):
        rows = get_rows(nodes)
        codes, expanded_nodes = pd.factorize(np.concatenate([nodes, rows.indices]))
        shape = (len(nodes), len(expanded_nodes))
        blocks.append(sparse.csr_array((rows.data, codes[len(nodes) :], rows.indptr), shape))
        nodes = expanded_nodes
    return Batch(nodes, (blocks[1], blocks[0]))


def add_self_loops(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return A + I, with A divided by its mean weight for scale invariance."""
    scale = adjacency.data.mean() if adjacency.nnz else 1
    return (adjacency / scale + sparse.eye_array(adjacency.shape[0])).tocsr()


def normalize_adjacency(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return D^(−½)(A + I)D^(−½), where D contains the degrees of A + I."""
    with_self_loops = add_self_loops(adjacency)
    scale = sparse.diags_array(with_self_loops.sum(axis=1) ** -0.5)
    return (scale @ with_self_loops @ scale).tocsr()


def draw_neighbors(
    adjacency: sparse.csr_array, nodes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw one uniform neighbor for each of `nodes`; an isolated node is its own neighbor."""
    starts, degrees = adjacency.indptr[nodes], adjacency.indptr[nodes + 1] - adjacency.indptr[nodes]
    arc_indices = np.minimum(starts + rng.integers(np.maximum(degrees, 1)), adjacency.nnz - 1)
    return np.where(degrees > 0, adjacency.indices[arc_indices], nodes)


class Sampler(ABC):
    """Base class of batch generators for a message-passing `operator`."""

    def __init__(self, operator: sparse.csr_array) -> None:
        self.operator = operator

    @abstractmethod
    def iter_batches(
        self, targets: np.ndarray, needs_edges: bool, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Yield one epoch of batches for `targets`; with `needs_edges`, outputs share edges."""

    def build_evaluation_batch(self, outputs: np.ndarray) -> Batch:
        """Build the batch that evaluates `outputs` on their full neighborhoods."""
        return build_batch(outputs, self.operator.__getitem__, self.operator.__getitem__)


class FullBatchSampler(Sampler):
    """A sampler whose epoch is one batch of all targets."""

    _batch: Batch | None = None

    def iter_batches(
        self, targets: np.ndarray, needs_edges: bool, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Yield the single batch, which is built on the first call."""
        self._batch = self._batch or self.build_evaluation_batch(targets)
        yield self._batch


class MiniBatchSampler(Sampler):
    """Base class of samplers that divide the targets into batches of `batch_size`."""

    def __init__(self, operator: sparse.csr_array, batch_size: int) -> None:
        super().__init__(operator)
        self.batch_size = batch_size

    @abstractmethod
    def sample_batch(self, outputs: np.ndarray, rng: np.random.Generator) -> Batch:
        """Build a batch for `outputs` from sampled neighborhoods."""

    def iter_batches(
        self, targets: np.ndarray, needs_edges: bool, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Yield batches of shuffled targets; `needs_edges` adds one neighbor per target."""
        count = math.ceil(len(targets) / self.batch_size)
        for outputs in np.array_split(rng.permutation(targets), count):
            if needs_edges:
                outputs = np.union1d(outputs, draw_neighbors(self.operator, outputs, rng))
            yield self.sample_batch(outputs, rng)


class NeighborSampler(MiniBatchSampler):
    """The GraphSAGE sampler: each node aggregates at most `fan_outs[layer]` neighbors."""

    def __init__(
        self,
        operator: sparse.csr_array,
        batch_size: int,
        fan_outs: tuple[int, int],
        always_sample: bool,
    ) -> None:
        super().__init__(operator, batch_size)
        self.fan_outs, self.always_sample = fan_outs, always_sample

    def sample_batch(self, outputs: np.ndarray, rng: np.random.Generator) -> Batch:
        """Build a batch for `outputs` from uniformly sampled neighbors."""
        return build_batch(
            outputs,
            lambda nodes: sample_row_entries(self.operator[nodes], self.fan_outs[0], rng),
            lambda nodes: sample_row_entries(self.operator[nodes], self.fan_outs[1], rng),
        )

    def build_evaluation_batch(self, outputs: np.ndarray) -> Batch:
        """Build the batch that evaluates `outputs`, with a fixed sample if `always_sample`."""
        # An LSTM pads all neighborhoods to the largest, so evaluation must also sample them.
        if self.always_sample:
            return self.sample_batch(outputs, np.random.default_rng(0))
        return super().build_evaluation_batch(outputs)


def sample_row_entries(
    rows: sparse.csr_array, count: int, rng: np.random.Generator
) -> sparse.csr_array:
    """Sample up to `count` entries of each row, without replacement and in random order."""
    degrees = np.diff(rows.indptr)
    row = np.repeat(np.arange(len(degrees)), degrees)
    shuffled = np.argsort(row + rng.random(len(row)) / 2)
    selected = shuffled[np.arange(len(row)) - rows.indptr[row] < count]
    offsets = np.concatenate([[0], np.cumsum(np.minimum(degrees.astype(np.int64), count))])
    return sparse.csr_array((rows.data[selected], rows.indices[selected], offsets), rows.shape)


class LayerSampler(MiniBatchSampler):
    """The FastGCN sampler: the second layer uses an unbiased importance sample of nodes."""

    def __init__(self, operator: sparse.csr_array, batch_size: int, samples: int) -> None:
        super().__init__(operator, batch_size)
        self.samples = samples
        self.importance = operator.power(2).sum(axis=0)

    def sample_batch(self, outputs: np.ndarray, rng: np.random.Generator) -> Batch:
        """Build a batch for `outputs` with an exact first layer and a sampled second layer."""

        def sample_rows(nodes: np.ndarray) -> sparse.csr_array:
            rows = self.operator[nodes]
            column, candidates = pd.factorize(rows.indices)
            probabilities = self.importance[candidates] / self.importance[candidates].sum()
            rows.data *= (
                rng.multinomial(self.samples, probabilities) / (self.samples * probabilities)
            )[column]
            rows.eliminate_zeros()
            return rows

        return build_batch(outputs, self.operator.__getitem__, sample_rows)


def _build_subgraph_batch(
    nodes: np.ndarray, operator: sparse.csr_array, targets: np.ndarray
) -> Batch | None:
    """Build the batch for the `targets` in the subgraph on `nodes`, or None if there are none."""
    if len(outputs := np.flatnonzero(np.isin(nodes, targets, kind="table"))) == 0:
        return None
    batch = build_batch(outputs, operator.__getitem__, operator.__getitem__)
    return replace(batch, nodes=nodes[batch.nodes])


class ClusterSampler(Sampler):
    """The Cluster-GCN sampler: subgraphs induced by `per_batch` parts of a METIS partition."""

    def __init__(self, adjacency: sparse.csr_array, parts: int, per_batch: int, seed: int) -> None:
        super().__init__(normalize_adjacency(adjacency))
        metis = import_extra("pymetis", "gnn")
        structure = metis.CSRAdjacency(adjacency.indptr.astype(int), adjacency.indices.astype(int))
        with _metis_lock:
            _, part = metis.part_graph(parts, structure, options=metis.Options(seed=seed))
        self.parts = list(pd.Series(part).groupby(np.asarray(part)).indices.values())
        self.adjacency, self.per_batch = adjacency, per_batch

    def iter_batches(
        self, targets: np.ndarray, needs_edges: bool, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Yield a batch for each random group of parts that contains a target."""
        order = rng.permutation(len(self.parts))
        for start in range(0, len(order), self.per_batch):
            nodes = np.concatenate([self.parts[i] for i in order[start : start + self.per_batch]])
            if batch := _build_subgraph_batch(
                nodes, normalize_adjacency(self.adjacency[nodes][:, nodes]), targets
            ):
                # Weight all targets equally, even if they are concentrated in a few parts.
                n_batches = math.ceil(len(order) / self.per_batch)
                yield replace(
                    batch, loss_weights=np.full(len(batch.outputs), n_batches / len(targets))
                )


class SubgraphSampler(Sampler):
    """The GraphSAINT sampler: subgraphs with messages and losses divided by inclusion rates."""

    def __init__(
        self,
        adjacency: sparse.csr_array,
        kind: str,
        roots: int,
        steps: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(normalize_adjacency(adjacency))
        n_nodes, degrees = adjacency.shape[0], np.diff(adjacency.indptr)
        self.subgraphs: list[np.ndarray] = []
        n_drawn = 0
        while n_drawn < _SAINT_COVERAGE * n_nodes:
            if kind == "node":
                walks = [adjacency.indices[rng.integers(degrees.sum(), size=roots)]]
            else:
                # One step from a uniform node selects an edge with probability ∝ 1/deg u + 1/deg v.
                walks = [rng.integers(n_nodes, size=roots)]
                for _ in range(steps if kind == "walk" else 1):
                    walks.append(draw_neighbors(adjacency, walks[-1], rng))
            self.subgraphs.append(np.unique(walks))
            n_drawn += len(self.subgraphs[-1])
        self.batches_per_epoch = math.ceil(len(self.subgraphs) / _SAINT_COVERAGE)
        self.node_counts = np.bincount(np.concatenate(self.subgraphs), minlength=n_nodes)
        edge_ids, edge_counts = self.operator.copy(), np.zeros(self.operator.nnz)
        edge_ids.data = np.arange(1, edge_ids.nnz + 1)
        for nodes in self.subgraphs:
            edge_counts[edge_ids[nodes][:, nodes].data - 1] += 1
        self.debiased_operator = self.operator.copy()
        receiver_counts = np.repeat(self.node_counts, np.diff(self.operator.indptr))
        self.debiased_operator.data *= receiver_counts / np.maximum(edge_counts, 1)

    def iter_batches(
        self, targets: np.ndarray, needs_edges: bool, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Yield batches from a random subset of the presampled subgraphs."""
        for subgraph_index in rng.choice(
            len(self.subgraphs), self.batches_per_epoch, replace=False
        ):
            nodes = self.subgraphs[subgraph_index]
            if batch := _build_subgraph_batch(
                nodes, self.debiased_operator[nodes][:, nodes], targets
            ):
                rates = self.node_counts[batch.outputs] / len(self.subgraphs)
                yield replace(batch, loss_weights=1 / (rates * len(targets)))
