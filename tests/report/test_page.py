import base64
import html
import re
import shlex
import shutil
import sys
import types
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import fsspec
import matplotlib
import pytest

import graphscore as gs
from graphscore.report import sections
from graphscore.report.data import ReportData
from graphscore.scoring.divergence.scorer import Scorer
from tests.samples import planted
from tests.study_helpers import draw_noise, raise_error, smooth

MARKUP = "<script>alert(1)</script>"
FORMULA = r"$\frac{$ & 图"


class Page:
    def __init__(self, source):
        self.source = source
        self.text = " ".join(html.unescape(re.sub("<[^>]*>", " ", source)).split())
        self.sections = re.findall("<h2>(.*?)</h2>", source)
        self.figures = {
            html.unescape(name): " ".join(ElementTree.fromstring(base64.b64decode(svg)).itertext())
            for name, svg in re.findall('<img alt="(.*?)" src="[^"]*base64,(.*?)"', source)
        }


@pytest.fixture
def render_page(tmp_path):
    def write_and_parse(results, **options):
        path = gs.write_report(results, tmp_path / "page.html", projection="pca", **options)
        return Page(Path(path).read_text(encoding="utf-8"))

    return write_and_parse


@pytest.fixture(scope="module")
def selection_page(selection_results):
    return Path(gs.write_report(selection_results, projection="pca"))


@pytest.fixture(scope="module")
def sweep_page(sweep_results):
    return Path(gs.write_report(sweep_results, variable="paper_divergence", projection="pca"))


def test_a_selection_starts_with_the_recommendation(selection_results, selection_page):
    assert selection_page == Path(selection_results.attrs["store"], "report.html")
    page = Page(selection_page.read_text(encoding="utf-8"))
    recommended = selection_results.gs.recommendation()
    assert page.sections == [
        *("Recommendation", "Ranking", "Heat maps", "Sweeps", "Tasks", "Diagnostics"),
        *("Best and worst", "Provenance"),
    ]
    assert f"Use smooth at dimension {recommended.dimension}" in page.text
    assert {"ranking", "score against reconstruction", "worst embedding"} <= set(page.figures)
    assert "Left out" not in page.text
    assert str(selection_page.parent.parent) not in page.source


def test_the_printed_command_exports_the_recommended_vectors(
    sweep_results, cli, render_page, monkeypatch
):
    subset = sweep_results.sel(xi=0.5, sample=[1], algorithm=["draw_noise"], dimension=[8])
    command = re.search("<pre>graphscore (export.*?)</pre>", render_page(subset).source)[1]
    monkeypatch.chdir(Path(sweep_results.attrs["store"]).parent)
    assert cli(*shlex.split(html.unescape(command))).exit_code == 0
    assert (gs.read_embedding("vectors.parquet").values == subset.gs.embedding().values).all()


def test_a_sweep_has_the_five_plots_and_both_tables(sweep_results, sweep_page):
    page = Page(sweep_page.read_text(encoding="utf-8"))
    for kind in "mean along xi", "deviation along xi":
        for panel in "dimension 8", "algorithm draw_noise":
            assert "paper_divergence" in page.figures[f"{kind}, {panel}"]
    assert "deviation by mean, algorithm smooth" in page.figures
    variance = sweep_results.gs.variance("paper_divergence").sel(
        algorithm="draw_noise", dimension=8
    )
    assert f"{variance['r_E'].item():.2f} / {variance['SS_T'].item():.1e}" in page.text
    assert "Mean seconds to embed" in page.text and "Left out" not in page.text


def test_the_criterion_comes_from_the_results(selection_results, render_page):
    page = render_page(selection_results.sel(dimension=8, repeat=0).assign_attrs(rank_by="local"))
    assert f"By the local score ({selection_results['local'].attrs['description']})" in page.text
    assert "combined" not in page.text


