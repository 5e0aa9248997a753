import fnmatch
import functools
import inspect

import pandas as pd
import pytest
from click.testing import CliRunner

import graphscore as gs
from experiments.papers import study_configs
from experiments.papers.__main__ import EXPERIMENT_NAMES, STANDALONE_EXPERIMENTS, main
from experiments.papers.cost import estimate_core_hours
from experiments.papers.study_configs import STUDY_NAMES, get_overrides, load_study

SWEEP_STUDIES = fnmatch.filter(STUDY_NAMES, "sweep-*")
REAL_GRAPH_STUDIES = ["football", "real-graphs", "github", *fnmatch.filter(STUDY_NAMES, "survey-*")]
ABCD_STUDIES = [name for name in STUDY_NAMES if name not in REAL_GRAPH_STUDIES]
load_cached_dataset = functools.cache(gs.datasets.load)


def invoke_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def check_estimates(name):
    full = gs.estimate_study(load_study(name))
    reduced = gs.estimate_study(load_study(name, reduced=True))
    assert 0 < len(reduced) <= len(full)
    overrides = get_overrides(name)
    assert (load_study(name, reduced=True) != load_study(name)) == bool(overrides)
    # The estimate excludes downstream tasks.
    reduces_embedding_time = any(not key.startswith("tasks.") for key in overrides)
    assert (reduced["seconds"].sum() < full["seconds"].sum()) == reduces_embedding_time
    assert set(reduced["algorithm"]) == set(full["algorithm"])
    return full


@pytest.mark.parametrize("name", ABCD_STUDIES)
def test_abcd_study_estimates(name):
    cells = check_estimates(name)
    if name in SWEEP_STUDIES:
        # Values × graphs × algorithms × dimensions × repeats, as in the paper.
        assert len(cells) == 10 * 10 * 6 * 3 * 10


@pytest.mark.parametrize("name", REAL_GRAPH_STUDIES)
def test_real_graph_study_estimates(data, monkeypatch, name):
    monkeypatch.setattr(gs.datasets, "load", load_cached_dataset)
    check_estimates(name)


def test_every_override_pattern_matches_an_experiment():
    for entry in study_configs.read_override_entries():
        for pattern in entry["experiments"]:
            assert fnmatch.filter(EXPERIMENT_NAMES, pattern), pattern


@pytest.mark.parametrize("name", STANDALONE_EXPERIMENTS)
def test_standalone_experiment_accepts_its_overrides(name):
    parameters = inspect.signature(STANDALONE_EXPERIMENTS[name]).parameters
    assert get_overrides(name).keys() <= parameters.keys()


def test_first_paper_studies_use_identical_method_parameters():
    expected = load_study("abcd")["embeddings"]
    for name in STUDY_NAMES:
        study = load_study(name)
        assert study["score"]["paper"]
        if not name.startswith(("survey", "node2vec")):
            for algorithm in expected["algorithms"]:
                assert study["embeddings"].get(algorithm) == expected.get(algorithm), name


def test_small_study_writes_tables_and_figure(monkeypatch, tmp_path):
    overrides = {
        "graphs.abcd.n": 200,
        "embeddings": {"algorithms": ["node2vec", "hope"], "dimensions": [4, 8, 16]},
        "tasks.splits": 1,
    }
    monkeypatch.setattr(study_configs, "get_overrides", lambda name: overrides)
    result = invoke_cli("trust-comm*", "--reduced", "--workers", 1, "--output", tmp_path)
    assert result.exit_code == 0
    output_directory = tmp_path / "reduced" / "trust-communities"
    means = pd.read_csv(output_directory / "means.csv")
    stored = gs.open_results(output_directory / "store.graphscore").gs.tidy()
    for column in "paper_divergence", "divergence", "kmeans_ami":
        assert means[column].tolist() == pytest.approx(stored[column].tolist(), rel=1e-3)
    correlation = pd.read_csv(output_directory / "correlation.csv", index_col=[0, 1])
    expected = stored["divergence"].corr(stored["kmeans_ami"])
    assert correlation.loc[("all", "pearson"), "divergence"] == pytest.approx(expected, abs=1e-3)
    assert (output_directory / "trust.png").read_bytes().startswith(b"\x89PNG")


def test_core_hour_estimate_counts_every_cell():
    # Interpolating 32 s at dimension 32 and 128 s at dimension 128 gives 64 s at dimension 64.
    assert estimate_core_hours(load_study("sweep-xi"), [32, 128]) == pytest.approx(224 / 3.6)
    assert estimate_core_hours(load_study("sweep-n"), [1, 1]) == pytest.approx(0.55 * 3 / 3.6)


def test_unknown_name_and_missing_data_directory_are_rejected(monkeypatch):
    assert invoke_cli("sweep-zeta").exit_code == 2
    monkeypatch.delenv("GRAPHSCORE_DATA", raising=False)
    result = invoke_cli("real-graphs", "--dry-run")
    assert result.exit_code == 1
    assert "GRAPHSCORE_DATA" in result.stderr
