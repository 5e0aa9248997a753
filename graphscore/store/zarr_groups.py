"""Zarr groups in a store. The root `zarr.json` lists every other file with its checksum.

Zarr's own checksums cover neither its metadata nor a missing chunk, which reads as a fill value.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphscore.store import checksums
from graphscore.store.store import Store

_METADATA = "zarr.json"
_MANIFEST_ATTRIBUTE = "file_manifest"


def save_group(
    store: Store,
    name: str,
    files: Iterable[tuple[str, bytes]],
    attributes: dict[str, object],
    *,
    replace: bool = False,
) -> bool:
    """Write the `files` of a group, with more `attributes`, as `Store.write_directory` does."""

    def add_manifest() -> Iterator[tuple[str, bytes]]:
        manifest = {}
        for path, content in files:
            if path == _METADATA:
                root = json.loads(content)
            else:
                manifest[path] = checksums.compute_checksum(content)
                yield path, content
        root["attributes"] = root.get("attributes", {}) | attributes
        root["attributes"][_MANIFEST_ATTRIBUTE] = json.dumps(manifest, sort_keys=True)
        root["attributes"][checksums.CHECKSUM_FIELD] = checksums.PLACEHOLDER
        yield _METADATA, checksums.embed_checksum(json.dumps(root).encode())

    return store.write_directory(name, add_manifest(), replace=replace)


class StoredGroup:
    """Reads a group, and raises `DamagedFileError` for each file that fails its checksum."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._manifest: dict[str, str] | None = None
        root = checksums.decode_json(self._read_file(_METADATA), self._get_url(_METADATA))
        with self._translate_decode_errors(_METADATA):
            self.attributes: dict[str, Any] = root.get("attributes", {})
            self._manifest = json.loads(self.attributes.get(_MANIFEST_ATTRIBUTE, "null"))

    @property
    def has_checksums(self) -> bool:
        """False for a group of format 1."""
        return self._manifest is not None

    def verify_files(self) -> None:
        """Read every file of the manifest."""
        for path in self._manifest or ():
            self._read_file(path)

    def read_array(self, name: str, rows: np.ndarray | None = None) -> tuple[np.ndarray, dict]:
        """Return the `rows` and the attributes of an array that is chunked along its first axis."""
        import zarr
        from zarr.buffer.cpu import Buffer

        # Zarr decodes from memory, one verified chunk at a time.
        metadata = self._read_file(f"{name}/{_METADATA}")
        files: dict[str, Any] = {_METADATA: Buffer.from_bytes(metadata)}
        with self._translate_decode_errors(f"{name}/{_METADATA}"):
            array = zarr.open_array(zarr.storage.MemoryStore(files), zarr_format=3)
        rows = np.arange(array.shape[0]) if rows is None else rows
        values = np.empty((len(rows), *array.shape[1:]), array.dtype)
        chunk_size = array.chunks[0]
        chunk_indices, offsets = np.divmod(rows, chunk_size)
        for index in np.unique(chunk_indices).tolist():
            key = array.metadata.encode_chunk_key((index, *[0] * (array.ndim - 1)))
            # Format 1 omits the chunks of a boolean array that are entirely False.
            is_optional = array.dtype == bool and not self.has_checksums
            if not is_optional or self._store.exists(f"{self._name}/{name}/{key}"):
                files[key] = Buffer.from_bytes(self._read_file(f"{name}/{key}"))
            with self._translate_decode_errors(f"{name}/{key}"):
                chunk = np.asarray(array[index * chunk_size : (index + 1) * chunk_size])
            files.pop(key, None)
            is_selected = chunk_indices == index
            values[is_selected] = chunk[offsets[is_selected]]
        return values, dict(array.attrs)

    def _get_url(self, path: str) -> str:
        return self._store.get_url(f"{self._name}/{path}")

    def _read_file(self, path: str) -> bytes:
        content = self._store.read_file(f"{self._name}/{path}")
        if self._manifest and self._manifest.get(path) != checksums.compute_checksum(content):
            raise checksums.create_damage_error(self._get_url(path), "checksum mismatch")
        return content

    @contextmanager
    def _translate_decode_errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
            raise checksums.create_damage_error(self._get_url(path), error) from None
