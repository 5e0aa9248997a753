"""The page and the terminal table for results in which metrics are disabled, partial or new."""

import re
from pathlib import Path

import numpy as np
import pytest

import graphscore as gs
from graphscore.cli.recommendation import print_recommendation
from graphscore.errors import NotApplicableError
from graphscore.report.data import ReportData
from graphscore.report.elements import Details, PlotGrid, Table
from graphscore.report.sections import build_sections
from graphscore.results.variables import SCORES
from tests.results.variants import (
    add_score,
    drop_divergence,
    mask_divergence,
)


def iter_elements(elements):
    for element in elements:
        yield element
        if isinstance(element, Details):
            yield from iter_elements(element.elements)


def build_and_draw(results):
    """Return the elements by section title. Plots are drawn but not rendered, which is faster."""
    data = ReportData(results)
    sections = build_sections(data, data.resolve_variable(None), "pca")
    elements = {section.title: list(iter_elements(section.elements)) for section in sections}
    for element in (element for group in elements.values() for element in group):
        for plot in element.plots if isinstance(element, PlotGrid) else []:
            plot.draw()
    return elements


def get_note_texts(sections):
    elements = [element for group in sections.values() for element in group]
    return [element.text for element in elements if element.kind == "note"]


def get_first_table(elements):
    return next(element.rows for element in elements if isinstance(element, Table))


@pytest.fixture
def print_lines(monkeypatch, capsys):
    def print_and_capture(results):
        monkeypatch.setattr(gs, "open_results", lambda store: results)
        print_recommendation(results, "store", lambda: "report.html", as_json=False)
        return capsys.readouterr().out.splitlines()

    return print_and_capture


@pytest.mark.parametrize("disable", [drop_divergence, mask_divergence])
def test_a_selection_without_the_divergence(selection_results, disable, print_lines):
    results = disable(selection_results).assign_attrs(rank_by="proxy")
    sections = build_and_draw(results)
    assert "Diagnostics" not in sections and not get_note_texts(sections)
    columns = ["rank", "algorithm", "dim", "proxy", "seconds"]
    assert list(get_first_table(sections["Ranking"])[0]) == columns
    assert print_lines(results)[0].split() == columns
    with pytest.raises(NotApplicableError, match="divergence"):
        gs.figures.alpha_curve(results)


@pytest.mark.parametrize("disable", [drop_divergence, mask_divergence])
def test_a_sweep_without_the_divergence(sweep_results, disable):
    sections = build_and_draw(disable(sweep_results))
    assert "Diagnostics" not in sections and not get_note_texts(sections)
    assert "mean paper_divergence" in get_first_table(sections["Ranking"])[0]


@pytest.mark.parametrize("criterion", ["proxy", "divergence", "combined"])
def test_only_some_candidates_have_the_divergence(selection_results, criterion, print_lines):
    results = mask_divergence(selection_results, selection_results["algorithm"] == "draw_noise")
    results = results.assign_attrs(rank_by=criterion)
    sections = build_and_draw(results)
    assert "Diagnostics" in sections and not get_note_texts(sections)
    assert get_first_table(sections["Ranking"])[-1]["divergence"] == "–"
    lines = print_lines(results)
    assert "–" in lines[4] and "nan" not in "".join(lines)


def test_the_recommended_candidate_has_no_divergence(selection_results):
    results = mask_divergence(selection_results, selection_results["algorithm"] == "smooth")
    [note] = get_note_texts(build_and_draw(results))
    assert "divergence" in note
    ax = gs.figures.embedding_view(results, "recommended", "divergence", projection="pca")
    assert ax.get_xlabel().endswith("divergence –")


def test_some_graphs_have_no_divergence(sweep_results):
    sections = build_and_draw(mask_divergence(sweep_results, sweep_results["xi"] == 0.5))
    assert get_first_table(sections["Ranking"])[0]["graphs"] == "2"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("selection_results", "Left out: ranking by general requires proxy"),
        ("sweep_results", r"Left out: the results have no \w+ score"),
    ],
)
def test_results_without_any_score_still_have_a_page(name, expected, request, tmp_path):
    results = drop_divergence(request.getfixturevalue(name)).drop_vars(SCORES, errors="ignore")
    path = gs.write_report(results, tmp_path / "page.html", projection="pca")
    assert re.search(expected, Path(path).read_text("utf-8"))


@pytest.mark.parametrize(("sign", "direction"), [(1, "Lower"), (-1, "Higher")])
def test_a_new_score_is_the_criterion(selection_results, sign, direction, print_lines):
    loss = selection_results["proxy"]
    with add_score("custom", lower_is_better=sign > 0):
        results = drop_divergence(selection_results).assign(custom=np.exp(sign * loss))
        results = results.assign_attrs(rank_by="custom")
        sections, lines = build_and_draw(results), print_lines(results)
    assert sections["Recommendation"][0].text.startswith("Use smooth") and not get_note_texts(
        sections
    )
    assert f"Ranked by custom. {direction} is better" in "".join(lines)
    assert lines[-1].endswith(sections["Recommendation"][1].text)


def test_an_adaptive_search_has_no_empty_figures_or_notes(tmp_path):
    sections = build_and_draw(gs.select(gs.datasets.load("karate"), store=tmp_path / "store"))
    assert not {"Heat maps", "Sweeps"} & set(sections) and not get_note_texts(sections)