def test_every_named_graph_has_a_recommendation(tmp_path, render_page):
    files = [tmp_path / "one.csv", tmp_path / "two.csv"]
    for size, path in enumerate(files, 2):
        gs.write_graph(planted(size, 20)[0], path)
    embeddings = {"algorithms": [smooth, draw_noise], "dimensions": 4, "keep": False}
    study = {"graphs": {"files": files}, "embeddings": embeddings}
    page = render_page(gs.run_study(study, tmp_path / "store"))
    assert "one smooth 4" in page.text and "two smooth 4" in page.text
    assert {"ranking on one", "ranking on two"} <= set(page.figures)
    assert "the store does not contain the embeddings" in page.text
    assert "two or more finished repeats" in page.text


def test_failed_cells_and_swept_parameters_with_no_store(graph, render_page):
    results = gs.select(
        graph, [smooth, raise_error], [4], 1, parameters={"smooth": {"steps": [1, 4]}}
    )
    page = render_page(results)
    assert "Use smooth steps=4 at dimension 4" in page.text
    assert "1 failed" in page.text and "ZeroDivisionError: injected failure" in page.text
    assert "mean along steps, algorithm smooth" in page.figures
    with pytest.raises(gs.GraphscoreError, match="pass path="):
        gs.write_report(results)


def mark_pending(results, is_completed):
    numeric = {name: values for name, values in results.items() if values.dtype.kind == "f"}
    results = results.assign({name: values.where(is_completed) for name, values in numeric.items()})
    return results.assign(status=results["status"].where(is_completed, "pending"))


def test_no_completed_cells(sweep_results, render_page):
    page = render_page(mark_pending(sweep_results, sweep_results["repeat"] < 0))
    assert "No cell has a score yet" in page.text and "32 pending" in page.text
    assert not page.figures


def test_one_completed_cell(sweep_results, render_page):
    page = render_page(
        mark_pending(sweep_results, sweep_results["cell"] == sweep_results["cell"].values.flat[-1])
    )
    assert "draw_noise at dimension 8 does best" in page.text and "31 pending" in page.text
    assert "ABCD (xi=0.5, sample=1)" in page.text and "best embedding" in page.figures


def get_diagnostics_elements(results):
    page_sections = sections.build_sections(ReportData(results), "score", "pca")
    return next(section.elements for section in page_sections if section.title == "Diagnostics")


def test_stored_diagnostics_are_not_recomputed(selection_results, monkeypatch):
    monkeypatch.setattr(sections, "_MAX_DIAGNOSTICS_SECONDS", 0)
    monkeypatch.delattr(Scorer, "score")
    _, grid = get_diagnostics_elements(selection_results)
    assert [bool(plot.draw().has_data()) for plot in grid.plots] == [True] * 3


def test_slow_diagnostics_of_format_1_are_omitted(selection_results, monkeypatch):
    monkeypatch.setattr(sections, "_MAX_DIAGNOSTICS_SECONDS", 0)
    monkeypatch.delattr(Scorer, "score")
    empty_keys = selection_results["diagnostics"].where(False, "")
    [note] = get_diagnostics_elements(selection_results.assign(diagnostics=empty_keys))
    assert note.text.startswith("Left out") and "computing them takes about" in note.text


def test_damaged_embeddings_omit_only_their_figures(graph, tmp_path, render_page):
    results = gs.select(graph, [smooth], [4], 1, tmp_path / "store")
    for chunks in (tmp_path / "store").glob("embeddings/*/vectors/c"):
        shutil.rmtree(chunks)
    page = render_page(results)
    assert "is missing" in page.text and "ranking" in page.figures
    assert "best embedding" not in page.figures


def test_user_strings_are_escaped(graph, tmp_path, render_page):
    def raise_markup(graph, dimension, seed):
        raise ValueError(MARKUP)

    labels = graph.labels.replace({"class 0": "$x$", "class 1": "_<b>\x01"})
    graph = replace(graph, name=MARKUP, labels=labels)
    algorithms = {FORMULA: smooth, "../up": draw_noise, "fails": raise_markup}
    page = render_page(gs.select(graph, algorithms, [4], 1, tmp_path / "store"))
    assert "<script" not in page.source and MARKUP in page.text
    assert FORMULA in page.figures["ranking"] and MARKUP in page.figures["ranking"]
    assert "$x$" in page.figures["best embedding"] and "_<b>" in page.figures["best embedding"]


