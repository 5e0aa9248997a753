"""Recall@10 of what `goal="recommendation"` selects, and of truncated SVD at its best rank.

    python -m experiments.recommendation [TABLE...]

A table has the user, the item and a weight in its first three columns. Without any, the tables
have planted tastes. A fifth of the edges is hidden from `select`, and tests every model. The
baseline is SciPy's SVD, whose rank and use of weights are chosen on those test edges.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn.preprocessing import normalize

import graphscore as gs
from graphscore.tasks.pairs import split_edges
from graphscore.tasks.recommendation import compute_ranking_metrics

RANKS = [*range(2, 21), 24, 28, 32, 40, 48, 64, 96, 128]


def generate_tastes(concentration: float, seed: int) -> gs.Graph:
    """Return 2,000 users and 1,000 items in 10 groups; `concentration` mixes a user's groups."""
    rng = np.random.default_rng(seed)
    groups, popularity = rng.integers(10, size=1000), rng.lognormal(size=1000)
    tastes = rng.dirichlet(np.full(10, concentration), 2000)
    weights = popularity * (tastes[:, groups] + 0.02)
    items = np.argsort(rng.exponential(size=weights.shape) / weights)
    users, ranks = np.nonzero(np.arange(1000) < rng.integers(8, 40, (2000, 1)))
    return gs.Graph.from_endpoints(users, items[users, ranks], bipartite=True)


def compare_with_svd(graph: gs.Graph) -> dict[str, object]:
    """Return the test recall of the recommendation, of the best truncated SVD and of popularity."""
    assert graph.sides is not None
    train_graph, pairs = split_edges(graph, 0.2, np.random.default_rng(1))
    users, items = np.unique(pairs[:, 0]), np.flatnonzero(graph.sides)
    held_out = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), graph.adjacency.shape)
    train, test = train_graph.adjacency[users][:, items], held_out[users][:, items]

    def compute_recall(queries: np.ndarray, keys: np.ndarray) -> float:
        queries, keys = queries.astype(np.float32), keys.astype(np.float32)
        metrics = compute_ranking_metrics(lambda rows: queries[rows] @ keys.T, train, test, [10])
        return metrics["recall_10"]

    start = time.process_time()
    results = gs.select(train_graph, goal="recommendation", workers=1, progress=False)
    seconds, recommendation = time.process_time() - start, results.gs.recommendation()
    embedding = results.gs.embedding()
    vectors = embedding.to_numpy()
    if embedding.attrs["similarity"] == "cosine":
        vectors = normalize(vectors)
    recalls = {}
    for source in [train_graph.unweighted(), *[train_graph] * graph.weighted]:
        matrix = source.adjacency[graph.sides == 0][:, items]
        left, values, right = svds(matrix, max(RANKS), rng=0)
        queries, keys = (left * values)[users, ::-1], right.T[:, ::-1]
        for rank in RANKS:
            recalls[source.weighted, rank] = compute_recall(queries[:, :rank], keys[:, :rank])
    popularity = np.diff(train_graph.adjacency.indptr)[items, None]
    return {
        "recommendation": f"{recommendation['algorithm']} at {recommendation['dimension']}",
        "recommendation_recall": compute_recall(vectors[users], vectors[items]),
        "svd_recall": max(recalls.values()),
        "svd_rank": max(recalls, key=recalls.__getitem__)[1],
        "popularity_recall": compute_recall(np.ones((len(users), 1)), popularity),
        "processor_seconds": seconds,
    }


if __name__ == "__main__":
    graphs = {
        path: gs.read_graph(path, source=1, target=2, weight=3, bipartite=True)
        for path in sys.argv[1:]
    } or {"one taste": generate_tastes(0.01, 0), "mixed tastes": generate_tastes(0.2, 1)}
    table = pd.DataFrame({name: compare_with_svd(graph) for name, graph in graphs.items()})
    print(table.T.infer_objects().round(4).to_string())
