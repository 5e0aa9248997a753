"""The store's location, its format marker, and the operations through which all I/O passes."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

import fsspec
from fsspec.implementations.local import LocalFileSystem

from graphscore.errors import GraphscoreError, StoreError, import_extra
from graphscore.io.types import PathLike
from graphscore.logging_utils import logger
from graphscore.store import checksums
from graphscore.store.checksums import DamagedFileError, create_damage_error
from graphscore.store.local_backend import LocalBackend
from graphscore.store.object_backend import ObjectBackend

FORMAT_VERSION = 2
MARKER = "graphscore.json"
TRIALS, LAYOUT, RESULTS = "cells.parquet", "layout.parquet", "results.zarr"
_DIRECTORIES = ("graphs", "partitions", "embeddings", "diagnostics", "layouts")


class Marker(NamedTuple):
    """The content of `graphscore.json`."""

    format_version: int
    id: str
    """Assigned at creation; distinguishes this store from another at the same path."""


class Store:
    """A directory or fsspec URL. It pickles as its location, so workers receive no contents.

    The store that `lock` yields has an `owner_token`, and its writes fail once the lock is lost.
    Every I/O error is raised as a `StoreError`.
    """

    def __init__(self, location: PathLike, owner_token: str | None = None) -> None:
        location, options = os.fspath(location), {}
        if location.startswith(("s3://", "s3a://")):
            import_extra("s3fs", "s3")
            options["use_listings_cache"] = False  # other processes write to the store
        try:
            fs, root = fsspec.url_to_fs(location, **options)
        except (ValueError, ImportError) as error:
            raise StoreError(f"cannot use {location} as a store: {error}") from None
        self.is_local = isinstance(fs, LocalFileSystem)
        self.location: str = root if self.is_local else location.rstrip("/")
        self._owner_token = owner_token
        self._backend = (
            LocalBackend(root, owner_token)
            if self.is_local
            else ObjectBackend(fs, root.rstrip("/"), self.location, owner_token)
        )

    def __reduce__(self) -> tuple[type[Store], tuple[str, str | None]]:
        # Each machine uses its own credentials, and none are serialized with the tasks.
        return Store, (self.location, self._owner_token)

    @classmethod
    def open(cls, location: PathLike) -> Self:
        """Open an existing store."""
        store = cls(location)
        store.read_marker()
        return store

    @classmethod
    def open_or_create(cls, location: PathLike) -> Self:
        """Open a store and restore a damaged marker, or create a store in an empty directory."""
        store = cls(location)
        if store._find_missing_marker_version() is not None:
            with store.lock() as locked:
                if (format_version := store._find_missing_marker_version()) is not None:
                    locked.write_marker(Marker(format_version, uuid.uuid4().hex))
                    if format_version != FORMAT_VERSION:
                        logger.warning(f"restored {store.get_url(MARKER)}")
        return store

    def read_marker(self) -> Marker:
        """Read the marker, and reject a format that is newer than this release."""
        url = self.get_url(MARKER)
        if not self.exists(MARKER):
            raise DamagedFileError(f"there is no graphscore store at {self.location}: no {MARKER}")
        fields = checksums.decode_json(self.read_file(MARKER), url)
        try:
            marker = Marker(int(fields["format_version"]), fields["id"])
        except ValueError, KeyError, TypeError:
            raise create_damage_error(url, "invalid fields") from None
        if marker.format_version > FORMAT_VERSION:
            raise StoreError(
                f"{self.location} has store format {marker.format_version}, and this graphscore "
                f"reads up to {FORMAT_VERSION}; upgrade graphscore"
            )
        return marker

    def write_marker(self, marker: Marker) -> None:
        """Replace the marker."""
        self.write_file(MARKER, checksums.encode_json(marker._asdict()))

    def validate_output_path(self, output: PathLike) -> None:
        """Reject an output path that would overwrite a part of this store."""
        path, root = Path(output).resolve(), Path(self.location).resolve()
        reserved = (MARKER, TRIALS, LAYOUT, RESULTS, *_DIRECTORIES)
        if self.is_local and root in path.parents and path.relative_to(root).parts[0] in reserved:
            raise StoreError(f"{output} is a part of the store; choose another output path")

    def get_url(self, name: str) -> str:
        """Return the location of `name`, with its protocol."""
        return f"{self.location}/{name}".rstrip("/")

    def exists(self, name: str) -> bool:
        """Return whether `name` exists."""
        with self._translate_errors("read", name):
            return self._backend.exists(name)

    def has_directory(self, name: str) -> bool:
        """Return whether `write_directory` has completed for `name`."""
        with self._translate_errors("read", name):
            return self._backend.has_directory(name)

    def list_directory(self, name: str) -> list[str]:
        """Return the names in the directory `name`; none if it does not exist."""
        with self._translate_errors("list", name), suppress(FileNotFoundError, NotADirectoryError):
            return self._backend.list_directory(name)
        return []

    def list_complete_directories(self, name: str) -> list[str]:
        """Return the names in the directory `name` for which `write_directory` has completed."""
        with self._translate_errors("list", name), suppress(FileNotFoundError, NotADirectoryError):
            return self._backend.list_complete_directories(name)
        return []

    def get_size(self, name: str) -> int:
        """Return the number of bytes in the file or directory `name`."""
        with self._translate_errors("list", name):
            return self._backend.get_size(name)

    def read_file(self, name: str) -> bytes:
        """Return the content of the file `name`, or raise `DamagedFileError` if it is missing."""
        with self._translate_errors("read", name):
            try:
                return self._backend.read_file(name)
            except FileNotFoundError, NotADirectoryError:
                raise create_damage_error(self.get_url(name)) from None

    def write_file(self, name: str, content: bytes, *, sync: bool = True) -> None:
        """Replace the file `name` atomically. `sync` also flushes it to the disk."""
        with self._translate_errors("write", name):
            self._backend.write_file(name, content, sync)

    def write_directory(
        self, name: str, files: Iterable[tuple[str, bytes]], *, replace: bool = False
    ) -> bool:
        """Write `files`, as relative paths with contents, to a directory that appears complete.

        Return False if the directory is another writer's, which is kept unless `replace`.
        """
        with self._translate_errors("write", name):
            return self._backend.write_directory(name, files, replace)

    def remove(self, name: str) -> None:
        """Remove the file or directory `name` if it exists."""
        with self._translate_errors("remove", name):
            self._backend.remove(name)

    @contextmanager
    def lock(self) -> Iterator[Store]:
        """Exclude other runs, and yield the store through which the holder writes."""
        locked = Store(self.location, uuid.uuid4().hex)
        with ExitStack() as stack:
            with self._translate_errors("lock", ""):
                stack.enter_context(locked._backend.lock())
            yield locked

    def _find_missing_marker_version(self) -> int | None:
        """Return the format version of the marker to write, or None if the marker is intact."""
        # File managers leave hidden files in directories that users regard as empty.
        names = [name for name in self.list_directory("") if not name.startswith(".")]
        if not names and not (self.is_local and Path(self.location).is_file()):
            return FORMAT_VERSION
        with suppress(DamagedFileError):
            self.read_marker()
            return None
        for name in {MARKER, TRIALS, LAYOUT}.intersection(names):
            if checksums.has_checksum(self.read_file(name)):
                return 1  # the version is unknown, and migrations can be repeated
        raise StoreError(
            f"{self.location} exists and is not a graphscore store, as it has no valid {MARKER}; "
            "name a new or empty directory"
        )

    @contextmanager
    def _translate_errors(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except GraphscoreError:
            raise
        except self._backend.error_types as error:
            reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
            raise StoreError(
                f"cannot {action} {self.get_url(name)}: {reason}. "
                "Completed cells are preserved; rerun to resume"
            ) from None