def test_the_page_is_independent_of_rc_params(selection_results, selection_page, render_page):
    with matplotlib.rc_context({"axes.facecolor": "black", "svg.fonttype": "path"}):
        page = render_page(selection_results)
        assert matplotlib.rcParams["axes.facecolor"] == "black"
        assert matplotlib.rcParams["svg.fonttype"] == "path"
    assert page.source == selection_page.read_text(encoding="utf-8")


def test_the_page_is_written_to_a_remote_store(graph, tmp_path):
    store = f"memory://{tmp_path.name}"
    url = gs.write_report(gs.select(graph, [smooth], [4], 1, store, workers=1), projection="pca")
    assert url == f"{store}/report.html"
    with fsspec.open(url, "rt", encoding="utf-8") as file:
        assert "best embedding" in Page(file.read()).figures


def test_umap_is_used_when_requested_or_installed(selection_results, monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)
    assert gs.figures.embedding_view(selection_results).get_xlabel().startswith("PCA")
    with pytest.raises(gs.GraphscoreError, match=r"\[umap\]"):
        gs.write_report(selection_results, projection="umap")
    model = types.SimpleNamespace(fit_transform=lambda vectors: vectors[:, :2])
    umap = types.SimpleNamespace(UMAP=lambda **_: model, __spec__=True)
    monkeypatch.setitem(sys.modules, "umap", umap)
    assert (
        gs.figures.embedding_view(selection_results.sel(dimension=8))
        .get_xlabel()
        .startswith("UMAP")
    )


def test_the_command_saves_each_figure(graph, cli, tmp_path):
    store, output, figure_directory = (tmp_path / name for name in ("store", "out.html", "figures"))
    gs.select(graph, [smooth], [4], 1, store)
    options = ["--variable", "local", "--projection", "pca", "--figures", figure_directory]
    result = cli("report", store, "-o", output, *options)
    assert (result.exit_code, result.stdout) == (0, f"{output}\n")
    page = Page(output.read_text(encoding="utf-8"))
    assert "Mean local" in page.figures["heat map of the mean"]
    saved = {path.name: path.read_bytes() for path in figure_directory.iterdir()}
    assert set(saved) == {f"{name.replace(' ', '-')}.png" for name in page.figures}
    assert all(content.startswith(b"\x89PNG") for content in saved.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "no graphscore store"),
        ([".", "--variable", "lokal"], "Did you mean 'local'"),
        ([".", "-o", "cells.parquet"], "part of the store"),
        ([".", "-o", "."], "is a directory"),
        ([".", "-o", "missing/page.html"], "does not exist"),
        ([".", "--figures", "embeddings"], "part of the store"),
        ([".", "--figures", "report.html"], "not a directory"),
        ([".", "--figure-format", "pdf"], "requires an output directory"),
    ],
)
def test_invalid_options_exit_with_status_2(selection_page, cli, monkeypatch, arguments, message):
    monkeypatch.chdir(selection_page.parent)
    result = cli("report", *arguments)
    assert result.exit_code == 2 and message in result.stderr


def test_a_browser_renders_the_pages_without_errors_or_network_requests(selection_page, sweep_page):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(offline=True)
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        for path in selection_page, sweep_page:
            page.goto(path.as_uri())
            widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
            assert len(widths) > 8 and min(widths) > 0
            assert page.locator("nav a").evaluate_all(
                "links => links.every(link => document.querySelector(link.hash))"
            )
            for width in 1280, 360:
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not errors
    fetched = [url for url in requests if not url.startswith("data:")]
    assert fetched == [selection_page.as_uri(), sweep_page.as_uri()]
