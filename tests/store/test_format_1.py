"""Stores written by release 0.1.0 (store format 1) open whole and resume without recomputation.

`fixtures/format-1.tar.gz` holds the inputs, the stores of one `select` and one ABCD study, and the
table that the release returned for each store. The archive must never be regenerated.
"""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphscore as gs
from graphscore.embedders.core.registry import find_algorithm
from graphscore.results.diagnostics import load_diagnostics
from graphscore.scoring.divergence.scorer import Scorer
from graphscore.scoring.metrics.divergence import DivergenceMetric
from graphscore.store.migrations import migrate_store
from graphscore.store.store import LAYOUT, Store
from graphscore.store.tables import load_table, save_table
from graphscore.store.trials import IDENTITY_COLUMNS

ARCHIVE = Path(__file__).parent / "fixtures" / "format-1.tar.gz"
KEY_COLUMNS = ["graph_key", "partition_key", "embedding", "cell", "seed"]
RELEASED_SKIP_GRAM_DEFAULTS = {
    "window": 10,
    "negatives": 5,
    "negative_weight": 5.0,
    "epochs": 1,
    "learning_rate": 0.0125,
    "subsample": "auto",
}
RELEASED_VERSIONS = {"node2vec": 1, "hope": 2, "rolx": 1, "sine": 1}
RELEASED_DEFAULTS = {
    "node2vec": RELEASED_SKIP_GRAM_DEFAULTS
    | {"walks": 10, "length": 80, "p": 1.0, "q": 1.0, "plus": False, "gamma": 0.0},
    "hope": {"similarity": "common_neighbours", "decay": None, "tolerance": 0.0001},
    "rolx": {"generations": 10, "logarithm": True, "iterations": 200},
    "sine": RELEASED_SKIP_GRAM_DEFAULTS | {"walks": 2, "length": 40},
}


