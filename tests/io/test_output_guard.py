"""No output or sidecar replaces a file that graphscore did not write as that output."""

import errno
import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import graphscore as gs
from graphscore.errors import InputError
from graphscore.io import ownership
from tests.study_helpers import create_study

EDGES = "a b\nb c\nc a\nc d\n"
EMBED = "-a", "tests.study_helpers:smooth", "-d", 2


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def read_directory():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(cli, name, *arguments):
    expected = read_directory()
    result = cli(*arguments)
    assert result.exit_code == 2 and name in result.stderr and "--force" in result.stderr
    assert read_directory() == expected


def test_export_keeps_the_graph_and_replaces_its_own_output(cli, edges_path):
    gs.write_graph(edges_path, "written.txt")
    Path("own.txt").write_text(EDGES)
    gs.run_study(create_study(edges_path, dimensions=[2, 4]), "out")
    for name in "written.txt", "own.txt":
        assert_refused(cli, name, "export", "out", "-o", name)
    for dimension in 2, 4:
        assert cli("export", "out", "--dimension", dimension, "-o", "best.csv").exit_code == 0
        assert gs.read_embedding("best.csv").shape[1] == dimension
    assert_refused(cli, "best.csv", "export", "out", "--table", "-o", "best.csv")
    assert cli("export", "out", "-o", "own.txt", "--force").exit_code == 0
    assert len(gs.read_embedding("own.txt")) == 60
    assert_refused(cli, "written.txt", "export", "out", "-o", "written.txt")


def test_id_map_of_another_output_is_kept(cli):
    Path("t.txt").write_text(EDGES)
    for _ in range(2):
        assert cli("convert", "t.txt", "k.mtx", "--renumber", 1).exit_code == 0
    assert_refused(cli, "k.ids.txt", "embed", "k.mtx", *EMBED, "-o", "k.npy")
    with pytest.raises(InputError, match=r"k\.ids\.txt exists and is another output"):
        gs.write_embedding({"x": [1.0], "y": [2.0]}, "k.npy")
    assert sorted(map(str, read_directory())) == ["k.ids.txt", "k.mtx", "t.txt"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("v.ids.txt", ["convert", "t.txt", "v.mtx", "--renumber", 1]),
        ("v.csv", ["convert", "t.txt", "v.csv"]),
        ("v.csv", ["abcd", "-n", 100, "-o", "g.txt", "--communities", "v.csv"]),
        ("v.emb.trained-on.json", ["embed", "t.txt", *EMBED, "-o", "v.emb"]),
    ],
)
def test_users_file_is_replaced_only_with_force(cli, name, arguments):
    Path("t.txt").write_text(EDGES)
    Path(name).write_text("notes")
    assert_refused(cli, name, *arguments)
    assert cli(*arguments, "--force").exit_code == 0
    assert read_directory().get(Path(name)) != b"notes"
    assert cli(*arguments).exit_code == 0


def test_force_never_replaces_an_input(cli):
    Path("t.txt").write_text(EDGES)
    assert cli("embed", "t.txt", *EMBED, "-o", "t.txt", "--force").exit_code == 2
    assert Path("t.txt").read_text() == EDGES


@pytest.mark.parametrize("has_attributes", [True, False])
@pytest.mark.parametrize("name", ["v.emb", "v.npy", "v.zarr"])
def test_edited_output_belongs_to_the_user(name, has_attributes, monkeypatch):
    def reject_attribute(*arguments):
        raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP))

    if not has_attributes:
        monkeypatch.setattr(ownership, "_write_attribute", reject_attribute)
    for value in 1.0, 2.0:
        gs.write_embedding({"a": [value], "b": [0.0]}, name)
    assert {path.name for path in Path().iterdir()} <= {name, "v.ids.txt"}
    with (Path(name, "notes.txt") if Path(name).is_dir() else Path(name)).open("ab") as file:
        file.write(b"edited")
    with pytest.raises(InputError, match="has changed since"):
        gs.write_embedding({"a": [3.0], "b": [0.0]}, name)
    gs.write_embedding({"a": [3.0], "b": [0.0]}, name, overwrite=True)
    assert gs.read_embedding(name).sel(node="a").item() == 3


