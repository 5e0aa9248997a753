"""A corpus of random walks, sampled batch by batch and never held in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphscore.embedders.walks.walker import Walker
from graphscore.kernels.random import create_random_state

BATCH_STEPS = 2**16
_FREQUENCY_SAMPLE_STEPS = 2**19


class Batch(NamedTuple):
    """The start nodes of walks that are sampled and trained together."""

    starts: np.ndarray
    key: int
    """The index of the first walk. It selects the random stream, the same in every epoch."""


@dataclass(frozen=True)
class Corpus:
    """`walks` rounds, each with one walk from every node in shuffled order."""

    walker: Walker
    n_nodes: int
    walks: int
    length: int
    seed: int
    batch_steps: int = BATCH_STEPS

    def iter_batches(self, rounds: int | None = None) -> Iterator[Batch]:
        """Yield the batches of the first `rounds` rounds, or of all rounds by default."""
        batch_size = max(1, self.batch_steps // self.length)
        rounds_per_chunk = max(1, batch_size // self.n_nodes)
        rounds = self.walks if rounds is None else rounds
        rng = np.random.default_rng([self.seed, 1])
        nodes = np.arange(self.n_nodes, dtype=np.int32)
        for first_round in range(0, rounds, rounds_per_chunk):
            starts = np.tile(nodes, (min(rounds_per_chunk, rounds - first_round), 1))
            starts = rng.permuted(starts, axis=1).ravel()
            for first in range(0, len(starts), batch_size):
                yield Batch(starts[first : first + batch_size], first_round * self.n_nodes + first)

    def sample_paths(self, batch: Batch) -> np.ndarray:
        """Sample the walks of `batch`, one per row."""
        paths = np.empty((len(batch.starts), self.length), np.int32)
        paths[:, 0] = batch.starts
        self.walker(paths, create_random_state(self.seed, 0, batch.key))
        return paths

    def estimate_frequencies(self) -> np.ndarray:
        """Estimate each node's fraction of all visits from the first rounds. All are positive."""
        rounds = min(self.walks, -(-_FREQUENCY_SAMPLE_STEPS // (self.n_nodes * self.length)))
        visits = np.zeros(self.n_nodes + 1)  # END (-1) indexes the extra last element
        for batch in self.iter_batches(rounds):
            np.add.at(visits, self.sample_paths(batch).ravel(), 1.0)
        return visits[:-1] / visits[:-1].sum()
