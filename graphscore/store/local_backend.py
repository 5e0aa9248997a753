"""A store in a directory: writes are renames, and runs exclude each other with a file lock."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from graphscore.errors import StoreError
from graphscore.io.atomic import replace_atomically, write_files

_SCRATCH = ".unfinished"


class LocalBackend:
    """File operations on paths relative to `root`.

    The holder of the lock writes through the scratch directory named by its `owner_token`, which
    is created once. Removing it therefore fails every later write by that run's threads and
    workers, which may outlive the run.
    """

    error_types = (OSError,)

    def __init__(self, root: str, owner_token: str | None) -> None:
        self._root = Path(root)
        self._scratch = None if owner_token is None else self._root / _SCRATCH / owner_token

    def exists(self, name: str) -> bool:
        """Return whether the file or directory `name` exists."""
        try:
            (self._root / name).stat()
        except FileNotFoundError, NotADirectoryError:
            return False
        return True

    has_directory = exists

    def list_directory(self, name: str) -> list[str]:
        """Return the names in the directory `name`."""
        return [path.name for path in (self._root / name).iterdir()]

    list_complete_directories = list_directory

    def get_size(self, name: str) -> int:
        """Return the number of bytes in the file or directory `name`."""
        path = self._root / name
        return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())

    def read_file(self, name: str) -> bytes:
        """Return the content of the file `name`."""
        return (self._root / name).read_bytes()

    def write_file(self, name: str, content: bytes, sync: bool) -> None:
        """Replace the file `name` atomically."""
        with replace_atomically(self._create_parent(name), self._scratch, sync=sync) as path:
            path.write_bytes(content)

    def write_directory(self, name: str, files: Iterable[tuple[str, bytes]], replace: bool) -> bool:
        """Publish `files` as the directory `name`; return False if it exists and is kept."""
        target = self._create_parent(name)
        try:
            with replace_atomically(target, self._scratch, overwrite=replace) as path:
                write_files(path, files)
        except FileExistsError:
            return False
        return True

    def remove(self, name: str) -> None:
        """Remove the file or directory `name` atomically, if it exists."""
        try:
            _remove_atomically(self._root / name, self._scratch or self._root)
        except FileNotFoundError:
            if self._scratch is not None and not self._scratch.is_dir():
                raise

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the file lock, which the operating system releases if the process is killed."""
        assert self._scratch is not None
        lock = filelock.FileLock(self._root / ".lock", timeout=0.5)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise StoreError(f"another run is using {self._root}") from None
        try:
            self._remove_scratch_directories()
            self._scratch.mkdir(parents=True)
            yield
        finally:
            self._remove_scratch_directories()
            lock.release()

    def _create_parent(self, name: str) -> Path:
        (target := self._root / name).parent.mkdir(parents=True, exist_ok=True)
        return target

    def _remove_scratch_directories(self) -> None:
        with suppress(OSError):
            for path in list((self._root / _SCRATCH).iterdir()):
                _remove_atomically(path, path.parent)


def _remove_atomically(path: Path, scratch_directory: Path) -> None:
    """Rename `path` before deleting it, so that nobody reads or publishes a part of it."""
    renamed = path.rename(scratch_directory / f".removed-{uuid.uuid4().hex}")
    if renamed.is_dir():
        shutil.rmtree(renamed, ignore_errors=True)
    else:
        renamed.unlink()
