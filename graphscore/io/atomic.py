"""Atomic replacement of files and directories."""

import ctypes
import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2  # also the value of RENAME_SWAP on macOS


@contextmanager
def replace_atomically(
    target: Path, scratch_parent: Path | None = None, *, sync: bool = False, overwrite: bool = True
) -> Iterator[Path]:
    """Yield a temporary path, and rename it over `target` if the block succeeds.

    The block creates a file or a directory at the temporary path, which has the name of `target`.
    An existing `target` passes on its permissions. A directory is exchanged in one system call. A
    file system that lacks it, such as NFS, takes two renames, and `target` is absent between them.

    Parameters
    ----------
    target : Path
        The file or directory to create or replace. Its parent must exist.
    scratch_parent : Path, optional
        An existing directory on the file system of `target`, to hold the temporary path.
        The default is the parent of `target`.
    sync : bool, default False
        Whether to call `os.fsync` on a file before the rename.
    overwrite : bool, default True
        If False, a non-empty directory `target` is kept, and `FileExistsError` is raised.

    Yields
    ------
    Path
        The temporary path, which does not exist yet.

    Raises
    ------
    OSError
        If a file system operation fails. `target` is unchanged.
    """
    with tempfile.TemporaryDirectory(
        prefix=".writing-", dir=scratch_parent or target.parent, ignore_cleanup_errors=True
    ) as scratch_directory:
        temporary_path = Path(scratch_directory, target.name)
        yield temporary_path
        if sync and temporary_path.is_file():
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, temporary_path)
        if overwrite and temporary_path.is_dir() and target.is_dir():
            if not _exchange_paths(temporary_path, target):
                _replace_directory(temporary_path, target)
            return
        try:
            temporary_path.replace(target)
        except OSError as error:
            if not overwrite and (error.errno == errno.ENOTEMPTY or target.is_dir()):
                raise FileExistsError(target) from None
            raise


def write_files(directory: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Create `directory` with `files`, which are relative paths with their contents.

    No directory is created twice, so the write fails if another process removes a part of it.
    """
    created: set[Path] = set()
    for name, content in files:
        for parent in reversed(Path(name).parents):
            if parent not in created:
                (directory / parent).mkdir()
                created.add(parent)
        (directory / name).write_bytes(content)


def _exchange_paths(first: Path, second: Path) -> bool:
    """Exchange two paths atomically, and return False if the system cannot."""
    source, target = os.fsencode(first), os.fsencode(second)
    if sys.platform == "darwin":
        return ctypes.CDLL(None).renamex_np(source, target, _RENAME_EXCHANGE) == 0
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "renameat2"):
        return libc.renameat2(_AT_FDCWD, source, _AT_FDCWD, target, _RENAME_EXCHANGE) == 0
    return False


def _replace_directory(temporary_path: Path, target: Path) -> None:
    backup_path = target.rename(temporary_path.with_name(f"old-{target.name}"))
    try:
        temporary_path.rename(target)
    except BaseException:
        with suppress(OSError):
            backup_path.rename(target)
        raise