@pytest.fixture(autouse=True)
def extracted_archive(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def released_methods(monkeypatch):
    """Give each method and the divergence the key inputs of the release: version and defaults."""
    monkeypatch.setattr(DivergenceMetric, "version", 2)

    def dump_released_parameters(embedder, **options):
        explicit_values = gs.Embedder.model_dump(embedder, exclude_unset=True, **options)
        return RELEASED_DEFAULTS[embedder.name] | explicit_values

    for name, version in RELEASED_VERSIONS.items():
        monkeypatch.setattr(find_algorithm(name), "version", version)
        monkeypatch.setattr(find_algorithm(name), "model_dump", dump_released_parameters)


def run_select(store):
    graph = gs.with_attributes(gs.read_graph("edges.csv"), labels="labels.csv")
    return gs.select(graph, ["node2vec", "hope"], [4, 8], repeats=2, store=store)


def run_study(store):
    return gs.run_study("study.toml", store=store)


RUNS = {"select": run_select, "study": run_study}


def assert_released_values(results, name, columns=None):
    expected = pd.read_parquet(f"{name}-expected.parquet")
    columns = columns or list(expected)
    pd.testing.assert_frame_equal(
        results.gs.tidy()[columns], expected[columns], check_dtype=False, check_exact=True
    )


@pytest.mark.parametrize("name", RUNS)
def test_store_opens_with_every_value(name):
    assert_released_values(gs.open_results(name), name)


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.usefixtures("released_methods")
def test_store_resumes_without_recomputation(name, monkeypatch):
    def fail(*arguments, **options):
        raise AssertionError("a stored result was recomputed")

    monkeypatch.setattr(gs.Embedder, "embed", fail)
    monkeypatch.setattr(Scorer, "score", fail)
    columns = list(pd.read_parquet(f"{name}-expected.parquet"))
    if name == "select":  # it adds two new metrics to each cell
        columns = [column for column in columns if column not in ("cell", "score_seconds")]
    assert_released_values(RUNS[name](name), name, columns)
    assert_released_values(gs.open_results(name), name, columns)


@pytest.mark.usefixtures("released_methods")
def test_new_store_has_the_released_keys():
    assert_released_values(run_study("new"), "study", KEY_COLUMNS)


@pytest.mark.usefixtures("released_methods")
def test_resume_recomputes_only_the_method_with_a_new_version(monkeypatch):
    monkeypatch.setattr(find_algorithm("node2vec"), "version", RELEASED_VERSIONS["node2vec"] + 1)
    released = pd.read_parquet("select-expected.parquet")
    resumed = run_select("select").gs.tidy()
    is_reused = resumed["embedding"].isin(released["embedding"])
    assert set(resumed["algorithm"][is_reused]) == {"hope"}
    assert set(resumed["algorithm"][~is_reused]) == {"node2vec"}
    assert (resumed["status"] == "ok").all()


@pytest.mark.usefixtures("released_methods")
def test_new_divergence_version_rescores_the_stored_vectors(monkeypatch):
    monkeypatch.setattr(DivergenceMetric, "version", 3)
    monkeypatch.setattr(gs.Embedder, "embed", lambda *_, **__: pytest.fail("retrained"))
    released = pd.read_parquet("select-expected.parquet")
    resumed = run_select("select").gs.tidy()
    assert list(resumed["embedding"]) == list(released["embedding"])
    assert (resumed["divergence"] != released["divergence"]).any()
    np.testing.assert_allclose(resumed["divergence"], released["divergence"], rtol=0.005)


def test_stored_graph_partition_and_vectors_load():
    results = gs.open_results("select")
    graph = gs.with_attributes(gs.read_graph("edges.csv"), labels="labels.csv")
    assert results.gs.graph().fingerprint == graph.fingerprint
    assert results.gs.graph().labels.to_dict() == graph.labels.to_dict()
    assert list(results.gs.communities().index) == list(graph.nodes)
    key = results.gs.recommendation()["embedding"]
    stored = xr.open_zarr(f"select/embeddings/{key}.zarr", consolidated=False).vectors
    np.testing.assert_array_equal(results.gs.embedding(), stored)


@pytest.mark.parametrize("name", RUNS)
def test_report_is_written_from_the_store(name, cli):
    assert cli("report", name, "-o", "report.html").exit_code == 0
    assert "node2vec" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("released_methods")
def test_migration_adds_the_identity_that_a_new_store_has():
    name = "study"
    RUNS[name]("new")
    store = Store.open(name)
    for _ in range(2):  # the second pass repeats a migration that was interrupted
        store.write_marker(store.read_marker()._replace(format_version=1))
        migrate_store(store)
    assert store.read_marker().format_version == 2
    migrated, new = (
        pd.read_parquet(f"{path}/cells.parquet").set_index("cell")[list(IDENTITY_COLUMNS)]
        for path in (name, "new")
    )
    pd.testing.assert_frame_equal(migrated.sort_index(), new.sort_index(), check_dtype=False)
    assert_released_values(gs.open_results(name), name)


def test_diagnostics_are_computed_for_a_store_that_lacks_them():
    results = gs.open_results("select")
    cell = results.isel(algorithm=0, dimension=0, repeat=0)
    diagnostics = load_diagnostics(results, cell["cell"].item())
    assert diagnostics.divergence == pytest.approx(cell["divergence"].item(), rel=1e-2)


def test_prune_keeps_the_cells_and_vectors_of_an_earlier_run(cli):
    table, metadata = load_table(store := Store.open("select"), LAYOUT)
    # The release replaced the layout at each run. This one lists only the first algorithm.
    metadata["axes"] = [(n, v[:1] if n == "algorithm" else v) for n, v in metadata["axes"]]
    save_table(store, LAYOUT, table.slice(0, 4), metadata)
    output = cli("store", "prune", "select").stdout
    assert "Removed 0 artifacts" in output and "Kept 4 finished cells" in output
    assert "Removed 4 artifacts" in cli("store", "prune", "select", "--unlisted").stdout
