"""Fixtures that the tests of studies, stores and clusters share."""

import pytest

import graphscore as gs
from tests.samples import planted


@pytest.fixture
def edges_path(tmp_path):
    path = tmp_path / "edges.csv"
    gs.write_graph(planted(3, 20)[0], path)
    return path


@pytest.fixture
def list_calls(tmp_path, monkeypatch):
    """Return a function that lists one file per call of `record_call`."""
    directory = tmp_path / "calls"
    directory.mkdir()
    monkeypatch.setenv("CALLS", str(directory))
    return lambda: sorted(directory.iterdir())
