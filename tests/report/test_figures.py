import math
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import graphscore as gs
from graphscore.report import projections, stored_graph, style
from graphscore.report.data import ReportData
from graphscore.report.projections import project_pca
from tests.study_helpers import smooth


def get_texts(artists):
    return [artist.get_text() for artist in artists]


def get_lines_by_label(ax):
    return dict(zip(get_texts(ax.get_legend().get_texts()), ax.get_lines(), strict=True))


def test_ranking_matches_the_table_and_highlights_the_recommendation(selection_results):
    table, ax = selection_results.gs.ranking(), gs.figures.ranking(selection_results)
    assert get_texts(ax.get_yticklabels()) == [
        f"{r.algorithm} · {r.dimension}" for r in table.itertuples()
    ]
    x_by_row = {y: x for line in ax.get_lines() for x, y in line.get_xydata()}
    assert [x_by_row[row] for row in table.index] == pytest.approx(table["score"])
    [annotation] = ax.texts
    assert table["recommended"][annotation.get_position()[1]]


@pytest.mark.parametrize("statistic", ["mean", "std"])
def test_heat_maps_match_the_summary(selection_results, statistic):
    ax = gs.figures.heat_map(selection_results, "divergence", statistic)
    rows = get_texts(ax.get_yticklabels())
    expected = selection_results.gs.summary()[statistic].sel(algorithm=rows).values.ravel()
    assert rows == ["smooth", "draw_noise"]
    assert [float(text) for text in get_texts(ax.texts)] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    ("variable", "find_best"), [("local", np.argmin), ("reconstruction", np.argmax)]
)
def test_the_best_cell_is_darkest(selection_results, variable, find_best):
    ax = gs.figures.heat_map(selection_results, variable)
    values = selection_results.gs.summary(variable)["mean"].sel(
        algorithm=get_texts(ax.get_yticklabels())
    )
    assert ax.collections[0].get_array().argmax() == find_best(values.values)


@pytest.mark.parametrize("variable", ["divergence", "paper_divergence"])
def test_the_five_sweep_plots(sweep_results, variable):
    values = sweep_results[variable].sel(algorithm="smooth", dimension=8)
    mean, std = values.mean(["sample", "repeat"]), values.std(["sample", "repeat"], ddof=1)
    within = values.std("repeat", ddof=1)
    for filters, name in ({"algorithm": "smooth"}, "d = 8"), ({"dimension": 8}, "smooth"):
        ax = gs.figures.sweep(sweep_results, variable, **filters)
        line = get_lines_by_label(ax)[name]
        assert list(line.get_xdata()) == [0.1, 0.5]
        assert line.get_ydata() == pytest.approx(mean.values)
        band = ax.collections[ax.get_lines().index(line)].get_paths()[0].vertices[:, 1]
        assert np.unique(band) == pytest.approx(np.sort([mean - std, mean + std], None))
        line = get_lines_by_label(gs.figures.sweep_deviation(sweep_results, variable, **filters))[
            name
        ]
        assert line.get_ydata() == pytest.approx(within.mean("sample").values)
    ax = gs.figures.mean_against_deviation(sweep_results, variable, algorithm="smooth")
    expected = sorted(zip(values.mean("repeat").values.flat, within.values.flat, strict=True))
    assert np.allclose(sorted(get_lines_by_label(ax)["d = 8"].get_xydata().tolist()), expected)


def test_a_method_parameter_is_an_axis(graph):
    results = gs.select(graph, [smooth, "hope"], [4], 1, parameters={"smooth": {"steps": [1, 4]}})
    [(name, line)] = get_lines_by_label(gs.figures.sweep(results, "local", "steps")).items()
    assert name == "smooth"
    assert line.get_ydata() == pytest.approx(results["local"].sel(algorithm=name).values.ravel())
    rows = get_texts(gs.figures.heat_map(results).get_yticklabels())
    assert sorted(rows) == ["hope", "smooth\nsteps=1", "smooth\nsteps=4"]


def test_a_missing_graph_counts_as_last_rank(sweep_results):
    is_missing = (sweep_results["algorithm"] == "smooth") & (sweep_results["dimension"] == 8)
    is_missing = is_missing & ((sweep_results["xi"] == 0.5) | (sweep_results["sample"] == 1))
    incomplete = sweep_results.assign(status=sweep_results["status"].where(~is_missing, "pending"))
    table = (
        ReportData(incomplete).compute_mean_ranks("divergence").set_index(["variant", "dimension"])
    )
    assert table.index[0] == ("smooth", 2)
    assert table.loc[("smooth", 8), "graphs"] == 1


def test_against_task_shows_the_correlation(selection_results):
    ax = gs.figures.against_task(selection_results, "reconstruction", "divergence")
    cells = selection_results.gs.tidy()
    expected = cells["divergence"].corr(cells["reconstruction"], "spearman")
    assert ax.get_title("left").endswith(f"−{-expected:.2f}")
    assert sum(len(line.get_xdata()) for line in ax.get_lines()) == len(cells)


