from pathlib import Path

import pytest

from graphscore.io import atomic
from graphscore.io.atomic import replace_atomically


def write_directory(path, filename):
    path.mkdir()
    (path / filename).touch()


@pytest.mark.parametrize("sync", [False, True])
def test_file_is_replaced_on_exit_and_keeps_its_permissions(tmp_path, sync):
    (target := tmp_path / "out.txt").write_text("old")
    target.chmod(0o640)
    with replace_atomically(target, sync=sync) as temporary_path:
        temporary_path.write_text("new")
        assert target.read_text() == "old"
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)
    assert list(tmp_path.iterdir()) == [target]


def test_directory_is_replaced_through_scratch_parent(tmp_path):
    (scratch_parent := tmp_path / "scratch").mkdir()
    for filename in ("old", "new"):
        with replace_atomically(tmp_path / "out", scratch_parent) as temporary_path:
            assert scratch_parent in temporary_path.parents
            write_directory(temporary_path, filename)
        assert [path.name for path in (tmp_path / "out").iterdir()] == [filename]
    assert not list(scratch_parent.iterdir())


def test_failed_rename_restores_the_old_directory(tmp_path, monkeypatch):
    write_directory(target := tmp_path / "out", "old")
    rename = Path.rename

    def rename_or_raise(source, destination):
        if source == temporary_path:
            raise PermissionError
        return rename(source, destination)

    monkeypatch.setattr(atomic, "_exchange_paths", lambda *paths: False)  # as on NFS
    monkeypatch.setattr(Path, "rename", rename_or_raise)
    with pytest.raises(PermissionError), replace_atomically(target) as temporary_path:
        write_directory(temporary_path, "new")
    assert (target / "old").exists()


def test_file_does_not_replace_a_directory(tmp_path):
    write_directory(target := tmp_path / "out", "old")
    with pytest.raises(OSError), replace_atomically(target) as temporary_path:
        temporary_path.touch()
    assert (target / "old").exists()
