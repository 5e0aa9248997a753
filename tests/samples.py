"""Small seeded graphs shared by many tests."""

import numpy as np
import pandas as pd

from graphscore.graphs.graph import Graph


def planted(groups=4, size=30, inside=0.3, between=0.02, seed=0, directed=False, weighted=False):
    """Return a planted-partition graph on ids 0..n-1, and the community of each node."""
    rng = np.random.default_rng(seed)
    communities = np.repeat(np.arange(groups), size)
    probabilities = np.where(communities[:, None] == communities, inside, between)
    np.fill_diagonal(probabilities, 0)
    is_edge = rng.random(probabilities.shape) < probabilities
    edges = np.argwhere(is_edge if directed else np.triu(is_edge))
    weights = rng.uniform(0.5, 4, len(edges)) if weighted else None
    return Graph.from_edges(edges, weights, directed, nodes=range(len(communities))), communities


def create_interactions(user_count=300, item_count=200, taste_count=5, per_user=12, seed=0):
    """Return a user-item table in which each user prefers one group of items."""
    rng = np.random.default_rng(seed)
    user_tastes, item_tastes = (np.arange(n) % taste_count for n in (user_count, item_count))
    popularity = rng.lognormal(sigma=0.7, size=item_count)
    weights = popularity * np.where(user_tastes[:, None] == item_tastes, 20, 1)
    items = np.argsort(rng.exponential(size=weights.shape) / weights)[:, :per_user]
    users = np.repeat(np.arange(user_count), per_user)
    return pd.DataFrame({"user": users, "item": items.ravel()})
