"""Parquet tables in a store, with JSON metadata and checksums."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from graphscore.store import checksums
from graphscore.store.store import Store

_METADATA_KEY = b"graphscore"


def save_table(
    store: Store, name: str, table: pa.Table, metadata: object = None, *, sync: bool = True
) -> None:
    """Write `table` to the file `name`, with `metadata` as JSON in its schema."""
    table = table.replace_schema_metadata({_METADATA_KEY: json.dumps(metadata)})
    buffer = io.BytesIO()
    with pq.ParquetWriter(buffer, table.schema, write_page_checksum=True) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({checksums.CHECKSUM_FIELD: checksums.PLACEHOLDER})
    store.write_file(name, checksums.embed_checksum(buffer.getvalue()), sync=sync)


def load_table(store: Store, name: str) -> tuple[pa.Table, Any]:
    """Return the table and the metadata that `save_table` wrote."""
    with _open_table(store, name, store.read_file(name)) as file:
        return file.read(), json.loads(file.metadata.metadata[_METADATA_KEY])


def describe_table(store: Store, name: str) -> tuple[int, Any]:
    """Return the row count and the metadata of the table `name`, without decoding its rows."""
    with _open_table(store, name, store.read_file(name)) as file:
        return file.metadata.num_rows, json.loads(file.metadata.metadata[_METADATA_KEY])


def verify_table(store: Store, name: str) -> bool:
    """Raise `DamagedFileError` unless the table is intact, and return whether it has a checksum."""
    content = store.read_file(name)
    with _open_table(store, name, content) as file:
        if not (has_checksum := checksums.has_checksum(content)):
            file.read()
    return has_checksum


@contextmanager
def _open_table(store: Store, name: str, content: bytes) -> Iterator[pq.ParquetFile]:
    checksums.verify_checksum(content, store.get_url(name))
    try:
        yield pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise checksums.create_damage_error(store.get_url(name), error) from None
