"""Top-10 neighbors of 10,000 nodes among a million vectors, against scikit-learn's brute force.

Both use every CPU. The distance is Euclidean, for which scikit-learn has a fused implementation.
"""

import tracemalloc
from collections.abc import Iterator

import numpy as np
from sklearn.neighbors import NearestNeighbors

import graphscore as gs
from experiments.benchmarks.harness import BenchmarkContext, Measurement, time_call

NODE_COUNT, QUERY_COUNT, DIMENSION, K = 1_000_000, 10_000, 128, 10


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield the times for a mixture of 100 Gaussians, and the peak of allocated memory."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((NODE_COUNT, DIMENSION), np.float32)
    for cluster in np.array_split(vectors, 100):
        cluster += 2 * rng.standard_normal(DIMENSION, np.float32)
    nodes = rng.choice(NODE_COUNT, QUERY_COUNT, replace=False)
    gs.find_neighbors(vectors[:100])  # loads the kernels
    tracemalloc.start()
    seconds, table = time_call(
        lambda: gs.find_neighbors(vectors, nodes, K, similarity="euclidean"), 1
    )
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    peer = NearestNeighbors(n_neighbors=K + 1, algorithm="brute").fit(vectors)
    peer_seconds, (_, expected) = time_call(lambda: peer.kneighbors(vectors[nodes]), 1)
    equal_count = (table["neighbor"].to_numpy() == expected[:, 1:].ravel()).sum()
    details = f"{equal_count:,} of {len(table):,} neighbors equal, rank by rank"
    yield Measurement("Top 10", seconds, "scikit-learn", peer_seconds, megabytes, details)
