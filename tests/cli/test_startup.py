import os
import subprocess
import sys

import graphscore as gs


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "graphscore", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "select" in process.stdout and "numpy" not in process.stderr


def test_help_prints_in_an_encoding_without_greek_letters():
    command = [sys.executable, "-m", "graphscore", "score", "--help"]
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(command, capture_output=True, env=environment)
    assert result.returncode == 0 and b"Usage" in result.stdout


def test_small_selection_skips_unused_imports_and_writes_the_usual_report(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "graphscore", "select", "karate"]
    store = tmp_path / "store"
    process = subprocess.run([*command, "--store", store], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "matplotlib" in modules
    assert not modules & {"dask.array.core", "distributed", "optuna", "scipy.stats", "sklearn"}
    gs.write_report(gs.open_results(store), tmp_path / "expected.html", projection="pca")
    assert (store / "report.html").read_bytes() == (tmp_path / "expected.html").read_bytes()
