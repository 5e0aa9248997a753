"""Post-processed methods and files in studies and in `select`."""

import numpy as np
import pytest

import graphscore as gs
from graphscore.errors import ParameterError
from graphscore.studies.plan import plan_study
from tests.study_helpers import create_study, record_call, smooth


@pytest.mark.parametrize("use_store", [True, False])
def test_axis_of_steps_trains_the_parent_once(edges_path, tmp_path, list_calls, use_store):
    table = {"postprocess": ["none", "smooth", "pca+unit"]}
    study = create_study(edges_path, [record_call], record_call=table)
    results = gs.run_study(study, tmp_path / "store" if use_store else None)
    assert (results.status == "ok").all() and len(list_calls()) == 1
    parent = results.sel(postprocess="none").gs.embedding()
    actual = results.sel(postprocess="smooth").gs.embedding()
    assert actual.equals(gs.postprocess(edges_path, parent, "smooth"))


def test_name_with_steps_sweeps_the_parameters_of_its_parent(edges_path):
    tables = {label: {"q": [0.5, 2]} for label in ("node2vec", "node2vec+smooth")}
    cells = plan_study(create_study(edges_path, list(tables), **tables)).cells
    assert [cell.candidate.parents[0].key for cell in cells[2:]] == [
        cell.candidate.key for cell in cells[:2]
    ]
    assert len({cell.key for cell in cells}) == 4 and len({cell.seed for cell in cells}) == 1
    assert not any(cell.candidate.reads_labels for cell in cells)


def test_axis_does_not_claim_steps_for_other_algorithms(edges_path):
    study = create_study(edges_path, ["hope", "line"], hope={"postprocess": ["none", "unit"]})
    assert plan_study(study).swept_axes == {"hope": ["hope_postprocess"], "line": []}


def test_file_is_postprocessed_and_reduced(edges_path):
    vectors = smooth(gs.read_graph(edges_path), 6, 0).astype(np.float32)
    table = {"postprocess": ["none", "smooth", "pca"]}
    embeddings = {"files": {"file": vectors}, "file": table, "dimensions": [4, 8], "repeats": 2}
    study = {**create_study(edges_path), "embeddings": embeddings}
    results = gs.run_study(study)
    cells = results.gs.tidy()
    assert list(zip(cells["postprocess"], cells["dimension"], strict=True)) == [
        *[("none", 6), ("smooth", 6), ("pca", 4), ("pca", 6)]
    ]
    actual = results.sel(postprocess="pca", dimension=4).gs.embedding()
    assert actual.equals(gs.postprocess(edges_path, vectors, "pca", 4))
    with pytest.raises(ParameterError, match="only the parameter postprocess"):
        plan_study(create_study(edges_path, files={"file": vectors}, file={"q": 1}))


def test_select_adds_variants_of_methods_and_files(edges_path, list_calls):
    vectors = smooth(gs.read_graph(edges_path), 6, 0).astype(np.float32)
    results = gs.select(
        edges_path,
        [record_call, "hope similarity=katz", "hope+unit"],
        [2, 4],
        repeats=1,
        embeddings={"file": vectors},
        postprocess=["smooth", "pca"],
        divergence=False,
    )
    dimensions = results.gs.ranking().groupby("algorithm")["dimension"].agg(sorted).to_dict()
    methods = [
        *["record_call", "record_call+smooth", "record_call+pca parent_dimension=4"],
        *["hope similarity=katz", "hope+smooth similarity=katz", "hope+unit"],
        "hope+pca parent_dimension=4 similarity=katz",
    ]
    files = {"file": [6], "file+smooth": [6], "file+pca": [2, 4, 6]}
    assert dimensions == {label: [2, 4] for label in methods} | files
    assert len(list_calls()) == 2
    actual = results.sel(algorithm="file+smooth").gs.embedding()
    assert actual.equals(gs.postprocess(edges_path, vectors, "smooth"))


def test_select_rejects_an_unknown_step_before_training(edges_path, list_calls):
    with pytest.raises(ParameterError, match="unknown post-processing step"):
        gs.select(edges_path, [record_call], postprocess="smoth")
    assert not list_calls()
