"""A store under an fsspec URL: writes are conditional, and runs exclude each other with a lease."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager

import fsspec

from graphscore.errors import StoreError
from graphscore.store.lease import Lease
from graphscore.store.object_client import ObjectClient

# An object store cannot rename a directory, so a sibling with this suffix marks it as complete.
_COMPLETE_SUFFIX = ".done"
_CONCURRENT_UPLOADS = 4
_MAX_WRITE_ATTEMPTS = 8


class ObjectBackend:
    """File operations on names relative to `root`.

    A write reads the object's version, verifies the lease, and then requires that version. A run
    that loses its lease at any point therefore cannot replace what the new owner has written.
    """

    error_types = (Exception,)  # each fsspec implementation has its own

    def __init__(
        self, fs: fsspec.AbstractFileSystem, root: str, location: str, owner_token: str | None
    ) -> None:
        self._client = ObjectClient(fs, root)
        self._lease = None if owner_token is None else Lease(self._client, location, owner_token)

    def exists(self, name: str) -> bool:
        """Return whether the object or prefix `name` exists."""
        return self._client.get_version(name) is not None

    def has_directory(self, name: str) -> bool:
        """Return whether the directory `name` is complete."""
        return self.exists(name + _COMPLETE_SUFFIX)

    def list_directory(self, name: str) -> list[str]:
        """Return the names in the directory `name`, without the completion markers."""
        names = self._client.list_directory(name)
        return list(dict.fromkeys(entry.removesuffix(_COMPLETE_SUFFIX) for entry in names))

    def list_complete_directories(self, name: str) -> list[str]:
        """Return the names of the complete directories in the directory `name`."""
        markers = (n for n in self._client.list_directory(name) if n.endswith(_COMPLETE_SUFFIX))
        return [marker.removesuffix(_COMPLETE_SUFFIX) for marker in markers]

    def get_size(self, name: str) -> int:
        """Return the number of bytes in the file or directory `name`."""
        return sum(info["size"] for info in self._client.list_objects(name).values())

    def read_file(self, name: str) -> bytes:
        """Return the content of the file `name`."""
        return self._client.read_object(name)

    def write_file(self, name: str, content: bytes, sync: bool = True) -> None:
        """Replace the file `name`. Every write is durable, whatever `sync` is."""
        for _ in range(_MAX_WRITE_ATTEMPTS):
            version = self._client.get_version(name)
            self._verify_ownership()
            if self._client.write_object(name, content, version):
                return
        raise StoreError(
            f"{name} changed during each of {_MAX_WRITE_ATTEMPTS} attempts to write it"
        )

    def write_directory(self, name: str, files: Iterable[tuple[str, bytes]], replace: bool) -> bool:
        """Publish `files` as the directory `name`; return False if it exists and is kept."""

        def upload_file(file: tuple[str, bytes]) -> str:
            path, content = f"{name}/{file[0]}", file[1]
            if not self._client.write_object(path, content, versions.get(path)):
                if not replace and self.has_directory(name):
                    raise FileExistsError(name)
                self.write_file(path, content)
            return path

        objects = self._client.list_objects(name)
        versions = {path: info.get("ETag", "") for path, info in objects.items()}
        if versions and not replace and self.has_directory(name):
            return False
        self._verify_ownership()
        if replace:
            self._client.remove_object(name + _COMPLETE_SUFFIX)
        try:
            with ThreadPoolExecutor(_CONCURRENT_UPLOADS) as pool:
                paths = set(pool.map(upload_file, files, buffersize=_CONCURRENT_UPLOADS))
        except FileExistsError:
            return False
        self._remove_objects(versions.keys() - paths)
        return self._client.write_object(name + _COMPLETE_SUFFIX, b"", None)

    def remove(self, name: str) -> None:
        """Remove the file or directory `name`, starting with its completion marker."""
        self._remove_objects([name + _COMPLETE_SUFFIX, *self._client.list_objects(name)])

    def lock(self) -> AbstractContextManager[None]:
        """Hold the lease."""
        assert self._lease is not None
        return self._lease.acquire()

    def _remove_objects(self, names: Iterable[str]) -> None:
        for name in names:
            self._verify_ownership()
            self._client.remove_object(name)

    def _verify_ownership(self) -> None:
        if self._lease is not None:
            self._lease.verify_ownership()