def test_empty_and_identical_files_are_replaced():
    Path("empty.txt").touch()
    gs.write_graph([(1, 2)], "empty.txt")
    Path("copy.txt").write_bytes(Path("empty.txt").read_bytes())
    gs.write_graph([(1, 2)], "copy.txt")
    assert gs.read_graph("copy.txt").n_edges == 1


def test_sidecar_that_two_outputs_share_is_kept(cli):
    gs.write_embedding({"a": [1.0], "b": [2.0]}, "v.npy")
    gs.write_embedding({"a": [3.0], "b": [4.0]}, "v.npy.gz")
    for name in "v.npy", "v.npy.gz":
        with pytest.raises(InputError, match="several outputs"):
            gs.write_embedding({"x": [1.0], "y": [2.0]}, name)


def remove_records():
    """Replace the working directory's files by copies, as a checkout does."""
    for path, content in read_directory().items():
        path.unlink()
        path.write_bytes(content)
    for path in filter(Path.is_dir, Path().iterdir()):
        with suppress(OSError):
            os.removexattr(path, ownership._ATTRIBUTE)
    shutil.rmtree("../state", ignore_errors=True)


@pytest.mark.parametrize(
    "name", ["v.emb", "v.emb.gz", "v.bin", "v.csv", "v.parquet", "v.npy", "v.zarr"]
)
def test_copy_of_an_embedding_is_replaced_only_for_the_same_nodes(cli, name):
    Path("t.txt").write_text(EDGES)
    Path("other.txt").write_text(f"{EDGES}d e\n")
    assert cli("embed", "t.txt", *EMBED, "-o", name).exit_code == 0
    remove_records()
    assert_refused(cli, name, "embed", "other.txt", *EMBED, "-o", name)
    assert cli("embed", "t.txt", *EMBED, "-d", 3, "-o", name).exit_code == 0
    assert gs.read_embedding(name).shape == (4, 3)


@pytest.mark.parametrize(
    "content", ["1 2\n2 3\n3 1\n", "3 1\n1 0.50\n2 0.25\n3 1.00\n", "1 2 0.5\n2 3 0.5\n3 1 0.5\n"]
)
def test_users_file_that_parses_as_an_embedding_is_kept(content):
    Path("own.txt").write_text(content)
    with pytest.raises(InputError, match="was not written by graphscore"):
        gs.write_embedding({1: [1.0], 2: [2.0], 3: [3.0]}, "own.txt")


def test_copies_of_a_table_and_a_compressed_graph_are_replaced(cli, edges_path, monkeypatch):
    for dimension in 2, 4:
        gs.run_study(create_study(edges_path, dimensions=[dimension]), "../out")
        assert cli("export", "../out", "--table", "-o", "cells.csv").exit_code == 0
        monkeypatch.setattr("gzip.time", SimpleNamespace(time=partial(int, dimension)))
        gs.write_graph(edges_path, "graph.txt.gz")
        remove_records()


def test_outputs_that_share_their_ids_can_be_rerun(cli):
    Path("t.txt").write_text(EDGES)
    for seed, name in enumerate(["x.npy", "x.npy.gz"] * 2):
        assert cli("embed", "t.txt", *EMBED, "--seed", seed, "-o", name).exit_code == 0


@pytest.mark.parametrize("has_attributes", [True, False])
@pytest.mark.parametrize("is_renamed", [True, False])
def test_rerun_succeeds_after_an_interrupted_rename(has_attributes, is_renamed, monkeypatch):
    def interrupt(source, target):
        if is_renamed:
            os.replace(source, target)  # noqa: PTH105
        raise KeyboardInterrupt

    if not has_attributes:
        monkeypatch.setattr(ownership, "_write_attribute", Mock(side_effect=OSError))
    gs.write_graph([(1, 2)], "graph.txt")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupt)
        gs.write_graph([(1, 3)], "graph.txt")
    gs.write_graph([(1, 4)], "graph.txt")
    assert gs.read_graph("graph.txt").nodes.tolist() == [1, 4]
