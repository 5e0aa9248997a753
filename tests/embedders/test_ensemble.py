import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA

import graphscore as gs
from graphscore.embedders.core.contract import check_shapes
from graphscore.embedders.ensemble import Ensemble
from graphscore.linalg.svd import compute_principal_components

RECIPES = ["classification", "general", "clustering", "links"]


def measure_f1(graph, vectors, labels):
    return gs.evaluate(graph, vectors, labels, "classification", splits=2)["logistic_micro_f1_50"]


@pytest.fixture(scope="module")
def abcd():
    return gs.abcd(n=1000, xi=0.3, seed=0)


def test_principal_components_equal_pca_of_the_scaled_blocks():
    rng = np.random.default_rng(0)
    blocks = [(rng.normal(size=(300, n)) * np.arange(1, n + 1) + 2).astype("f4") for n in (5, 7)]
    centered = [block - block.mean(axis=0) for block in blocks]
    scaled = [
        weight * block / np.sqrt(np.square(block).sum(axis=1).mean())
        for weight, block in zip((1, 0.5), centered, strict=True)
    ]
    actual = compute_principal_components(blocks, 4, 1, 1, [1, 0.5])[:, :4]
    np.testing.assert_allclose(abs(actual), abs(PCA(4).fit_transform(np.hstack(scaled))), atol=1e-4)


@pytest.mark.parametrize("recipe", RECIPES[1:])
def test_every_recipe_embeds_edge_cases(recipe):
    check_shapes(Ensemble(recipe=recipe))


def test_default_holds_both_communities_and_roles(abcd):
    graph, communities = abcd
    degrees = np.diff(graph.adjacency.indptr)
    is_high_degree = degrees > np.median(degrees)
    vectors = gs.embed(graph, "ensemble", 32)
    assert measure_f1(graph, vectors, communities) > 0.95
    without_roles = gs.embed(graph, "ensemble", 32, role_weight=0)
    assert measure_f1(graph, vectors, is_high_degree) > 0.9
    assert measure_f1(graph, without_roles, is_high_degree) < 0.8


def test_links_recipe_predicts_links_best_among_hubs():
    graph, _ = gs.abcd(n=1000, gamma=2.0, max_degree=200, xi=0.4, seed=0)

    def measure_auc(recipe):
        metrics = gs.evaluate(
            graph, algorithm=f"ensemble recipe={recipe}", tasks="links", operators=[]
        )
        return metrics["link_distance_auc"]

    assert measure_auc("links") > max(measure_auc("classification"), measure_auc("clustering"))


def test_node_features_are_used(abcd):
    classes = np.random.default_rng(0).integers(5, size=1000)
    graph = gs.with_attributes(abcd[0], features=sparse.csr_array(np.eye(5)[classes]))
    assert measure_f1(graph, gs.embed(graph, "ensemble", 32), classes) > 0.9
    assert gs.embed(graph, "ensemble", 32, feature_weight=0).equals(
        gs.embed(abcd[0], "ensemble", 32)
    )


def test_result_does_not_depend_on_the_thread_count():
    graph, _ = gs.abcd(n=9000, seed=0)
    assert gs.embed(graph, "ensemble", 16).equals(gs.embed(graph, "ensemble", 16, threads=2))
