import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import graphscore as gs
from graphscore.errors import NotApplicableError, ParameterError
from graphscore.report import style
from graphscore.results.significance import adjust_p_values
from tests.study_helpers import draw_noise, smooth

NAMES = ["smooth steps=1", "smooth steps=2", "smooth steps=4", "draw_noise"]


@pytest.fixture(scope="module")
def results():
    study = {
        "graphs": {"abcd": {"n": 100, "xi": [0.1, 0.3], "samples": 4}},
        "embeddings": {
            "algorithms": [smooth, draw_noise],
            "smooth": {"steps": [1, 2, 4]},
            "dimensions": [8],
            "repeats": 2,
        },
        "score": {"divergence": False, "structural": True},
        "tasks": {"names": ["reconstruction"]},
    }
    return gs.run_study(study, workers=1, progress=False)


def get_graph_means(results):
    means = results["reconstruction"].sel(dimension=8).mean("repeat")
    columns = [means.sel(algorithm="smooth", steps=steps) for steps in (1, 2, 4)]
    columns.append(means.sel(algorithm="draw_noise", steps=1))
    return pd.DataFrame(np.column_stack([item.values.ravel() for item in columns]), columns=NAMES)


def test_ranks_match_scipy(results):
    means, table = get_graph_means(results), results.gs.rank_across_graphs("reconstruction")
    expected = stats.rankdata(-means, axis=1).mean(axis=0)
    assert table["mean_rank"][NAMES].tolist() == pytest.approx(expected)
    assert table.index[-1] == "draw_noise"
    assert table.attrs["p_value"] == pytest.approx(stats.friedmanchisquare(*means.T.values).pvalue)
    # 2.569 is the tabulated two-tailed Nemenyi value for four candidates at 0.05.
    expected_difference = 2.569 * np.sqrt(4 * 5 / (6 * 8))
    assert table.attrs["critical_difference"] == pytest.approx(expected_difference, abs=1e-3)
    two = results.sel(steps=[2]).gs.rank_across_graphs("reconstruction")
    assert two.attrs["p_value"] == pytest.approx(2 / 2**8)


@pytest.mark.parametrize(
    ("name", "function"), [("wilcoxon", stats.wilcoxon), ("t", stats.ttest_rel)]
)
def test_paired_tests_match_scipy(results, name, function):
    means, table = get_graph_means(results), results.gs.compare_pairs("reconstruction", test=name)
    assert len(table) == 6
    for row in table.itertuples():
        samples = means[row.first], means[row.second]
        assert row.count == 8
        assert row.difference > 0
        assert row.p_value == pytest.approx(function(*samples).pvalue)
        assert (row.low, row.high) == pytest.approx(stats.ttest_rel(*samples).confidence_interval())


def test_holm_correction_is_monotonic_and_capped():
    p_values = pd.Series([0.04, 0.01, 0.011, 0.6, 0.7])
    assert adjust_p_values(p_values, "holm").tolist() == pytest.approx([0.12, 0.05, 0.05, 1, 1])


def test_a_baseline_reduces_the_family(results):
    table = results.gs.compare_pairs("reconstruction", baseline="draw_noise")
    assert set(table["second"]) == {"draw_noise"}
    assert table["adjusted_p_value"].tolist() == pytest.approx([3 * 2 / 2**8] * 3)
    assert table["significant"].all()


@pytest.mark.parametrize("correction", ["holm", "bh"])
def test_missing_and_equal_values(results, correction):
    values = results["reconstruction"] * 0 + 1
    has_value = (values["algorithm"] == "smooth") | (
        (values["xi"] == 0.1) & (values["sample"] == 0)
    )
    changed = results.assign(reconstruction=values.where(has_value))
    table = changed.gs.compare_pairs("reconstruction", correction=correction)
    assert table.groupby("count")["adjusted_p_value"].max().dropna().to_dict() == {8: 1}
    assert not table["significant"].any()
    ranks = changed.gs.rank_across_graphs("reconstruction")
    assert ranks.loc["draw_noise", ["mean_rank", "graphs"]].tolist() == [(2.5 + 7 * 4) / 8, 1]


