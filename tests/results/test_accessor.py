import json

import numpy as np
import pytest
import xarray as xr

import graphscore.results.accessor  # noqa: F401 (registers `Dataset.gs`)
from graphscore.errors import NoScoreError, ParameterError
from graphscore.results.recommendation import explain_recommendation
from tests.results.variants import add_score, drop_divergence, mask_divergence

AXES = {"sample": [0], "algorithm": ["a", "b"], "dimension": [2, 8], "repeat": [0, 1]}


def create_variable(values):
    return list(AXES), np.reshape(values, [len(labels) for labels in AXES.values()])


@pytest.fixture
def results():
    """One graph. By every score, the order is a at 8, a at 2, b at 8, b at 2."""
    losses = np.array([0.31, 0.30, 0.10, 0.11, 0.90, 0.91, 0.71, 0.70])
    variables = {
        "proxy": losses,
        "divergence": losses / 10,
        "local": losses / 2,
        "embed_seconds": np.ones(8),
        "status": ["ok"] * 8,
        "cell": [f"cell{index}" for index in range(8)],
        "embedding": [f"embedding{index}" for index in range(8)],
        "seed": np.arange(8),
    }
    return xr.Dataset(
        {name: create_variable(values) for name, values in variables.items()},
        AXES | {"graph_key": ("sample", ["graph"])},
        {"swept": json.dumps({"a": [], "b": []})},
    )


def test_the_ranking_identifies_the_best_repeat(results):
    table = results.gs.ranking()
    assert table["cell"].tolist() == ["cell2", "cell1", "cell7", "cell4"]
    assert table["seed"].tolist() == [2, 1, 7, 4]


def test_equal_scores_are_ranked_by_dimension(results):
    table = results.assign(proxy=results["proxy"] * 0).gs.ranking()
    assert table["dimension"].tolist() == [2, 2, 8, 8] and table["rank"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("disable", [drop_divergence, mask_divergence])
def test_defaults_use_the_criterion_without_the_divergence(results, disable):
    accessor = disable(results).gs
    assert accessor.ranking()["score"].equals(results.gs.ranking()["score"])
    assert accessor.summary().equals(results.gs.summary("proxy"))
    assert accessor.variance().equals(results.gs.variance("proxy"))
    assert accessor.best("algorithm").equals(results.gs.best("algorithm", "proxy"))


def test_defaults_use_the_divergence_if_it_has_values(results):
    assert results.gs.summary().equals(results.gs.summary("divergence"))


@pytest.mark.parametrize("by", ["combined", "divergence"])
def test_an_unavailable_criterion_raises(results, by):
    with pytest.raises(ParameterError, match=f"no {by} score"):
        drop_divergence(results).gs.ranking(by)
    with pytest.raises(NoScoreError, match=f"no cell has a {by} score"):
        mask_divergence(results).gs.ranking(by)


@pytest.mark.parametrize("by", ["combined", "divergence"])
def test_candidates_without_the_criterion_rank_last(results, by):
    mask = (results["algorithm"] == "a") | (results["cell"] == "cell7")
    table = mask_divergence(results, mask).gs.ranking(by)
    assert table["algorithm"].tolist() == ["b", "b", "a", "a"]
    assert table["repeats"].tolist() == [1, 2, 0, 0]
    assert table["near_best"].tolist() == [True, False, False, False]
    assert table["cell"][0] == "cell6"


@pytest.mark.parametrize("sign", [1, -1])
def test_an_additional_score_is_a_criterion(results, sign):
    expected = results.gs.ranking()[["rank", "cell", "recommended"]]
    results = drop_divergence(results).assign(custom=sign * results["proxy"]).drop_vars("proxy")
    with add_score("custom", lower_is_better=sign > 0):
        assert results.gs.ranking()[expected.columns].equals(expected)
        assert results.gs.best("algorithm")["algorithm"].values.tolist() == ["a", "a"]
        assert results.gs.metrics() == []


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ([0.3, 0.1], "Of 2 candidates it has the best proxy, 0.2 ahead of a at dimension 2."),
        ([0.1, 0.3], "Of 2 candidates it has the best proxy, 0.2 ahead of a at dimension 8."),
        (
            [0.101, 0.1],
            "It ranks 2 of 2. The first, a at dimension 8, is larger and not clearly better.",
        ),
        ([np.nan, 0.1], "It is the only candidate with a score."),
    ],
)
def test_the_explanation_of_the_recommendation(results, losses, expected):
    results = results.assign(proxy=create_variable(np.repeat([*losses, np.nan, np.nan], 2)))
    assert explain_recommendation(results.gs.ranking()) == expected