def test_diagnostics_are_those_of_the_recommended_embedding(selection_results, graph):
    score = gs.score(graph, selection_results.gs.embedding(), selection_results.gs.communities())
    curve = get_lines_by_label(gs.figures.alpha_curve(selection_results))["tried"]
    assert curve.get_ydata().min() == pytest.approx(score.divergence)
    between, inside, _ = gs.figures.blocks(selection_results).get_lines()
    assert sorted(inside.get_ydata()) == sorted(np.diag(score.observed))
    assert sorted(inside.get_xdata()) == pytest.approx(sorted(np.diag(score.expected)))
    assert len(between.get_xdata()) == math.comb(len(score.observed), 2)
    widths = [bar.get_width() for bar in gs.figures.communities(selection_results).patches]
    assert widths == pytest.approx(100 * score.communities["share"])


def test_embedding_view_selects_the_best_and_worst_candidate(selection_results):
    for variable in None, "reconstruction":
        best, worst = (
            gs.figures.embedding_view(selection_results, which, variable, projection="pca")
            for which in ("best", "worst")
        )
        assert best.get_title("left").startswith("Best: smooth")
        assert worst.get_title("left").startswith("Worst: draw_noise")
    assert get_texts(best.get_legend().get_texts())[:3] == ["class 0", "class 1", "class 2"]
    assert sum(len(points.get_offsets()) for points in best.collections) == 60


def test_a_mislabelled_node_is_a_triangle(tmp_path):
    cliques = [(a, b) for a in range(12) for b in range(a) if a // 6 == b // 6]
    graph = gs.Graph.from_edges([*cliques, (0, 6)])
    results = gs.select(graph, [smooth], [2], 1, tmp_path, communities=[0] * 7 + [1] * 5)
    circles, triangles = gs.figures.embedding_view(results).collections
    assert (len(circles.get_offsets()), len(triangles.get_offsets())) == (11, 1)


def test_a_large_graph_is_sampled_over_its_whole_index_range(selection_results, monkeypatch):
    monkeypatch.setattr(stored_graph, "_ROWS_PER_RANGE", 4)
    monkeypatch.setattr(stored_graph, "MAX_POINTS", 30)
    monkeypatch.setattr(projections, "MAX_NODES_FOR_OUTLIERS", 10)
    data = ReportData(selection_results)
    rows = data.stored_graph.sample_indices
    assert len(set(rows)) == 30 and rows[0] < 4 and 56 <= rows[-1] < 60
    vectors = data.stored_graph.load_sample_vectors(data.recommendation["embedding"])
    assert (vectors == selection_results.gs.embedding().values[rows]).all()
    assert (
        "30 of 60 nodes"
        in gs.figures.embedding_view(selection_results, projection="pca").get_xlabel()
    )


@pytest.mark.parametrize("dimension", [2, 10, 100])
def test_principal_components_match_the_svd(dimension):
    vectors = np.random.default_rng(0).normal(size=(300, dimension)) / np.arange(1, dimension + 1)
    exact = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[0]
    for actual, expected in zip(project_pca(vectors).T, exact.T[:2], strict=True):
        assert abs(np.corrcoef(actual, expected)[0, 1]) > 0.9999


@pytest.mark.parametrize("vectors", [np.zeros((5, 3)), np.arange(5.0)[:, None], np.eye(2, 40)])
def test_degenerate_vectors_have_a_finite_projection(vectors):
    points = project_pca(vectors)
    assert points.shape == (len(vectors), 2) and np.isfinite(points).all()


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.9996, "1.00"), (12345.6, "12,346"), (0.00012, "0.000120"), (-3e-7, "-3.0e-7")],
)
def test_format_number(value, text):
    assert style.format_number(value) == text


def test_figures_use_the_ax_argument_and_preserve_rc_params(selection_results):
    before = dict(dict.items(matplotlib.rcParams))
    left, right = Figure().subplots(1, 2)
    assert gs.figures.ranking(selection_results, ax=left) is left
    assert gs.figures.sweep(selection_results, ax=right) is right
    assert left.get_lines() and right.get_lines()
    assert dict(dict.items(matplotlib.rcParams)) == before


def test_figures_do_not_import_pyplot():
    code = "import sys, graphscore as gs; gs.figures.ranking, gs.write_report; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "matplotlib.figure" in modules and "matplotlib.pyplot" not in modules


@pytest.mark.parametrize(
    ("figure", "options", "message"),
    [
        ("sweep", {"variable": "divergense"}, "Did you mean 'divergence'"),
        ("sweep", {"along": "n"}, "unknown axis"),
        ("sweep", {"algorithm": "hope"}, "unknown algorithm"),
        ("sweep_deviation", {"dimension": 3}, "unknown dimension"),
        ("heat_map", {"statistic": "max"}, "unknown statistic"),
        ("ranking", {"variable": "alpha"}, "no best or worst"),
        ("against_task", {"metric": "f1"}, "unknown task metric"),
        ("blocks", {}, "several graphs"),
        ("embedding_view", {"projection": "tsne"}, "unknown projection"),
    ],
)
def test_invalid_arguments_raise(sweep_results, figure, options, message):
    with pytest.raises(gs.GraphscoreError, match=message):
        getattr(gs.figures, figure)(sweep_results, **options)
