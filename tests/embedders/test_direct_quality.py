"""Every variant of the methods without a walk corpus must recover planted groups."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from graphscore.embedders.core.registry import make_embedder
from tests.samples import planted

VARIANTS = [
    *[("hope", {"similarity": value}) for value in ("common_neighbours", "katz", "adamic_adar")],
    *[("line", {"order": value}) for value in (1, 2, "both")],
    ("line", {"optimiser": "adam", "epochs": 30, "learning_rate": 0.01}),
    *[("verse", {"similarity": value}) for value in ("pagerank", "adjacency", "simrank")],
    *[
        ("force2vec", {"similarity": value})
        for value in ("t_distribution", "sigmoid", "random_walk")
    ],
    ("sdne", {"epochs": 60}),
    ("sdne", {"epochs": 60, "negatives": "all"}),
]


@pytest.mark.parametrize(("name", "parameters"), VARIANTS, ids=str)
@pytest.mark.parametrize("inside", [0.15, 0.8])
def test_nodes_are_nearest_to_their_group_centroid(name, parameters, inside):
    graph, groups = planted(4, 60, inside, inside / 30)
    vectors = make_embedder(name, **parameters).embed(graph, 16)
    centroids = np.array([vectors[groups == label].mean(axis=0) for label in range(4)])
    assert (cdist(vectors, centroids).argmin(axis=1) == groups).mean() > 0.95