def test_one_graph_is_paired_by_repeat(results):
    single = results.isel(xi=0, sample=0)
    assert set(single.gs.compare_pairs("reconstruction")["count"]) == {2}
    with pytest.raises(NotApplicableError, match="one graph"):
        single.gs.rank_across_graphs()
    with pytest.raises(NotApplicableError, match="2 or more"):
        single.isel(repeat=0).gs.compare_pairs()
    with pytest.raises(ParameterError, match="Did you mean 'draw_noise'"):
        results.gs.compare_pairs(baseline="draw_nois")


@pytest.mark.parametrize("test", ["nemenyi", "wilcoxon"])
def test_bars_join_exactly_the_candidates_that_do_not_differ(results, test):
    table = results.gs.rank_across_graphs("reconstruction")
    ax = gs.figures.plot_critical_difference(results, "reconstruction", test=test)
    bars = [line.get_xdata() for line in ax.get_lines() if line.get_gid() == "group"]
    for row in results.gs.compare_pairs("reconstruction").itertuples():
        low, high = sorted(table["mean_rank"][[row.first, row.second]])
        differs = high - low > table.attrs["critical_difference"]
        is_joined = any(start <= low and high <= end for start, end in bars)
        assert is_joined != (differs if test == "nemenyi" else row.significant)


def test_each_variant_is_a_line_in_the_color_of_its_method(results):
    ax = gs.figures.sweep(results, "reconstruction")
    lines = ax.get_lines()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == NAMES
    expected = get_graph_means(results).groupby(np.arange(8) // 4).mean()
    assert np.allclose([line.get_ydata() for line in lines], expected.T)
    assert len({line.get_color() for line in lines[:3]}) == 1
    assert len({line.get_linestyle() for line in lines[:3]}) == 3
    [subset_line] = gs.figures.sweep(results.sel(algorithm=["draw_noise"]), "reconstruction").lines
    assert subset_line.get_color() == lines[3].get_color() != lines[0].get_color()


def test_built_in_methods_have_distinct_colors_in_every_study():
    names = gs.algorithm_names()
    styles = style.assign_method_styles([*names, "mine", "hope beta=2"])
    assert len({item["color"] for item in styles.values()}) == len(names) + 1
    assert styles["hope beta=2"]["color"] == styles["hope"]["color"]
    assert styles["hope beta=2"]["marker"] != styles["hope"]["marker"]
    assert style.assign_method_styles(["other", "hope"])["hope"] == styles["hope"]


def test_pdf_embeds_truetype_fonts(results):
    gs.figures.plot_critical_difference(results).figure.savefig(file := io.BytesIO(), format="pdf")
    assert b"/FontFile2" in file.getvalue()
    assert b"/Type3" not in file.getvalue()


@pytest.mark.parametrize(("test", "correction"), [("wilcoxon", "holm"), ("t", "bh")])
def test_repeats_of_deterministic_methods_have_no_p_value(caplog, test, correction):
    study = {
        "graphs": {"datasets": ["karate"]},
        "embeddings": {"algorithms": [embed_columns], "dimensions": [2, 30], "repeats": 7},
        "score": {"divergence": False},
        "tasks": {"names": ["reconstruction"]},
    }
    results = gs.run_study(study, workers=1, progress=False)
    table = results.gs.compare_pairs("reconstruction", test=test, correction=correction)
    assert table[["low", "high", "p_value", "adjusted_p_value"]].isna().all(axis=None)
    assert table["difference"].item() != 0
    assert not table["significant"].item()
    assert "constant difference" in caplog.text


def embed_columns(graph, dimension, seed):
    return graph.adjacency[:, :dimension].toarray() + np.sin(np.arange(graph.n_nodes))[:, None]
